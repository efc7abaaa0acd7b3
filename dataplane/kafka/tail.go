package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Tail follows topics from their present end, like tail -f. Only Close is safe for concurrent use.
type Tail struct {
	client *kgo.Client
	// partitionCounts has the topics that are followed.
	partitionCounts map[string]int32
	openedAt        time.Time

	// A record is old if it was there when the tail was opened. oldWanted is how many of those may still be returned.
	oldWanted int
	// oldEnds gives the offset at which the old records end, for each partition that has not been read that far.
	oldEnds map[topicPartition]int64
	// old has the latest old records that were read and not yet returned.
	old []*kgo.Record
}

type topicPartition struct {
	topic     string
	partition int32
}

// Tail follows topics, which are given with their partition counts. It begins with up to last of the records that
// are already there. A topic that does not exist yet is read from its start once it does.
func (c Cluster) Tail(ctx context.Context, topics map[string]int32, last int) (*Tail, error) {
	client, err := c.Client(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(256<<10),
		kgo.FetchMaxPartitionBytes(64<<10),
		kgo.MaxConcurrentFetches(1),
		kgo.FetchMaxWait(500*time.Millisecond),
	)
	if err != nil {
		return nil, fmt.Errorf("make tail reader: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, StallTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	names := slices.Collect(maps.Keys(topics))
	starts, startErr := admin.ListStartOffsets(ctx, names...)
	ends, endErr := admin.ListCommittedOffsets(ctx, names...)
	if err := cmp.Or(startErr, endErr, listingError(starts), listingError(ends)); err != nil {
		client.Close()
		return nil, Explain(fmt.Errorf("list offsets: %w", err))
	}

	t := &Tail{
		client:          client,
		partitionCounts: topics,
		openedAt:        time.Now(),
		oldWanted:       last,
		oldEnds:         map[topicPartition]int64{},
	}
	// A transaction's markers take one offset on Kafka and two on Redpanda, so a record can take up to three.
	const offsetsPerRecord = 3
	from := map[string]map[int32]kgo.Offset{}
	for topic, count := range topics {
		from[topic] = map[int32]kgo.Offset{}
		for partition := range count {
			start := max(starts[topic][partition].Offset, 0)
			end := max(ends[topic][partition].Offset, 0)
			first := max(end-offsetsPerRecord*int64(last), start)
			from[topic][partition] = kgo.NewOffset().At(first)
			if first < end {
				t.oldEnds[topicPartition{topic, partition}] = end
			}
		}
	}
	client.AddConsumePartitions(from)
	return t, nil
}

// listingError returns a partition's error, other than that it does not exist.
func listingError(offsets kadm.ListedOffsets) error {
	var err error
	offsets.Each(func(o kadm.ListedOffset) {
		if !errors.Is(o.Err, kerr.UnknownTopicOrPartition) {
			err = cmp.Or(err, o.Err)
		}
	})
	return err
}

// Add also follows these topics and partitions, from the time at which the tail was opened.
func (t *Tail) Add(topics map[string]int32) {
	from := kgo.NewOffset().AfterMilli(t.openedAt.UnixMilli())
	for topic, count := range topics {
		for partition := t.partitionCounts[topic]; partition < count; partition++ {
			t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: from}})
		}
		t.partitionCounts[topic] = count
	}
}

// Close may be called more than once.
func (t *Tail) Close() { t.client.Close() }

// Next returns the records that arrive before ctx ends, which may be none, and how many bytes it has read for them.
// With skim, it skips records in order to keep up.
func (t *Tail) Next(ctx context.Context, skim bool) (records []*kgo.Record, bytes int, err error) {
	fetches := t.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		return nil, 0, Explain(fmt.Errorf("fetch records: %w", err))
	}
	if skim {
		t.skipAhead(fetches)
	}
	for record := range fetches.RecordsAll() {
		bytes += len(record.Key) + len(record.Value)
		partition := topicPartition{record.Topic, record.Partition}
		oldEnd := t.oldEnds[partition]
		if record.Offset+1 >= oldEnd {
			delete(t.oldEnds, partition)
		}
		if record.Attrs.IsControl() {
			continue
		}
		if record.Offset < oldEnd {
			t.old = append(t.old, record)
		} else {
			records = append(records, record)
		}
	}
	slices.SortStableFunc(t.old, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	surplus := max(len(t.old)-t.oldWanted, 0)
	t.old = slices.Delete(t.old, 0, surplus)

	// Old records are held until every partition has given its own, unless that would delay a new record.
	if len(t.oldEnds) == 0 || len(records) > 0 || ctx.Err() != nil {
		t.oldWanted -= len(t.old)
		records = append(t.old, records...)
		t.old = nil
	}
	return records, bytes, nil
}

// skipAhead moves each partition that is still far behind after these fetches close to its end.
func (t *Tail) skipAhead(fetches kgo.Fetches) {
	const kept = 100
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) == 0 {
			return
		}
		behind := p.LastStableOffset - p.Records[len(p.Records)-1].Offset
		if behind > 2*kept {
			offset := kgo.EpochOffset{Epoch: -1, Offset: p.LastStableOffset - kept}
			t.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{p.Topic: {p.Partition: offset}})
		}
	})
}
