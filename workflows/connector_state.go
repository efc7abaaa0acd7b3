package workflows

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/store"
)

// stateActivities read what a connector is to do, and stop and resume it.
type stateActivities struct {
	steps  connectorRunner
	store  *store.Store
	broker *broker.Admin
}

// ReadConnector says what a connector's row calls for. The job is zero if the row is gone.
func (a *stateActivities) ReadConnector(ctx context.Context, id string) (Job, error) {
	c, err := readConnector(ctx, a.store, connectors.ID(id))
	if err != nil {
		return Job{}, unlessGone(err)
	}
	return Job{ID: id, Generation: c.row.Generation, Goal: connectorGoal(c.row)}, nil
}

func connectorGoal(c store.Connector) Goal {
	phase := c.Phase()
	switch {
	case c.Settled():
		return goalNone
	case phase == store.PhaseDeleting:
		return goalTearDown
	case phase.Stopped():
		return goalStop
	case phase == store.PhaseClearing:
		return goalClear
	case phase == store.PhaseProvisioning:
		return goalProvision
	case phase.Updating():
		return goalUpdate
	default:
		return goalResume
	}
}

// StopStream waits until the worker has let go of the connector, or has lost its lease, and then
// bars it in Kafka: a worker that is cut off from the control database would stream on.
func (a *stateActivities) StopStream(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, a.stopStream)
}

// HoldStream stops the stream if the changed spec forbids something that it sends.
// Otherwise the stream goes on until the next resolved spec is ready.
func (a *stateActivities) HoldStream(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		if !c.row.Held {
			return nil
		}
		return a.stopStream(ctx, c)
	})
}

func (a *stateActivities) stopStream(ctx context.Context, c connector) error {
	err := pollFor(2*store.LeaseTimeout).Do(ctx, func() error { return a.requireNoWorker(ctx, c.row.ID) })
	if err != nil {
		return err
	}
	neverRan := !c.row.Provisioned && c.row.Epoch == 0
	if neverRan {
		return nil
	}
	written, err := pipeline.Stop(ctx, a.broker.Cluster(), c.checkpointTopic(), c.row.Generation)
	if err != nil {
		return fmt.Errorf("fence stream: %w", err)
	}
	// A worker that died has not reported its last commits, but the checkpoint has counted them.
	return a.store.RecordWritten(ctx, c.row.ID, written.Bytes, written.Events)
}

// requireNoWorker fails while a worker holds the connector's lease. It expires the leases of dead workers itself,
// since there may be no other worker to do that.
func (a *stateActivities) requireNoWorker(ctx context.Context, id connectors.ID) error {
	c, err := readConnector(ctx, a.store, id)
	if err != nil {
		return err
	}
	if c.row.WorkerID == nil {
		return nil
	}
	expireErr := a.store.ExpireWorkers(ctx, store.LeaseTimeout)
	return errors.Join(expireErr, connectors.Retry("Its worker has not stopped yet."))
}

// FinishStop records that nothing is being delivered, and why.
func (a *stateActivities) FinishStop(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		state, reason := stoppedState(c.row)
		return a.store.FinishConnector(ctx, c.row.ID, job.Generation, state, reason)
	})
}

func stoppedState(c store.Connector) (state connectors.State, reason string) {
	meanwhile := "The source keeps its WAL meanwhile."
	if !c.HasSlot() {
		meanwhile = "The source's log goes on expiring meanwhile."
	}
	switch c.Phase() {
	case store.PhaseGap:
		return connectors.NeedsCopy, c.Gap
	case store.PhaseFinished:
		return connectors.Paused, c.FinishedReason()
	case store.PhasePaused:
		return connectors.Paused, "It was paused by request. " + meanwhile
	default:
		return connectors.Throttled, "The operator has suspended the tenant. " + meanwhile
	}
}

// FinishClearing records that nothing is left of the previous epoch.
func (a *stateActivities) FinishClearing(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		return a.store.FinishClearing(ctx, c.row.ID, job.Generation)
	})
}

// FinishResume lets a worker lease the connector again.
func (a *stateActivities) FinishResume(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		return a.store.FinishResume(ctx, c.row.ID, job.Generation)
	})
}
