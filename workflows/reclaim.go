package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// reclaimActivities delete records to keep tenants within their storage limit.
type reclaimActivities struct {
	steps  stepRunner
	store  *store.Store
	broker *broker.Admin
}

// ReclaimStorage deletes records of the tenants whose policy allows it and who are nearly full.
//
// Deleted records stay on disk until the brokers' next clean-up. Until then the tenant is credited
// with them, so that its streams go on, and nothing more is deleted, since it would be measured again.
func (a *reclaimActivities) ReclaimStorage(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		all, err := readTenantTopics(ctx, a.store, a.store.TenantsToReclaim)
		if err != nil {
			return err
		}
		// A tenant that never deletes may still have a credit from an earlier policy, which has to be ended.
		all = slices.DeleteFunc(all, func(t tenantTopics) bool {
			return t.tenant.Limits().WhenFull == tenants.Pause && t.tenant.StorageCredit == 0
		})
		sizes, err := measureTopics(ctx, a.broker, all)
		if err != nil {
			return err
		}
		readers := sync.OnceValues(func() (partitionReaders, error) { return a.broker.Readers(ctx) })
		var errs []error
		for _, t := range all {
			errs = append(errs, a.reclaim(ctx, t, sizes, readers))
		}
		return errors.Join(errs...)
	})
}

func (a *reclaimActivities) reclaim(
	ctx context.Context, t tenantTopics, sizes kafka.TopicSizes, readers func() (partitionReaders, error),
) error {
	// Others' deletions may have taken a while, and the tenant may have changed its policy meanwhile.
	latest, err := a.store.Tenant(ctx, t.tenant.ID)
	if err != nil {
		return unlessGone(fmt.Errorf("read tenant: %w", err))
	}
	t.tenant = latest
	storage, known := t.storage(sizes)
	if !known {
		return nil
	}
	excess, err := a.excess(ctx, t.tenant, storage)
	if err != nil {
		return err
	}
	if excess <= 0 {
		return a.setCredit(ctx, t.tenant, 0)
	}

	trim := broker.Trim{
		Topics: t.uncompacted(), Sizes: sizes, Bytes: excess, MostStranded: storage.MostCredit(), Before: time.Now(),
	}
	if limits := t.tenant.Limits(); limits.WhenFull == tenants.Reclaim {
		groups, err := readers()
		if err != nil {
			return fmt.Errorf("read group offsets: %w", err)
		}
		trim.Before = trim.Before.Add(-time.Duration(limits.ReclaimAfter))
		trim.Bound = readByAll(t.tenant, groups)
	}
	trimmed, err := a.broker.Trim(ctx, trim)
	if trimmed.Asked { // Records may have been deleted even if there is an error.
		return errors.Join(err, a.recordDeletion(ctx, t.tenant, storage, trimmed))
	}
	if err != nil {
		return fmt.Errorf("delete records: %w", err)
	}
	return a.setCredit(ctx, t.tenant, trimmed.Stranded)
}

// setCredit is for a run that has deleted nothing, so the next run need not wait for a clean-up.
func (a *reclaimActivities) setCredit(ctx context.Context, t store.Tenant, credit tenants.Size) error {
	if credit == t.StorageCredit {
		return nil
	}
	return a.store.SetStorageCredit(ctx, credit, 0, t.ID)
}

// recordDeletion credits the tenant until the brokers' next clean-up, and tells it what was deleted.
func (a *reclaimActivities) recordDeletion(
	ctx context.Context, t store.Tenant, storage tenants.Storage, trimmed broker.Trimmed,
) error {
	policy := t.Limits().WhenFull
	what := "the oldest records, read or not"
	if policy == tenants.Reclaim {
		what = "records that every group had read"
	}
	untilCleanedUp := a.broker.CleanupInterval(ctx)*11/10 + time.Second
	return a.store.InTransaction(ctx, func(q *store.Queries) error {
		if err := q.SetStorageCredit(ctx, trimmed.Deleted+trimmed.Stranded, untilCleanedUp, t.ID); err != nil {
			return fmt.Errorf("save storage credit: %w", err)
		}
		if trimmed.Deleted == 0 {
			return nil
		}
		return q.Record(ctx, t.Subject().Tell(tenants.StorageReclaimed,
			"The topics held %s of %s and whenFull is %s, so Headgate deleted about %s of %s.",
			storage.Stored, storage.Limit, policy, trimmed.Deleted, what))
	})
}

// excess returns how much is to be deleted. If a stream is waiting for room, that includes room for its next change.
func (a *reclaimActivities) excess(ctx context.Context, t store.Tenant, storage tenants.Storage) (tenants.Size, error) {
	limits := t.Limits()
	if limits.WhenFull == tenants.Pause {
		return 0, nil
	}
	rows, err := a.store.TenantConnectors(ctx, t.ID)
	if err != nil {
		return 0, fmt.Errorf("list connectors: %w", err)
	}
	throttled := slices.ContainsFunc(rows, func(c store.TenantConnectorsRow) bool {
		return c.State == connectors.Throttled
	})
	var waiting tenants.Size
	if throttled && !t.Suspended {
		waiting = 2 * limits.MaxRecordBytes // A change of key makes two records.
	}
	storage.Writers = len(rows)
	return storage.Excess(waiting), nil
}

// readByAll returns, for each partition that any group reads, how far all of them have come.
// A group that is not the tenant's counts only once it has committed an offset.
func readByAll(t store.Tenant, readers partitionReaders) broker.Offsets {
	bound := broker.Offsets{}
	for partition, groups := range readers {
		for _, reader := range groups {
			if !reader.Committed && !t.OwnsGroup(reader.Group) {
				continue
			}
			least, seen := bound[partition]
			if !seen || reader.Offset < least {
				bound[partition] = reader.Offset
			}
		}
	}
	return bound
}
