package kafka

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

const (
	// StallTimeout is how long Kafka may show no progress before a call fails. The caller then disconnects from the
	// source too, so that a Kafka outage cannot hold up the source's shutdown.
	StallTimeout = 15 * time.Second

	transactionTimeout = time.Minute
)

// MaxBatchBytes returns the largest record batch that a producer sends, given its largest record.
// A topic must accept that much.
func MaxBatchBytes(maxRecordBytes int) int {
	const framing = 4 << 10
	return max(maxRecordBytes, 1<<20) + framing
}

// Producer is the only writer of a connector's topics and checkpoint. Send and Commit are not safe for concurrent use.
//
// It gives exactly-once delivery in three steps:
//
//  1. Open takes the connector's transactional id, which fences every earlier producer.
//  2. ReadCheckpoint returns what those producers last committed.
//  3. Send and Commit write records and the next checkpoint in one transaction, so that the checkpoint always
//     describes exactly the records that consumers can see.
//
// A producer never recovers from an error. The caller closes it and starts again at the first step.
type Producer struct {
	cluster         Cluster
	client          *kgo.Client
	compressor      *countingCompressor
	checkpointTopic string
	// beganAs is the producer's identity when the open transaction began, or nil if none is open.
	beganAs *identity
	// failure is the first error of a write. After it, what the broker holds is unknown until it is read again.
	failure error
}

// Open fences every earlier producer of the checkpoint topic, whose name is also the transactional
// id. When it returns, their last transaction has ended, and they can commit no other.
func Open(ctx context.Context, cluster Cluster, checkpointTopic string, maxRecordBytes int) (*Producer, error) {
	encoder, err := sharedEncoder()
	if err != nil {
		return nil, fmt.Errorf("make compressor: %w", err)
	}
	compressor := &countingCompressor{encoder: encoder}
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
		// The caller bounds a write in bytes, and all of it is sent at once.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32),
	)
	if err != nil {
		return nil, fmt.Errorf("make producer: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, StallTimeout)
	defer cancel()
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, Explain(fmt.Errorf("take transactional id: %w", err))
	}
	return &Producer{cluster: cluster, client: client, compressor: compressor, checkpointTopic: checkpointTopic}, nil
}

// Close drops the client. A transaction left open is aborted by the next Open, or by the broker's timeout.
func (p *Producer) Close() { p.client.Close() }

// Send writes records, which the next Commit makes visible. Its errors have the same effect as Commit's.
func (p *Producer) Send(ctx context.Context, records format.Batches) error {
	return p.inTransaction(ctx, func(ctx context.Context, w *write) error { return w.send(ctx, records, nil) })
}

// Commit writes records and the checkpoint's entries, in one transaction with what has been sent. After an error
// the outcome is unknown, every later write fails too, and the records' memory must not be reused.
func (p *Producer) Commit(ctx context.Context, records format.Batches, checkpoint ...Entry) error {
	return p.inTransaction(ctx, func(ctx context.Context, w *write) error {
		if err := w.send(ctx, records, checkpoint); err != nil {
			return err
		}
		return p.commitTransaction(ctx)
	})
}
