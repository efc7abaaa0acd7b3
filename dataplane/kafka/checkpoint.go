package kafka

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxCheckpointBytes bounds one entry of a checkpoint.
const MaxCheckpointBytes = 4 << 20

// Entry is one record of the compacted checkpoint topic.
type Entry struct {
	Key   string
	Value []byte
}

// openingKey is the key of the marker record, which shows ReadCheckpoint where the topic ends.
const openingKey = "opening"

// ReadCheckpoint returns the last committed value of each key, and none if the topic is gone.
// The result is final, because Open has fenced every other producer.
//
// It commits a marker with a random value, and reads up to that. Reading up to the end offset would not be safe:
// a broker that has lost the leadership reports an old one, and Redpanda can compact away the control record there.
func (p *Producer) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*StallTimeout)
	defer cancel()
	ids, err := p.TopicIDs(ctx, p.checkpointTopic)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, nil
	}
	marker := []byte(`{"nonce":"` + rand.Text() + `"}`)
	if err := p.Commit(ctx, nil, Entry{Key: openingKey, Value: marker}); err != nil {
		return nil, err
	}
	return p.readUpTo(ctx, marker)
}

func (p *Producer) readUpTo(ctx context.Context, marker []byte) (map[string][]byte, error) {
	reader, err := p.cluster.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.checkpointTopic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableFetchSessions(),
	)
	if err != nil {
		return nil, fmt.Errorf("make checkpoint reader: %w", err)
	}
	defer reader.Close()
	entries := map[string][]byte{}
	for {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, Explain(fmt.Errorf("fetch checkpoint: %w", err))
		}
		for record := range fetches.RecordsAll() {
			if string(record.Key) != openingKey {
				entries[string(record.Key)] = record.Value
			} else if bytes.Equal(record.Value, marker) {
				return entries, nil
			}
		}
	}
}
