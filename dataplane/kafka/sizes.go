package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// TopicSizes lists the topics that a client can see, with the sizes of those that were measured.
type TopicSizes struct {
	Topics []string
	// Sizes gives each partition's size on its leader, by topic.
	Sizes map[string]map[int32]tenants.Size
	// Offline lists the measured topics with a partition that has no leader, or whose leader reports no size.
	Offline []string
}

// Size returns a topic's bytes on disk, for one replica.
func (s TopicSizes) Size(topic string) tenants.Size {
	var total tenants.Size
	for _, size := range s.Sizes[topic] {
		total += size
	}
	return total
}

var errSizeMissing = errors.New("a leader reported no size for one of its partitions")

// MeasureTopics lists the topics, bypassing the client's cache, and measures those for which measured is true.
// Only the topics in among are listed. If that is empty, the broker has to go through every topic of the cluster,
// including those that the client may not see.
func MeasureTopics(
	ctx context.Context, client *kgo.Client, measured func(topic string) bool, among ...string,
) (TopicSizes, error) {
	ctx, cancel := context.WithTimeout(ctx, StallTimeout)
	defer cancel()

	// A partition can be listed a moment before its leader has it, or a moment after it was deleted.
	policy := retry.Policy{
		Pause: 200 * time.Millisecond,
		Tries: 10,
		If:    func(err error) bool { return errors.Is(err, errSizeMissing) },
	}
	var sizes TopicSizes
	err := policy.Do(ctx, func() (err error) {
		sizes, err = measureOnce(ctx, client, measured, among)
		return err
	})
	if errors.Is(err, errSizeMissing) {
		return sizes, nil // Offline names the topics concerned.
	}
	return sizes, Explain(err)
}

// MeasureTopics calls the function of that name on the producer's connections.
func (p *Producer) MeasureTopics(
	ctx context.Context, measured func(topic string) bool, among ...string,
) (TopicSizes, error) {
	return MeasureTopics(ctx, p.client, measured, among...)
}

// measureOnce returns the sizes that it could get, even with an error.
func measureOnce(
	ctx context.Context, client *kgo.Client, measured func(topic string) bool, among []string,
) (TopicSizes, error) {
	metadata, err := metadataRequest(among).RequestWith(ctx, client)
	if err != nil {
		return TopicSizes{}, fmt.Errorf("list topics: %w", err)
	}
	sizes, byLeader := groupByLeader(metadata, measured)
	leaderless := len(sizes.Offline)
	for leader, partitions := range byLeader {
		err = errors.Join(err, sizes.readFromBroker(ctx, client, leader, partitions))
	}
	if err == nil && len(sizes.Offline) > leaderless {
		err = errSizeMissing
	}
	return sizes, err
}

// groupByLeader returns the topics without their sizes, and the partitions that each leader must be asked about.
// Followers are not asked, because one that has died stays listed for some seconds.
func groupByLeader(
	metadata *kmsg.MetadataResponse, measured func(topic string) bool,
) (TopicSizes, map[int32]kadm.TopicsSet) {
	sizes := TopicSizes{Sizes: map[string]map[int32]tenants.Size{}}
	byLeader := map[int32]kadm.TopicsSet{}
	for _, topic := range metadata.Topics {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code || topic.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			continue
		}
		name := *topic.Topic
		sizes.Topics = append(sizes.Topics, name)
		if !measured(name) {
			continue
		}
		sizes.Sizes[name] = map[int32]tenants.Size{}
		for _, partition := range topic.Partitions {
			isLeader := func(broker kmsg.MetadataResponseBroker) bool { return broker.NodeID == partition.Leader }
			if !slices.ContainsFunc(metadata.Brokers, isLeader) {
				sizes.Offline = append(sizes.Offline, name)
				continue
			}
			partitions := byLeader[partition.Leader]
			partitions.Add(name, partition.Partition)
			byLeader[partition.Leader] = partitions
		}
	}
	return sizes, byLeader
}

// readFromBroker fills in the sizes of a broker's partitions. One that the answer omits counts as offline, never as
// empty: Kafka omits the partitions of a failed disk, and Redpanda omits all that the user may not describe.
func (s *TopicSizes) readFromBroker(
	ctx context.Context, client *kgo.Client, broker int32, partitions kadm.TopicsSet,
) error {
	dirs, err := kadm.NewClient(client).DescribeBrokerLogDirs(ctx, broker, partitions)
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		sizes := s.Sizes[p.Topic]
		if sizes != nil {
			sizes[p.Partition] = max(sizes[p.Partition], tenants.Size(p.Size))
		}
	})
	partitions.Each(func(topic string, partition int32) {
		_, reported := s.Sizes[topic][partition]
		if !reported {
			s.Offline = append(s.Offline, topic)
		}
	})
	if err != nil {
		return fmt.Errorf("describe log dirs of broker %d: %w", broker, err)
	}
	return nil
}
