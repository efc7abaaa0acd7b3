package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxCheckpointBytes bounds one entry of a checkpoint.
const MaxCheckpointBytes = 4 << 20

// Entry is one record of the compacted checkpoint topic.
type Entry struct {
	Key   string
	Value []byte
}

// ReadCheckpoint returns the last committed value of each key, and none if the topic is gone.
// Open's fence makes that final: nothing can be committed behind our back.
func (p *Producer) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Patience)
	defer cancel()
	if ids, err := p.TopicIDs(ctx, p.checkpointTopic); err != nil || len(ids) == 0 {
		return nil, err
	}
	ends, err := p.EndOffsets(ctx, p.checkpointTopic)
	if err != nil || ends[p.checkpointTopic] == 0 {
		return nil, err
	}

	// Every write is transactional, so the topic ends in a marker, which shows that we have read it all.
	reader, err := p.cluster.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.checkpointTopic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.DisableFetchSessions(),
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
			if !record.Attrs.IsControl() {
				entries[string(record.Key)] = record.Value
			}
			if record.Offset+1 >= ends[p.checkpointTopic] {
				return entries, nil
			}
		}
	}
}
