package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

var httpStatuses = [...]int{
	Unauthenticated: http.StatusUnauthorized,
	Forbidden:       http.StatusForbidden,
	NotFound:        http.StatusNotFound,
	Conflict:        http.StatusConflict,
	Stale:           http.StatusPreconditionFailed,
	TooMany:         http.StatusTooManyRequests,
	Unavailable:     http.StatusServiceUnavailable,
}

// Is reports whether err is a refusal of this kind.
func (k Kind) Is(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Kind == k
}

// Error is the refusal of a request. Its message is meant for the caller.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// PreflightError holds the checks that a spec failed.
type PreflightError = placement.RefusedError

// kafkaUnavailable logs a known kind of Kafka failure, and returns a refusal that does not reveal its cause.
// It returns any other error, or nil, unchanged.
func kafkaUnavailable(ctx context.Context, log *slog.Logger, err error) error {
	if _, known := errors.AsType[*connectors.StatusError](err); !known {
		return err
	}
	log.WarnContext(ctx, "request failed", "error", err)
	return refuse(Unavailable, "Kafka does not answer as it should. Try again; if this lasts, tell the operator.")
}

// Failure is what a caller is told of an error, through any front end.
type Failure struct {
	// Status is the HTTP status.
	Status  int
	Message string
	Faults  field.Errors
	Checks  connectors.Checks
}

// MaxFaults is how many of a request's faults are reported.
const MaxFaults = 50

// statusClientClosedRequest is nginx's status for a request that the client gave up.
const statusClientClosedRequest = 499

// Explainer turns the errors of use cases into what callers are told.
type Explainer struct {
	log *slog.Logger
}

// Explain returns what the caller is told of an error. If the error is Headgate's own, its cause goes only to the log.
func (e *Explainer) Explain(ctx context.Context, err error) Failure {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return Failure{Status: httpStatuses[refusal.Kind], Message: refusal.Message}
	}
	if faults, ok := errors.AsType[field.Errors](err); ok {
		return Failure{Status: http.StatusUnprocessableEntity, Faults: faults[:min(len(faults), MaxFaults)]}
	}
	if refused, ok := errors.AsType[*PreflightError](err); ok {
		return Failure{Status: http.StatusUnprocessableEntity, Message: refused.Error(), Checks: refused.Failed}
	}
	// A cancelled request must not count among the server's errors.
	if ctx.Err() != nil {
		return Failure{Status: statusClientClosedRequest, Message: "The request was cancelled."}
	}
	e.log.ErrorContext(ctx, "request failed", "error", err)
	return Failure{
		Status: http.StatusInternalServerError,
		Message: "Headgate met an error of its own. Try again; if this lasts, tell the operator, " +
			"whose log has the cause under " + logs.RequestID(ctx) + ".",
	}
}
