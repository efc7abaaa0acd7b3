package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

func TestUnknownErrorAtACommitIsCheckedForFencing(t *testing.T) {
	for name, c := range map[string]struct {
		laterCodes []int16
		want       error
	}{
		"fenced":       {[]int16{kerr.ConcurrentTransactions.Code, kerr.ProducerFenced.Code}, ErrFenced},
		"old epoch":    {[]int16{kerr.InvalidProducerEpoch.Code}, ErrFenced},
		"not fenced":   {[]int16{0}, kerr.UnknownServerError},
		"still broken": {[]int16{kerr.InvalidTxnState.Code}, kerr.UnknownServerError},
	} {
		t.Run(name, func(t *testing.T) {
			broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "checkpoint"))
			if err != nil {
				t.Fatal(err)
			}
			defer broker.Close()
			producer := openProducer(t, Cluster{Brokers: broker.ListenAddrs()})
			began, err := producer.identity(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			codes := append([]int16{kerr.UnknownServerError.Code}, c.laterCodes...)
			broker.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				broker.KeepControl()
				end := request.(*kmsg.EndTxnRequest)
				if !end.Commit || (identity{end.ProducerID, end.ProducerEpoch}) != began {
					t.Errorf("got %+v from the producer %+v", end, began)
				}
				response := request.ResponseKind().(*kmsg.EndTxnResponse)
				response.ErrorCode = codes[0]
				if len(codes) > 1 {
					codes = codes[1:]
				}
				return response, nil, true
			})
			if err := producer.Commit(t.Context(), nil, Entry{Key: "position"}); !errors.Is(err, c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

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
