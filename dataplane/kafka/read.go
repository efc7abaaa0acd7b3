package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/tenants"
)

// bytesRead is a kgo.HookBrokerRead.
type bytesRead struct{ atomic.Int64 }

func (b *bytesRead) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, n int, _, _ time.Duration, _ error) {
	b.Add(int64(n))
}

// ReadTopic passes on a topic's committed records up to its present end, at no more than rate bytes
// a second unless that is 0. It returns the offset at which each partition begins by then.
func (c Cluster) ReadTopic(ctx context.Context, topic string, rate func() tenants.Size, visit func(*kgo.Record) error) (map[int32]int64, error) {
	var read bytesRead
	// Transaction markers are kept, since a partition most often ends in one.
	client, err := c.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(1<<20), kgo.FetchMaxPartitionBytes(256<<10), kgo.MaxConcurrentFetches(1), kgo.FetchMaxWait(200*time.Millisecond), kgo.WithHooks(&read))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	offsets := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]int64, error) {
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		listed, err := list(ctx, topic)
		byPartition := map[int32]int64{}
		listed.Each(func(o kadm.ListedOffset) { byPartition[o.Partition] = o.Offset })
		return byPartition, Explain(errors.Join(err, listed.Error()))
	}
	starts, startErr := offsets(admin.ListStartOffsets)
	ends, endErr := offsets(admin.ListEndOffsets)
	if err := cmp.Or(startErr, endErr); err != nil {
		return nil, err
	}
	maps.DeleteFunc(ends, func(partition int32, end int64) bool { return end <= starts[partition] })

	for len(ends) > 0 {
		pause := time.Duration(0)
		if rate := rate(); rate > 0 {
			pause = time.Duration(float64(read.Swap(0)) / float64(rate) * float64(time.Second))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		polling, cancel := context.WithTimeout(ctx, 2*transactionTimeout)
		fetches := client.PollFetches(polling)
		cancel()
		if err := fetches.Err(); err != nil {
			return nil, Explain(err)
		}
		for record := range fetches.RecordsAll() {
			end, unread := ends[record.Partition]
			if unread && !record.Attrs.IsControl() {
				if err := visit(record); err != nil {
					return nil, err
				}
			}
			if record.Offset+1 >= end {
				delete(ends, record.Partition)
			}
		}
	}
	return offsets(admin.ListStartOffsets)
}
