// Package logs adds fields, such as the tenant, to every line that is logged for one request or workflow step.
package logs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
)

// scope holds the fields that have been noted for one piece of work.
type scope struct {
	mu    sync.Mutex
	attrs []slog.Attr
}

type scopeKey struct{}

// Begin returns a context for one piece of work, on which Note has effect.
func Begin(ctx context.Context) context.Context { return context.WithValue(ctx, scopeKey{}, &scope{}) }

// Note adds a field to every later line that is logged for ctx's work, including those of the function's callers.
// It replaces a field with the same key.
func Note(ctx context.Context, key, value string) {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attrs = slices.DeleteFunc(s.attrs, func(a slog.Attr) bool { return a.Key == key })
	s.attrs = append(s.attrs, slog.String(key, value))
}

// New returns a logger that adds the noted fields to each line.
func New(to slog.Handler) *slog.Logger { return slog.New(handler{to}) }

type handler struct{ next slog.Handler }

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		record = record.Clone()
		s.mu.Lock()
		record.AddAttrs(s.attrs...)
		s.mu.Unlock()
	}
	return h.next.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.next.WithGroup(name)} }
