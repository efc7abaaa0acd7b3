package workflows

import (
	"context"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/headgate-cdc/headgate/internal/store"
)

// Serve runs the workflows and their schedules until ctx ends. If Temporal is down at first, it waits for it.
func Serve(ctx context.Context, a *Activities) error {
	for {
		err := a.Workflows.ensureSchedules(ctx, a.Interval)
		if err == nil {
			break
		}
		if ctx.Err() == nil {
			a.Log.WarnContext(ctx, "waiting for Temporal", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}

	w := worker.New(a.Workflows.temporal, a.Workflows.taskQueue, worker.Options{
		MaxHeartbeatThrottleInterval: heartbeatInterval,
		WorkerStopTimeout:            time.Second,
	})
	w.RegisterWorkflow(Tenant)
	w.RegisterWorkflow(Connector)
	w.RegisterWorkflow(Deliver)
	w.RegisterWorkflow(CatchUp)
	w.RegisterWorkflow(Sweep)
	w.RegisterWorkflow(Meter)
	w.RegisterWorkflow(Drift)
	w.RegisterActivity(a)
	go a.Store.Listen(ctx, store.WorkflowDue, func() { a.hurry(ctx) })
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	return w.Run(stop)
}

// hurry spares a stream the wait for the schedule that catches up.
func (a *Activities) hurry(ctx context.Context) {
	rows, _ := a.Store.AwaitedConnectors(ctx)
	for _, c := range rows {
		_ = a.Workflows.ConnectorChanged(ctx, c.ID, c.Generation)
	}
}
