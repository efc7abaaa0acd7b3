// Package workflows makes the world match the control database, through Temporal.
//
// Each tenant and each connector has one workflow. It reads the row, runs the steps that the row
// calls for, and records the generation that it reached. Every step can be repeated, so after a
// failure the workflow simply begins again. Histories hold ids and generations, never secrets.
package workflows

import (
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

// once leaves retrying to the workflow or its schedule: each try must begin from the rows as they are by then.
var once = workflow.ActivityOptions{
	StartToCloseTimeout: stepTimeout,
	HeartbeatTimeout:    heartbeatTimeout,
	WaitForCancellation: true,
	RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
}

// pass is one try at a job.
type pass struct {
	Job
	root, ctx  workflow.Context // ctx ends when the pass is superseded
	cancel     workflow.CancelFunc
	changes    workflow.ReceiveChannel
	superseded bool
	// steadfast lets the steps run to their end, even once the pass is superseded.
	steadfast bool
}

// run executes activities in order, up to the first that fails.
func (p *pass) run(steps ...step) error {
	ctx := p.ctx
	if p.steadfast {
		ctx = p.root
	}
	for _, s := range steps {
		if err := p.wait(workflow.ExecuteActivity(ctx, s, p.Job)); err != nil {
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
	for generation := int64(0); p.changes.ReceiveAsync(&generation); {
		if generation > p.Generation {
			p.superseded = true
			p.cancel()
		}
	}
}

// reconcile makes one pass, and continues as a new run until a pass has reached the row's latest
// generation. A newer generation cancels the step under way, and waits for it to have ended: a
// teardown never runs beside the provisioning that it undoes.
func reconcile(ctx workflow.Context, in Input, read reader, steps func(*pass) error) error {
	ctx = workflow.WithActivityOptions(ctx, once)
	p := &pass{root: ctx, changes: workflow.GetSignalChannel(ctx, changedSignal)}
	p.ctx, p.cancel = workflow.WithCancel(ctx)

	err := workflow.ExecuteActivity(ctx, read, in.ID).Get(ctx, &p.Job)
	if err == nil && p.Generation == 0 { // the row is gone
		return nil
	}
	if err == nil {
		if p.takeSignals(); p.Goal != goalNone {
			err = steps(p)
		}
	}
	if err != nil {
		_ = p.wait(workflow.NewTimer(p.ctx, min(time.Second<<min(in.Failures, 8), longestPause)))
	}

	switch p.takeSignals(); {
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
