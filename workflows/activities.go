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
	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Activities holds what the workflows' steps need. Each exported method is an activity.
type Activities struct {
	Store     *store.Store
	Broker    *broker.Admin
	Access    dataplane.Access
	Workflows *Client
	// Interval is the time between two runs of a scheduled workflow.
	Interval time.Duration
	Metrics  Metrics
	Log      *slog.Logger
}

type (
	reader = func(ctx context.Context, id string) (Job, error)
	step   = func(ctx context.Context, job Job) error
)

// Deadlines of steps. Each is well within stepTimeout, so that a step has ended before Temporal gives it up.
const (
	quick   = 30 * time.Second
	lengthy = stepTimeout / 2
)

const heartbeatInterval = time.Second

// heartbeating runs work while telling Temporal that we live, which is also how a cancellation reaches it.
func heartbeating(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	workCtx, cancel := context.WithTimeout(ctx, limit)
	var heart sync.WaitGroup
	heart.Go(func() {
		for tick := time.Tick(heartbeatInterval); ; {
			select {
			case <-workCtx.Done():
				return
			case <-tick:
				activity.RecordHeartbeat(ctx)
			}
		}
	})
	defer heart.Wait()
	defer cancel()
	return work(workCtx)
}

// perform runs a step of a job. If it fails, record is given the reason, the log gets the cause,
// and the history gets neither: a source's words are the tenant's.
func (a *Activities) perform(ctx context.Context, job Job, limit time.Duration, work func(context.Context) error, record func(connectors.State, string) error) error {
	ctx = logs.Begin(ctx)
	err := heartbeating(ctx, limit, work)
	if count(ctx, a.Metrics.steps, err); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	state, reason := connectors.Explain(err)
	err = errors.Join(err, record(state, store.FitText(reason)))
	a.Log.WarnContext(ctx, "step failed", "step", activity.GetInfo(ctx).ActivityType.Name, "id", job.ID, "error", err)
	return expectedFailure("see the status", string(state))
}

// chore runs an activity of a scheduled workflow. Its failure goes to the log alone.
func (a *Activities) chore(ctx context.Context, work func(context.Context) error) error {
	err := heartbeating(ctx, lengthy, work)
	if count(ctx, a.Metrics.chores, err); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	a.Log.WarnContext(ctx, "scheduled work failed; the next run tries again", "step", activity.GetInfo(ctx).ActivityType.Name, "error", err)
	return expectedFailure("see the server's log", "unfinished")
}

// expectedFailure is one that the SDK does not log.
func expectedFailure(message, kind string) error {
	return temporal.NewApplicationErrorWithOptions(message, kind, temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// unlessGone takes a missing row for success: an earlier pass has finished the teardown.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
