package filter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// Bind fits the filter to a table's columns. indexOf takes one of the filter's Columns in any case, and returns its
// index among them, or -1. The error is for the tenant. Bind does no I/O.
func (f *Filter) Bind(columns []column.Column, indexOf func(name string) int) (*Bound, error) {
	b := binder{columns: columns, indexOf: indexOf, answers: &answers{}}
	root, sql, err := b.bind(f.root)
	if err != nil {
		return nil, err
	}
	return &Bound{root: root, sql: sql}, nil
}

type binder struct {
	columns []column.Column
	indexOf func(name string) int
	answers *answers
}

// bind returns an expression's condition, and its SQL in parentheses.
func (b binder) bind(e *expression) (condition, string, error) {
	if e.terms != nil {
		return b.bindPredicate(e)
	}
	operands := make([]condition, len(e.operands))
	parts := make([]string, len(e.operands))
	for i, operand := range e.operands {
		var err error
		operands[i], parts[i], err = b.bind(operand)
		if err != nil {
			return nil, "", err
		}
	}
	switch e.operator {
	case and, or:
		sql := "(" + strings.Join(parts, " "+string(e.operator)+" ") + ")"
		return &junction{decisive: truthOf(e.operator == or), operands: operands}, sql, nil
	case not:
		return &unary{not, operands[0]}, "(NOT " + parts[0] + ")", nil
	default:
		return &unary{e.operator, operands[0]}, "(" + parts[0] + " " + string(e.operator) + ")", nil
	}
}

func (b binder) bindPredicate(e *expression) (condition, string, error) {
	operands := make([]*operand, len(e.terms))
	for i, t := range e.terms {
		var err error
		operands[i], err = b.operandOf(t)
		if err != nil {
			return nil, "", err
		}
	}
	subject, err := fit(e.operator, operands)
	if err != nil {
		return nil, "", err
	}
	if subject.class == times && (e.operator == in || e.isOfBetween) {
		return nil, "", fmt.Errorf("test %s by =, < and the like: MySQL's IN and BETWEEN compare a TIME as text",
			subject.column.Name)
	}
	if subject.class.needsServer() && slices.ContainsFunc(operands, (*operand).isValue) {
		q := &question{operator: e.operator, operands: operands, subject: subject, answers: b.answers}
		return q, render(e.operator, operands, subject, subject.sql), nil
	}
	// IN becomes its equalities, also in the SQL: MySQL finds -1 in (1.0, 18446744073709551615).
	op := e.operator
	if op == in {
		op = equal
	}
	anyOf := &junction{decisive: yes}
	var parts []string
	for _, right := range operands[1:] {
		anyOf.operands = append(anyOf.operands, &comparison{op, operands[0], right, comparers[subject.class]})
		parts = append(parts, render(op, []*operand{operands[0], right}, subject, subject.sql))
	}
	if len(parts) == 1 {
		return anyOf.operands[0], parts[0], nil
	}
	return anyOf, "(" + strings.Join(parts, " OR ") + ")", nil
}

var comparers = map[class]func(left, right []byte) int{
	integers: compareDecimals, decimals: compareDecimals, years: compareDecimals,
	floats: compareDoubles, doubles: compareDoubles,
	dates: compareTimes, dateTimes: compareTimes, times: compareTimes,
	binaries: bytes.Compare,
}

// fit checks that a predicate's operands can be compared, and gives its constants their form.
// It returns the operand that decides how they are compared.
func fit(op operator, operands []*operand) (subject *operand, err error) {
	subject = operands[max(slices.IndexFunc(operands, (*operand).isColumn), 0)]
	if op == like && (subject.class != texts || subject != operands[0]) {
		return nil, errors.New("use LIKE only on a column of text, ENUM or SET")
	}
	for _, o := range operands {
		switch {
		case o.kind == nullTerm:
			o.sql = "NULL"
		case !o.isColumn():
			err = o.fitTo(subject)
		case o != subject && !areComparable(subject, o):
			err = fmt.Errorf("compare %s and %s with constants: two columns must both be exact numbers, "+
				"or times of one type", subject.column.Name, o.column.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return subject, nil
}

func areComparable(a, b *operand) bool {
	switch a.class {
	case integers, decimals:
		return b.class == integers || b.class == decimals
	case dates, dateTimes, times:
		return a.column.Type == b.column.Type
	default:
		return false
	}
}

// render writes a predicate, with some SQL in the place of its subject.
func render(op operator, operands []*operand, subject *operand, subjectSQL string) string {
	parts := make([]string, len(operands))
	for i, o := range operands {
		parts[i] = o.sql
		if o == subject && o.isColumn() {
			parts[i] = subjectSQL
		}
	}
	right := strings.Join(parts[1:], ", ")
	if op == in {
		right = "(" + right + ")"
	}
	return "(" + parts[0] + " " + string(op) + " " + right + ")"
}
