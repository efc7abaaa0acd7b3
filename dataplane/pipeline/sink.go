package pipeline

import (
	"context"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Destination is where records and their checkpoint go. kafka.Producer is one, and documents the methods.
type Destination interface {
	ReadCheckpoint(ctx context.Context) (map[string][]byte, error)
	Send(ctx context.Context, records format.Batches) error
	Commit(ctx context.Context, records format.Batches, checkpoint ...kafka.Entry) error
	TopicIDs(ctx context.Context, topics ...string) (map[string]string, error)
	EndOffsets(ctx context.Context, topics ...string) (map[string]int64, error)
	MeasureTopics(ctx context.Context, measured func(topic string) bool, among ...string) (kafka.TopicSizes, error)
	Stored() tenants.Size
	Close()
}

// OpenDestination opens the Config's sink, which ends the right of any other engine to commit to it.
func (c Config) OpenDestination(ctx context.Context) (Destination, error) {
	if c.Destination != nil {
		return c.Destination, nil
	}
	return kafka.Open(ctx, c.Kafka, c.CheckpointTopic, c.MaxRecordBytes)
}
