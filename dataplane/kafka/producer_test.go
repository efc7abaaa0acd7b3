package kafka

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/tenants"
)

func fakeCluster(t *testing.T, topics ...string) Cluster {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topics...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return Cluster{Brokers: broker.ListenAddrs()}
}

func openProducer(t *testing.T, cluster Cluster) *Producer {
	t.Helper()
	producer, err := Open(t.Context(), cluster, "checkpoint", 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(producer.Close)
	return producer
}

func commitPositions(t *testing.T, producer *Producer, positions ...string) {
	t.Helper()
	for _, position := range positions {
		if err := producer.Commit(t.Context(), nil, Entry{Key: "position", Value: []byte(position)}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSuccessorReadsTheLastCheckpointAndFencesItsPredecessor(t *testing.T) {
	cluster := fakeCluster(t, "checkpoint")
	first := openProducer(t, cluster)
	commitPositions(t, first, "1", "2")

	second := openProducer(t, cluster)
	if err := first.Commit(t.Context(), nil, Entry{Key: "position", Value: []byte("3")}); err == nil {
		t.Error("the fenced producer committed")
	}
	entries, err := second.ReadCheckpoint(t.Context())
	if err != nil || len(entries) != 1 || string(entries["position"]) != "2" {
		t.Errorf("got %q, %v", entries, err)
	}
}

func TestTopicDoesNotCountAsGoneWhenTheTriesAreCutShort(t *testing.T) {
	producer := openProducer(t, fakeCluster(t, "checkpoint"))
	ctx, cancel := context.WithTimeout(t.Context(), StallTimeout/100)
	defer cancel()
	ids, err := producer.TopicIDs(ctx, "checkpoint", "missing")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestReadTopicEndsAtThePresentEndAndSkipsMarkers(t *testing.T) {
	cluster := fakeCluster(t, "checkpoint")
	commitPositions(t, openProducer(t, cluster), "1", "2")
	var values []string
	unlimited := func() tenants.Size { return 0 }
	_, err := cluster.ReadTopic(t.Context(), "checkpoint", unlimited, func(record *kgo.Record) error {
		values = append(values, string(record.Value))
		return nil
	})
	if err != nil || !slices.Equal(values, []string{"1", "2"}) {
		t.Errorf("got %q, %v", values, err)
	}
}

func TestTailBeginsWithTheLastRecordsAndGoesOn(t *testing.T) {
	cluster := fakeCluster(t, "checkpoint")
	producer := openProducer(t, cluster)
	commitPositions(t, producer, "1", "2", "3")
	tail, err := cluster.Tail(t.Context(), map[string]int32{"checkpoint": 1}, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer tail.Close()
	commitPositions(t, producer, "4")

	ctx, cancel := context.WithTimeout(t.Context(), StallTimeout)
	defer cancel()
	var values []string
	for !slices.Contains(values, "4") && ctx.Err() == nil {
		records, _, err := tail.Next(ctx, false)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	if !slices.Equal(values, []string{"2", "3", "4"}) {
		t.Errorf("got %q", values)
	}
}
