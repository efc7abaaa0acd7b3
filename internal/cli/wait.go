package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

const pollInterval = 500 * time.Millisecond

// gone is the goal of a deletion.
const gone connectors.State = "gone"

// waiting is the flags of a command that can wait for its effect.
type waiting struct {
	on      bool
	timeout time.Duration
}

func (w *waiting) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&w.on, "wait", "w", false, "wait until it has taken effect")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "give up waiting after this long")
	return cmd
}

// within runs work, whose requests end after timeout unless that is 0.
func (s *session) within(timeout time.Duration, work func() error) error {
	if timeout == 0 {
		return work()
	}
	outer := s.ctx
	bounded, cancel := context.WithTimeout(outer, timeout)
	defer cancel()
	s.ctx = bounded
	err := work()
	if s.ctx = outer; err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		return &ExitError{NoAnswer, fmt.Errorf("that has not happened within %s; it goes on without this command", timeout)}
	}
	return err
}

// poll calls look until it is done. It outlasts a server that is away for a minute.
func (s *session) poll(timeout time.Duration, look func() (done bool, err error)) error {
	return s.within(timeout, func() error { return s.repeat(look) })
}

func (s *session) repeat(look func() (done bool, err error)) error {
	for answered := time.Now(); ; {
		done, err := look()
		_, isFinal := errors.AsType[*ExitError](err)
		switch status := client.StatusOf(err); {
		case err == nil:
			answered = time.Now()
		case isFinal || codeOfStatus[status] != 0 || time.Since(answered) > time.Minute:
			return err
		}
		if done {
			return nil
		}
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// afterWaiting shows the outcome of a request, as it is by the end of any wait.
func (s *session) afterWaiting(wait waiting, at path, c connectors.Connector, err error, goal connectors.State, asked string) error {
	if err != nil || !wait.on {
		return done(s, c, err, "%s", asked)
	}
	reached, err := s.await(wait.timeout, goal, at)
	if err == nil && goal == gone {
		c.Status = connectors.Status{State: gone}
		return done(s, c, nil, "%s is gone.", at)
	}
	return done(s, reached[0], err, "%s is %s.", at, reached[0].Status.State)
}

// await returns once each connector has reached a goal. It fails as soon as one needs a person.
func (s *session) await(timeout time.Duration, goal connectors.State, paths ...path) ([]connectors.Connector, error) {
	display := s.newDisplay(paths)
	defer display.end()
	latest, reached := make([]connectors.Connector, len(paths)), make([]bool, len(paths))
	return latest, s.poll(timeout, func() (bool, error) {
		for i, at := range paths {
			if reached[i] {
				continue
			}
			c, err := s.api.Connector(s.ctx, at.tenant, at.name)
			if goal == gone && client.StatusOf(err) == http.StatusNotFound {
				return true, nil
			} else if err != nil {
				return false, err
			}
			latest[i] = c
			reached[i], err = hasReached(at, c, goal)
			if display.update(i, c.Status, reached[i]); err != nil {
				return false, err
			}
		}
		return !slices.Contains(reached, false), nil
	})
}

func hasReached(at path, c connectors.Connector, goal connectors.State) (bool, error) {
	healsItself := c.OnGap == connectors.Recopy || c.OnGap == connectors.Repair
	switch status := c.Status; {
	case goal == gone:
		return false, nil
	case goal == connectors.Paused && status.State == goal:
		return true, nil
	case status.State == connectors.NeedsCopy && (!healsItself || goal == connectors.Paused) && !status.Changing,
		status.State == connectors.Blocked && goal != connectors.Paused && !status.Changing, status.State == connectors.Deleting:
		return false, &ExitError{No, fmt.Errorf("%s is %s. %s", at, status.State, status.Reason)}
	case status.State == connectors.Paused:
		return !status.Changing, nil
	default:
		return status.State == goal && status.Pending == "", nil
	}
}
