package connectors

import (
	"cmp"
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

// Rewriter also reports whether the text has matched.
type Rewriter func(text string) (string, bool)

// replacementPart is Java's syntax, in which a group's number ends at its first letter or underscore.
var replacementPart = regexp.MustCompile(`\\.|\$\d+|\$\{\w+\}|\$`)

// Compile returns, for nil, a Rewriter that matches nothing.
func (r *Rewrite) Compile() (Rewriter, error) {
	if r == nil {
		return func(text string) (string, bool) { return text, false }, nil
	}
	pattern, err := WholeRegexp(r.Regex)
	if err != nil || len(r.Replacement) > maxTopicLength {
		return nil, cmp.Or(err, fmt.Errorf("keep the replacement within %d bytes", maxTopicLength))
	}
	template := replacementPart.ReplaceAllStringFunc(r.Replacement, func(part string) string {
		group := strings.Trim(part, "${}")
		if part[0] == '\\' {
			return strings.ReplaceAll(part[1:], "$", "$$")
		}
		if number, notNumber := strconv.Atoi(group); notNumber == nil && number > pattern.NumSubexp() || notNumber != nil && pattern.SubexpIndex(group) < 0 {
			err = fmt.Errorf("the replacement has %s, and the regex has no such group", part)
		}
		return "${" + group + "}"
	})
	return func(text string) (string, bool) {
		if len(text) > 4*maxTopicLength { // which no topic can be, and which each further rewrite could multiply
			return text, false
		}
		if match := pattern.FindStringSubmatchIndex(text); match != nil {
			return string(pattern.ExpandString(nil, template, text, match)), true
		}
		return text, false
	}, err
}

func (r *Rewrite) validate(faults *field.Errors, at string) {
	_, err := r.Compile()
	faults.Check(at, err)
}

// WholeRegexp compiles an expression that must match all of a text. It refuses one that would take far more memory than its own.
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
