package kafka

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

const (
	// Patience is how long Kafka may show no progress before we give up on it. The caller then leaves
	// the source too, whose shutdown would otherwise wait for us.
	Patience = 15 * time.Second

	transactionTimeout = time.Minute
)

// MaxBatchBytes returns the largest record batch that a producer sends, given its largest record.
// A topic must accept that much.
func MaxBatchBytes(maxRecordBytes int) int {
	const framing = 4 << 10
	return max(maxRecordBytes, 1<<20) + framing
}

// Producer is the one writer of a connector's topics and checkpoint. Commit is not safe for concurrent use.
type Producer struct {
	cluster         Cluster
	client          *kgo.Client
	compressor      *countingCompressor
	checkpointTopic string
	// failure is final: after an error, nobody knows what the broker holds until it is fenced and read again.
	failure error
}

// Open fences every earlier producer of the checkpoint topic, whose name is also the transactional
// id. When it returns, their last transaction has ended, and they can commit no other.
func Open(ctx context.Context, cluster Cluster, checkpointTopic string, maxRecordBytes int) (*Producer, error) {
	shared, err := zstd()
	if err != nil {
		return nil, err
	}
	compressor := &countingCompressor{Compressor: shared}
	client, err := cluster.Client(
		kgo.TransactionalID(checkpointTopic),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.WithCompressor(compressor),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if topic == checkpointTopic {
				return int32(MaxBatchBytes(MaxCheckpointBytes))
			}
			return int32(MaxBatchBytes(maxRecordBytes))
		}),
		kgo.StopProducerOnDataLossDetected(),
		// The caller bounds a commit in bytes, and all of it is sent at once.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, Explain(err)
	}
	return &Producer{cluster: cluster, client: client, compressor: compressor, checkpointTopic: checkpointTopic}, nil
}

// Close drops the client. A transaction left open is aborted by the next Open, or by the broker's timeout.
func (p *Producer) Close() { p.client.Close() }

// Commit writes the batch and the checkpoint's entries in one transaction. After an error the
// outcome is unknown, every later Commit fails too, and the batch's memory must not be reused.
func (p *Producer) Commit(ctx context.Context, batch *format.Batch, checkpoint ...Entry) error {
	if p.failure == nil {
		p.failure = Explain(p.transact(ctx, batch, checkpoint))
	}
	return p.failure
}

// outgoing is a batch in the client's terms.
type outgoing struct {
	records []kgo.Record
	headers []kgo.RecordHeader
}

var outgoingPool = sync.Pool{New: func() any { return new(outgoing) }}

// byKey is Kafka's own murmur2 partitioner. It keeps no state for records that have a key.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

func (o *outgoing) fill(batch *format.Batch, checkpointTopic string, checkpoint []Entry) {
	now := time.Now()
	o.records, o.headers = slices.Grow(o.records[:0], len(batch.Records)+len(checkpoint)), o.headers[:0]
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
	for _, entry := range checkpoint {
		o.records = append(o.records, kgo.Record{Topic: checkpointTopic, Timestamp: now, Key: []byte(entry.Key), Value: entry.Value})
	}
}

var errStalled = errors.New("no progress for " + Patience.String())

func (p *Producer) transact(ctx context.Context, batch *format.Batch, checkpoint []Entry) error {
	ctx, fail := context.WithCancelCause(ctx)
	var acknowledged atomic.Int64
	var watchdog sync.WaitGroup
	watchdog.Go(func() { failIfStalled(ctx, &acknowledged, fail) })
	defer watchdog.Wait()
	defer fail(nil)

	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	out := outgoingPool.Get().(*outgoing)
	out.fill(batch, p.checkpointTopic, checkpoint)
	// Neither Flush nor EndTransaction looks at the records' own errors.
	onAnswer := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
		acknowledged.Add(1)
	}
	for i := range out.records {
		p.client.Produce(context.Background(), &out.records[i], onAnswer)
	}
	err := p.client.Flush(ctx)
	if err == nil && int(acknowledged.Load()) != len(out.records) {
		err = errors.New("flushed with records unanswered")
	}
	if err == nil && ctx.Err() == nil {
		if err = p.client.EndTransaction(ctx, kgo.TryCommit); err == nil {
			outgoingPool.Put(out)
			return nil
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func failIfStalled(ctx context.Context, progress *atomic.Int64, fail context.CancelCauseFunc) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seen, since := int64(0), time.Now(); time.Since(since) < Patience; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := progress.Load(); now != seen {
			seen, since = now, time.Now()
		}
	}
	fail(errStalled)
}
