package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/source"
)

// Cursor is a place in a table's key order.
type Cursor struct {
	// Order names the key's types and collations. If they change, so may the order, and the cursor is void.
	Order string   `json:"order"`
	Key   []string `json:"key"`
}

// A table beyond plainScanPages whose key does not follow its heap is read in heap order, which is many times faster.
const (
	plainScanPages       = 16384 // 128 MiB
	plainScanCorrelation = 0.5
)

// TableCopy reads one table under a snapshot.
type TableCopy struct {
	snapshot  *Snapshot
	shape     shape
	relation  string
	rowFilter string
	scattered bool

	key   []keyColumn
	keyAt []int
	order string // empty unless the rows come in key order
}

// Copy prepares to read what the publication sends of a table. identity names the columns that
// tell its rows apart, if any do. It returns ErrDropped for a table that the snapshot lacks.
func (s *Snapshot) Copy(ctx context.Context, table uint32, identity []string) (*TableCopy, error) {
	c := &TableCopy{snapshot: s}
	var name connectors.TableName
	err := s.conn.QueryRow(ctx, `
		SELECT n.nspname, c.relname, CASE c.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || c.oid::regclass::text,
			c.relpages > $3 AND coalesce((SELECT abs(correlation) < $4 FROM pg_stats
				WHERE schemaname = n.nspname AND tablename = c.relname AND attname = ($2::text[])[1] AND NOT inherited), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`,
		table, identity, plainScanPages, plainScanCorrelation,
	).Scan(&name.Schema, &name.Name, &c.relation, &c.scattered)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrDropped
	}
	if err != nil {
		return nil, source.Explain(err)
	}
	attributes, err := source.Attributes(ctx, s.conn, s.reader.Publication, table)
	if err != nil {
		return nil, err
	}
	// A statement's names are taken from the catalog as it is now, whatever the snapshot.
	if s.exported {
		if now, err := source.Attributes(ctx, s.reader.DB.Catalog(), s.reader.Publication, table); err != nil || !reflect.DeepEqual(now, attributes) {
			return nil, cmp.Or(err, error(errAltered))
		}
	}
	if c.shape, err = catalogShape(ctx, s.types, table, name, attributes); err != nil {
		return nil, err
	}
	if c.rowFilter, err = source.RowFilter(ctx, s.conn, s.reader.Publication, table); err != nil {
		return nil, err
	}
	if c.key, err = s.keyColumns(ctx, table, identity); err != nil {
		return nil, source.Explain(err)
	}
	for _, k := range c.key {
		c.keyAt = append(c.keyAt, slices.IndexFunc(c.shape.table.Columns, func(column event.Column) bool { return column.Name == k.name }))
	}
	if len(c.key) != len(identity) || slices.Contains(c.keyAt, -1) {
		c.key, c.keyAt = nil, nil
	}
	return c, nil
}

// Table returns the table's shape in the snapshot.
func (c *TableCopy) Table() *event.Table { return c.shape.table }

func (c *TableCopy) keyOrder() string {
	return join(c.key, func(k keyColumn) string { return k.name + " " + k.baseType + " " + k.collation })
}

// Ordered reports whether the table has the identity that Copy was given.
func (c *TableCopy) Ordered() bool { return len(c.key) > 0 }

// Follows reports whether a cursor is a place in the table's key order as that is now.
func (c *TableCopy) Follows(cursor *Cursor) bool {
	return cursor != nil && len(c.key) > 0 && cursor.Order == c.keyOrder() && len(cursor.Key) == len(c.key)
}

// Selection says which rows to read.
type Selection struct {
	// Needs says which columns. The others are not read, and come as null.
	Needs func(column int) bool
	// Where has passed connectors.CheckCondition, or is empty.
	Where string
	// After and UpTo bound the key. Each is nil, or Follows.
	After, UpTo *Cursor
	// Limit, unless it is 0, asks for that many rows in key order.
	Limit int
	// AnyOrder asks for the fastest scan, even where one in key order would do.
	AnyOrder bool
	// KeyOrder asks for one in key order however slow it is, since only that can go on after an interruption.
	KeyOrder bool
}

