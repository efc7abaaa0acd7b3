package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// readThrottle counts the bytes that a client reads, so that a reader can keep to a rate.
type readThrottle struct{ bytes atomic.Int64 }

// OnBrokerRead implements kgo.HookBrokerRead.
func (t *readThrottle) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, n int, _, _ time.Duration, _ error) {
	t.bytes.Add(int64(n))
}

// wait sleeps as long as the bytes read since the last wait take at the rate, which is in bytes a second or 0 for none.
func (t *readThrottle) wait(ctx context.Context, rate tenants.Size) error {
	var pause time.Duration
	if rate > 0 {
		seconds := float64(t.bytes.Swap(0)) / float64(rate)
		pause = time.Duration(seconds * float64(time.Second))
	}
	if !retry.Sleep(ctx, pause) {
		return ctx.Err()
	}
	return nil
}

// ReadTopic calls visit for each of a topic's committed records up to its present end, at no more than rate bytes
// a second unless that is 0. It returns the offset at which each partition starts once it has finished.
func (c Cluster) ReadTopic(
	ctx context.Context, topic string, rate func() tenants.Size, visit func(*kgo.Record) error,
) (map[int32]int64, error) {
	var throttle readThrottle
	client, err := c.Client(
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // A partition most often ends in a transaction marker.
		kgo.FetchMaxBytes(1<<20),
		kgo.FetchMaxPartitionBytes(256<<10),
		kgo.MaxConcurrentFetches(1),
		kgo.FetchMaxWait(200*time.Millisecond),
		kgo.WithHooks(&throttle),
	)
	if err != nil {
		return nil, fmt.Errorf("make topic reader: %w", err)
	}
	defer client.Close()

	admin := kadm.NewClient(client)
	starts, err := listOffsets(ctx, admin.ListStartOffsets, topic)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, admin.ListEndOffsets, topic)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(ends, func(partition int32, end int64) bool { return end <= starts[partition] })

	for len(ends) > 0 {
		if err := throttle.wait(ctx, rate()); err != nil {
			return nil, err
		}
		if err := visitNextFetch(ctx, client, ends, visit); err != nil {
			return nil, err
		}
	}
	return listOffsets(ctx, admin.ListStartOffsets, topic)
}

// visitNextFetch polls once. It removes from ends each partition that it has read up to its end offset.
func visitNextFetch(
	ctx context.Context, client *kgo.Client, ends map[int32]int64, visit func(*kgo.Record) error,
) error {
	// An open transaction holds back the records after it until it ends or times out.
	ctx, cancel := context.WithTimeout(ctx, 2*transactionTimeout)
	defer cancel()
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return Explain(fmt.Errorf("fetch records: %w", err))
	}
	for record := range fetches.RecordsAll() {
		end, unfinished := ends[record.Partition]
		if unfinished && !record.Attrs.IsControl() {
			if err := visit(record); err != nil {
				return err
			}
		}
		if record.Offset+1 >= end {
			delete(ends, record.Partition)
		}
	}
	return nil
}

// listOffsets returns the offsets that one of kadm's listing methods gives for a topic, by partition.
func listOffsets(
	ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string,
) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, StallTimeout)
	defer cancel()
	listed, err := list(ctx, topic)
	if err := errors.Join(err, listed.Error()); err != nil {
		return nil, Explain(fmt.Errorf("list offsets: %w", err))
	}
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets, nil
}
