package workflows

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Server runs the workflows, their activities and their schedules.
type Server struct {
	Store     *store.Store
	Broker    *broker.Admin
	Access    managed.Access
	Workflows *Client
	// Interval is the time between two runs of a scheduled workflow.
	Interval time.Duration
	Metrics  Metrics
	Log      *slog.Logger
}

// Serve runs until ctx ends. If Temporal is down at first, it waits for it.
func (s *Server) Serve(ctx context.Context) error {
	schedules := health.Check{
		Dependency: health.Temporal,
		Try:        func(ctx context.Context) error { return s.Workflows.ensureSchedules(ctx, s.Interval) },
	}
	if err := schedules.Await(ctx, s.Log); err != nil {
		return err
	}
	w := worker.New(s.Workflows.temporal, s.Workflows.taskQueue, worker.Options{
		MaxHeartbeatThrottleInterval: heartbeatInterval,
		WorkerStopTimeout:            time.Second,
		// By default a run that does not replay is stuck for good. If it fails, CatchUp starts it again from the row.
		WorkflowPanicPolicy: worker.FailWorkflow,
	})
	registerWorkflows(w)
	s.registerActivities(w)

	ctx, cancel := context.WithCancel(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer cancel()
	listener.Go(func() { s.Store.Listen(ctx, store.WorkflowDue, func() { s.signalAwaited(ctx) }) })
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	s.Workflows.serving.Store(true)
	return w.Run(stop)
}

func registerWorkflows(registry interface{ RegisterWorkflow(any) }) {
	registry.RegisterWorkflow(Tenant)
	registry.RegisterWorkflow(Connector)
	registry.RegisterWorkflow(Deliver)
	registry.RegisterWorkflow(CatchUp)
	registry.RegisterWorkflow(Sweep)
	registry.RegisterWorkflow(Meter)
	registry.RegisterWorkflow(Drift)
}

// registerActivities registers each exported method of these types as an activity, under the method's name alone.
// Histories hold those names, so a method may move to another type, but must not be renamed.
func (s *Server) registerActivities(registry interface{ RegisterActivity(any) }) {
	runner := stepRunner{metrics: s.Metrics, log: s.Log}
	perTenant := tenantRunner{runner: runner, store: s.Store}
	perConnector := connectorRunner{runner: runner, store: s.Store}
	register := registry.RegisterActivity

	register(&tenantActivities{steps: perTenant, store: s.Store, broker: s.Broker})
	register(&userActivities{steps: perTenant, store: s.Store, broker: s.Broker, keys: s.Access.Keys})

	register(&stateActivities{steps: perConnector, store: s.Store, broker: s.Broker})
	register(&provisionActivities{steps: perConnector, store: s.Store, broker: s.Broker, access: s.Access, log: s.Log})
	register(&updateActivities{
		steps: perConnector, store: s.Store, broker: s.Broker, access: s.Access, workflows: s.Workflows,
	})
	register(&teardownActivities{steps: perConnector, store: s.Store, broker: s.Broker, access: s.Access, log: s.Log})

	register(&alertActivities{steps: runner, store: s.Store, access: s.Access, workflows: s.Workflows})
	register(&housekeepingActivities{steps: runner, store: s.Store, workflows: s.Workflows, interval: s.Interval})
	register(&sweepActivities{
		steps: runner, store: s.Store, access: s.Access, workflows: s.Workflows, interval: s.Interval,
	})
	register(&meterActivities{steps: runner, store: s.Store, broker: s.Broker})
	register(&reclaimActivities{steps: runner, store: s.Store, broker: s.Broker})
	register(&purgeActivities{steps: runner, store: s.Store, broker: s.Broker})
	register(&driftActivities{steps: runner, store: s.Store, broker: s.Broker, workflows: s.Workflows})
}

// signalAwaited signals the workflows that a stream is waiting for, so that it need not wait for CatchUp.
// Errors are dropped, because CatchUp makes up for them.
func (s *Server) signalAwaited(ctx context.Context) {
	rows, _ := s.Store.AwaitedConnectors(ctx)
	for _, c := range rows {
		_ = s.Workflows.ConnectorChanged(ctx, c.ID, c.Generation)
	}
}
