package harness

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

// Schedule names a scheduled workflow.
type Schedule string

// These are all the schedules.
const (
	CatchUpSchedule Schedule = "CatchUp"
	SweepSchedule   Schedule = "Sweep"
	MeterSchedule   Schedule = "Meter"
	DriftSchedule   Schedule = "Drift"
)

// StartWorkflow starts a workflow as its schedule would, and does not wait for it.
func (s *Site) StartWorkflow(ctx context.Context, temporal client.Client, name Schedule) (client.WorkflowRun, error) {
	return temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: s.ID + "/" + secret.NewID(), TaskQueue: s.ID},
		string(name))
}

// RunWorkflows runs each workflow once, as its schedule would, and returns the id of the last.
func (s *Site) RunWorkflows(names ...Schedule) (id string) {
	s.TB.Helper()
	temporal := DialTemporal(s.TB)
	defer temporal.Close()
	for _, name := range names {
		run := Must(s.StartWorkflow(s.TB.Context(), temporal, name))(s.TB)
		Check(s.TB, run.Get(s.TB.Context(), nil))
		id = run.GetID()
	}
	return id
}

// KeepRunning runs a workflow every half second until the test ends.
func (s *Site) KeepRunning(name Schedule) {
	temporal := DialTemporal(s.TB)
	ctx := s.TB.Context()
	var wg sync.WaitGroup
	wg.Go(func() {
		defer temporal.Close()
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			run, err := s.StartWorkflow(ctx, temporal, name)
			if err == nil {
				err = run.Get(ctx, nil)
			}
			if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
				s.TB.Errorf("%s: %v", name, err)
			}
		}
	})
	s.TB.Cleanup(wg.Wait)
}
