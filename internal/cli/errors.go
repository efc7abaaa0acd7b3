package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// ExitCode is what a command that has failed exits with.
type ExitCode int

// The codes.
const (
	No          ExitCode = 1 // the answer is no: a failed check, a difference, a connector that needs a person
	Misused     ExitCode = 2
	Refused     ExitCode = 3
	NotFound    ExitCode = 4
	Conflict    ExitCode = 5
	NoAnswer    ExitCode = 6
	Interrupted ExitCode = 130
)

// ExitCodes describes them, for the help.
const ExitCodes = `Exit codes:
  1  the answer is no: a failed check, a difference, a connector that needs a person
  2  the command or its file is wrong
  3  the key is missing, wrong or not allowed to
  4  there is no such thing
  5  it conflicts with the present state
  6  there is no answer: the API is unreachable, time ran out, or a verification could not judge`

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

// explain gives any error its code, and words that are safe on a terminal.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	code := NoAnswer
	if coded, ok := errors.AsType[*ExitError](err); ok {
		code = coded.Code
	} else if problem, ok := errors.AsType[*client.Problem](err); ok && len(problem.Checks) > 0 {
		code, err = No, fmt.Errorf("the preflight has failed:%s", problem.Checks.Lines())
	} else if ok {
		code = cmp.Or(codeOfStatus[problem.Status], NoAnswer)
		if problem.Status == http.StatusUnauthorized {
			err = errors.New("the API key is wrong, or has been revoked: check HEADGATE_TOKEN")
		}
	} else if _, ok := errors.AsType[field.Errors](err); ok {
		code = Misused
	} else if s.ctx.Err() != nil {
		code, err = Interrupted, errors.New("interrupted")
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s cannot be reached (%w): check HEADGATE_URL", s.url, failure.Err)
	}
	return &ExitError{code, errors.New(printable(err.Error()))}
}

var codeOfStatus = map[int]ExitCode{
	http.StatusBadRequest: Misused, http.StatusUnprocessableEntity: Misused, http.StatusRequestEntityTooLarge: Misused,
	http.StatusUnauthorized: Refused, http.StatusForbidden: Refused, http.StatusNotFound: NotFound, http.StatusConflict: Conflict,
	http.StatusPreconditionFailed: Conflict,
}
