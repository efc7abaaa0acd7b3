package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// meterActivities measure the tenants' topics, and warn of their limits.
type meterActivities struct {
	steps  stepRunner
	store  *store.Store
	broker *broker.Admin
}

// MeasureStorage records the size of every topic, and alerts the tenants that are nearly or wholly full.
func (a *meterActivities) MeasureStorage(ctx context.Context) error {
	return a.steps.runScheduled(ctx, a.measureStorage)
}

func (a *meterActivities) measureStorage(ctx context.Context) error {
	all, err := readTenantTopics(ctx, a.store, a.store.ActiveTenants)
	if err != nil {
		return err
	}
	sizes, err := measureTopics(ctx, a.broker, all)
	if err != nil {
		return err
	}
	var measuredTenants, topicNames []string
	var topicBytes []int64
	var errs []error
	for _, t := range all {
		storage, known := t.storage(sizes)
		if !known {
			continue
		}
		measuredTenants = append(measuredTenants, string(t.tenant.ID))
		for _, topic := range t.topics {
			topicNames = append(topicNames, topic.Name)
			topicBytes = append(topicBytes, int64(sizes.Size(topic.Name)))
		}
		errs = append(errs, a.announceStorage(ctx, t.tenant, storage))
	}
	errs = append(errs, a.store.SetTopicSizes(ctx, topicNames, topicBytes))
	errs = append(errs, a.store.RecordStorage(ctx))
	errs = append(errs, a.store.MarkMetered(ctx, measuredTenants))
	return errors.Join(errs...)
}

// whenFullOutlooks says what each policy does as the storage fills.
var whenFullOutlooks = map[tenants.WhenFull]string{
	tenants.Pause: "At the limit its streams wait, and their backlog stays in the sources' logs.",
	tenants.Reclaim: "From 90% on, records that every group has read are deleted. " +
		"If that is not enough, its streams wait at the limit.",
	tenants.DropOldest: "From 90% on, the oldest records are deleted, read or not.",
}

// storageAlerts lists the percentages of the limit at which a tenant is alerted.
var storageAlerts = []struct {
	level int
	kind  tenants.Kind
}{{80, tenants.StorageWarning}, {100, tenants.StorageFull}}

// announceStorage alerts of each level that has been passed since the last run, even of two at once.
func (a *meterActivities) announceStorage(ctx context.Context, t store.Tenant, storage tenants.Storage) error {
	policy := t.Limits().WhenFull
	last := int(t.StorageAlert)
	level := storage.Alert(last, policy)
	if level == last {
		return nil
	}
	return a.store.InTransaction(ctx, func(q *store.Queries) error {
		if err := q.SetStorageAlert(ctx, t.ID, int32(level)); err != nil {
			return fmt.Errorf("save storage level: %w", err)
		}
		for _, alert := range storageAlerts {
			if passed := last < alert.level && alert.level <= level; !passed {
				continue
			}
			entry := t.Subject().Tell(alert.kind, "The tenant's topics hold %s, %d%% of its storageBytes (%s). %s",
				storage.Stored, storage.Percent(), storage.Limit, whenFullOutlooks[policy])
			if err := q.Record(ctx, entry); err != nil {
				return fmt.Errorf("record storage alert: %w", err)
			}
		}
		return nil
	})
}

// WarnOfExpiry alerts a tenant if one of its groups has yet to read records that have had 80% of their retention.
func (a *meterActivities) WarnOfExpiry(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		all, err := readTenantTopics(ctx, a.store, a.store.ActiveTenants)
		if err != nil || len(all) == 0 {
			return err
		}
		readers, err := a.broker.Readers(ctx)
		if err != nil {
			return fmt.Errorf("read group offsets: %w", err)
		}
		isRead := map[string]bool{}
		for partition := range readers {
			isRead[partition.Topic] = true
		}
		var errs []error
		for _, t := range all {
			topics := slices.DeleteFunc(t.uncompacted(), func(topic string) bool { return !isRead[topic] })
			errs = append(errs, a.warnOfExpiry(ctx, t.tenant, topics, readers))
		}
		return errors.Join(errs...)
	})
}

// warnOfExpiry alerts of the first such group that it finds.
func (a *meterActivities) warnOfExpiry(
	ctx context.Context, t store.Tenant, topics []string, readers partitionReaders,
) error {
	lastFifth := time.Duration(t.Limits().Retention) / 5
	starts, err := a.broker.Starts(ctx, topics)
	if err != nil {
		return fmt.Errorf("read start offsets: %w", err)
	}
	firstYoung, err := a.broker.OffsetsAt(ctx, topics, time.Now().Add(-4*lastFifth))
	if err != nil {
		return fmt.Errorf("read offsets by time: %w", err)
	}
	for partition, start := range starts {
		for _, reader := range readers[partition] {
			oldAndUnread := firstYoung[partition] - max(reader.Offset, start)
			// A group that has read everything still has one offset before it, a transaction's marker.
			if oldAndUnread <= 1 || !t.OwnsGroup(reader.Group) {
				continue
			}
			entry := t.Subject().Tell(tenants.RecordsExpiring,
				"The group %.100q has yet to read records of %s (partition %d) that may expire within %s. "+
					"Have it catch up, or raise retention.",
				reader.Group, partition.Topic, partition.Number, tenants.Duration(lastFifth.Round(time.Second)))
			return a.store.Record(ctx, entry.AtMostEvery(min(lastFifth, time.Duration(tenants.Day))))
		}
	}
	return nil
}
