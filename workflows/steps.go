package workflows

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Time limits of steps. Each is well within stepTimeout, so that a step has ended before Temporal gives it up.
const (
	shortLimit  = 30 * time.Second
	mediumLimit = time.Minute
	longLimit   = stepTimeout / 2
)

const heartbeatInterval = time.Second

// stepRunner does what all activities have in common: the time limit, heartbeats, metrics, and reporting a failure.
//
// An error's text never goes to Temporal. It can quote a tenant's database, and every operator can read a history.
type stepRunner struct {
	metrics Metrics
	log     *slog.Logger
}

// runForJob runs a step of a tenant's or a connector's workflow.
// If it fails, record is given what the tenant may be told, and the log gets the cause.
func (r stepRunner) runForJob(
	ctx context.Context, job Job, limit time.Duration,
	work func(context.Context) error, record func(state connectors.State, reason string) error,
) error {
	ctx = logs.Begin(ctx)
	err := withHeartbeats(ctx, limit, work)
	count(ctx, r.metrics.steps, err)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	state, reason := connectors.Explain(err)
	err = errors.Join(err, record(state, store.FitText(reason)))
	r.log.WarnContext(ctx, "step failed", "step", activityName(ctx), "id", job.ID, "error", err)
	return expectedFailure("see the status", string(state))
}

// runScheduled runs an activity of a scheduled workflow. Its failure goes to the log alone.
func (r stepRunner) runScheduled(ctx context.Context, work func(context.Context) error) error {
	err := withHeartbeats(ctx, longLimit, work)
	count(ctx, r.metrics.scheduled, err)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	r.log.WarnContext(ctx, "scheduled work failed; the next run tries again", "step", activityName(ctx), "error", err)
	return expectedFailure("see the server's log", "unfinished")
}

func activityName(ctx context.Context) string { return activity.GetInfo(ctx).ActivityType.Name }

// withHeartbeats runs work while telling Temporal that this server is alive.
// The answer to a heartbeat is also how a cancellation reaches the activity.
func withHeartbeats(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	workCtx, cancel := context.WithTimeout(ctx, limit)
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() {
		for retry.Sleep(workCtx, heartbeatInterval) {
			activity.RecordHeartbeat(ctx)
		}
	})
	defer heartbeats.Wait()
	defer cancel()
	return work(workCtx)
}

// expectedFailure returns an error that the SDK does not log.
func expectedFailure(message, kind string) error {
	options := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign}
	return temporal.NewApplicationErrorWithOptions(message, kind, options)
}

// errSuperseded ends a step whose row has changed since its job was read.
var errSuperseded = errors.New("a newer request has taken over")

// unlessGone takes a missing row for success: an earlier pass has finished the teardown.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// pollFor is the policy for waiting until another process, or every broker, has caught up.
func pollFor(limit time.Duration) retry.Policy {
	return retry.Policy{Pause: 100 * time.Millisecond, For: limit}
}
