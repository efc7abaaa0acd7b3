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

// Retry returns an error that clears by itself.
func Retry(format string, args ...any) *StatusError {
	return &StatusError{State: Retrying, Reason: fmt.Sprintf(format, args...)}
}

// Block returns an error that needs a person. Nothing is lost meanwhile.
func Block(format string, args ...any) *StatusError {
	return &StatusError{State: Blocked, Reason: fmt.Sprintf(format, args...)}
}

// Throttle returns an error that clears once the tenant is within its limit.
func Throttle(format string, args ...any) *StatusError {
	return &StatusError{State: Throttled, Reason: fmt.Sprintf(format, args...)}
}

// Gap returns an error that says that changes may have been lost.
func Gap(format string, args ...any) *StatusError {
	return &StatusError{State: NeedsCopy, Reason: fmt.Sprintf(format, args...)}
}

// Because sets the cause and returns e.
func (e *StatusError) Because(cause error) *StatusError {
	e.Cause = cause
	return e
}

func (e *StatusError) Error() string {
	if e.Cause != nil {
		return e.Reason + " (" + e.Cause.Error() + ")"
	}
	return e.Reason
}

func (e *StatusError) Unwrap() error { return e.Cause }

// Explain returns the state and reason that a tenant is shown for err. The text of an error that
// is no StatusError may describe the operator's systems, and is withheld.
func Explain(err error) (State, string) {
	status, ok := errors.AsType[*StatusError](err)
	if !ok {
		return Retrying, "Headgate met an error of its own and is trying again. If this lasts, tell the operator, " +
			"whose log has the cause."
	}
	return status.State, status.Reason
}

// RowData returns what err says of the tenant's rows, if anything.
func RowData(err error) string {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.RowData
	}
	return ""
}

// IsGap reports whether err says that changes may have been lost.
func IsGap(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.State == NeedsCopy
}
