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

// Trim asks for a tenant's oldest records to be deleted.
type Trim struct {
	Topics []string
	Sizes  kafka.TopicSizes
	// Bytes is how much is to be freed. Up to MostStranded of it may be bytes that are stranded already.
	Bytes, MostStranded tenants.Size
	// Before spares the records since then.
	Before time.Time
	// Bound, unless it is nil, spares each partition from its offset on, and wholly if it has none.
	Bound Offsets
}

// Trimmed estimates how many of the measured bytes no longer hold records.
type Trimmed struct {
	// Asked says that Kafka was asked to delete, and so may have, whatever Deleted says.
	Asked   bool
	Deleted tenants.Size
	// Stranded is in partitions that were empty already. Kafka frees a partition's last file only once another follows it.
	Stranded tenants.Size
}

// Trim deletes records, oldest first across all topics, until about that many bytes are gone or all that remain are
// spared. Kafka reports sizes only by partition, so the records of one partition are taken to be equal in size.
func (a *Admin) Trim(ctx context.Context, t Trim) (Trimmed, error) {
	var trimmed Trimmed
	starts, ends, err := a.readableRanges(ctx, t.Topics)
	if err != nil {
		return trimmed, err
	}
	for p, start := range starts {
		// A partition of one offset holds no more than a transaction marker.
		if end, known := ends[p]; !known || end-start <= 1 {
			trimmed.Stranded += t.Sizes.Sizes[p.Topic][p.Number]
			delete(starts, p)
		}
	}
	wanted := t.Bytes - min(trimmed.Stranded, t.MostStranded)
	if wanted <= 0 {
		return trimmed, nil
	}

	planner := trimPlanner{admin: a, request: t, starts: starts, ends: ends}
	plan, err := planner.search(ctx, wanted)
	if err != nil || len(plan.cuts) == 0 {
		return trimmed, err
	}
	trimmed.Asked = true
	deleted, err := a.client.DeleteRecords(ctx, plan.cuts)
	deleted.Each(func(d kadm.DeleteRecordsResponse) {
		if d.Err == nil {
			trimmed.Deleted += planner.bytesBelow(Partition{d.Topic, d.Partition}, plan.cuts[d.Topic][d.Partition].At)
		}
	})
	return trimmed, kafka.Explain(errors.Join(err, deleted.Error()))
}

// trimPlanner chooses where to cut the partitions in starts, none of which is empty.
type trimPlanner struct {
	admin        *Admin
	request      Trim
	starts, ends Offsets
}

// trimPlan is the offset below which each partition's records are to be deleted, and the bytes that this frees.
type trimPlan struct {
	cuts  kadm.Offsets
	bytes tenants.Size
}

// search bisects time for the earliest cut that frees the wanted bytes. It is content with one that frees up to 5%
// more. If no cut frees enough, it returns the latest that the request allows.
func (t trimPlanner) search(ctx context.Context, wanted tenants.Size) (trimPlan, error) {
	best, err := t.cutAt(ctx, t.request.Before)
	if err != nil {
		return trimPlan{}, err
	}
	early, late := int64(0), t.request.Before.UnixMilli()
	for late-early > 1 && best.bytes > wanted+wanted/20 {
		middle := (early + late) / 2
		plan, err := t.cutAt(ctx, time.UnixMilli(middle))
		if err != nil {
			return trimPlan{}, err
		}
		if plan.bytes < wanted {
			early = middle
		} else {
			late = middle
			best = plan
		}
	}
	return best, nil
}

// cutAt plans to delete the records from before a time, as far as the request allows.
func (t trimPlanner) cutAt(ctx context.Context, before time.Time) (trimPlan, error) {
	offsets, err := t.admin.OffsetsAt(ctx, t.request.Topics, before)
	if err != nil {
		return trimPlan{}, err
	}
	var plan trimPlan
	for p, start := range t.starts {
		cut := min(offsets[p], t.ends[p])
		if t.request.Bound != nil {
			cut = min(cut, t.request.Bound[p])
		}
		if cut > start {
			plan.cuts.AddOffset(p.Topic, p.Number, cut, -1)
			plan.bytes += t.bytesBelow(p, cut)
		}
	}
	return plan, nil
}

func (t trimPlanner) bytesBelow(p Partition, cut int64) tenants.Size {
	size := float64(t.request.Sizes.Sizes[p.Topic][p.Number])
	return tenants.Size(size * float64(cut-t.starts[p]) / float64(t.ends[p]-t.starts[p]))
}

// CleanupInterval returns how often the brokers free the files of deleted records.
// It asks one of them, and falls back on Kafka's default.
func (a *Admin) CleanupInterval(ctx context.Context) time.Duration {
	const kafkaDefault = 5 * time.Minute
	brokers, _ := a.client.ListBrokers(ctx)
	if len(brokers) == 0 {
		return kafkaDefault
	}
	described, _ := a.client.DescribeBrokerConfigs(ctx, brokers[0].NodeID)
	for _, resource := range described {
		for _, config := range resource.Configs {
			if config.Key != "log.retention.check.interval.ms" {
				continue
			}
			if milliseconds, err := strconv.Atoi(config.MaybeValue()); err == nil {
				return time.Duration(milliseconds) * time.Millisecond
			}
		}
	}
	return kafkaDefault
}
