package workflows

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// holding is a tenant with the topics that we have made for it.
type holding struct {
	store.Tenant
	topics []store.Topic
}

func (a *Activities) holdings(ctx context.Context, list func(context.Context) ([]store.Tenant, error)) ([]holding, error) {
	rows, tenantErr := list(ctx)
	topics, topicErr := a.Store.ClaimedTopics(ctx)
	topicsOf := map[tenants.ID][]store.Topic{}
	for _, topic := range topics {
		topicsOf[topic.TenantID] = append(topicsOf[topic.TenantID], topic)
	}
	holdings := make([]holding, len(rows))
	for i, t := range rows {
		holdings[i] = holding{t, topicsOf[t.ID]}
	}
	return holdings, errors.Join(tenantErr, topicErr)
}

// expiring names the topics whose records can be deleted: those that are not compacted.
func (h holding) expiring() (names []string) {
	for _, topic := range h.topics {
		if !topic.Compact {
			names = append(names, topic.Name)
		}
	}
	return names
}

// storage returns false if a size is unknown.
func (h holding) storage(census kafka.TopicSizes) (tenants.Storage, bool) {
	storage := tenants.Storage{Limit: h.Limits().StorageBytes}
	for _, topic := range h.topics {
		storage.Stored += census.Size(topic.Name)
	}
	if len(h.TopicPrefixes) > 0 { // workers count all that is in the namespace, whoever has made it
		storage.Stored = 0
		for topic := range census.Sizes {
			if h.Namespace().HoldsTopic(topic) {
				storage.Stored += census.Size(topic)
			}
		}
	}
	return storage, !slices.ContainsFunc(census.Offline, h.Namespace().HoldsTopic)
}

func (a *Activities) measure(ctx context.Context, holdings []holding) (kafka.TopicSizes, error) {
	wanted, granted := map[string]bool{}, tenants.Namespace{}
	for _, h := range holdings {
		granted.Granted = append(granted.Granted, h.TopicPrefixes...)
		for _, topic := range h.topics {
			wanted[topic.Name] = true
		}
	}
	if len(wanted) == 0 {
		return kafka.TopicSizes{}, nil
	}
	return a.Broker.Census(ctx, func(topic string) bool { return wanted[topic] || granted.IsGranted(topic) })
}

// MeasureStorage records the size of every topic, and tells the tenants that are nearly or wholly full.
func (a *Activities) MeasureStorage(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		holdings, err := a.holdings(ctx, a.Store.ActiveTenants)
		if err != nil {
			return err
		}
		census, err := a.measure(ctx, holdings)
		if err != nil {
			return err
		}
		var measured, names []string
		var sizes []int64
		for _, h := range holdings {
			if storage, known := h.storage(census); known {
				measured = append(measured, string(h.ID))
				for _, topic := range h.topics {
					names, sizes = append(names, topic.Name), append(sizes, int64(census.Size(topic.Name)))
				}
				err = errors.Join(err, a.announceStorage(ctx, h.Tenant, storage))
			}
		}
		return errors.Join(err, a.Store.SetTopicSizes(ctx, names, sizes), a.Store.RecordStorage(ctx), a.Store.MarkMetered(ctx, measured))
	})
}

var outlooks = map[tenants.WhenFull]string{
	tenants.Pause:      "At the limit its streams wait, and their backlog stays in the sources' WAL.",
	tenants.Reclaim:    "From 90% on, records that every group has read are deleted. If that is not enough, its streams wait at the limit.",
	tenants.DropOldest: "From 90% on, the oldest records are deleted, read or not.",
}

// announceStorage tells of each level that has been passed, even of two at once.
func (a *Activities) announceStorage(ctx context.Context, t store.Tenant, storage tenants.Storage) error {
	policy, last := t.Limits().WhenFull, int(t.StorageAlert)
	level := storage.Alert(last, policy)
	if level == last {
		return nil
	}
	return a.Store.InTransaction(ctx, func(q *store.Queries) error {
		err := q.SetStorageAlert(ctx, t.ID, int32(level))
		for _, alert := range []struct {
			level int
			kind  tenants.Kind
		}{{80, tenants.StorageWarning}, {100, tenants.StorageFull}} {
			if err == nil && last < alert.level && alert.level <= level {
				err = q.Record(ctx, t.Subject().Tell(alert.kind, "The tenant's topics hold %s, %d%% of its storageBytes (%s). %s",
					storage.Stored, storage.Percent(), storage.Limit, outlooks[policy]))
			}
		}
		return err
	})
}

// WarnOfExpiry tells a tenant if one of its groups has yet to read records that have had 80% of their retention.
func (a *Activities) WarnOfExpiry(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		holdings, err := a.holdings(ctx, a.Store.ActiveTenants)
		if err != nil || len(holdings) == 0 {
			return err
		}
		readers, err := a.Broker.Readers(ctx)
		if err != nil {
			return err
		}
		read := map[string]bool{}
		for partition := range readers {
			read[partition.Topic] = true
		}
		for _, h := range holdings {
			err = errors.Join(err, a.warnOfExpiry(ctx, h, slices.DeleteFunc(h.expiring(), func(topic string) bool { return !read[topic] }), readers))
		}
		return err
	})
}

func (a *Activities) warnOfExpiry(ctx context.Context, h holding, topics []string, readers map[broker.Partition][]broker.Reader) error {
	retention := time.Duration(h.Limits().Retention)
	starts, startErr := a.Broker.Starts(ctx, topics)
	young, youngErr := a.Broker.OffsetsAt(ctx, topics, time.Now().Add(-retention/5*4))
	if err := errors.Join(startErr, youngErr); err != nil {
		return err
	}
	for partition, start := range starts {
		for _, reader := range readers[partition] {
			// A group that has read everything still has a transaction's marker before it.
			if h.OwnsGroup(reader.Group) && young[partition]-max(reader.Offset, start) > 1 {
				return a.Store.Record(ctx, h.Subject().Tell(tenants.RecordsExpiring,
					"The group %.100q has yet to read records of %s (partition %d) that may expire within %s. Have it catch up, or raise retention.",
					reader.Group, partition.Topic, partition.Number, tenants.Duration((retention/5).Round(time.Second)),
				).AtMostEvery(min(retention/5, time.Duration(tenants.Day))))
			}
		}
	}
	return nil
}
