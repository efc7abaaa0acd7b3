package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Tail follows topics from their present end. It is not safe for concurrent use, but for Close.
type Tail struct {
	client *kgo.Client
	last   int
	// ends has the partitions that have yet to be read up to where they ended at first. backlog is the newest of what came before.
	ends    map[partition]int64
	backlog []*kgo.Record
}

type partition struct {
	topic  string
	number int32
}

// Tail takes each topic's count of partitions. It begins with up to last of the records that are there, and reads from its start a topic that is not.
func (c Cluster) Tail(ctx context.Context, topics map[string]int32, last int) (*Tail, error) {
	client, err := c.Client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(256<<10), kgo.FetchMaxPartitionBytes(64<<10), kgo.MaxConcurrentFetches(1), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	admin, names := kadm.NewClient(client), slices.Collect(maps.Keys(topics))
	starts, startErr := admin.ListStartOffsets(ctx, names...)
	ends, endErr := admin.ListCommittedOffsets(ctx, names...)
	if err := cmp.Or(startErr, endErr); err != nil {
		client.Close()
		return nil, Explain(err)
	}

	t, from := &Tail{client: client, last: last, ends: map[partition]int64{}}, map[string]map[int32]kgo.Offset{}
	for topic, count := range topics {
		from[topic] = map[int32]kgo.Offset{}
		for number := range count {
			start, end := max(starts[topic][number].Offset, 0), max(ends[topic][number].Offset, 0)
			at := max(end-2*int64(last), start) // at worst every second offset is a marker
			if from[topic][number] = kgo.NewOffset().At(at); at < end {
				t.ends[partition{topic, number}] = end
			}
		}
	}
	client.AddConsumePartitions(from)
	return t, nil
}

// Close may be called more than once.
func (t *Tail) Close() { t.client.Close() }

// Next returns the records that come before ctx ends, which may be none, and how many bytes it has read for them.
func (t *Tail) Next(ctx context.Context) (records []*kgo.Record, bytes int, err error) {
	fetches := t.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		return nil, 0, Explain(err)
	}
	for record := range fetches.RecordsAll() {
		p := partition{record.Topic, record.Partition}
		end := t.ends[p]
		if record.Offset+1 >= end {
			delete(t.ends, p)
		}
		switch bytes += len(record.Key) + len(record.Value); {
		case record.Attrs.IsControl():
		case record.Offset < end:
			t.backlog = append(t.backlog, record)
		default:
			records = append(records, record)
		}
	}
	slices.SortStableFunc(t.backlog, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	t.backlog = slices.Delete(t.backlog, 0, max(len(t.backlog)-t.last, 0))
	// A new record does not wait for the old ones of other partitions.
	if len(t.ends) == 0 || len(records) > 0 || ctx.Err() != nil {
		t.last -= len(t.backlog)
		records, t.backlog = append(t.backlog, records...), nil
	}
	return records, bytes, nil
}
