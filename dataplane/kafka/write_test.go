package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// If the partition has been emptied meanwhile, the client treats an invalid epoch as harmless and takes a new one.
func TestNoCheckpointCommitsWithoutWhatWasSentBeforeIt(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "rows", "checkpoint"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	producer, err := Open(t.Context(), Cluster{Brokers: broker.ListenAddrs()}, "checkpoint", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	records := format.Batches{{Records: []format.Record{{Topic: &format.Topic{Name: "rows"}}}}}
	if err := producer.Send(t.Context(), records); err != nil {
		t.Fatal(err)
	}

	broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		refused := kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.InvalidProducerEpoch.Code, LogStartOffset: 100}
		response.Topics = []kmsg.ProduceResponseTopic{
			{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{refused}},
		}
		return response, nil, true
	})
	_ = producer.Send(t.Context(), records)
	if err := producer.Commit(t.Context(), nil, Entry{Key: "position"}); !errors.Is(err, errAborted) {
		t.Errorf("got %v", err)
	}
}
