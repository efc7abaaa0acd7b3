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

// Check records err, if there is one, as a fault of the field.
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
// It ignores case, and allows about one edit for every three letters, but at least one and at most three.
func Nearest(word string, candidates []string) (string, bool) {
	allowedEdits := min(max((len(word)+1)/3, 1), 3)
	nearest := ""
	for _, candidate := range candidates {
		if lengthDifference(word, candidate) > allowedEdits { // This saves comparing a very long word.
			continue
		}
		edits := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if edits <= allowedEdits {
			nearest = candidate
			allowedEdits = edits - 1 // A later candidate must be nearer.
		}
	}
	return nearest, nearest != ""
}

func lengthDifference(a, b string) int { return max(len(a)-len(b), len(b)-len(a)) }
