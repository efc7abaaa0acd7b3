package replication

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

func (v *TableView) keyOrder() string {
	order := join(v.key, func(k keyColumn) string { return k.name + " " + k.baseType + " " + k.collation })
	if !v.isSplit() {
		return order
	}
	// Partitions that are read together would have other places if they were read one by one.
	var groups []uint32
	for _, part := range v.parts {
		if len(part.Leaves) > 1 {
			groups = append(groups, part.OID)
		}
	}
	return fmt.Sprintf("partition %v, %s", groups, order)
}

// newCursor returns the place of a key in a part.
func (v *TableView) newCursor(order string, part uint32, key []string) *source.Cursor {
	if v.isSplit() {
		key = slices.Insert(key, 0, strconv.FormatUint(uint64(part), 10))
	}
	return &source.Cursor{Order: order, Key: key}
}

// parseCursor is the reverse of newCursor.
func (v *TableView) parseCursor(cursor *source.Cursor) (part uint32, key []string) {
	if !v.isSplit() || len(cursor.Key) == 0 {
		return v.whole.OID, cursor.Key
	}
	oid, _ := strconv.ParseUint(cursor.Key[0], 10, 32)
	return uint32(oid), cursor.Key[1:]
}

// IsOrdered reports whether the table has the identity that it was opened with.
func (v *TableView) IsOrdered() bool { return len(v.key) > 0 }

// Accepts reports whether a cursor is a place in the table's key order as that is now.
func (v *TableView) Accepts(cursor *source.Cursor) bool {
	if cursor == nil || len(v.key) == 0 || cursor.Order != v.keyOrder() {
		return false
	}
	_, key := v.parseCursor(cursor)
	return len(key) == len(v.key)
}

// partsWithin returns the parts that can have rows within a selection's bounds.
func (v *TableView) partsWithin(s source.Selection) []pgdb.Part {
	first, last := uint32(0), uint32(math.MaxUint32)
	if s.After != nil {
		first, _ = v.parseCursor(s.After)
	}
	if s.UpTo != nil {
		last, _ = v.parseCursor(s.UpTo)
	}
	isOutside := func(part pgdb.Part) bool { return part.OID < first || part.OID > last }
	return slices.DeleteFunc(slices.Clone(v.parts), isOutside)
}

// Last returns the place of the last row in key order, or nil if the table is empty.
func (v *TableView) Last(ctx context.Context) (last *source.Cursor, err error) {
	names := func(suffix string) string {
		return join(v.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) + suffix })
	}
	for _, part := range slices.Backward(v.parts) {
		relation, within, err := part.From(ctx, v.snapshot.conn)
		if err != nil {
			return nil, explainLock(err)
		}
		const lastKey = "SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT 1"
		sql := fmt.Sprintf(lastKey, names(""), relation, within, names(" DESC"))
		err = v.scan(ctx, statement{sql: sql, part: part}, func(row [][]byte) error {
			var key []string
			for _, value := range row {
				key = append(key, string(value))
			}
			last = v.newCursor(v.keyOrder(), part.OID, key)
			return nil
		})
		if err != nil || last != nil {
			return last, err
		}
	}
	return nil, nil
}

// CursorOf returns the place of a row, given its raw values. It is nil for a plain scan, which cannot resume.
// The row is one of the last two that Read has passed, or under a Limit, any of them.
func (v *TableView) CursorOf(raw func(column int) []byte) *source.Cursor {
	if v.order == "" {
		return nil
	}
	var key []string
	for _, i := range v.keyAt {
		key = append(key, string(raw(i)))
	}
	part := cmp.Or(v.partOf[string(v.appendKey(nil, raw))], v.reading)
	return v.newCursor(v.order, part, key)
}

func (v *TableView) appendKey(dst []byte, raw func(column int) []byte) []byte {
	for _, i := range v.keyAt {
		dst = append(dst, raw(i)...)
		dst = append(dst, 0)
	}
	return dst
}
