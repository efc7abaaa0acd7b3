package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	policy := "delete"
	if compact {
		policy = "compact"
	}
	return []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: &policy},
		{Name: "compression.type", Value: new("producer")},
		{Name: "unclean.leader.election.enable", Value: new("false")},
		setting("retention.bytes", -1),
		setting("max.message.bytes", maxMessageBytes(maxRecordBytes)),
	}
}

func maxMessageBytes(maxRecordBytes int) int {
	const compressionSlack = 16 << 10 // random bytes grow a little
	return kafka.MaxBatchBytes(maxRecordBytes) + compressionSlack
}

// TableTopic describes the topic of one table.
func TableTopic(name string, partitions int32, compact bool, limits tenants.Limits) Topic {
	retention := time.Duration(limits.Retention)
	segment := max(int(limits.SegmentBytes()), maxMessageBytes(int(limits.MaxRecordBytes)))
	settings := append(commonSettings(compact, int(limits.MaxRecordBytes)),
		millis("retention.ms", retention), setting("segment.bytes", segment), millis("segment.ms", retention/4),
		// Kafka lays out a segment's two indexes in full. Each needs 12 bytes for every 4 KiB of records.
		setting("segment.index.bytes", segment/256))
	if compact { // a consumer that is behind must see a tombstone for as long as it could see any other record
		settings = append(settings, millis("delete.retention.ms", retention))
	}
	return Topic{name, partitions, settings}
}

// PlainTopic describes a topic that belongs to no tenant. How long it keeps records is left to the brokers.
func PlainTopic(name string, partitions int32, compact bool, maxRecordBytes int) Topic {
	return Topic{name, partitions, commonSettings(compact, maxRecordBytes)}
}

// CheckpointTopic describes a connector's checkpoint topic. A worker reads all of it at every start,
// so its segments are small, and its transaction markers do not linger.
func CheckpointTopic(name string) Topic {
	return Topic{name, 1, append(commonSettings(true, kafka.MaxCheckpointBytes),
		setting("segment.bytes", 2*kafka.MaxCheckpointBytes), millis("segment.ms", time.Hour),
		millis("delete.retention.ms", 10*time.Minute), setting("min.compaction.lag.ms", 0))}
}

// SchemaTopic describes the topic of a built-in registry.
func SchemaTopic(name string) Topic {
	return Topic{name, 1, commonSettings(true, kafka.MaxCheckpointBytes)}
}

// Census is kafka.TakeCensus. It measures nothing if the operator does without sizes.
func (a *Admin) Census(ctx context.Context, measured func(topic string) bool) (kafka.TopicSizes, error) {
	return kafka.MeasureTopics(ctx, a.raw, func(topic string) bool { return !a.Lacks(Sizes) && measured(topic) })
}

// TopicNames lists every topic of the cluster, in order.
func (a *Admin) TopicNames(ctx context.Context) ([]string, error) {
	census, err := a.Census(ctx, func(string) bool { return false })
	slices.Sort(census.Topics)
	return census.Topics, err
}

// PartitionCounts returns how many partitions each topic of the cluster has.
func (a *Admin) PartitionCounts(ctx context.Context) (map[string]int32, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, a.raw)
	if err != nil {
		return nil, kafka.Explain(err)
	}
	counts := map[string]int32{}
	for _, topic := range metadata.Topics {
		counts[*topic.Topic] = int32(len(topic.Partitions))
	}
	return counts, nil
}

// EnsureTopics makes the topics that do not exist, and configures the others.
// It returns once every partition has a leader.
func (a *Admin) EnsureTopics(ctx context.Context, topics []Topic) error {
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	var existing []Topic
	for len(topics) > 0 {
		count := creatableAtOnce(topics)
		found, err := a.createTopics(ctx, topics[:count])
		if err != nil {
			return kafka.Explain(err)
		}
		existing, topics = append(existing, found...), topics[count:]
	}
	if err := a.ConfigureTopics(ctx, existing); err != nil {
		return err
	}
	return kafka.Explain(Eventually(ctx, kafka.Patience, func() error {
		offsets, err := a.client.ListEndOffsets(ctx, names...)
		return errors.Join(err, offsets.Error())
	}))
}

