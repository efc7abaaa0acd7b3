// Package logs has every line that is logged for a request or a workflow's step say whom it concerns.
package logs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
)

// scope is what has been learnt so far of one piece of work.
type scope struct {
	mu    sync.Mutex
	attrs []slog.Attr
}

type scopeKey struct{}

// Begin returns a context for one piece of work, on which Note has effect.
func Begin(ctx context.Context) context.Context { return context.WithValue(ctx, scopeKey{}, &scope{}) }

// Note adds a field to every line that is logged for ctx's work from now on, also by its callers.
func Note(ctx context.Context, key, value string) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.attrs = append(slices.DeleteFunc(s.attrs, func(a slog.Attr) bool { return a.Key == key }), slog.String(key, value))
	}
}

// New returns a logger that writes what was noted.
func New(to slog.Handler) *slog.Logger { return slog.New(handler{to}) }

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		record = record.Clone()
		s.mu.Lock()
		record.AddAttrs(s.attrs...)
		s.mu.Unlock()
	}
	return h.Handler.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }
