package standalone

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
)

// cluster is a target in Kafka. The state is kept in the checkpoint topic.
type cluster struct {
	admin           *broker.Admin
	checkpointTopic string
	maxRecordBytes  int
	// hasState says that the checkpoint topic is known to exist.
	hasState bool
}

func openCluster(ctx context.Context, options Options) (*cluster, error) {
	admin, err := broker.New(options.Kafka, broker.Sizes)
	if err != nil {
		return nil, fmt.Errorf("--kafka: %w", err)
	}
	c := &cluster{
		admin:           admin,
		checkpointTopic: "_headgate-run." + options.Spec.Name,
		maxRecordBytes:  options.MaxRecordBytes,
	}
	ctx, cancel := context.WithTimeout(ctx, kafka.StallTimeout)
	defer cancel()
	if err := admin.Ping(ctx); err != nil {
		admin.Close()
		return nil, withRemedy(err,
			"check --kafka, and that --kafka-tls, --kafka-user and --kafka-mechanism suit that listener")
	}
	return c, nil
}

// withRemedy restates a failed request in Kafka's own words. A tenant would not be shown those, but here the user is
// the operator.
func withRemedy(err error, remedy string) error {
	if status, ok := errors.AsType[*connectors.StatusError](err); ok && status.Cause != nil {
		return fmt.Errorf("a request to Kafka failed (%w): %s", status.Cause, remedy)
	}
	return err
}

func (c *cluster) explain(err error) error {
	return withRemedy(err, "check that it is up, and that the user may create, read and write the topics and "+
		c.checkpointTopic+", which is also the transactional id")
}

func (c *cluster) onCheckpoint(ctx context.Context, work func(*kafka.Producer) error) error {
	producer, err := kafka.Open(ctx, c.admin.Cluster(), c.checkpointTopic, 0)
	if err != nil {
		return c.explain(err)
	}
	defer producer.Close()
	return c.explain(work(producer))
}

func (c *cluster) load(ctx context.Context, key string) (value []byte, err error) {
	counts, err := c.admin.PartitionCounts(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	c.hasState = counts[c.checkpointTopic] > 0
	if !c.hasState {
		return nil, nil
	}
	err = c.onCheckpoint(ctx, func(producer *kafka.Producer) error {
		entries, err := producer.ReadCheckpoint(ctx)
		if err != nil {
			return err
		}
		value = entries[key]
		return nil
	})
	return value, err
}

func (c *cluster) save(ctx context.Context, entry kafka.Entry) error {
	if !c.hasState {
		if err := c.admin.EnsureTopics(ctx, []broker.Topic{broker.CheckpointTopic(c.checkpointTopic)}); err != nil {
			return c.explain(err)
		}
		c.hasState = true
	}
	return c.onCheckpoint(ctx, func(producer *kafka.Producer) error { return producer.Commit(ctx, nil, entry) })
}

func (c *cluster) configure(config *pipeline.Config) {
	config.Kafka = c.admin.Cluster()
	config.CheckpointTopic = c.checkpointTopic
}

func (c *cluster) describe(resolved connectors.ResolvedSpec) (topics []broker.Topic) {
	for _, topic := range resolved.TableTopics() {
		topics = append(topics, broker.PlainTopic(topic.Topic, topic.Partitions, topic.Compact, c.maxRecordBytes))
	}
	for _, name := range resolved.MetadataTopics {
		topics = append(topics, broker.PlainTopic(name, 1, false, c.maxRecordBytes))
	}
	return topics
}

func (c *cluster) adoptable(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error) {
	existing, err := c.admin.Adoptable(ctx, src, func(string) bool { return true })
	return existing, c.explain(err)
}

func (c *cluster) existing(ctx context.Context, resolved connectors.ResolvedSpec) (map[string]bool, error) {
	counts, err := c.admin.PartitionCounts(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	existing := map[string]bool{}
	for _, topic := range c.describe(resolved) {
		count, exists := counts[topic.Name]
		if exists && count < topic.Partitions {
			return nil, fmt.Errorf("the topic %s exists with %d partitions: ask for that many in the spec, or delete it",
				topic.Name, count)
		}
		existing[topic.Name] = exists
	}
	return existing, nil
}

func (c *cluster) ensure(ctx context.Context, resolved connectors.ResolvedSpec, names []string) error {
	if len(names) == 0 {
		return nil
	}
	topics := slices.DeleteFunc(c.describe(resolved), func(t broker.Topic) bool { return !slices.Contains(names, t.Name) })
	return c.explain(c.admin.EnsureTopics(ctx, topics))
}

func (c *cluster) erase(ctx context.Context, topics []string) error {
	if err := c.admin.DeleteTopics(ctx, topics...); err != nil {
		return c.explain(err)
	}
	return c.explain(c.admin.DeleteTopics(ctx, c.checkpointTopic))
}

func (*cluster) failure() <-chan error { return nil }

func (c *cluster) close() { c.admin.Close() }
