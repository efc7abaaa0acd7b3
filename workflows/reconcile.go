// Package workflows makes the world match the control database, through Temporal.
//
// Each tenant and each connector has one workflow. It reads the row, runs the steps that the row
// calls for, and records the generation that it reached. Every step can be repeated, so after a
// failure the workflow simply begins again. Histories hold ids and generations, never secrets.
//
// The activities are methods of small types, one for each resource. Server.registerActivities lists them all.
package workflows

import (
	"context"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// changedSignal carries the row's new generation.
const changedSignal = "changed"

// Input names the row of a workflow.
type Input struct {
	ID string
	// Failures counts the passes that have failed in a row.
	Failures int
}

// Goal is what a row calls for.
type Goal string

// The goals.
const (
	goalNone      Goal = ""
	goalProvision Goal = "provision"
	goalUpdate    Goal = "update"
	goalResume    Goal = "resume"
	goalStop      Goal = "stop"
	goalClear     Goal = "clear"
	goalTearDown  Goal = "tear down"
)

// Job is one generation of one row. A connector's step does nothing once the row has moved on.
type Job struct {
	ID         string
	Generation int64
	Goal       Goal
}

const (
	stepTimeout      = 10 * time.Minute
	heartbeatTimeout = 15 * time.Second
	longestPause     = 15 * time.Second
)

// singleTry leaves retrying to the workflow or its schedule: each try must begin from the rows as they are by then.
var singleTry = workflow.ActivityOptions{
	StartToCloseTimeout: stepTimeout,
	HeartbeatTimeout:    heartbeatTimeout,
	WaitForCancellation: true,
	RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
}

// The kinds of activity that a tenant's or a connector's workflow has.
type (
	jobReader = func(ctx context.Context, id string) (Job, error)
	jobStep   = func(ctx context.Context, job Job) error
)

// pass is one try at a job.
type pass struct {
	job Job
	// root is the workflow's context. current is derived from it, and is cancelled when the pass is superseded.
	root, current workflow.Context
	cancel        workflow.CancelFunc
	changes       workflow.ReceiveChannel
	// superseded says that a newer generation than the job's has been signalled.
	superseded bool
	// uninterruptible lets the steps run to their end, even once the pass is superseded.
	uninterruptible bool
}

// run executes activities in order, up to the first that fails.
func (p *pass) run(steps ...jobStep) error {
	ctx := p.current
	if p.uninterruptible {
		ctx = p.root
	}
	for _, step := range steps {
		if err := p.wait(workflow.ExecuteActivity(ctx, step, p.job)); err != nil {
			return err
		}
	}
	return nil
}

// wait returns a future's outcome, and cancels it if a newer generation is signalled meanwhile.
// No coroutine blocks on the signals: one could be handed a signal just as the workflow returns.
func (p *pass) wait(future workflow.Future) error {
	for !future.IsReady() {
		if err := workflow.Await(p.root, func() bool { return future.IsReady() || p.changes.Len() > 0 }); err != nil {
			return err
		}
		p.takeSignals()
	}
	return future.Get(p.root, nil)
}

func (p *pass) takeSignals() {
	var generation int64
	for p.changes.ReceiveAsync(&generation) {
		if generation > p.job.Generation {
			p.superseded = true
			p.cancel()
		}
	}
}

// reconcile makes one pass, and continues as a new run until a pass has reached the row's latest
// generation. A newer generation cancels the step under way, and waits for it to have ended: a
// teardown never runs beside the provisioning that it undoes.
func reconcile(ctx workflow.Context, in Input, read jobReader, steps func(*pass) error) error {
	ctx = workflow.WithActivityOptions(ctx, singleTry)
	p := &pass{root: ctx, changes: workflow.GetSignalChannel(ctx, changedSignal)}
	p.current, p.cancel = workflow.WithCancel(ctx)

	err := workflow.ExecuteActivity(ctx, read, in.ID).Get(ctx, &p.job)
	if err == nil {
		if p.job.Generation == 0 { // The row is gone.
			return nil
		}
		p.takeSignals()
		if p.job.Goal != goalNone {
			err = steps(p)
		}
	}
	if err != nil {
		// A newer generation cuts the pause short, which is no further failure.
		pause := min(time.Second<<min(in.Failures, 8), longestPause)
		_ = p.wait(workflow.NewTimer(p.current, pause))
	}

	p.takeSignals()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case p.superseded:
		in.Failures = 0
	case err != nil:
		in.Failures++
	default:
		return nil
	}
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, in)
}
