package filter

import (
	"fmt"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Bound is a filter for one shape of a table. It keeps the server's verdicts, so it is for one goroutine at a time.
type Bound struct {
	root condition
	sql  string
}

// Oracle runs a SELECT of one value on the source, and returns that as text, or "" for NULL.
// Its session has no sql_mode but ALLOW_INVALID_DATES, the time zone +00:00, and the character set utf8mb4.
type Oracle func(query string) (string, error)

// SQL returns the filter for a WHERE, in parentheses and with the columns' present names.
// The session must be as an Oracle's is.
func (b *Bound) SQL() string { return b.sql }

// Matches reports whether the server would select a row, which has one value for each column that Bind was given.
// It asks only about text, and remembers the answers. It allocates nothing unless it asks.
func (b *Bound) Matches(row event.Row, ask Oracle) (bool, error) {
	verdict, err := b.root.evaluate(row, ask)
	return verdict == yes && err == nil, err
}

// truth is a value of SQL's three-valued logic. In this order, AND is the minimum and OR the maximum.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type condition interface {
	evaluate(row event.Row, ask Oracle) (truth, error)
}

// junction is AND or OR.
type junction struct {
	// decisive is the verdict of an operand that settles the whole: no for AND, and yes for OR.
	decisive truth
	operands []condition
}

func (j *junction) evaluate(row event.Row, ask Oracle) (truth, error) {
	result := -j.decisive
	for _, operand := range j.operands {
		verdict, err := operand.evaluate(row, ask)
		if err != nil || verdict == j.decisive {
			return verdict, err
		}
		if verdict == unknown {
			result = unknown
		}
	}
	return result, nil
}

// unary is NOT, IS TRUE or IS FALSE.
type unary struct {
	operator operator
	operand  condition
}

func (u *unary) evaluate(row event.Row, ask Oracle) (truth, error) {
	verdict, err := u.operand.evaluate(row, ask)
	switch u.operator {
	case isTrue:
		return truthOf(verdict == yes), err
	case isFalse:
		return truthOf(verdict == no), err
	default:
		return -verdict, err
	}
}

// comparison is a predicate that is judged without the server.
type comparison struct {
	operator    operator
	left, right *operand
	// compare is not called if either side is NULL.
	compare func(left, right []byte) int
}

func (c *comparison) evaluate(row event.Row, _ Oracle) (truth, error) {
	left, leftIsNull, err := c.left.value(row)
	if err != nil {
		return unknown, err
	}
	right, rightIsNull, err := c.right.value(row)
	switch {
	case err != nil:
		return unknown, err
	case !leftIsNull && !rightIsNull:
		return truthOf(c.operator.accepts(c.compare(left, right))), nil
	case c.operator == nullSafeEqual:
		return truthOf(leftIsNull && rightIsNull), nil
	default:
		return unknown, nil
	}
}

func (op operator) accepts(order int) bool {
	switch op {
	case notEqual:
		return order != 0
	case less:
		return order < 0
	case lessOrEqual:
		return order <= 0
	case greater:
		return order > 0
	case greaterOrEqual:
		return order >= 0
	default:
		return order == 0
	}
}

// value returns the text by which the operand is compared. That is valid until the next call.
func (o *operand) value(row event.Row) (text []byte, isNull bool, err error) {
	if o.kind != columnTerm {
		return o.constant, o.kind == nullTerm, nil
	}
	value := &row[o.index]
	switch {
	case value.Form == event.Null:
		return nil, true, nil
	case value.Form == event.NotSent:
		return nil, false, fmt.Errorf("the row lacks the column %s, which its filter needs", o.column.Name)
	case o.modulus != 0:
		o.scratch = appendRemainder(o.scratch[:0], value.Text, o.modulus)
	case o.class == floats:
		o.scratch = appendWidened(o.scratch[:0], value.Text)
	default:
		return value.Text, false, nil
	}
	return o.scratch, false, nil
}
