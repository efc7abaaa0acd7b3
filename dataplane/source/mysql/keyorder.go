package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// keyOrder is the order of a table's key. Only the server compares keys, so any collation will do.
type keyOrder struct {
	// name is a cursor's Order, and index is the key's own name.
	name, index string
	parts       []keyPart
}

type keyPart struct {
	// at is the column's index in the table.
	at           int
	column       column.Column
	isDescending bool
}

// newKeyOrder takes a table all of whose columns can be read.
func newKeyOrder(table *mydb.Table) keyOrder {
	key := table.Key()
	order := keyOrder{index: key.Name}
	for _, part := range key.Parts {
		at := slices.IndexFunc(table.Columns, func(c column.Column) bool { return c.Name == part.Column })
		if at < 0 {
			return keyOrder{}
		}
		order.parts = append(order.parts, keyPart{at: at, column: table.Columns[at], isDescending: part.IsDescending})
		order.name += fmt.Sprintf("%s %t;", table.Columns[at].Order(), part.IsDescending)
	}
	return order
}

// has reports whether the column at an index is in the key.
func (k keyOrder) has(column int) bool {
	return slices.ContainsFunc(k.parts, func(part keyPart) bool { return part.at == column })
}

func (k keyOrder) cursorOf(raw func(column int) []byte) *source.Cursor {
	cursor := &source.Cursor{Order: k.name}
	for _, part := range k.parts {
		cursor.Key = append(cursor.Key, string(raw(part.at)))
	}
	return cursor
}

// orderBy qualifies no name, since a query's fields have no aliases.
func (k keyOrder) orderBy(isReversed bool) string {
	terms := make([]string, len(k.parts))
	for i, part := range k.parts {
		terms[i] = column.QuoteName(part.column.Name)
		if part.isDescending != isReversed {
			terms[i] += " DESC"
		}
	}
	return strings.Join(terms, ", ")
}

// between returns the conditions for the rows that follow one cursor, up to and including another. Each may be nil.
func (k keyOrder) between(after, upTo *source.Cursor) (conditions []string, err error) {
	if after != nil {
		condition, err := k.compare(after, true)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if upTo != nil {
		condition, err := k.compare(upTo, false)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

// compare returns the condition that a row follows a cursor, or else that it does not. It is written out part by part,
// because the server would scan the index from its start for (a, b) > (1, 2).
func (k keyOrder) compare(cursor *source.Cursor, follows bool) (string, error) {
	var alternatives []string
	equalSoFar := ""
	for i, part := range k.parts {
		literal, err := part.column.AppendLiteral(nil, []byte(cursor.Key[i]))
		if err != nil {
			return "", err
		}
		operator := "<"
		if follows != part.isDescending {
			operator = ">"
		}
		if !follows && i == len(k.parts)-1 {
			operator += "="
		}
		name := column.QuoteName(part.column.Name)
		alternatives = append(alternatives, fmt.Sprintf("%s%s %s %s", equalSoFar, name, operator, literal))
		equalSoFar += fmt.Sprintf("%s = %s AND ", name, literal)
	}
	return "(" + strings.Join(alternatives, " OR ") + ")", nil
}
