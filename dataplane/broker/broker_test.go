package broker

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// adminOf has a cluster of some live brokers that describes Kafka's offsets topic as given.
func adminOf(t *testing.T, live int, offsets ...kmsg.MetadataResponseTopicPartition) *Admin {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(live))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	admin, err := New(kafka.Cluster{Brokers: cluster.ListenAddrs()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)
	metadata, err := admin.describeOffsetsTopic(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	metadata.Topics = []kmsg.MetadataResponseTopic{{Topic: new(offsetsTopic), Partitions: offsets}}
	cluster.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return metadata, nil, true
	})
	return admin
}

func TestTopicsGetThreeReplicasEvenWhileBrokersAreDown(t *testing.T) {
	for _, c := range []struct{ live, ofOffsets, replicas, inSync int }{
		{1, 1, 1, 1}, {2, 0, 2, 1}, {5, 0, 3, 2}, {5, 1, 3, 2}, {1, 3, 3, 2}, {6, 5, 5, 3},
	} {
		admin := adminOf(t, c.live, kmsg.MetadataResponseTopicPartition{Replicas: make([]int32, c.ofOffsets)})
		replicas, err := admin.replicas(t.Context())
		if err != nil || int(replicas) != c.replicas || inSyncReplicas(replicas) != c.inSync {
			t.Errorf("%+v: got %d, %v", c, replicas, err)
		}
	}
}

func TestReadersAreUnknownWhileACoordinatorHasNoLeader(t *testing.T) {
	admin := adminOf(t, 1, kmsg.MetadataResponseTopicPartition{Leader: -1})
	if _, err := admin.Readers(t.Context()); !errors.Is(err, errCoordinators) {
		t.Errorf("got %v", err)
	}
}
