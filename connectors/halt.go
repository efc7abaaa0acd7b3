package connectors

import (
	"errors"
	"fmt"
)

// StatusError is an error in a tenant's terms: the state that it puts the connector in, and what to do.
// It is made where the error arises.
type StatusError struct {
	State  State
	Reason string
	// RowData is shown after Reason in the status alone. It stays out of Error and Explain.
	RowData string
	// Cause is for the operator's log, and stays out of the status.
	Cause error
}

// Retry returns a halt that clears by itself.
func Retry(format string, args ...any) *StatusError {
	return &StatusError{State: Retrying, Reason: fmt.Sprintf(format, args...)}
}

// Block returns a halt that needs a person. Nothing is lost meanwhile.
func Block(format string, args ...any) *StatusError {
	return &StatusError{State: Blocked, Reason: fmt.Sprintf(format, args...)}
}

// Throttle returns a halt that clears once the tenant is within its limit.
func Throttle(format string, args ...any) *StatusError {
	return &StatusError{State: Throttled, Reason: fmt.Sprintf(format, args...)}
}

// Gap returns a halt that says that changes may have been lost.
func Gap(format string, args ...any) *StatusError {
	return &StatusError{State: NeedsCopy, Reason: fmt.Sprintf(format, args...)}
}

// Because sets the cause and returns h.
func (h *StatusError) Because(cause error) *StatusError {
	h.Cause = cause
	return h
}

func (h *StatusError) Error() string {
	if h.Cause != nil {
		return h.Reason + " (" + h.Cause.Error() + ")"
	}
	return h.Reason
}

func (h *StatusError) Unwrap() error { return h.Cause }

// Explain returns the state and reason that a tenant is shown for err. The text of an error that
// is no Halt may describe the operator's systems, and is withheld.
func Explain(err error) (State, string) {
	halt, ok := errors.AsType[*StatusError](err)
	if !ok {
		return Retrying, "Headgate met an error of its own and is trying again. If this lasts, tell the operator, whose log has the cause."
	}
	return halt.State, halt.Reason
}

// RowData returns what err says of the tenant's rows, if anything.
func RowData(err error) string {
	if halt, ok := errors.AsType[*StatusError](err); ok {
		return halt.RowData
	}
	return ""
}

// IsGap reports whether err is a Halt that needs a copy.
func IsGap(err error) bool {
	halt, ok := errors.AsType[*StatusError](err)
	return ok && halt.State == NeedsCopy
}
