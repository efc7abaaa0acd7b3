package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

func (a *Admin) describeOffsetsTopic(ctx context.Context) (*kmsg.MetadataResponse, error) {
	request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(offsetsTopic)}}}
	return request.RequestWith(ctx, a.raw)
}

// replicas returns the replication factor for new topics. Kafka's own default is 1, on a cluster of any size.
func (a *Admin) replicas(ctx context.Context) (int16, error) {
	if a.cluster.Replicas > 0 {
		return a.cluster.Replicas, nil
	}
	metadata, err := a.describeOffsetsTopic(ctx)
	if err != nil {
		return 0, fmt.Errorf("count brokers: %w", err)
	}
	// Only live brokers are listed. The offsets topic shows how many there are meant to be, so that a topic which is
	// made during an outage does not get too few replicas.
	replicas := min(len(metadata.Brokers), 3)
	for _, topic := range metadata.Topics {
		// The fewest count, since a partition that is being moved lists its old replicas and its new ones.
		fewest := 0
		for _, partition := range topic.Partitions {
			if fewest == 0 || len(partition.Replicas) < fewest {
				fewest = len(partition.Replicas)
			}
		}
		replicas = max(replicas, fewest)
	}
	return int16(replicas), nil
}

// inSyncReplicas returns how many replicas must have a write. From three replicas on, a topic then survives the loss
// of a disk, and takes writes while one broker is down. It is set only when a topic is made, since the operator may
// change the topic's replicas later.
func inSyncReplicas(replicas int16) int { return int(replicas+1) / 2 }
