package relay

import (
	"context"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Sink is where records and their checkpoint go. kafka.Producer is one, and documents the methods.
type Sink interface {
	ReadCheckpoint(ctx context.Context) (map[string][]byte, error)
	Send(ctx context.Context, records format.Batches) error
	Commit(ctx context.Context, records format.Batches, checkpoint ...kafka.Entry) error
	TopicIDs(ctx context.Context, topics ...string) (map[string]string, error)
	EndOffsets(ctx context.Context, topics ...string) (map[string]int64, error)
	TakeCensus(ctx context.Context, measured func(topic string) bool, among ...string) (kafka.Census, error)
	Stored() tenants.Size
	Close()
}

// OpenSink opens the Config's sink, which ends the right of any other engine to commit to it.
func (c Config) OpenSink(ctx context.Context) (Sink, error) {
	if c.Sink != nil {
		return c.Sink, nil
	}
	return kafka.Open(ctx, c.Kafka, c.CheckpointTopic, c.MaxRecordBytes)
}
