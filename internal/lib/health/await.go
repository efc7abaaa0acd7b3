package health

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// UnfitError says that a dependency answers, and that waiting will not make it serve.
type UnfitError struct{ Reason string }

func (e *UnfitError) Error() string { return e.Reason }

// Await tries until the check passes. It returns only an UnfitError, or ctx's.
func (c Check) Await(ctx context.Context, log *slog.Logger) error {
	for {
		err := c.Try(ctx)
		if unfit, ok := errors.AsType[*UnfitError](err); ok {
			return unfit
		}
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		log.WarnContext(ctx, "waiting", "for", c.Dependency, "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}
