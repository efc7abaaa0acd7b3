package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/tenants"
)

// Census is the topics that a client can see, and the sizes of some.
type Census struct {
	Topics []string
	// Sizes gives each partition's largest replica, by topic.
	Sizes map[string]map[int32]tenants.Size
	// Offline lists the measured topics that have a partition without a leader, and so no known size.
	Offline []string
}

// Size returns a topic's bytes on disk, for one replica.
func (c Census) Size(topic string) (size tenants.Size) {
	for _, partition := range c.Sizes[topic] {
		size += partition
	}
	return size
}

// TakeCensus lists the topics, past the client's cache, and measures those that measured chooses. Unless it is
// told among which to look, the broker goes through all that the cluster has, whoever may see them.
func TakeCensus(ctx context.Context, client *kgo.Client, measured func(topic string) bool, among ...string) (Census, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	metadata, err := metadataOf(among).RequestWith(ctx, client)
	if err != nil {
		return Census{}, Explain(err)
	}
	census := Census{Sizes: map[string]map[int32]tenants.Size{}}
	held := map[int32]kadm.TopicsSet{}
	for _, broker := range metadata.Brokers {
		held[broker.NodeID] = kadm.TopicsSet{}
	}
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
			if _, led := held[partition.Leader]; !led {
				census.Offline = append(census.Offline, name)
			}
			for _, replica := range partition.Replicas {
				if set, alive := held[replica]; alive {
					set.Add(name, partition.Partition)
				}
			}
		}
	}

	for broker, partitions := range held {
		if len(partitions) > 0 { // asking for none would describe all
			err = errors.Join(err, census.measure(ctx, client, broker, partitions))
		}
	}
	return census, Explain(err)
}

func (c Census) measure(ctx context.Context, client *kgo.Client, broker int32, partitions kadm.TopicsSet) error {
	dirs, err := kadm.NewClient(client).DescribeBrokerLogDirs(ctx, broker, partitions)
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		if sizes := c.Sizes[p.Topic]; sizes != nil {
			sizes[p.Partition] = max(sizes[p.Partition], tenants.Size(p.Size))
		}
	})
	return err
}

// TakeCensus is the function of that name, on the producer's connections.
func (p *Producer) TakeCensus(ctx context.Context, measured func(topic string) bool, among ...string) (Census, error) {
	return TakeCensus(ctx, p.client, measured, among...)
}
