// Package filter applies a row filter, written in a subset of MySQL's syntax, to the rows of the binlog.
//
// A verdict must be the one that the server would give, or hidden rows would be sent. So the subset has only what can
// be judged exactly: numbers and times are compared here, and text is compared by the server under the column's
// collation. A comparison of different types, which the server would settle by converting one side, is refused.
//
// No text of the tenant's reaches the server. All SQL is rendered from the parsed tree.
package filter

import (
	"slices"
	"strings"
)

// Filter is a parsed condition. It is immutable.
type Filter struct {
	root    *expression
	columns []string
}

// Columns returns the names of the columns that the filter uses, once each, as they were first written.
// MySQL's column names ignore case.
func (f *Filter) Columns() []string { return slices.Clone(f.columns) }

func (f *Filter) noteColumn(name string) {
	isSame := func(other string) bool { return strings.EqualFold(name, other) }
	if !slices.ContainsFunc(f.columns, isSame) {
		f.columns = append(f.columns, name)
	}
}

// operator is spelled as in SQL.
type operator string

const (
	and     operator = "AND"
	or      operator = "OR"
	not     operator = "NOT"
	isTrue  operator = "IS TRUE"
	isFalse operator = "IS FALSE"

	equal          operator = "="
	notEqual       operator = "<>"
	less           operator = "<"
	lessOrEqual    operator = "<="
	greater        operator = ">"
	greaterOrEqual operator = ">="
	nullSafeEqual  operator = "<=>"
	in             operator = "IN"
	like           operator = "LIKE"
)

// expression is either a logical operator with operands, or a predicate with terms.
// BETWEEN, IS NULL, a bare column and the negated forms are expressed by the others.
type expression struct {
	operator operator
	operands []*expression
	// terms has two elements, or for IN the tested term and then the list.
	terms []term
	// isOfBetween says that the predicate is one of the two comparisons which a BETWEEN stands for.
	isOfBetween bool
}

func logical(op operator, operands ...*expression) *expression {
	return &expression{operator: op, operands: operands}
}

func predicate(op operator, terms ...term) *expression {
	return &expression{operator: op, terms: terms}
}

type termKind uint8

const (
	nullTerm termKind = iota
	numberTerm
	stringTerm
	bytesTerm
	columnTerm
)

// term is a constant, or a column with at most one function applied to it.
type term struct {
	kind termKind
	// text is a column's name, a number's digits, or the content of a string or of a hexadecimal literal.
	text string
	// function is LOWER, UPPER or empty.
	function string
	// modulus is the n of column % n, or 0.
	modulus uint64
}
