package controlplane

import (
	"fmt"

	"github.com/headgate-cdc/headgate/internal/placement"
)

// Kind is why a request is refused.
type Kind int

// The kinds.
const (
	Unauthenticated Kind = iota
	Forbidden
	NotFound
	Conflict
	TooMany
	Unavailable
)

// Error is a refusal, in words for the caller.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

func refuse(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// PreflightError holds the checks that a spec failed.
type PreflightError = placement.RefusedError
