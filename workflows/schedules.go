package workflows

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// The scheduled workflows each run a fixed list of activities over all tenants, so their histories
// have the same length however many connectors there are. What a run misses, the next one finds.

// CatchUp makes a crash between a request's commit and its signal cost only time, and keeps house.
func CatchUp(ctx workflow.Context) error {
	var a *Activities
	return runAll(ctx, a.SignalLagging, a.AnnounceStates, a.DispatchAlerts, a.TakeSamples, a.ExpireRows)
}

// Sweep watches every slot, and has those dropped that threaten their source.
func Sweep(ctx workflow.Context) error {
	var a *Activities
	return runAll(ctx, a.SweepSlots, a.DispatchAlerts)
}

// Meter measures storage, and carries out purges. Nothing else deletes records.
func Meter(ctx workflow.Context) error {
	var a *Activities
	if workflow.GetVersion(ctx, "purge", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return runAll(ctx, a.MeasureStorage, a.ReclaimStorage, a.WarnOfExpiry, a.DispatchAlerts)
	}
	return runAll(ctx, a.MeasureStorage, a.ReclaimStorage, a.WarnOfExpiry, a.PurgeTopics, a.DispatchAlerts)
}

// Drift finds what has been changed in Kafka behind our back.
func Drift(ctx workflow.Context) error {
	var a *Activities
	return runAll(ctx, a.FindDrift, a.DispatchAlerts)
}

// runAll goes on after a failure.
func runAll(ctx workflow.Context, chores ...func(context.Context) error) (err error) {
	ctx = workflow.WithActivityOptions(ctx, once)
	for _, chore := range chores {
		err = errors.Join(err, workflow.ExecuteActivity(ctx, chore).Get(ctx, nil))
	}
	return err
}

func (c *Client) ensureSchedules(ctx context.Context, every time.Duration) error {
	for workflowType, overlap := range map[string]enums.ScheduleOverlapPolicy{
		"CatchUp": enums.SCHEDULE_OVERLAP_POLICY_SKIP,
		"Meter":   enums.SCHEDULE_OVERLAP_POLICY_SKIP,
		"Drift":   enums.SCHEDULE_OVERLAP_POLICY_SKIP,
		// A run that still waits for one tenant's source must not hold up the next run for the others.
		"Sweep": enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL,
	} {
		if err := c.ensureSchedule(ctx, workflowType, every, overlap); err != nil {
			return err
		}
	}
	return nil
}

// ensureSchedule makes a workflow's schedule, or sets the interval of the one that exists.
func (c *Client) ensureSchedule(ctx context.Context, workflowType string, every time.Duration, overlap enums.ScheduleOverlapPolicy) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	id := c.taskQueue + "/" + workflowType
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
	_, err := c.temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: id, Spec: spec, CatchupWindow: 10 * time.Second, Overlap: overlap,
		// Without a timeout, runs would pile up while no server takes them.
		Action: &client.ScheduleWorkflowAction{ID: id, Workflow: workflowType, TaskQueue: c.taskQueue, WorkflowExecutionTimeout: stepTimeout},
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
