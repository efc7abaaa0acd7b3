package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const offsetsTopic = "__consumer_offsets"

func (a *Admin) describeOffsetsTopic(ctx context.Context) (*kmsg.MetadataResponse, error) {
	return (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(offsetsTopic)}}}).RequestWith(ctx, a.raw)
}

// replicas returns the replication factor for new topics. Kafka's own default is 1, on a cluster of any size.
func (a *Admin) replicas(ctx context.Context) (int16, error) {
	if a.cluster.Replicas > 0 {
		return a.cluster.Replicas, nil
	}
	metadata, err := a.describeOffsetsTopic(ctx)
	if err != nil {
		return 0, err
	}
	// Only live brokers are listed. Kafka's own topic tells how many there are meant to be, so that an outage leaves no topic with too few.
	replicas := min(len(metadata.Brokers), 3)
	for _, topic := range metadata.Topics {
		fewest := 0 // since a partition that is being moved has its old replicas and its new
		for _, partition := range topic.Partitions {
			if fewest == 0 || len(partition.Replicas) < fewest {
				fewest = len(partition.Replicas)
			}
		}
		replicas = max(replicas, fewest)
	}
	return int16(replicas), nil
}

// inSyncReplicas is how many must have a write: from three replicas on it survives the loss of a disk, and goes on without one broker.
// It is set only when a topic is made, since the operator may change its replicas later.
func inSyncReplicas(replicas int16) int { return int(replicas+1) / 2 }
