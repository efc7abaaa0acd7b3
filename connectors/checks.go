package connectors

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. Only a failure stops a connector from being made.
const (
	Pass Verdict = "pass"
	Warn Verdict = "warn"
	Fail Verdict = "fail"
)

// Check is one finding of the preflight.
type Check struct {
	Name    string  `json:"name"`
	Status  Verdict `json:"status" enum:"pass,warn,fail"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty" doc:"The SQL or setting that mends it."`
}

// FilterIsPublished names the check which fails only because the spec repeats a row filter of the owner's publication.
const FilterIsPublished = "where_published"

// UnloggedCascades names the check of a table that foreign keys change without the source logging it.
// A spec passes it with cascades: repair.
const UnloggedCascades = "cascades"

// Checks is the findings of one preflight. One name can have several.
type Checks []Check

// Report is the answer to a preflight.
type Report struct {
	OK     bool   `json:"ok"`
	Checks Checks `json:"checks" nullable:"false"`
}

// Fail records a problem.
func (c *Checks) Fail(name, fix, format string, args ...any) {
	*c = append(*c, Check{name, Fail, fmt.Sprintf(format, args...), fix})
}

// Warn records something that the tenant should know.
func (c *Checks) Warn(name, fix, format string, args ...any) {
	*c = append(*c, Check{name, Warn, fmt.Sprintf(format, args...), fix})
}

// Pass records a success, unless name already has a finding.
func (c *Checks) Pass(name, format string, args ...any) {
	if !slices.ContainsFunc(*c, func(check Check) bool { return check.Name == name }) {
		*c = append(*c, Check{Name: name, Status: Pass, Message: fmt.Sprintf(format, args...)})
	}
}

// Has reports whether there is a warning or a failure of that name.
func (c Checks) Has(name string) bool {
	return slices.ContainsFunc(c, func(check Check) bool { return check.Name == name && check.Status != Pass })
}

// Failed returns the problems alone.
func (c Checks) Failed() Checks {
	return slices.DeleteFunc(slices.Clone(c), func(check Check) bool { return check.Status != Fail })
}

// Report returns the findings with their overall outcome.
func (c Checks) Report() Report {
	return Report{OK: len(c.Failed()) == 0, Checks: append(Checks{}, c...)}
}

// String returns the first few findings with their fixes, as one text.
func (c Checks) String() string {
	const shown = 5
	var text []string
	for _, check := range c[:min(len(c), shown)] {
		text = append(text, check.Message)
		if check.Fix != "" {
			text = append(text, "Fix: "+check.Fix)
		}
	}
	if len(c) > shown {
		text = append(text, fmt.Sprintf("There are %d more.", len(c)-shown))
	}
	return strings.Join(text, " ")
}

// Lines returns all the findings for a terminal, each on a new line and its fix on the next.
func (c Checks) Lines() string {
	var text strings.Builder
	for _, check := range c {
		fmt.Fprintf(&text, "\n  %s: %s", check.Name, check.Message)
		if check.Fix != "" {
			fmt.Fprintf(&text, "\n    Fix: %s", check.Fix)
		}
	}
	return text.String()
}
