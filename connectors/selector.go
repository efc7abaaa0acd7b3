package connectors

import (
	"cmp"
	"errors"
	"regexp"
	"regexp/syntax"
)

// Selector tells whether a pattern of a signal selects a table: by name as a spec spells it, or as
// Debezium's regular expression for all of schema.table, in any case.
func Selector(pattern string) func(TableName) bool {
	spelled, spellErr := ParsePattern(pattern)
	expression, expressionErr := compileSmall(pattern)
	return func(table TableName) bool {
		return spellErr == nil && spelled.Matches(table) ||
			expressionErr == nil && (expression.MatchString(table.Schema+"."+table.Name) || expression.MatchString(table.SQL()))
	}
}

// compileSmall refuses an expression that would take far more memory than its text.
func compileSmall(pattern string) (*regexp.Regexp, error) {
	const longest = 1024
	if len(pattern) > longest {
		return nil, errTooComplex
	}
	if tree, err := syntax.Parse(pattern, syntax.Perl); err != nil || expandedSize(tree) > 64+8*len(pattern) {
		return nil, cmp.Or(err, errTooComplex)
	}
	return regexp.Compile(`(?i)^(?:` + pattern + `)$`)
}

var errTooComplex = errors.New("the expression is too complex")

func expandedSize(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)
	for _, part := range tree.Sub {
		size += expandedSize(part)
	}
	return size * max(tree.Min, tree.Max, 1)
}
