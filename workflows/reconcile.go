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
	goalPause     Goal = "pause"
	goalTearDown  Goal = "tear down"
)

// Job is one generation of one row. A step does nothing once the row has moved on.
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

// pass is one try at a job.
type pass struct {
	ctx workflow.Context
	Job
}

// run executes activities in order, up to the first that fails.
func (p pass) run(steps ...step) error {
	for _, s := range steps {
		if err := workflow.ExecuteActivity(p.ctx, s, p.Job).Get(p.ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// reconcile makes one pass, and continues as a new run until a pass has reached the row's latest
// generation. A newer generation cancels the step under way, and waits for it to have ended: a
// teardown never runs beside the provisioning that it undoes.
func reconcile(ctx workflow.Context, in Input, read reader, steps func(pass) error) error {
	// The workflow retries, not Temporal: each try must begin from the row as it is by then.
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: stepTimeout,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	var job Job
	err := workflow.ExecuteActivity(ctx, read, in.ID).Get(ctx, &job)

	passCtx, cancel := workflow.WithCancel(ctx)
	changes := workflow.GetSignalChannel(ctx, changedSignal)
	superseded := false
	note := func(generation int64) {
		if generation > job.Generation {
			superseded = true
			cancel()
		}
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			var generation int64
			changes.Receive(ctx, &generation)
			note(generation)
		}
	})

	if err == nil && job.Goal != goalNone {
		err = steps(pass{passCtx, job})
	}
	if err != nil {
		_ = workflow.Sleep(passCtx, min(time.Second<<min(in.Failures, 8), longestPause))
	}
	for generation := int64(0); changes.ReceiveAsync(&generation); {
		note(generation)
	}

	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil && (!superseded || job.Generation == 0): // 0: the row is gone
		return nil
	case superseded:
		in.Failures = 0
	default:
		in.Failures++
	}
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, in)
}
