package workflows

import (
	"context"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	activityLife = 90 * time.Duration(tenants.Day)
	usageLife    = 400 * time.Duration(tenants.Day)
	// batchRows keeps each deletion a short transaction.
	batchRows = 5000
)

// SignalLagging signals the workflow of every row that has not reached its generation. One that is
// already at work on that generation ignores it.
func (a *Activities) SignalLagging(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		if err := a.Store.TouchTenantsWithExpiredUsers(ctx); err != nil {
			return err
		}
		tenants, err := a.Store.LaggingTenants(ctx)
		if err != nil {
			return err
		}
		for _, t := range tenants {
			if err := a.Workflows.TenantChanged(ctx, t.ID, t.Generation); err != nil {
				return err
			}
		}
		connectors, err := a.Store.LaggingConnectors(ctx)
		if err != nil {
			return err
		}
		for _, c := range connectors {
			if err := a.Workflows.ConnectorChanged(ctx, c.ID, c.Generation); err != nil {
				return err
			}
		}
		return nil
	})
}

// AnnounceStates tells once of each connector that has become blocked or throttled, and again when it has recovered.
func (a *Activities) AnnounceStates(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		return a.Store.InTransaction(ctx, func(q *store.Queries) error {
			changed, err := q.TakeUnannounced(ctx)
			for _, c := range changed {
				subject := store.Subject{TenantID: c.TenantID, Tenant: c.TenantName, Connector: c.Name}
				entry := subject.Tell(tenants.ConnectorRecovered, "It is %s again.", c.State)
				switch c.State {
				case connectors.Blocked:
					entry = subject.Tell(tenants.ConnectorBlocked, "%s", c.Reason)
				case connectors.Throttled:
					entry = subject.Tell(tenants.ConnectorThrottled, "%s", c.Reason)
				}
				if err := q.Record(ctx, entry); err != nil {
					return err
				}
			}
			return err
		})
	})
}

// TakeSamples notes every connector's figures, for its charts.
func (a *Activities) TakeSamples(ctx context.Context) error { return a.chore(ctx, a.Store.TakeSamples) }

// ExpireRows deletes old activity, usage and samples, and keys and sessions that have ended.
func (a *Activities) ExpireRows(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		return errors.Join(
			inBatches(func() (int64, error) { return a.Store.ExpireActivity(ctx, activityLife, batchRows) }),
			inBatches(func() (int64, error) { return a.Store.ExpireUsage(ctx, usageLife, batchRows) }),
			inBatches(func() (int64, error) {
				return a.Store.ExpireSamples(ctx, min(a.Interval, time.Hour)*connectors.MostSamples, batchRows)
			}),
			a.Store.DeleteExpiredAPIKeys(ctx), a.Store.DeleteExpiredSessions(ctx),
		)
	})
}

func inBatches(deleteSome func() (rows int64, err error)) error {
	for {
		if rows, err := deleteSome(); err != nil || rows < batchRows {
			return err
		}
	}
}
