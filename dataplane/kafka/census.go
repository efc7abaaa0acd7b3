package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/tenants"
)

// TopicSizes is the topics that a client can see, and the sizes of some.
type TopicSizes struct {
	Topics []string
	// Sizes gives each partition's size on its leader, by topic.
	Sizes map[string]map[int32]tenants.Size
	// Offline lists the measured topics that have a partition without a leader, or whose leader tells no size.
	Offline []string
}

// Size returns a topic's bytes on disk, for one replica.
func (c TopicSizes) Size(topic string) (size tenants.Size) {
	for _, partition := range c.Sizes[topic] {
		size += partition
	}
	return size
}

// MeasureTopics lists the topics, past the client's cache, and measures those that measured chooses. Unless it is
// told among which to look, the broker goes through all that the cluster has, whoever may see them.
func MeasureTopics(ctx context.Context, client *kgo.Client, measured func(topic string) bool, among ...string) (TopicSizes, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	// A partition can be listed a moment before its leader has it, or after it has gone.
	const tries, pause = 10, 200 * time.Millisecond
	for try := 1; ; try++ {
		census, led, err := listPartitions(ctx, client, measured, among)
		if err != nil {
			return TopicSizes{}, Explain(err)
		}
		leaderless := len(census.Offline)
		for leader, partitions := range led {
			err = errors.Join(err, census.measure(ctx, client, leader, partitions))
		}
		if err != nil || len(census.Offline) == leaderless || try == tries {
			return census, Explain(err)
		}
		select {
		case <-ctx.Done():
			return census, nil
		case <-time.After(pause):
		}
	}
}

// listPartitions returns a census without sizes, and the partitions to measure by their leaders. Followers are
// not asked, since one that has died is listed for some seconds yet.
func listPartitions(ctx context.Context, client *kgo.Client, measured func(topic string) bool, among []string) (TopicSizes, map[int32]kadm.TopicsSet, error) {
	metadata, err := metadataOf(among).RequestWith(ctx, client)
	if err != nil {
		return TopicSizes{}, nil, err
	}
	census, led := TopicSizes{Sizes: map[string]map[int32]tenants.Size{}}, map[int32]kadm.TopicsSet{}
	for _, topic := range metadata.Topics {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code || topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			continue
		}
		name := *topic.Topic
		if census.Topics = append(census.Topics, name); !measured(name) {
			continue
		}
		census.Sizes[name] = map[int32]tenants.Size{}
		for _, partition := range topic.Partitions {
			if !slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == partition.Leader }) {
				census.Offline = append(census.Offline, name)
				continue
			}
			partitions := led[partition.Leader]
			partitions.Add(name, partition.Partition)
			led[partition.Leader] = partitions
		}
	}
	return census, led, nil
}

// measure takes no silence for 0. A broker leaves out the partitions of a failed disk, and Redpanda all that a user may not ask about.
func (c *TopicSizes) measure(ctx context.Context, client *kgo.Client, broker int32, partitions kadm.TopicsSet) error {
	dirs, err := kadm.NewClient(client).DescribeBrokerLogDirs(ctx, broker, partitions)
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		if sizes := c.Sizes[p.Topic]; sizes != nil {
			sizes[p.Partition] = max(sizes[p.Partition], tenants.Size(p.Size))
		}
	})
	partitions.Each(func(topic string, partition int32) {
		if _, told := c.Sizes[topic][partition]; !told {
			c.Offline = append(c.Offline, topic)
		}
	})
	return err
}

// MeasureTopics is the function of that name, on the producer's connections.
func (p *Producer) MeasureTopics(ctx context.Context, measured func(topic string) bool, among ...string) (TopicSizes, error) {
	return MeasureTopics(ctx, p.client, measured, among...)
}
