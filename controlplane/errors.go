package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Kind is why a request is refused.
type Kind int

// The kinds.
const (
	Unauthenticated Kind = iota
	Forbidden
	NotFound
	Conflict
	Stale // a Precondition does not hold
	TooMany
	Unavailable
)

func (k Kind) status() int {
	return [...]int{
		Unauthenticated: http.StatusUnauthorized, Forbidden: http.StatusForbidden, NotFound: http.StatusNotFound,
		Conflict: http.StatusConflict, Stale: http.StatusPreconditionFailed,
		TooMany: http.StatusTooManyRequests, Unavailable: http.StatusServiceUnavailable,
	}[k]
}

// Error is a refusal, in words for the caller.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Is reports whether err is a refusal of the kind.
func (k Kind) Is(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Kind == k
}

// unavailable words a failure of Kafka's for the caller.
func (s *Service) unavailable(ctx context.Context, err error) error {
	if _, explained := errors.AsType[*connectors.StatusError](err); !explained {
		return err
	}
	s.Log.WarnContext(ctx, "request failed", "error", err)
	return refuse(Unavailable, "Kafka does not answer as it should. Try again; if this lasts, tell the operator.")
}

func refuse(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// PreflightError holds the checks that a spec failed.
type PreflightError = placement.RefusedError

// Failure is an error as a caller is shown it, by any way in.
type Failure struct {
	Status  int
	Message string
	Faults  field.Errors
	Checks  connectors.Checks
}

// MostFaults is how many of a request's faults are told.
const MostFaults = 50

// Explain words an error for the caller. Of one that is Headgate's own, only the log gets the cause.
func (s *Service) Explain(ctx context.Context, err error) Failure {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return Failure{Status: refusal.Kind.status(), Message: refusal.Message}
	}
	if faults, ok := errors.AsType[field.Errors](err); ok {
		return Failure{Status: http.StatusUnprocessableEntity, Faults: faults[:min(len(faults), MostFaults)]}
	}
	if preflight, ok := errors.AsType[*PreflightError](err); ok {
		return Failure{Status: http.StatusUnprocessableEntity, Message: preflight.Error(), Checks: preflight.Failed}
	}
	if ctx.Err() != nil { // which must not count among the server's errors
		const clientClosedRequest = 499
		return Failure{Status: clientClosedRequest, Message: "The request was cancelled."}
	}
	s.Log.ErrorContext(ctx, "request failed", "error", err)
	return Failure{
		Status:  http.StatusInternalServerError,
		Message: "Headgate met an error of its own. Try again; if this lasts, tell the operator, whose log has the cause under " + logs.RequestID(ctx) + ".",
	}
}
