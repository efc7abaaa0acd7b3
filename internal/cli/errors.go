package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// ExitCode is what a command that has failed exits with.
type ExitCode int

// The codes, which ExitCodes describes.
const (
	Failed      ExitCode = 1
	Misused     ExitCode = 2
	Refused     ExitCode = 3
	NotFound    ExitCode = 4
	Conflict    ExitCode = 5
	NoAnswer    ExitCode = 6
	Interrupted ExitCode = 130
)

// ExitCodes describes them, for the help.
const ExitCodes = `Exit codes:
  1  a check failed, a verification found differences, or a connector needs attention
  2  the command or its file is invalid
  3  the API key is missing, wrong, or not allowed to do this
  4  the resource does not exist
  5  the request conflicts with the resource's present state
  6  no result: the API is unreachable, the timeout passed, or a verification was inconclusive`

// ExitError is an error with its code.
type ExitError struct {
	Code ExitCode
	Err  error
}

func (e *ExitError) Error() string { return e.Err.Error() }

func (e *ExitError) Unwrap() error { return e.Err }

func misuse(format string, args ...any) error {
	return &ExitError{Misused, fmt.Errorf(format, args...)}
}

// explain turns any error into an ExitError, with a text that is safe to print on a terminal.
func explain(ctx context.Context, err error, apiURL string) error {
	if err == nil {
		return nil
	}
	code, text := classify(ctx, err, apiURL)
	return &ExitError{code, errors.New(printable(text))}
}

func classify(ctx context.Context, err error, apiURL string) (ExitCode, string) {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code, err.Error()
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		switch {
		case len(problem.Checks) > 0:
			return Failed, "the preflight has failed:" + problem.Checks.Lines()
		case problem.Status == http.StatusUnauthorized:
			return Refused, "the API key is wrong, or has been revoked: check HEADGATE_TOKEN"
		default:
			return cmp.Or(codeOfStatus[problem.Status], NoAnswer), err.Error()
		}
	}
	if _, ok := errors.AsType[field.Errors](err); ok {
		return Misused, err.Error()
	}
	if ctx.Err() != nil {
		return Interrupted, "interrupted"
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return NoAnswer, fmt.Sprintf("%s cannot be reached (%s): check HEADGATE_URL", apiURL, failure.Err)
	}
	return NoAnswer, err.Error()
}

func isNotFound(err error) bool { return client.StatusOf(err) == http.StatusNotFound }

// codeOfStatus has the HTTP statuses that trying again would not change.
var codeOfStatus = map[int]ExitCode{
	http.StatusBadRequest:            Misused,
	http.StatusUnprocessableEntity:   Misused,
	http.StatusRequestEntityTooLarge: Misused,
	http.StatusUnauthorized:          Refused,
	http.StatusForbidden:             Refused,
	http.StatusNotFound:              NotFound,
	http.StatusConflict:              Conflict,
	http.StatusPreconditionFailed:    Conflict,
}
