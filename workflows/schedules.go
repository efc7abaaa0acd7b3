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

// CatchUp signals the workflows that were never told of a request, as after a crash between its commit and its
// signal. It also does the housekeeping of the control database.
func CatchUp(ctx workflow.Context) error {
	var a *housekeepingActivities
	var alerts *alertActivities
	return runAll(ctx, a.SignalLagging, a.AnnounceStates, alerts.DispatchAlerts, a.TakeSamples, a.ExpireRows)
}

// Sweep watches every slot, and has those dropped that threaten their source.
func Sweep(ctx workflow.Context) error {
	var a *sweepActivities
	var alerts *alertActivities
	return runAll(ctx, a.SweepSlots, alerts.DispatchAlerts)
}

// Meter measures storage, and carries out purges. Nothing else deletes records.
func Meter(ctx workflow.Context) error {
	var (
		meter   *meterActivities
		reclaim *reclaimActivities
		purges  *purgeActivities
		alerts  *alertActivities
	)
	activities := []scheduledStep{meter.MeasureStorage, reclaim.ReclaimStorage, meter.WarnOfExpiry}
	if workflow.GetVersion(ctx, "purge", workflow.DefaultVersion, 1) != workflow.DefaultVersion {
		activities = append(activities, purges.PurgeTopics)
	}
	return runAll(ctx, append(activities, alerts.DispatchAlerts)...)
}

// Drift finds what others have changed in Kafka.
func Drift(ctx workflow.Context) error {
	var a *driftActivities
	var alerts *alertActivities
	return runAll(ctx, a.FindDrift, alerts.DispatchAlerts)
}

type scheduledStep = func(context.Context) error

// runAll runs activities in order, and goes on after a failure.
func runAll(ctx workflow.Context, activities ...scheduledStep) error {
	ctx = workflow.WithActivityOptions(ctx, singleTry)
	var errs []error
	for _, step := range activities {
		errs = append(errs, workflow.ExecuteActivity(ctx, step).Get(ctx, nil))
	}
	return errors.Join(errs...)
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
func (c *Client) ensureSchedule(
	ctx context.Context, workflowType string, every time.Duration, overlap enums.ScheduleOverlapPolicy,
) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	id := c.taskQueue + "/" + workflowType
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
	_, err := c.temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: id, Spec: spec, CatchupWindow: 10 * time.Second, Overlap: overlap,
		// Without a timeout, runs would pile up while no server takes them.
		Action: &client.ScheduleWorkflowAction{
			ID: id, Workflow: workflowType, TaskQueue: c.taskQueue, WorkflowExecutionTimeout: stepTimeout,
		},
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
