package integration

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

// schedule names a scheduled workflow.
type schedule string

const (
	catchUp schedule = "CatchUp"
	sweep   schedule = "Sweep"
	meter   schedule = "Meter"
	drift   schedule = "Drift"
)

func (s *site) begin(ctx context.Context, temporal client.Client, name schedule) (client.WorkflowRun, error) {
	return temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: s.id + "/" + secret.NewID(), TaskQueue: s.id}, string(name))
}

// run runs each workflow once, as its schedule would, and returns the id of the last.
func (s *site) run(names ...schedule) (id string) {
	s.tb.Helper()
	temporal := dialTemporal(s.tb)
	defer temporal.Close()
	for _, name := range names {
		run := must(s.begin(s.tb.Context(), temporal, name))(s.tb)
		check(s.tb, run.Get(s.tb.Context(), nil))
		id = run.GetID()
	}
	return id
}

// keepRunning runs a workflow every half second until the test ends.
func (s *site) keepRunning(name schedule) {
	temporal, ctx := dialTemporal(s.tb), s.tb.Context()
	var wg sync.WaitGroup
	wg.Go(func() {
		defer temporal.Close()
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			run, err := s.begin(ctx, temporal, name)
			if err == nil {
				err = run.Get(ctx, nil)
			}
			if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
				s.tb.Errorf("%s: %v", name, err)
			}
		}
	})
	s.tb.Cleanup(wg.Wait)
}
