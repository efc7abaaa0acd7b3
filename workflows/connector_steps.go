package workflows

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
)

const (
	pausedReason    = "It was paused by request. The source keeps its WAL meanwhile."
	suspendedReason = "The operator has suspended the tenant. The source keeps its WAL meanwhile."
)

// ReadConnector says what a connector's row calls for.
func (a *Activities) ReadConnector(ctx context.Context, id string) (Job, error) {
	row, err := a.Store.ConnectorWithTenant(ctx, connectors.ID(id))
	if err != nil {
		return Job{}, unlessGone(err)
	}
	c := row.Connector
	job := Job{ID: id, Generation: c.Generation}
	switch {
	case c.ReachedGeneration == c.Generation:
	case c.Desired == store.Deleted:
		job.Goal = goalTearDown
	case c.Desired == store.Paused || c.Suspended || c.Finished || c.Gap != "" || c.DropReason != "":
		job.Goal = goalStop
	case c.Rebuild:
		job.Goal = goalClear
	case c.Provisioned && (c.Outdated || c.Reselect):
		job.Goal = goalUpdate
	case c.Provisioned:
		job.Goal = goalResume
	default:
		job.Goal = goalProvision
	}
	return job, nil
}

// connector is a job's row, as its step finds it.
type connector struct {
	store.Connector
	tenant store.Tenant
}

func (c connector) checkpointTopic() string { return c.ID.CheckpointTopic(c.tenant.Namespace()) }

// onConnector performs a step, and shows its failure in the connector's status.
func (a *Activities) onConnector(ctx context.Context, job Job, limit time.Duration, work func(context.Context, connector) error) error {
	id := connectors.ID(job.ID)
	return a.perform(ctx, job, limit, func(ctx context.Context) error {
		row, err := a.Store.ConnectorWithTenant(ctx, id)
		if err != nil {
			return unlessGone(err)
		}
		logs.Note(ctx, "tenant", row.Tenant.Name)
		logs.Note(ctx, "connector", row.Connector.Name)
		if row.Connector.Generation != job.Generation {
			return errSuperseded
		}
		return work(ctx, connector{row.Connector, row.Tenant})
	}, func(state connectors.State, reason string) error {
		if job.Goal == goalTearDown {
			state = connectors.Deleting
		}
		return a.Store.SetConnectorState(ctx, id, job.Generation, state, reason)
	})
}

var errSuperseded = errors.New("a newer request has taken over")

// onLocked is onConnector in a transaction during which no request can change the connector or its tenant.
func (a *Activities) onLocked(ctx context.Context, job Job, work func(context.Context, *store.Queries, connector) error) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.whileUnchanged(ctx, c, func(q *store.Queries, c connector) error { return work(ctx, q, c) })
	})
}

func (a *Activities) whileUnchanged(ctx context.Context, c connector, work func(*store.Queries, connector) error) error {
	return a.Store.InTransaction(ctx, func(q *store.Queries) error {
		tenant, err := q.LockTenant(ctx, c.TenantID)
		if err != nil {
			return err
		}
		now, err := q.LockConnector(ctx, c.ID)
		if err != nil || now.Generation != c.Generation {
			return cmp.Or(err, errSuperseded)
		}
		return work(q, connector{now, tenant})
	})
}

// onSource is onConnector with the connector's source open.
func (a *Activities) onSource(ctx context.Context, job Job, limit time.Duration, work func(context.Context, connector, *pgdb.DB) error) error {
	return a.onConnector(ctx, job, limit, func(ctx context.Context, c connector) error {
		return a.withSource(c, func(db *pgdb.DB) error { return work(ctx, c, db) })
	})
}

func (a *Activities) withSource(c connector, work func(*pgdb.DB) error) error {
	spec, err := c.OpenSpec(a.Access.Keys)
	if err != nil {
		return err
	}
	db, err := pgdb.Open(spec.Source, a.Access.Guard.With(c.tenant.Networks).DialContext)
	if err != nil {
		return err
	}
	defer db.Close()
	return work(db)
}

// StopStream waits until the worker has let go of the connector, or has lost its lease, and then
// bars it in Kafka: a worker that is cut off from the control database would stream on.
func (a *Activities) StopStream(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, a.stopStream)
}

func (a *Activities) stopStream(ctx context.Context, c connector) error {
	if err := broker.Eventually(ctx, 2*store.LeaseTimeout, func() error {
		row, err := a.Store.ConnectorWithTenant(ctx, c.ID)
		if err != nil || row.Connector.WorkerID == nil {
			return err
		}
		return errors.Join(a.Store.ExpireWorkers(ctx, store.LeaseTimeout), connectors.Retry("Its worker has not stopped yet."))
	}); err != nil {
		return err
	}
	if !c.Provisioned && c.Epoch == 0 {
		return nil
	}
	// A worker that died has not reported its last commits.
	written, err := pipeline.Stop(ctx, a.Broker.Cluster(), c.checkpointTopic(), c.Generation)
	if err != nil {
		return err
	}
	return a.Store.RecordWritten(ctx, c.ID, written.Bytes, written.Events)
}

// FinishStop records that nothing is being delivered.
func (a *Activities) FinishStop(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		state, reason := connectors.Throttled, suspendedReason
		switch {
		case c.Gap != "":
			state, reason = connectors.NeedsCopy, c.Gap
		case c.Finished:
			state, reason = connectors.Paused, c.FinishedReason()
		case c.Desired == store.Paused:
			state, reason = connectors.Paused, pausedReason
		}
		return a.Store.FinishConnector(ctx, c.ID, job.Generation, state, reason)
	})
}

// FinishClearing records that nothing is left of the epoch before.
func (a *Activities) FinishClearing(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.Store.FinishClearing(ctx, c.ID, job.Generation)
	})
}

// declareGap stops a connector for a gap that a schedule has found.
func (a *Activities) declareGap(ctx context.Context, t store.Tenant, id connectors.ID, epoch int64, gap error) error {
	_, reason := connectors.Explain(gap)
	generation, err := a.Store.DeclareGap(ctx, t, id, epoch, reason)
	if generation == 0 || err != nil {
		return err
	}
	return a.Workflows.ConnectorChanged(ctx, id, generation)
}

// FinishResume lets a worker lease the connector again.
func (a *Activities) FinishResume(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.Store.FinishResume(ctx, c.ID, job.Generation)
	})
}