// creatableAtOnce returns how many of the topics go in one request. The controller writes a record for each
// partition and setting, and refuses a request that takes 10,000.
func creatableAtOnce(topics []Topic) (count int) {
	for records := 0; count < len(topics) && records < 2000; count++ {
		records += 2 + int(topics[count].Partitions) + len(topics[count].Settings)
	}
	return count
}

// createTopics returns those that existed already.
func (a *Admin) createTopics(ctx context.Context, topics []Topic) (existing []Topic, err error) {
	replicas, err := a.replicas(ctx)
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		wanted := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: replicas}
		for _, s := range append(slices.Clip(topic.Settings), setting("min.insync.replicas", inSyncReplicas(replicas))) {
			wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: s.Name, Value: s.Value})
		}
		request.Topics = append(request.Topics, wanted)
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return nil, err
	}
	refusals := map[string]error{}
	for _, answer := range response.Topics {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil { // only the message names a setting that is refused
			refusals[answer.Topic] = fmt.Errorf("%w %s", err, *cmp.Or(answer.ErrorMessage, new("")))
		}
	}
	for _, topic := range topics {
		if err := refusals[topic.Name]; errors.Is(err, kerr.TopicAlreadyExists) {
			existing = append(existing, topic)
		} else if err != nil {
			return nil, fmt.Errorf("create %s: %w", topic.Name, err)
		}
	}
	return existing, nil
}

// Misconfigured says, by name, how each of the topics that exists differs from its settings.
func (a *Admin) Misconfigured(ctx context.Context, topics []Topic) (map[string]string, error) {
	differences := map[string]string{}
	for chunk := range slices.Chunk(topics, 500) {
		var names []string
		wanted := map[string][]kadm.AlterConfig{}
		for _, topic := range chunk {
			names, wanted[topic.Name] = append(names, topic.Name), topic.Settings
		}
		described, err := a.client.DescribeTopicConfigs(ctx, names...)
		for _, topic := range described {
			err = errors.Join(err, unless(topic.Err, kerr.UnknownTopicOrPartition))
			for _, held := range topic.Configs {
				for _, s := range wanted[topic.Name] {
					if s.Name == held.Key && *s.Value != held.MaybeValue() {
						differences[topic.Name] = fmt.Sprintf("The topic %s has %s = %s, not %s.", topic.Name, s.Name, held.MaybeValue(), *s.Value)
					}
				}
			}
		}
		if err != nil {
			return nil, kafka.Explain(err)
		}
	}
	return differences, nil
}

// ConfigureTopics applies the settings of those of the topics that exist.
func (a *Admin) ConfigureTopics(ctx context.Context, topics []Topic) error {
	for len(topics) > 0 {
		settings := topics[0].Settings
		var alike []string
		topics = slices.DeleteFunc(slices.Clone(topics), func(topic Topic) bool {
			same := len(alike) < 500 && slices.EqualFunc(topic.Settings, settings, func(a, b kadm.AlterConfig) bool { return a.Name == b.Name && *a.Value == *b.Value })
			if same {
				alike = append(alike, topic.Name)
			}
			return same
		})
		results, err := a.client.AlterTopicConfigs(ctx, settings, alike...)
		for _, result := range results {
			err = errors.Join(err, unless(result.Err, kerr.UnknownTopicOrPartition))
		}
		if err != nil {
			return kafka.Explain(err)
		}
	}
	return nil
}

// DeleteTopics deletes those of the topics that exist.
func (a *Admin) DeleteTopics(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	results, err := a.client.DeleteTopics(ctx, names...)
	for _, result := range results {
		err = errors.Join(err, unless(result.Err, kerr.UnknownTopicOrPartition))
	}
	return kafka.Explain(err)
}
