package broker

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Topic is a topic as it should be.
type Topic struct {
	Name       string
	Partitions int32
	Settings   []kadm.AlterConfig
}

func setting[T ~int | ~int64](name string, value T) kadm.AlterConfig {
	return kadm.AlterConfig{Name: name, Value: new(strconv.FormatInt(int64(value), 10))}
}

func millis(name string, d time.Duration) kadm.AlterConfig { return setting(name, d.Milliseconds()) }

// commonSettings spells out what a broker's own defaults must not decide.
func commonSettings(compact bool, maxRecordBytes int) []kadm.AlterConfig {
	const compressionSlack = 16 << 10 // random bytes grow a little
	policy := "delete"
	if compact {
		policy = "compact"
	}
	return []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: &policy},
		{Name: "compression.type", Value: new("producer")},
		{Name: "unclean.leader.election.enable", Value: new("false")},
		setting("retention.bytes", -1),
		setting("max.message.bytes", kafka.MaxBatchBytes(maxRecordBytes)+compressionSlack),
	}
}

// TableTopic describes the topic of one table.
func TableTopic(name string, partitions int32, compact bool, limits tenants.Limits) Topic {
	// A consumer that is behind must see a tombstone for as long as it could see any other record.
	retention := time.Duration(limits.Retention)
	return Topic{name, partitions, append(commonSettings(compact, int(limits.MaxRecordBytes)),
		millis("retention.ms", retention), millis("delete.retention.ms", retention))}
}

// CheckpointTopic describes a connector's checkpoint topic. A worker reads all of it at every start,
// so its segments are small, and its transaction markers do not linger.
func CheckpointTopic(name string) Topic {
	return Topic{name, 1, append(commonSettings(true, kafka.MaxCheckpointBytes),
		setting("segment.bytes", 2*kafka.MaxCheckpointBytes), millis("segment.ms", time.Hour),
		millis("delete.retention.ms", 10*time.Minute), setting("min.compaction.lag.ms", 0))}
}

// TopicNames lists every topic of the cluster.
func (a *Admin) TopicNames(ctx context.Context) ([]string, error) {
	topics, err := a.client.ListTopics(ctx)
	return topics.Names(), kafka.Explain(err)
}

// EnsureTopics makes the topics that do not exist, with the broker's default replication, and
// configures the others. It returns once every partition has a leader.
func (a *Admin) EnsureTopics(ctx context.Context, topics []Topic) error {
	var names []string
	var existing []Topic
	for _, topic := range topics {
		configs := map[string]*string{}
		for _, s := range topic.Settings {
			configs[s.Name] = s.Value
		}
		_, err := a.client.CreateTopic(ctx, topic.Partitions, -1, configs, topic.Name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			existing = append(existing, topic)
		} else if err != nil {
			return kafka.Explain(err)
		}
		names = append(names, topic.Name)
	}
	if err := a.ConfigureTopics(ctx, existing); err != nil {
		return err
	}
	return eventually(ctx, func() error {
		offsets, err := a.client.ListEndOffsets(ctx, names...)
		return errors.Join(err, offsets.Error())
	})
}

// ConfigureTopics applies the settings of those of the topics that exist.
func (a *Admin) ConfigureTopics(ctx context.Context, topics []Topic) error {
	for _, topic := range topics {
		results, err := a.client.AlterTopicConfigs(ctx, topic.Settings, topic.Name)
		for _, result := range results {
			err = errors.Join(err, except(result.Err, kerr.UnknownTopicOrPartition))
		}
		if err != nil {
			return kafka.Explain(err)
		}
	}
	return nil
}

// DeleteTopics deletes those of the topics that exist.
func (a *Admin) DeleteTopics(ctx context.Context, names ...string) error {
	results, err := a.client.DeleteTopics(ctx, names...)
	for _, result := range results {
		err = errors.Join(err, except(result.Err, kerr.UnknownTopicOrPartition))
	}
	return kafka.Explain(err)
}
