package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	queryTimeout = 20 * time.Second
	pingTimeout  = 2 * time.Second
)

// deadlines is a pgx tracer that gives every query and batch a deadline, so that a connection which has gone silent
// leaves the pool.
type deadlines struct{}

type cancelKey struct{}

func withDeadline(ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func cancelDeadline(ctx context.Context) {
	if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
		cancel()
	}
}

func (deadlines) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return withDeadline(ctx)
}

func (deadlines) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	cancelDeadline(ctx)
}

func (deadlines) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return withDeadline(ctx)
}

func (deadlines) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (deadlines) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchEndData) {
	cancelDeadline(ctx)
}
