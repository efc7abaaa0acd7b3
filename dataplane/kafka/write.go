package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

var (
	errAborted = errors.New("the transaction was aborted midway")
	errStalled = errors.New("no progress for " + StallTimeout.String())
)

// write is the state of one call of Send or Commit.
type write struct {
	producer *Producer
	// fail cancels the call's context. The cause becomes the call's error.
	fail context.CancelCauseFunc
	// answered counts the records that the broker has accepted or refused.
	answered atomic.Int64
}

// inTransaction runs work in the open transaction, and begins one if there is none.
// It cancels work when a record fails or Kafka stalls. The first error is returned by every later call too.
func (p *Producer) inTransaction(ctx context.Context, work func(context.Context, *write) error) error {
	if p.failure != nil {
		return p.failure
	}
	ctx, fail := context.WithCancelCause(ctx)
	w := &write{producer: p, fail: fail}
	var watchdog sync.WaitGroup
	watchdog.Go(func() { w.failIfStalled(ctx) })
	defer watchdog.Wait()
	defer fail(nil)

	var err error
	if p.beganAs == nil {
		err = p.beginTransaction(ctx)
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

func (p *Producer) identity(ctx context.Context) (identity, error) {
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return identity{}, fmt.Errorf("get producer id: %w", err)
	}
	return identity{id: id, epoch: epoch}, nil
}

func (p *Producer) beginTransaction(ctx context.Context) error {
	if err := p.client.BeginTransaction(); err != nil {
		return fmt.Errorf("begin transaction: %w", err)
	}
	current, err := p.identity(ctx)
	if err != nil {
		return err
	}
	p.beganAs = &current
	return nil
}

// commitTransaction refuses to commit if the producer's identity has changed since the transaction began.
// After some errors the client silently takes a new identity, which aborts all that it had sent. A commit would
// then store the checkpoint without the records before it.
func (p *Producer) commitTransaction(ctx context.Context) error {
	current, err := p.identity(ctx)
	if err != nil {
		return err
	}
	if current != *p.beganAs {
		return errAborted
	}
	p.beganAs = nil
	err = p.client.EndTransaction(ctx, kgo.TryCommit)
	if errors.Is(err, kerr.UnknownServerError) {
		err = cmp.Or(p.fencingError(ctx, current), err)
	}
	if err != nil {
		return fmt.Errorf("commit transaction: %w", err)
	}
	return nil
}

// fencingError repeats a commit, which is idempotent, and returns the answer only if that says that the producer has
// been fenced.
//
// If a successor fences a producer just as it commits, the broker can answer with an unknown server error. Taken for
// an outage, that would make the pipeline start again and fence its successor.
func (p *Producer) fencingError(ctx context.Context, as identity) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID = p.checkpointTopic
	request.ProducerID = as.id
	request.ProducerEpoch = as.epoch
	request.Commit = true
	// The broker may still be aborting the transaction for the successor.
	policy := retry.Policy{
		Pause: 50 * time.Millisecond,
		For:   2 * time.Second,
		If:    func(err error) bool { return errors.Is(err, kerr.ConcurrentTransactions) },
	}
	err := policy.Do(ctx, func() error {
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if !isFencing(err) {
		return nil
	}
	return err
}

// send returns once the broker has all the records.
func (w *write) send(ctx context.Context, batches format.Batches, checkpoint []Entry) error {
	client := w.producer.client
	// Neither Flush nor EndTransaction reports the errors of single records, so this callback must.
	onAnswer := func(_ *kgo.Record, err error) {
		if err != nil {
			w.fail(fmt.Errorf("produce record: %w", err))
		}
		w.answered.Add(1)
	}
	now := time.Now()
	count := len(checkpoint)
	sent := make([]*clientBatch, len(batches))
	for i, batch := range batches {
		converted := clientBatches.Get().(*clientBatch)
		converted.fill(batch, now)
		for j := range converted.records {
			client.Produce(context.Background(), &converted.records[j], onAnswer)
		}
		sent[i] = converted
		count += len(converted.records)
	}
	for _, entry := range checkpoint {
		record := &kgo.Record{Topic: w.producer.checkpointTopic, Timestamp: now, Key: []byte(entry.Key), Value: entry.Value}
		client.Produce(context.Background(), record, onAnswer)
	}
	if err := cmp.Or(client.Flush(ctx), ctx.Err()); err != nil {
		return fmt.Errorf("flush records: %w", err)
	}
	if int(w.answered.Load()) != count {
		return errors.New("flushed with records unanswered")
	}
	for _, converted := range sent {
		converted.release()
	}
	return nil
}

// failIfStalled fails the write once the broker has answered no record for as long as StallTimeout.
func (w *write) failIfStalled(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var lastCount int64
	lastProgress := time.Now()
	for time.Since(lastProgress) < StallTimeout {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		count := w.answered.Load()
		if count != lastCount {
			lastCount = count
			lastProgress = time.Now()
		}
	}
	w.fail(errStalled)
}

// clientBatch is a format.Batch in the client's types. It borrows the batch's bytes.
type clientBatch struct {
	records []kgo.Record
	headers []kgo.RecordHeader
}

var clientBatches = sync.Pool{New: func() any { return new(clientBatch) }}

// keyPartitioner is Kafka's own murmur2 partitioner. It can be shared, since it keeps no state for records with a key.
var keyPartitioner = kgo.StickyKeyPartitioner(nil).ForTopic("")

func (b *clientBatch) fill(batch *format.Batch, now time.Time) {
	b.records = slices.Grow(b.records[:0], len(batch.Records))
	b.headers = b.headers[:0]
	for i := range batch.Records {
		r := &batch.Records[i]
		firstHeader := len(b.headers)
		for _, h := range batch.Headers(r) {
			b.headers = append(b.headers, kgo.RecordHeader{Key: h.Name, Value: batch.Bytes(h.Value)})
		}
		b.records = append(b.records, kgo.Record{
			Topic:     r.Topic.Name,
			Partition: max(r.Partition, 0),
			Timestamp: now,
			Key:       batch.Bytes(r.Key),
			Value:     batch.Bytes(r.Value),
			Headers:   b.headers[firstHeader:],
		})
		record := &b.records[i]
		if r.Millis != 0 {
			record.Timestamp = time.UnixMilli(r.Millis)
		}
		// The stored partition count is used, not the broker's, so that no key moves if someone adds partitions.
		if r.Partition == format.ByKey && r.Topic.Partitions > 1 && record.Key != nil {
			record.Partition = int32(keyPartitioner.Partition(record, int(r.Topic.Partitions)))
		}
	}
}

// release returns b to its pool, without the references that would keep the borrowed bytes alive.
func (b *clientBatch) release() {
	clear(b.records)
	clear(b.headers)
	clientBatches.Put(b)
}
