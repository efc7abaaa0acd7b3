package health

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// UnfitError says that a dependency answers but cannot be used, so that waiting for it is pointless.
type UnfitError struct{ Reason string }

func (e *UnfitError) Error() string { return e.Reason }

// Await tries the check until it passes, and logs each failure. It returns only an UnfitError, or ctx's error.
func (c Check) Await(ctx context.Context, log *slog.Logger) error {
	var unfit *UnfitError
	policy := retry.Policy{
		Pause: 2 * time.Second,
		If: func(err error) bool {
			if errors.As(err, &unfit) || ctx.Err() != nil {
				return false
			}
			log.WarnContext(ctx, "waiting", "for", c.Dependency, "error", err)
			return true
		},
	}
	err := policy.Do(ctx, func() error { return c.Try(ctx) })
	if errors.As(err, &unfit) {
		return unfit
	}
	return ctx.Err()
}
