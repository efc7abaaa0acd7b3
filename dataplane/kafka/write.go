package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// write is one call's work within a transaction.
type write struct {
	*Producer
	fail         context.CancelCauseFunc
	acknowledged atomic.Int64
}

// attempt runs work in a transaction, and ends it when a record fails or Kafka stalls.
func (p *Producer) attempt(ctx context.Context, work func(context.Context, *write) error) error {
	if p.failure != nil {
		return p.failure
	}
	ctx, fail := context.WithCancelCause(ctx)
	w := &write{Producer: p, fail: fail}
	var watchdog sync.WaitGroup
	watchdog.Go(func() { w.failIfStalled(ctx) })
	defer watchdog.Wait()
	defer fail(nil)

	var err error
	if p.began == nil {
		err = w.begin(ctx)
	}
	if err == nil {
		err = work(ctx, w)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	p.failure = Explain(err)
	return p.failure
}

// identity is a producer's id and epoch.
type identity struct {
	id    int64
	epoch int16
}

func (w *write) identity(ctx context.Context) (identity, error) {
	id, epoch, err := w.client.ProducerID(ctx)
	return identity{id, epoch}, err
}

func (w *write) begin(ctx context.Context) error {
	if err := w.client.BeginTransaction(); err != nil {
		return err
	}
	began, err := w.identity(ctx)
	w.began = &began
	return err
}

var errAborted = errors.New("the transaction was aborted midway")

// end refuses to commit under another identity. At some errors the client takes a new one untold, which aborts all that it had sent.
func (w *write) end(ctx context.Context) error {
	if now, err := w.identity(ctx); err != nil || now != *w.began {
		return cmp.Or(err, errAborted)
	}
	w.began = nil
	return w.client.EndTransaction(ctx, kgo.TryCommit)
}

// send returns once the broker has all the records.
func (w *write) send(ctx context.Context, batches format.Batches, checkpoint []Entry) error {
	// Neither Flush nor EndTransaction looks at the records' own errors.
	onAnswer := func(_ *kgo.Record, err error) {
		if err != nil {
			w.fail(err)
		}
		w.acknowledged.Add(1)
	}
	now, count, sent := time.Now(), len(checkpoint), make([]*outgoing, len(batches))
	for i, batch := range batches {
		out := outgoingPool.Get().(*outgoing)
		out.fill(batch, now)
		for j := range out.records {
			w.client.Produce(context.Background(), &out.records[j], onAnswer)
		}
		sent[i], count = out, count+len(out.records)
	}
	for _, entry := range checkpoint {
		w.client.Produce(context.Background(), &kgo.Record{Topic: w.checkpointTopic, Timestamp: now, Key: []byte(entry.Key), Value: entry.Value}, onAnswer)
	}
	if err := cmp.Or(w.client.Flush(ctx), ctx.Err()); err != nil {
		return err
	}
	if int(w.acknowledged.Load()) != count {
		return errors.New("flushed with records unanswered")
	}
	for _, out := range sent {
		clear(out.records) // which would keep the batch alive
		clear(out.headers)
		outgoingPool.Put(out)
	}
	return nil
}

// outgoing is a batch in the client's terms.
type outgoing struct {
	records []kgo.Record
	headers []kgo.RecordHeader
}

var outgoingPool = sync.Pool{New: func() any { return new(outgoing) }}

// byKey is Kafka's own murmur2 partitioner. It keeps no state for records that have a key.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

func (o *outgoing) fill(batch *format.Batch, now time.Time) {
	o.records, o.headers = slices.Grow(o.records[:0], len(batch.Records)), o.headers[:0]
	for i := range batch.Records {
		r := &batch.Records[i]
		first := len(o.headers)
		for _, h := range batch.Headers(r) {
			o.headers = append(o.headers, kgo.RecordHeader{Key: h.Name, Value: batch.Bytes(h.Value)})
		}
		o.records = append(o.records, kgo.Record{
			Topic: r.Topic.Name, Partition: max(r.Partition, 0), Timestamp: now,
			Key: batch.Bytes(r.Key), Value: batch.Bytes(r.Value), Headers: o.headers[first:],
		})
		if r.Millis != 0 {
			o.records[i].Timestamp = time.UnixMilli(r.Millis)
		}
		// The stored count is used, not the broker's, so that no key moves if someone adds partitions.
		if record := &o.records[i]; r.Partition == format.ByKey && r.Topic.Partitions > 1 && record.Key != nil {
			record.Partition = int32(byKey.Partition(record, int(r.Topic.Partitions)))
		}
	}
}

var errStalled = errors.New("no progress for " + Patience.String())

func (w *write) failIfStalled(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seen, since := int64(0), time.Now(); time.Since(since) < Patience; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := w.acknowledged.Load(); now != seen {
			seen, since = now, time.Now()
		}
	}
	w.fail(errStalled)
}
