package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// MeasureTopics is kafka.MeasureTopics under the admin's login. It measures none if the operator does without sizes.
func (a *Admin) MeasureTopics(ctx context.Context, measured func(topic string) bool) (kafka.TopicSizes, error) {
	return kafka.MeasureTopics(ctx, a.raw, func(topic string) bool { return !a.Lacks(Sizes) && measured(topic) })
}

// TopicNames lists every topic of the cluster, in order.
func (a *Admin) TopicNames(ctx context.Context) ([]string, error) {
	all, err := a.MeasureTopics(ctx, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	slices.Sort(all.Topics)
	return all.Topics, nil
}

// PartitionCounts returns how many partitions each topic of the cluster has.
func (a *Admin) PartitionCounts(ctx context.Context) (map[string]int32, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, a.raw)
	if err != nil {
		return nil, kafka.Explain(fmt.Errorf("list topics: %w", err))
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
		existing = append(existing, found...)
		topics = topics[count:]
	}
	if err := a.ConfigureTopics(ctx, existing); err != nil {
		return err
	}
	return kafka.Explain(pollFor(kafka.StallTimeout).Do(ctx, func() error {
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

// createTopics makes topics in one request, and returns those that existed already.
func (a *Admin) createTopics(ctx context.Context, topics []Topic) (existing []Topic, err error) {
	replicas, err := a.replicas(ctx)
	if err != nil {
		return nil, err
	}
	inSync := setting("min.insync.replicas", inSyncReplicas(replicas))
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		wanted := kmsg.CreateTopicsRequestTopic{
			Topic:             topic.Name,
			NumPartitions:     topic.Partitions,
			ReplicationFactor: replicas,
		}
		for _, s := range append(slices.Clip(topic.Settings), inSync) {
			wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: s.Name, Value: s.Value})
		}
		request.Topics = append(request.Topics, wanted)
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return nil, fmt.Errorf("create topics: %w", err)
	}
	refusals := map[string]error{}
	for _, answer := range response.Topics {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			// Only the message says which setting is refused.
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
	for chunk := range slices.Chunk(topics, namesPerRequest) {
		wanted := map[string]Topic{}
		for _, topic := range chunk {
			wanted[topic.Name] = topic
		}
		described, err := a.client.DescribeTopicConfigs(ctx, slices.Collect(maps.Keys(wanted))...)
		if err != nil {
			return nil, kafka.Explain(fmt.Errorf("describe topics: %w", err))
		}
		for _, topic := range described {
			if err := ignore(topic.Err, kerr.UnknownTopicOrPartition); err != nil {
				return nil, kafka.Explain(fmt.Errorf("describe %s: %w", topic.Name, err))
			}
			if difference := wanted[topic.Name].differenceFrom(topic.Configs); difference != "" {
				differences[topic.Name] = difference
			}
		}
	}
	return differences, nil
}

// differenceFrom describes the last of the actual settings that is not as it should be, or returns "".
func (t Topic) differenceFrom(actual []kadm.Config) string {
	for _, config := range slices.Backward(actual) {
		for _, s := range t.Settings {
			if s.Name == config.Key && *s.Value != config.MaybeValue() {
				return fmt.Sprintf("The topic %s has %s = %s, not %s.", t.Name, s.Name, config.MaybeValue(), *s.Value)
			}
		}
	}
	return ""
}

// ConfigureTopics applies the settings of those of the topics that exist.
func (a *Admin) ConfigureTopics(ctx context.Context, topics []Topic) error {
	// Each request gives one list of settings to many topics.
	for len(topics) > 0 {
		settings := topics[0].Settings
		var names []string
		var others []Topic
		for _, topic := range topics {
			if len(names) < namesPerRequest && slices.EqualFunc(topic.Settings, settings, sameSetting) {
				names = append(names, topic.Name)
			} else {
				others = append(others, topic)
			}
		}
		results, err := a.client.AlterTopicConfigs(ctx, settings, names...)
		for _, result := range results {
			err = errors.Join(err, ignore(result.Err, kerr.UnknownTopicOrPartition))
		}
		if err != nil {
			return kafka.Explain(fmt.Errorf("configure topics: %w", err))
		}
		topics = others
	}
	return nil
}

func sameSetting(a, b kadm.AlterConfig) bool { return a.Name == b.Name && *a.Value == *b.Value }

// DeleteTopics deletes those of the topics that exist.
func (a *Admin) DeleteTopics(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	results, err := a.client.DeleteTopics(ctx, names...)
	for _, result := range results {
		err = errors.Join(err, ignore(result.Err, kerr.UnknownTopicOrPartition))
	}
	return kafka.Explain(err)
}
