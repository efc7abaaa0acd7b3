package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	pollInterval = 500 * time.Millisecond
	// maxOutage is how long a wait goes on while the API fails, so that it outlasts a restart of the server.
	maxOutage = time.Minute
)

// gone is the state that a deletion waits for. The API itself never reports it.
const gone connectors.State = "gone"

// waitFlags are the flags of a command that can wait for its effect.
type waitFlags struct {
	enabled bool
	timeout time.Duration
}

func (w *waitFlags) addTo(commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVarP(&w.enabled, "wait", "w", false, "wait until it has taken effect")
		addTimeoutFlag(cmd, &w.timeout)
	}
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 0, "give up waiting after this long")
}

// withTimeout runs work under a timeout, unless that is 0.
func withTimeout(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	if timeout == 0 {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := work(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &ExitError{NoAnswer, fmt.Errorf("that has not happened within %s; it goes on without this command", timeout)}
	}
	return err
}

// poll calls check until it reports done, fails for good, or the timeout passes, unless that is 0.
func poll(ctx context.Context, timeout time.Duration, check func(context.Context) (done bool, err error)) error {
	return withTimeout(ctx, timeout, func(ctx context.Context) error {
		answeredAt := time.Now()
		for {
			done, err := check(ctx)
			if err == nil {
				answeredAt = time.Now()
			} else if isFinal(err) || time.Since(answeredAt) > maxOutage {
				return err
			}
			if done {
				return nil
			}
			if !retry.Sleep(ctx, pollInterval) {
				return ctx.Err()
			}
		}
	})
}

// isFinal reports whether asking again would give the same error.
func isFinal(err error) bool {
	_, isExit := errors.AsType[*ExitError](err)
	return isExit || codeOfStatus[client.StatusOf(err)] != 0
}

// awaitTenant waits until a tenant is neither provisioning nor deleting.
// It updates only t's state and reason, so that a new tenant keeps its secrets.
func awaitTenant(ctx context.Context, env *environment, timeout time.Duration, t *tenants.Tenant) error {
	return poll(ctx, timeout, func(ctx context.Context) (bool, error) {
		current, err := env.api.Tenant(ctx, t.Name)
		if err != nil {
			return false, err
		}
		if current.Reason != t.Reason && current.Reason != "" {
			env.console.errOut.printf("%s is %s. %s\n", t.Name, current.State, current.Reason)
		}
		t.State = current.State
		t.Reason = current.Reason
		return t.State != tenants.Provisioning && t.State != tenants.Deleting, nil
	})
}

// awaitConnectors waits until each connector has reached a goal, and fails as soon as one needs a person.
// Even with an error, it returns each connector as it was last seen.
func awaitConnectors(
	ctx context.Context, env *environment, timeout time.Duration, goal connectors.State, refs ...connectorRef,
) ([]connectors.Connector, error) {
	display := newProgressDisplay(env.console.errOut, refs)
	defer display.end()
	latest := make([]connectors.Connector, len(refs))
	reached := make([]bool, len(refs))
	err := poll(ctx, timeout, func(ctx context.Context) (bool, error) {
		for i, ref := range refs {
			if reached[i] {
				continue
			}
			connector, err := env.api.Connector(ctx, ref.tenant, ref.name)
			if goal == gone && isNotFound(err) {
				return true, nil
			}
			if err != nil {
				return false, err
			}
			latest[i] = connector
			reached[i], err = hasReached(ref, connector, goal)
			display.update(i, connector.Status, reached[i])
			if err != nil {
				return false, err
			}
		}
		return !slices.Contains(reached, false), nil
	})
	return latest, err
}

// hasReached reports whether the wait for a goal is over. It fails if the connector will not get there by itself.
func hasReached(ref connectorRef, c connectors.Connector, goal connectors.State) (bool, error) {
	status := c.Status
	switch {
	case goal == gone:
		return false, nil
	case goal == connectors.Paused && status.State == goal:
		return true, nil
	case cannotReach(c, goal):
		return false, &ExitError{Failed, fmt.Errorf("%s is %s. %s", ref, status.State, status.Reason)}
	case status.State == connectors.Paused: // A change to a paused connector is complete without its streaming.
		return !status.Changing, nil
	default:
		return status.State == goal && status.Pending == "", nil
	}
}

func cannotReach(c connectors.Connector, goal connectors.State) bool {
	switch {
	case c.Status.State == connectors.Deleting:
		return true
	case c.Status.Changing: // The state may be from before the change.
		return false
	case c.Status.State == connectors.NeedsCopy:
		healsItself := c.OnGap == connectors.Recopy || c.OnGap == connectors.Repair
		return !healsItself || goal == connectors.Paused
	default:
		return c.Status.State == connectors.Blocked && goal != connectors.Paused
	}
}
