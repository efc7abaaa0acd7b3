package connectors

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Rewrite replaces a text that a regular expression matches whole, and leaves any other.
type Rewrite struct {
	Regex       string `json:"regex" minLength:"1" example:"(.*)_[0-9]+"`
	Replacement string `json:"replacement" minLength:"1" maxLength:"249" doc:"$1 or ${name} stands for a group." example:"$1"`
}

// Rewriter applies a Rewrite to a text, and reports whether the text has matched.
type Rewriter func(text string) (string, bool)

// replacementPart matches an escape or a reference to a group, in Java's syntax. Unlike in Go's, a group's number
// ends at the first letter or underscore.
var replacementPart = regexp.MustCompile(`\\.|\$\d+|\$\{\w+\}|\$`)

// Compile returns the function that applies the rewrite. For a nil Rewrite, that function matches nothing.
func (r *Rewrite) Compile() (Rewriter, error) {
	if r == nil {
		return func(text string) (string, bool) { return text, false }, nil
	}
	pattern, err := WholeRegexp(r.Regex)
	if err != nil {
		return nil, err
	}
	if len(r.Replacement) > maxTopicLength {
		return nil, fmt.Errorf("keep the replacement within %d bytes", maxTopicLength)
	}
	template, err := goTemplate(r.Replacement, pattern)
	return func(text string) (string, bool) {
		// No topic can be this long, and each further rewrite could multiply the length.
		if len(text) > 4*maxTopicLength {
			return text, false
		}
		match := pattern.FindStringSubmatchIndex(text)
		if match == nil {
			return text, false
		}
		return string(pattern.ExpandString(nil, template, text, match)), true
	}, err
}

// goTemplate translates a replacement from Java's syntax to that of Regexp.Expand.
// A reference to a group that the pattern lacks is an error, and expands to nothing.
func goTemplate(replacement string, pattern *regexp.Regexp) (string, error) {
	var err error
	template := replacementPart.ReplaceAllStringFunc(replacement, func(part string) string {
		if part[0] == '\\' {
			return strings.ReplaceAll(part[1:], "$", "$$")
		}
		group := strings.Trim(part, "${}")
		if !hasGroup(pattern, group) {
			err = fmt.Errorf("the replacement has %s, and the regex has no such group", part)
		}
		return "${" + group + "}"
	})
	return template, err
}

func hasGroup(pattern *regexp.Regexp, group string) bool {
	if number, err := strconv.Atoi(group); err == nil {
		return number <= pattern.NumSubexp()
	}
	return pattern.SubexpIndex(group) >= 0
}

func (r *Rewrite) validate(faults *field.Errors, at string) {
	_, err := r.Compile()
	faults.Check(at, err)
}

// WholeRegexp compiles an expression that must match all of a text.
// It refuses one whose compiled form would take far more memory than its own text.
func WholeRegexp(pattern string) (*regexp.Regexp, error) {
	const longest = 1024
	if len(pattern) > longest {
		return nil, errTooComplex
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("write it in RE2's syntax, which has no look-around or back-reference (%w)", err)
	}
	if expandedSize(tree) > 256+8*len(pattern) {
		return nil, errTooComplex
	}
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

var errTooComplex = errors.New("use a shorter expression, with smaller counts")

func expandedSize(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)
	for _, part := range tree.Sub {
		size += expandedSize(part)
	}
	return size * max(tree.Min, tree.Max, 1)
}
