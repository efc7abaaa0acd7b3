// Package retry has the one loop by which Headgate waits and tries again.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for the duration. It returns false if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// Policy says when work is tried again.
type Policy struct {
	// Pause is the wait after the first failure.
	Pause time.Duration
	// MaxPause, if it is greater than Pause, has the wait double after each failure up to that length.
	// Each wait is then shortened at random by up to half, so that many callers do not try again at once.
	MaxPause time.Duration
	// For, unless it is 0, is the time after which no further try begins.
	For time.Duration
	// Tries, unless it is 0, is the most times that work is called.
	Tries int
	// If chooses the errors that are worth another try. Nil chooses all.
	If func(error) bool
}

// Do calls work until it succeeds or the policy gives up, and returns its last error.
// If ctx ends during a wait, that is the last error of work too, since it says more than ctx's own.
func (p Policy) Do(ctx context.Context, work func() error) error {
	began := time.Now()
	for failures := 0; ; failures++ {
		err := work()
		if err == nil {
			return nil
		}
		if p.If != nil && !p.If(err) {
			return err
		}
		if failures+1 == p.Tries {
			return err
		}
		if p.For > 0 && time.Since(began) >= p.For {
			return err
		}
		if !p.Wait(ctx, failures) {
			return err
		}
	}
}

// Wait pauses after a failure that had the given number of failures before it. It returns false if ctx ends first.
// It is for loops that do more between two tries than Do can.
func (p Policy) Wait(ctx context.Context, earlierFailures int) bool {
	if p.MaxPause <= p.Pause {
		return Sleep(ctx, p.Pause)
	}
	const mostDoublings = 20
	pause := min(p.Pause<<min(earlierFailures, mostDoublings), p.MaxPause)
	return Sleep(ctx, pause/2+rand.N(pause/2)) //nolint:gosec // Jitter needs no secrecy.
}
