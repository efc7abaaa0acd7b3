package workflows

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Serve runs the workflows and their schedules until ctx ends. If Temporal is down at first, it waits for it.
func Serve(ctx context.Context, a *Activities) error {
	schedules := health.Check{Dependency: health.Temporal, Try: func(ctx context.Context) error { return a.Workflows.ensureSchedules(ctx, a.Interval) }}
	if err := schedules.Await(ctx, a.Log); err != nil {
		return err
	}
	w := worker.New(a.Workflows.temporal, a.Workflows.taskQueue, worker.Options{
		MaxHeartbeatThrottleInterval: heartbeatInterval,
		WorkerStopTimeout:            time.Second,
		// By default a run that does not replay is stuck for good. One that fails, CatchUp starts again from the row.
		WorkflowPanicPolicy: worker.FailWorkflow,
	})
	register(w)
	w.RegisterActivity(a)

	ctx, cancel := context.WithCancel(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer cancel()
	listener.Go(func() { a.Store.Listen(ctx, store.WorkflowDue, func() { a.hurry(ctx) }) })
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	a.Workflows.serving.Store(true)
	return w.Run(stop)
}

func register(registry interface{ RegisterWorkflow(any) }) {
	registry.RegisterWorkflow(Tenant)
	registry.RegisterWorkflow(Connector)
	registry.RegisterWorkflow(Deliver)
	registry.RegisterWorkflow(CatchUp)
	registry.RegisterWorkflow(Sweep)
	registry.RegisterWorkflow(Meter)
	registry.RegisterWorkflow(Drift)
}

// hurry spares a stream the wait for the schedule that catches up.
func (a *Activities) hurry(ctx context.Context) {
	rows, _ := a.Store.AwaitedConnectors(ctx)
	for _, c := range rows {
		_ = a.Workflows.ConnectorChanged(ctx, c.ID, c.Generation)
	}
}
