package workflows

import (
	"context"
	"errors"
	"fmt"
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

// housekeepingActivities are those of the schedule CatchUp. They need only the control database and Temporal.
type housekeepingActivities struct {
	steps     stepRunner
	store     *store.Store
	workflows *Client
	interval  time.Duration
}

// SignalLagging signals the workflow of every row that has not reached its generation. One that is
// already at work on that generation ignores it.
func (a *housekeepingActivities) SignalLagging(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		if err := a.signalTenants(ctx); err != nil {
			return err
		}
		return a.signalConnectors(ctx)
	})
}

func (a *housekeepingActivities) signalTenants(ctx context.Context) error {
	if err := a.store.TouchTenantsWithExpiredUsers(ctx); err != nil {
		return fmt.Errorf("find expired users: %w", err)
	}
	lagging, err := a.store.LaggingTenants(ctx)
	if err != nil {
		return fmt.Errorf("list lagging tenants: %w", err)
	}
	for _, t := range lagging {
		if err := a.workflows.TenantChanged(ctx, t.ID, t.Generation); err != nil {
			return fmt.Errorf("signal tenant: %w", err)
		}
	}
	return nil
}

func (a *housekeepingActivities) signalConnectors(ctx context.Context) error {
	lagging, err := a.store.LaggingConnectors(ctx)
	if err != nil {
		return fmt.Errorf("list lagging connectors: %w", err)
	}
	for _, c := range lagging {
		if err := a.workflows.ConnectorChanged(ctx, c.ID, c.Generation); err != nil {
			return fmt.Errorf("signal connector: %w", err)
		}
	}
	return nil
}

// AnnounceStates alerts once of each connector that has become blocked or throttled, and again when it has recovered.
func (a *housekeepingActivities) AnnounceStates(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		return a.store.InTransaction(ctx, func(q *store.Queries) error { return announceStates(ctx, q) })
	})
}

func announceStates(ctx context.Context, q *store.Queries) error {
	changed, err := q.TakeUnannounced(ctx)
	if err != nil {
		return fmt.Errorf("list changed states: %w", err)
	}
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
			return fmt.Errorf("record state: %w", err)
		}
	}
	return nil
}

// TakeSamples notes every connector's figures, for its charts.
func (a *housekeepingActivities) TakeSamples(ctx context.Context) error {
	return a.steps.runScheduled(ctx, a.store.TakeSamples)
}

// ExpireRows deletes old activity, usage and samples, and keys and sessions that have ended.
func (a *housekeepingActivities) ExpireRows(ctx context.Context) error {
	sampleLife := min(a.interval, time.Hour) * connectors.MostSamples
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		return errors.Join(
			inBatches(func() (int64, error) { return a.store.ExpireActivity(ctx, activityLife, batchRows) }),
			inBatches(func() (int64, error) { return a.store.ExpireUsage(ctx, usageLife, batchRows) }),
			inBatches(func() (int64, error) { return a.store.ExpireSamples(ctx, sampleLife, batchRows) }),
			a.store.DeleteExpiredAPIKeys(ctx),
			a.store.DeleteExpiredSessions(ctx),
		)
	})
}

// inBatches calls deleteSome until it deletes fewer than batchRows.
func inBatches(deleteSome func() (rows int64, err error)) error {
	for {
		rows, err := deleteSome()
		if err != nil {
			return fmt.Errorf("delete rows: %w", err)
		}
		if rows < batchRows {
			return nil
		}
	}
}
