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
	"github.com/headgate-cdc/headgate/internal/broker"
	"github.com/headgate-cdc/headgate/internal/egress"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Activities holds what the workflows' steps need. Each exported method is an activity.
type Activities struct {
	Store     *store.Store
	Broker    *broker.Admin
	Keys      *secret.Keyring
	Guard     egress.Guard
	Workflows *Client
	Log       *slog.Logger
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

// perform runs work while heartbeating, which is how a cancellation reaches it. If it fails, record
// is given the reason, the log gets the cause, and the history gets neither: a source's words are the tenant's.
func (a *Activities) perform(ctx context.Context, job Job, limit time.Duration, work func(context.Context) error, record func(connectors.State, string) error) error {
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

	err := work(workCtx)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	state, reason := connectors.Explain(err)
	err = errors.Join(err, record(state, store.Reason(reason)))
	a.Log.WarnContext(ctx, "step failed", "step", activity.GetInfo(ctx).ActivityType.Name, "id", job.ID, "error", err)
	return temporal.NewApplicationErrorWithOptions("see the status", string(state), temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// await repeats check until it passes, or for patience, and returns its last error.
func await(ctx context.Context, patience time.Duration, check func() error) error {
	deadline := time.After(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-deadline:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// unlessGone takes a missing row for success: an earlier pass has finished the teardown.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
