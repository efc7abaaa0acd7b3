package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Partition names one partition of one topic.
type Partition struct {
	Topic  string
	Number int32
}

// Offsets gives an offset for each of some partitions.
type Offsets map[Partition]int64

type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// listOffsets leaves out the partitions for which there is no answer. Beside an error, it returns the others.
func listOffsets(ctx context.Context, topics []string, list offsetLister) (Offsets, error) {
	offsets := Offsets{}
	if len(topics) == 0 { // kadm would take that for all topics.
		return offsets, nil
	}
	listed, err := list(ctx, topics...)
	listed.Each(func(o kadm.ListedOffset) {
		if o.Err == nil && o.Offset >= 0 {
			offsets[Partition{o.Topic, o.Partition}] = o.Offset
		}
	})
	return offsets, kafka.Explain(err)
}

// Starts returns the offset of each partition's oldest record.
func (a *Admin) Starts(ctx context.Context, topics []string) (Offsets, error) {
	return listOffsets(ctx, topics, a.client.ListStartOffsets)
}

// Ends returns the offset after each partition's last record.
func (a *Admin) Ends(ctx context.Context, topics []string) (Offsets, error) {
	return listOffsets(ctx, topics, a.client.ListEndOffsets)
}

// OffsetsAt returns the offset of each partition's first record since a time, or its end.
func (a *Admin) OffsetsAt(ctx context.Context, topics []string, at time.Time) (Offsets, error) {
	return listOffsets(ctx, topics, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return a.client.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topics...)
	})
}

// readableRanges returns where each partition starts, and where it ends for a read_committed consumer.
func (a *Admin) readableRanges(ctx context.Context, topics []string) (starts, ends Offsets, err error) {
	starts, err = a.Starts(ctx, topics)
	if err != nil {
		return nil, nil, err
	}
	ends, err = listOffsets(ctx, topics, a.client.ListCommittedOffsets)
	if err != nil {
		return nil, nil, err
	}
	return starts, ends, nil
}
