package workflows

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
)

// connector is a connector's row with its tenant's, as a step has read them.
type connector struct {
	row    store.Connector
	tenant store.Tenant
}

func readConnector(ctx context.Context, db *store.Store, id connectors.ID) (connector, error) {
	rows, err := db.ConnectorWithTenant(ctx, id)
	if err != nil {
		return connector{}, fmt.Errorf("read connector: %w", err)
	}
	return connector{row: rows.Connector, tenant: rows.Tenant}, nil
}

func (c connector) checkpointTopic() string { return c.row.ID.CheckpointTopic(c.tenant.Namespace()) }

// subject is what the activity log's entries about the connector are filed under.
func (c connector) subject() store.Subject { return c.tenant.About(c.row.Name) }

// connectorRunner runs the steps of a connector's workflow.
type connectorRunner struct {
	runner stepRunner
	store  *store.Store
}

// run calls work with the connector's present rows, unless it is gone or has a newer generation than the job.
// A failure is shown in the connector's status.
func (r connectorRunner) run(
	ctx context.Context, job Job, limit time.Duration, work func(context.Context, connector) error,
) error {
	id := connectors.ID(job.ID)
	onRows := func(ctx context.Context) error {
		c, err := readConnector(ctx, r.store, id)
		if err != nil {
			return unlessGone(err)
		}
		logs.Note(ctx, "tenant", c.tenant.Name)
		logs.Note(ctx, "connector", c.row.Name)
		if c.row.Generation != job.Generation {
			return errSuperseded
		}
		return work(ctx, c)
	}
	showFailure := func(state connectors.State, reason string) error {
		if job.Goal == goalTearDown {
			state = connectors.Deleting
		}
		return r.store.SetConnectorState(ctx, id, job.Generation, state, reason)
	}
	return r.runner.runForJob(ctx, job, limit, onRows, showFailure)
}

// runLocked is run with all of the work inside whileUnchanged.
func (r connectorRunner) runLocked(
	ctx context.Context, job Job, work func(context.Context, *store.Queries, connector) error,
) error {
	return r.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		return whileUnchanged(ctx, r.store, c, func(q *store.Queries, c connector) error { return work(ctx, q, c) })
	})
}

// whileUnchanged calls work in a transaction during which no request can change the connector or its tenant, and
// gives it their rows afresh. It returns errSuperseded if a request has changed the connector since c was read.
func whileUnchanged(
	ctx context.Context, db *store.Store, c connector, work func(*store.Queries, connector) error,
) error {
	return db.InTransaction(ctx, func(q *store.Queries) error {
		tenant, err := q.LockTenant(ctx, c.row.TenantID)
		if err != nil {
			return fmt.Errorf("lock tenant: %w", err)
		}
		row, err := q.LockConnector(ctx, c.row.ID)
		if err != nil {
			return fmt.Errorf("lock connector: %w", err)
		}
		if row.Generation != c.row.Generation {
			return errSuperseded
		}
		return work(q, connector{row: row, tenant: tenant})
	})
}

// declareGap stops a connector for a gap that a schedule has found, unless it has begun another epoch meanwhile.
func declareGap(
	ctx context.Context, db *store.Store, workflows *Client, t store.Tenant, id connectors.ID, epoch int64, gap error,
) error {
	_, reason := connectors.Explain(gap)
	generation, err := db.DeclareGap(ctx, t, id, epoch, reason)
	if err != nil {
		return fmt.Errorf("declare gap: %w", err)
	}
	if generation == 0 {
		return nil
	}
	return workflows.ConnectorChanged(ctx, id, generation)
}
