package pipeline

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/tenants"
)

// Destination is where records and their checkpoint go. kafka.Producer documents the methods that it has too.
type Destination interface {
	Capabilities() Capabilities
	ReadCheckpoint(ctx context.Context) (map[string][]byte, error)
	Send(ctx context.Context, records format.Batches) error
	Commit(ctx context.Context, records format.Batches, checkpoint ...kafka.Entry) error
	EndOffsets(ctx context.Context, topics ...string) (map[string]int64, error)
	Close()
}

// Capabilities says how a destination differs from others.
type Capabilities struct {
	// Transactional says that no consumer sees a record before its checkpoint is committed.
	Transactional bool
	// TakesAnyTopic says that records may name topics that nobody has made.
	TakesAnyTopic bool
	// Store is nil if the destination keeps no records.
	Store Store
}

// Store is the topics of a destination that keeps its records. They can be deleted, measured and read back.
type Store interface {
	TopicIDs(ctx context.Context, topics ...string) (map[string]string, error)
	MeasureTopics(ctx context.Context, measured func(topic string) bool, among ...string) (kafka.TopicSizes, error)
	// Stored returns the storage that the last Send or Commit has taken.
	Stored() tenants.Size
	// ReadTopic passes on a topic's committed records, and returns the first offset that each partition still has.
	ReadTopic(ctx context.Context, topic string, visit func(*kgo.Record) error) (map[int32]int64, error)
}

// openDestination ends the right of any other pipeline to commit to it.
func (c *Config) openDestination(ctx context.Context) (Destination, error) {
	if c.OpenDestination != nil {
		return c.OpenDestination(ctx)
	}
	producer, err := kafka.Open(ctx, c.Kafka, c.CheckpointTopic, c.MaxRecordBytes)
	if err != nil {
		return nil, err
	}
	return kafkaDestination{Producer: producer, config: c}, nil
}

// kafkaDestination completes a producer as a Destination and a Store.
type kafkaDestination struct {
	*kafka.Producer
	config *Config
}

func (d kafkaDestination) Capabilities() Capabilities {
	return Capabilities{Transactional: true, Store: d}
}

func (d kafkaDestination) ReadTopic(
	ctx context.Context, topic string, visit func(*kgo.Record) error,
) (map[int32]int64, error) {
	return d.config.Kafka.ReadTopic(ctx, topic, d.config.Share.ReadRate, visit)
}

// ErrBarred is the kafka.ErrFenced of a pipeline that Stop has barred.
var ErrBarred = fmt.Errorf("stopped by request: %w", kafka.ErrFenced)

// Stop fences the connector's pipeline, wherever it runs, and bars every pipeline whose Config.Generation is below
// generation. A fence alone would miss one that is between two attempts.
// It returns what the connector has written, as far as the checkpoint still tells.
func Stop(
	ctx context.Context, cluster kafka.Cluster, checkpointTopic string, generation int64,
) (tenants.Written, error) {
	producer, err := kafka.Open(ctx, cluster, checkpointTopic, 0)
	if err != nil {
		return tenants.Written{}, fmt.Errorf("fence pipeline: %w", err)
	}
	defer producer.Close()
	records, err := producer.ReadCheckpoint(ctx)
	// Without a checkpoint, no pipeline can start.
	if err != nil || len(records) == 0 {
		return tenants.Written{}, err
	}
	return checkpoint.Records(records).Written(), producer.Commit(ctx, nil, checkpoint.Bar(generation))
}
