package broker

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Partition names one partition of one topic.
type Partition struct {
	Topic  string
	Number int32
}

// Offsets gives an offset for each of some partitions.
type Offsets map[Partition]int64

// listOffsets leaves out the partitions that have no answer. To kadm, no topics would mean all.
func listOffsets(ctx context.Context, topics []string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (Offsets, error) {
	offsets := Offsets{}
	if len(topics) == 0 {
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

// Trim asks for a tenant's oldest records to be deleted.
type Trim struct {
	Topics []string
	Census kafka.TopicSizes
	// Bytes is to be freed. Up to MostStranded of it may be bytes that are stranded already.
	Bytes, MostStranded tenants.Size
	// Before spares the records since then.
	Before time.Time
	// Bound, unless it is nil, spares each partition from its offset on, and wholly if it has none.
	Bound Offsets
}

// Trimmed is what of the census is no longer records, as reckoned.
type Trimmed struct {
	// Asked says that Kafka was asked to delete, and so may have, whatever Deleted says.
	Asked   bool
	Deleted tenants.Size
	// Stranded is in partitions that were empty already. Kafka frees a partition's last file only once another follows it.
	Stranded tenants.Size
}

// Trim deletes records, oldest first across all topics, until about that many bytes are gone or all
// that remain are spared. Kafka tells sizes only by partition, so it takes the records of one for
// equal in size.
func (a *Admin) Trim(ctx context.Context, t Trim) (trimmed Trimmed, err error) {
	starts, startErr := a.Starts(ctx, t.Topics)
	ends, endErr := listOffsets(ctx, t.Topics, a.client.ListCommittedOffsets)
	if err := errors.Join(startErr, endErr); err != nil {
		return trimmed, err
	}
	for p, start := range starts {
		if end, known := ends[p]; !known || end-start <= 1 { // at most a marker
			trimmed.Stranded += t.Census.Sizes[p.Topic][p.Number]
			delete(starts, p)
		}
	}
	if t.Bytes -= min(trimmed.Stranded, t.MostStranded); t.Bytes <= 0 {
		return trimmed, nil
	}
	freed := func(p Partition, cut int64) tenants.Size {
		return tenants.Size(float64(t.Census.Sizes[p.Topic][p.Number]) * float64(cut-starts[p]) / float64(ends[p]-starts[p]))
	}
	plan := func(before time.Time) (cuts kadm.Offsets, bytes tenants.Size, err error) {
		offsets, err := a.OffsetsAt(ctx, t.Topics, before)
		for p, start := range starts {
			cut := min(offsets[p], ends[p])
			if t.Bound != nil {
				cut = min(cut, t.Bound[p])
			}
			if cut > start {
				cuts.AddOffset(p.Topic, p.Number, cut, -1)
				bytes += freed(p, cut)
			}
		}
		return cuts, bytes, err
	}

	// The search is for the earliest time that frees enough, or nearly the earliest.
	cuts, bytes, err := plan(t.Before)
	for early, late := int64(0), t.Before.UnixMilli(); err == nil && late-early > 1 && bytes > t.Bytes+t.Bytes/20; {
		middle := (early + late) / 2
		var fewer kadm.Offsets
		var less tenants.Size
		if fewer, less, err = plan(time.UnixMilli(middle)); less < t.Bytes {
			early = middle
		} else {
			late, cuts, bytes = middle, fewer, less
		}
	}
	if err != nil || len(cuts) == 0 {
		return trimmed, err
	}
	trimmed.Asked = true
	deleted, err := a.client.DeleteRecords(ctx, cuts)
	deleted.Each(func(d kadm.DeleteRecordsResponse) {
		if d.Err == nil {
			trimmed.Deleted += freed(Partition{d.Topic, d.Partition}, cuts[d.Topic][d.Partition].At)
		}
	})
	return trimmed, kafka.Explain(errors.Join(err, deleted.Error()))
}

// CleanupInterval returns how often the brokers free the files of deleted records: what one of them says, or else Kafka's default.
func (a *Admin) CleanupInterval(ctx context.Context) time.Duration {
	if brokers, _ := a.client.ListBrokers(ctx); len(brokers) > 0 {
		described, _ := a.client.DescribeBrokerConfigs(ctx, brokers[0].NodeID)
		for _, resource := range described {
			for _, config := range resource.Configs {
				if ms, err := strconv.Atoi(config.MaybeValue()); err == nil && config.Key == "log.retention.check.interval.ms" {
					return time.Duration(ms) * time.Millisecond
				}
			}
		}
	}
	return 5 * time.Minute
}
