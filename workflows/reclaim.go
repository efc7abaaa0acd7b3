package workflows

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// ReclaimStorage deletes records of the tenants whose policy allows it and who are nearly full.
//
// Deleted records stay on disk until the brokers' next clean-up. Until then the tenant is credited
// with them, so that its streams go on, and nothing more is deleted, since it would be measured again.
func (a *Activities) ReclaimStorage(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		holdings, err := a.holdings(ctx, a.Store.TenantsToReclaim)
		if err != nil {
			return err
		}
		holdings = slices.DeleteFunc(holdings, func(h holding) bool { return h.Limits().WhenFull == tenants.Pause && h.StorageCredit == 0 })
		census, err := a.measure(ctx, holdings)
		if err != nil {
			return err
		}
		readers := sync.OnceValues(func() (map[broker.Partition][]broker.Reader, error) { return a.Broker.Readers(ctx) })
		for _, h := range holdings {
			err = errors.Join(err, a.reclaim(ctx, h, census, readers))
		}
		return err
	})
}

func (a *Activities) reclaim(ctx context.Context, h holding, census kafka.TopicSizes, readers func() (map[broker.Partition][]broker.Reader, error)) (err error) {
	// Others' deletions may have taken a while, and the tenant may have changed its mind.
	if h.Tenant, err = a.Store.Tenant(ctx, h.ID); err != nil {
		return unlessGone(err)
	}
	limits := h.Limits()
	storage, known := h.storage(census)
	if !known {
		return nil
	}
	excess, err := a.excess(ctx, h, storage)
	if err != nil {
		return err
	}
	var trimmed broker.Trimmed
	what := "the oldest records, read or not"
	if excess > 0 {
		trim := broker.Trim{Topics: h.expiring(), Census: census, Bytes: excess, MostStranded: storage.MostCredit(), Before: time.Now()}
		if limits.WhenFull == tenants.Reclaim {
			all, err := readers()
			if err != nil {
				return err
			}
			trim.Before, trim.Bound, what = trim.Before.Add(-time.Duration(limits.ReclaimAfter)), h.readByAll(all), "records that every group had read"
		}
		if trimmed, err = a.Broker.Trim(ctx, trim); !trimmed.Asked && err != nil {
			return err
		}
	}

	if !trimmed.Asked {
		if trimmed.Stranded == h.StorageCredit {
			return nil
		}
		return a.Store.SetStorageCredit(ctx, trimmed.Stranded, 0, h.ID)
	}
	wait := a.Broker.CleanupInterval(ctx)*11/10 + time.Second
	return errors.Join(err, a.Store.InTransaction(ctx, func(q *store.Queries) error {
		if err := q.SetStorageCredit(ctx, trimmed.Deleted+trimmed.Stranded, wait, h.ID); err != nil || trimmed.Deleted == 0 {
			return err
		}
		return q.Record(ctx, h.Subject().Tell(tenants.StorageReclaimed, "The topics held %s of %s and whenFull is %s, so Headgate deleted about %s of %s.",
			storage.Stored, storage.Limit, limits.WhenFull, trimmed.Deleted, what))
	}))
}

func (a *Activities) excess(ctx context.Context, h holding, storage tenants.Storage) (tenants.Size, error) {
	limits := h.Limits()
	if limits.WhenFull == tenants.Pause {
		return 0, nil
	}
	rows, err := a.Store.TenantConnectors(ctx, h.ID)
	var waiting tenants.Size
	if !h.Suspended && slices.ContainsFunc(rows, func(c store.TenantConnectorsRow) bool { return c.State == connectors.Throttled }) {
		waiting = 2 * limits.MaxRecordBytes // a change of key makes two records
	}
	storage.Writers = len(rows)
	return storage.Excess(waiting), err
}

// readByAll returns, for each partition that any group reads, how far all of them have come.
func (h holding) readByAll(readers map[broker.Partition][]broker.Reader) broker.Offsets {
	bound := broker.Offsets{}
	for partition, groups := range readers {
		for _, reader := range groups {
			if least, seen := bound[partition]; (reader.Committed || h.OwnsGroup(reader.Group)) && (!seen || reader.Offset < least) {
				bound[partition] = reader.Offset
			}
		}
	}
	return bound
}
