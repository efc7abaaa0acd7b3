package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Tail follows topics from their present end. It is not safe for concurrent use, but for Close.
type Tail struct {
	client *kgo.Client
	last   int
	topics map[string]int32
	opened time.Time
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
	if err := cmp.Or(startErr, endErr, listingError(starts), listingError(ends)); err != nil {
		client.Close()
		return nil, Explain(err)
	}

	t, from := &Tail{client: client, last: last, topics: topics, opened: time.Now(), ends: map[partition]int64{}}, map[string]map[int32]kgo.Offset{}
	for topic, count := range topics {
		from[topic] = map[int32]kgo.Offset{}
		for number := range count {
			start, end := max(starts[topic][number].Offset, 0), max(ends[topic][number].Offset, 0)
			at := max(end-3*int64(last), start) // a transaction takes an offset of its own, and on Redpanda two
			if from[topic][number] = kgo.NewOffset().At(at); at < end {
				t.ends[partition{topic, number}] = end
			}
		}
	}
	client.AddConsumePartitions(from)
	return t, nil
}

func listingError(offsets kadm.ListedOffsets) (err error) {
	offsets.Each(func(o kadm.ListedOffset) {
		if !errors.Is(o.Err, kerr.UnknownTopicOrPartition) {
			err = cmp.Or(err, o.Err)
		}
	})
	return err
}

// Add follows those of the topics that it does not yet, from when it was opened.
func (t *Tail) Add(topics map[string]int32) {
	for topic, count := range topics {
		for number := t.topics[topic]; number < count; number++ {
			t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {number: kgo.NewOffset().AfterMilli(t.opened.UnixMilli())}})
		}
		t.topics[topic] = count
	}
}

// skipAhead leaves out all but the newest of what a partition has beyond these fetches.
func (t *Tail) skipAhead(fetches kgo.Fetches) {
	const newest = 100
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if n := len(p.Records); n > 0 && p.LastStableOffset-p.Records[n-1].Offset > 2*newest {
			t.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{p.Topic: {p.Partition: {Epoch: -1, Offset: p.LastStableOffset - newest}}})
		}
	})
}

// Close may be called more than once.
func (t *Tail) Close() { t.client.Close() }

// Next returns the records that come before ctx ends, which may be none, and how many bytes it has read for them.
// With skim, it keeps up by leaving records out.
func (t *Tail) Next(ctx context.Context, skim bool) (records []*kgo.Record, bytes int, err error) {
	fetches := t.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		return nil, 0, Explain(err)
	}
	if skim {
		t.skipAhead(fetches)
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
