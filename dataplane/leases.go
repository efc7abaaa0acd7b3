package dataplane

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
)

// forConnector does some work for one connector, within a part of the pass's time.
// It only logs a failure, so that one connector holds up no other. The next pass tries again.
func (w *Worker) forConnector(ctx context.Context, id connectors.ID, work func(context.Context) error) {
	bounded, cancel := context.WithTimeout(ctx, connectorTimeout)
	defer cancel()
	if err := work(bounded); err != nil && ctx.Err() == nil {
		w.log.WarnContext(ctx, "lease not attended to", "connector_id", id, "error", err)
	}
}

// releaseEnded gives up the leases of the streams that have ended.
// A stream that was fenced can thus start again only under a fresh lease.
func (w *Worker) releaseEnded(ctx context.Context) {
	for id, s := range w.streams {
		if !s.ended() {
			continue
		}
		w.report(ctx, s) // If this fails to record a gap, the next holder of the lease finds the gap again.
		w.release(ctx, id)
	}
}

// release gives up the lease of a connector that has no running stream.
func (w *Worker) release(ctx context.Context, id connectors.ID) {
	w.forConnector(ctx, id, func(ctx context.Context) error {
		if err := w.store.ReleaseLease(ctx, store.ConnectorLease, string(id), w.id); err != nil {
			return fmt.Errorf("release lease: %w", err)
		}
		delete(w.streams, id)
		return nil
	})
}

// claimShare takes free leases until the worker has its share, which it returns.
func (w *Worker) claimShare(ctx context.Context) (int, error) {
	loads, err := w.store.WorkerLoads(ctx)
	if err != nil {
		return 0, fmt.Errorf("read workers: %w", err)
	}
	runnable, err := w.store.CountRunnable(ctx)
	if err != nil {
		return 0, fmt.Errorf("count leases: %w", err)
	}
	share := fairShare(w.id, loads, int(runnable))
	room := share - len(w.streams)
	if room <= 0 {
		return share, nil
	}
	if err := w.store.ClaimLeases(ctx, w.id, int32(room)); err != nil {
		return 0, fmt.Errorf("claim leases: %w", err)
	}
	return share, nil
}

// matchLeases starts a stream for each new lease. It stops the streams whose lease is lost, whose connector may not
// run, which are out of date, or which are beyond the worker's share. A later pass releases their leases.
func (w *Worker) matchLeases(ctx, lifetime context.Context, share int) error {
	leases, err := w.store.ConnectorLeases(ctx, w.id)
	if err != nil {
		return fmt.Errorf("read leases: %w", err)
	}
	w.refreshTenants(ctx, leases)

	kept := map[connectors.ID]bool{}
	for _, lease := range leases {
		s := w.streams[lease.ID]
		tenant := w.tenants[lease.TenantID]
		wanted := lease.StoredPhase.Runnable() && len(kept) < share
		switch {
		case !wanted && s == nil:
			w.release(ctx, lease.ID)
		case !wanted || tenant == nil:
		case s == nil:
			w.forConnector(ctx, lease.ID, func(ctx context.Context) error {
				return w.startLeased(ctx, lifetime, tenant, lease.ID)
			})
			if w.streams[lease.ID] != nil {
				kept[lease.ID] = true
			}
		case s.isCurrent(lease, tenant):
			kept[lease.ID] = true
			w.forConnector(ctx, lease.ID, func(ctx context.Context) error {
				return s.submitCommands(ctx, w.store, lease)
			})
		}
	}
	for id, s := range w.streams {
		if !kept[id] {
			s.stop()
		}
	}
	return nil
}

// startLeased starts a connector's stream, unless the connector has stopped being runnable.
func (w *Worker) startLeased(ctx, lifetime context.Context, tenant *tenantState, id connectors.ID) error {
	// The resolved spec is read second, so that it is at least as new as the generation that lets it run.
	row, err := w.store.ConnectorWithTenant(ctx, id)
	if err != nil {
		return fmt.Errorf("read connector: %w", err)
	}
	if !row.Connector.Phase().Runnable() {
		return nil
	}
	resolved, err := w.store.ResolvedSpec(ctx, id)
	if err != nil {
		return fmt.Errorf("read resolved spec: %w", err)
	}
	w.streams[id] = w.start(lifetime, tenant, row.Connector, resolved)
	return nil
}