func (c *TableCopy) selectList(needs func(column int) bool, alias string) string {
	names := make([]string, len(c.shape.table.Columns))
	for i, column := range c.shape.table.Columns {
		if names[i] = "NULL"; needs(i) {
			names[i] = alias + connectors.QuoteIdentifier(column.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (c *TableCopy) query(s Selection) (sql string, parameters [][]byte) {
	conditions := []string{"true"}
	for _, condition := range []string{c.rowFilter, s.Where} {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	bound := func(cursor *Cursor, operator, orEqual string) {
		if cursor == nil {
			return
		}
		conditions = append(conditions, compareKey(c.key, len(parameters), operator, orEqual))
		for _, value := range cursor.Key {
			parameters = append(parameters, []byte(value))
		}
	}
	bound(s.After, ">", "")
	bound(s.UpTo, "<", "=")
	sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s", c.selectList(s.Needs, ""), c.relation, strings.Join(conditions, " AND "))
	if c.order = ""; len(c.key) > 0 && !s.AnyOrder && (s.After != nil || s.Limit > 0 || s.KeyOrder || !c.scattered) {
		c.order = c.keyOrder()
		sql += " ORDER BY " + join(c.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) })
	}
	if s.Limit > 0 {
		sql += fmt.Sprint(" LIMIT ", s.Limit)
	}
	return sql, parameters
}

// Last returns the place of the greatest key, or nil if the table is empty.
func (c *TableCopy) Last(ctx context.Context) (last *Cursor, err error) {
	names := func(suffix string) string {
		return join(c.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) + suffix })
	}
	err = c.scan(ctx, fmt.Sprintf("SELECT %s FROM %s ORDER BY %s LIMIT 1", names(""), c.relation, names(" DESC")), nil, func(row [][]byte) error {
		last = &Cursor{Order: c.keyOrder()}
		for _, value := range row {
			last.Key = append(last.Key, string(value))
		}
		return nil
	})
	return last, err
}

// scan asks for the values as text, which is what the stream sends. A cast to text is not.
// After an error the snapshot is of no further use.
func (c *TableCopy) scan(ctx context.Context, sql string, parameters [][]byte, visit func(row [][]byte) error) error {
	result := c.snapshot.conn.PgConn().ExecParams(ctx, sql, parameters, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			c.snapshot.abort() // or closing the result would read the rest of the table
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	if source.IsLockConflict(err) { // planning locks every index, and REINDEX holds those without keeping us from the table
		return errAltered
	}
	return source.Explain(err)
}

// Change returns a change of the table that has no row yet.
func (c *TableCopy) Change(op event.Op) *event.Change {
	at := uint64(c.snapshot.Position)
	return &event.Change{Table: c.shape.table, Op: op, Origin: event.Copied, Position: event.Position{Commit: at, LSN: at}, Time: c.snapshot.time}
}

// Read passes each selected row to emit.
func (c *TableCopy) Read(ctx context.Context, selection Selection, emit func(*event.Change) error) error {
	change := c.Change(event.Read)
	change.After = make(event.Row, len(c.shape.types))
	values := c.snapshot.valueReader()
	sql, parameters := c.query(selection)
	return c.scan(ctx, sql, parameters, func(row [][]byte) error {
		if err := c.decode(&values, row, change.After); err != nil {
			return err
		}
		return emit(change)
	})
}

func (s *Snapshot) valueReader() valueReader {
	return newValueReader(s.reader.MaxRecordBytes, s.conn.PgConn())
}

func (c *TableCopy) decode(values *valueReader, texts [][]byte, row event.Row) error {
	if len(texts) != len(row) {
		return errMalformed
	}
	values.reset()
	for i, text := range texts {
		if text == nil {
			row[i] = event.Value{Form: event.Null}
		} else if err := values.readColumn(&row[i], c.shape.types[i], text); err != nil {
			return err
		}
	}
	return nil
}

// CursorOf returns the place of a row, given its raw values. It is nil for a plain scan, which cannot resume.
func (c *TableCopy) CursorOf(raw func(column int) []byte) *Cursor {
	if c.order == "" {
		return nil
	}
	cursor := &Cursor{Order: c.order}
	for _, i := range c.keyAt {
		cursor.Key = append(cursor.Key, string(raw(i)))
	}
	return cursor
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, 0, len(items))
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}
