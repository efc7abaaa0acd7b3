// Package field describes what is wrong with a request, field by field.
package field

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is one fault of one field. Message gives the remedy, and never repeats a secret.
type Error struct {
	Field   string `json:"field" example:"source.url"`
	Message string `json:"message"`
}

// Errors is every fault found in one request.
type Errors []Error

// Invalid returns an error with a single fault.
func Invalid(field, format string, args ...any) error {
	return Errors{{field, fmt.Sprintf(format, args...)}}
}

// Add records a fault.
func (e *Errors) Add(field, format string, args ...any) {
	*e = append(*e, Error{field, fmt.Sprintf(format, args...)})
}

// Check records err, if there is one, as a fault of field.
func (e *Errors) Check(field string, err error) {
	if err != nil {
		e.Add(field, "%s", err)
	}
}

// Err returns e, or nil if it holds no fault.
func (e Errors) Err() error {
	if len(e) == 0 {
		return nil
	}
	return e
}

func (e Errors) Error() string {
	faults := make([]string, len(e))
	for i, fault := range e {
		faults[i] = fault.Field + ": " + fault.Message
	}
	return strings.Join(faults, "; ")
}

// Nearest returns the candidate of which word is most likely a misspelling, if there is one.
func Nearest(word string, candidates []string) (string, bool) {
	const mostEdits = 3
	nearest, edits := "", min(mostEdits, max(1, (len(word)+1)/3))+1
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= edits {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); d < edits {
			nearest, edits = candidate, d
		}
	}
	return nearest, nearest != ""
}
