package kafka

import (
	"bytes"
	"context"
	"crypto/rand"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxCheckpointBytes bounds one entry of a checkpoint.
const MaxCheckpointBytes = 4 << 20

// Entry is one record of the compacted checkpoint topic.
type Entry struct {
	Key   string
	Value []byte
}

// openingKey is that of a record which only shows a reader where the topic ends.
const openingKey = "opening"

// ReadCheckpoint returns the last committed value of each key, and none if the topic is gone.
// Open's fence makes that final: nothing can be committed behind our back.
func (p *Producer) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Patience)
	defer cancel()
	if ids, err := p.TopicIDs(ctx, p.checkpointTopic); err != nil || len(ids) == 0 {
		return nil, err
	}
	// We read up to a write of our own. An end offset would not do: a deposed leader tells an old one, and Redpanda can compact away the marker there.
	nonce := []byte(`{"nonce":"` + rand.Text() + `"}`)
	if err := p.Commit(ctx, nil, Entry{openingKey, nonce}); err != nil {
		return nil, err
	}
	reader, err := p.cluster.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.checkpointTopic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableFetchSessions(),
	)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	entries := map[string][]byte{}
	for {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, Explain(err)
		}
		for record := range fetches.RecordsAll() {
			if string(record.Key) != openingKey {
				entries[string(record.Key)] = record.Value
			} else if bytes.Equal(record.Value, nonce) {
				return entries, nil
			}
		}
	}
}
