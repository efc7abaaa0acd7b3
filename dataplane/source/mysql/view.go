package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// view is the source.View.
type view struct {
	snapshot *snapshot
	table    *mydb.Table
	shape    *event.Table
	// filter is the table's row filter as SQL, or "".
	filter   string
	position event.Position
	// key is empty unless the table has the identity that was asked for.
	key keyOrder
	// isInOrder says that the last Read was in the key's order.
	isInOrder bool
}

// open must be called within Hold, so that the table stays as the catalog shows it.
func (s *snapshot) open(ctx context.Context, table *source.Table) (*view, error) {
	definition, err := mydb.ReadTable(ctx, s.conn, nameOf(table.ID))
	if err != nil {
		return nil, explainRead(err)
	}
	now, last := s.connector.detailsOf(table, definition), tableStateOf(table)
	if now.state.Obstacle != "" || last.Definition != "" && last.Definition != now.state.Definition {
		s.connector.hints.setChecked(table.ID, false)
		return nil, source.ErrAltered
	}

	v := &view{snapshot: s, table: definition, shape: now.shape, position: s.Position()}
	if now.filter != nil {
		v.filter = now.filter.SQL()
	}
	if slices.Equal(now.state.Identity, table.Rules.Identity) {
		v.key = newKeyOrder(definition)
	}
	// The binlog's end is read under the table's lock, so that it also follows the statement that gave it this shape.
	if !s.isExact {
		status, err := mydb.ReadLogStatus(ctx, s.conn)
		if err != nil {
			return nil, explainRead(err)
		}
		v.position = event.PositionAt(&position{set: s.seen, at: status.End, file: status.File})
	}
	return v, nil
}

func (v *view) Shape() *event.Table { return v.shape }

func (v *view) Position() event.Position { return v.position }

func (v *view) NewChange(op event.Op) *event.Change {
	return &event.Change{
		Table: v.shape, Op: op, Mode: event.ConsistentSnapshot, Position: v.position, Time: v.snapshot.time,
	}
}

// Precedes may also be true of a change that an inexact view sees. That does no harm, since such a view is of a table
// with a key, and a key that has a later record is right by that record.
func (v *view) Precedes() func(id format.RecordID, txID string) bool {
	seen := &position{set: v.snapshot.seen}
	// Many records in a row are of one transaction.
	var lastText string
	var isLastUnseen bool
	return func(id format.RecordID, txID string) bool {
		if !seen.Covers(id.Position.Native()) {
			return true
		}
		// A server may make transactions visible in another order than it logs them.
		if txID != lastText {
			var tx gtid.ID
			lastText = strings.Clone(txID)
			isLastUnseen = tx.UnmarshalText([]byte(strings.Trim(txID, `"`))) == nil && !tx.IsZero() && !seen.set.Contains(tx)
		}
		return isLastUnseen
	}
}

func (v *view) IsOrdered() bool { return len(v.key.parts) > 0 }

func (v *view) Accepts(cursor *source.Cursor) bool {
	return cursor != nil && v.IsOrdered() && cursor.Order == v.key.name && len(cursor.Key) == len(v.key.parts)
}

func (v *view) CursorOf(raw func(column int) []byte) *source.Cursor {
	if !v.isInOrder {
		return nil
	}
	return v.key.cursorOf(raw)
}

func (v *view) Last(ctx context.Context) (last *source.Cursor, err error) {
	sql := v.selectFrom(v.key.has, true) + " ORDER BY " + v.key.orderBy(true) + " LIMIT 1"
	reader := column.NewTextReader(v.table.Columns, v.key.has)
	err = v.snapshot.conn.Scan(ctx, sql, func(packet []byte) error {
		row, err := reader.Row(packet)
		if err == nil {
			last = v.key.cursorOf(func(column int) []byte { return row[column].Raw })
		}
		return err
	})
	return last, explainRead(err)
}

func (v *view) Read(ctx context.Context, selection source.Selection, emit func(*event.Change) error) error {
	v.isInOrder = v.IsOrdered() && !selection.AnyOrder
	needs := func(i int) bool { return selection.Needs == nil || selection.Needs(i) || v.key.has(i) }
	sql, err := v.query(selection, needs)
	if err != nil {
		return err
	}
	reader, change := column.NewTextReader(v.table.Columns, needs), v.NewChange(event.Read)
	var refused error
	v.snapshot.conn.AllowSilence(scanSilence)
	err = v.snapshot.conn.Scan(ctx, sql, func(packet []byte) (err error) {
		change.After, err = reader.Row(packet)
		if err != nil {
			return err
		}
		refused = emit(change)
		return refused
	})
	switch {
	case refused != nil:
		return refused
	case selection.Where != "" && mydb.IsInvalidSQL(err):
		advice := fmt.Sprintf("(error %d). Check its names, types and syntax.", mydb.Code(err))
		return &source.ConditionError{Advice: advice, Cause: fmt.Errorf("error %d", mydb.Code(err))}
	default:
		return explainRead(err)
	}
}

// selectFrom begins a query. With byKey, it reads along the key's index, whatever other index a condition could use.
func (v *view) selectFrom(needs func(int) bool, byKey bool) string {
	var fields []string
	for i, c := range v.table.Columns {
		if needs(i) {
			fields = append(fields, c.Select())
		}
	}
	if len(fields) == 0 {
		fields = []string{"1"}
	}
	sql := "SELECT " + strings.Join(fields, ", ") + " FROM " + mydb.QuoteTable(v.table.Name)
	if byKey {
		sql += " FORCE INDEX (" + column.QuoteName(v.key.index) + ")"
	}
	return sql
}

func (v *view) query(selection source.Selection, needs func(int) bool) (string, error) {
	conditions := []string{"TRUE"}
	if v.filter != "" {
		conditions = append(conditions, v.filter)
	}
	if selection.Where != "" {
		conditions = append(conditions, "("+selection.Where+")")
	}
	bounds, err := v.key.between(selection.After, selection.UpTo)
	if err != nil {
		return "", fmt.Errorf("write cursor: %w", err)
	}
	sql := v.selectFrom(needs, v.isInOrder) + " WHERE " + strings.Join(append(conditions, bounds...), " AND ")
	if v.isInOrder {
		sql += " ORDER BY " + v.key.orderBy(false)
	}
	if selection.Limit > 0 {
		sql += " LIMIT " + strconv.Itoa(selection.Limit)
	}
	return sql, nil
}
