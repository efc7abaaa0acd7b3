package workflows

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
)

// Serve runs the workflows and their schedule until ctx ends. If Temporal is down at first, it waits for it.
func Serve(ctx context.Context, a *Activities, catchUpEvery time.Duration) error {
	for {
		err := a.Workflows.ensureSchedule(ctx, "CatchUp", catchUpEvery)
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
	w.RegisterWorkflow(CatchUp)
	w.RegisterActivity(a)
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	return w.Run(stop)
}

// ensureSchedule makes a workflow's schedule, or sets the interval of the one that exists.
func (c *Client) ensureSchedule(ctx context.Context, workflowType string, every time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	id := c.taskQueue + "/" + workflowType
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
	_, err := c.temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: id, Spec: spec, CatchupWindow: 10 * time.Second,
		Action: &client.ScheduleWorkflowAction{ID: id, Workflow: workflowType, TaskQueue: c.taskQueue},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return c.temporal.ScheduleClient().GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			in.Description.Schedule.Spec = &spec
			return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
		},
	})
}
