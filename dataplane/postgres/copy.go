package postgres

import (
	"context"
	"fmt"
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
	snapshot *Snapshot
	shape    shape
	query    string
	after    [][]byte
	order    string   // empty for a plain scan
	row      [][]byte // the row last passed on
}

// Copy prepares to read what the publication sends of a table: the rows beyond from, or all if from is nil or void.
func (s *Snapshot) Copy(ctx context.Context, table source.Capture, from *Cursor) (*TableCopy, error) {
	published, ok := s.published[table.OID]
	if !ok {
		return nil, connectors.Retry("%s is not in the publication.", table.Name)
	}
	var relation string
	var scattered bool
	if err := s.conn.QueryRow(ctx, `
		SELECT n.nspname, c.relname, CASE c.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || c.oid::regclass::text,
			c.relpages > $3 AND coalesce((SELECT abs(correlation) < $4 FROM pg_stats
				WHERE schemaname = n.nspname AND tablename = c.relname AND attname = ($2::text[])[1] AND NOT inherited), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`,
		table.OID, table.Key, plainScanPages, plainScanCorrelation,
	).Scan(&table.Name.Schema, &table.Name.Name, &relation, &scattered); err != nil {
		return nil, source.Explain(err)
	}
	columns, err := s.columns(ctx, table.OID, published.Columns)
	if err != nil {
		return nil, source.Explain(err)
	}
	key, err := s.keyColumns(ctx, table)
	if err != nil {
		return nil, source.Explain(err)
	}
	c := &TableCopy{snapshot: s}
	if c.shape, err = newShape(ctx, s.types, table, columns); err != nil {
		return nil, err
	}

	conditions := []string{"true"}
	if published.RowFilter != "" {
		conditions = append(conditions, "("+published.RowFilter+")")
	}
	order := join(key, func(k keyColumn) string { return k.baseType + " " + k.collation })
	resumes := from != nil && from.Order == order && len(from.Key) == len(key)
	if resumes {
		conditions = append(conditions, beyond(key))
		for _, value := range from.Key {
			c.after = append(c.after, []byte(value))
		}
	}
	c.query = fmt.Sprintf("SELECT %s FROM %s WHERE %s",
		join(columns, func(c columnDefinition) string { return connectors.QuoteIdentifier(c.name) }), relation, strings.Join(conditions, " AND "))
	if len(key) > 0 && (resumes || !scattered) {
		c.order = order
		c.query += " ORDER BY " + join(key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) })
	}
	return c, nil
}

// Table returns the table's shape in the snapshot.
func (c *TableCopy) Table() *event.Table { return c.shape.table }

// Resumes reports whether the copy goes on from the cursor that it was given.
func (c *TableCopy) Resumes() bool { return c.after != nil }

// Truncate returns a change that empties the table, to stand before the copy's rows.
func (c *TableCopy) Truncate() *event.Change { return c.change(event.Truncate) }

func (c *TableCopy) change(op event.Op) *event.Change {
	at := uint64(c.snapshot.LSN)
	return &event.Change{Table: c.shape.table, Op: op, Copied: true, Position: event.Position{Commit: at, LSN: at}, Time: c.snapshot.time}
}

// Read passes each row to emit. After an error the snapshot is of no further use.
func (c *TableCopy) Read(ctx context.Context, maxRecordBytes int, emit func(*event.Change) error) error {
	change := c.change(event.Read)
	change.After = make(event.Row, len(c.shape.types))
	values := newValueReader(maxRecordBytes)
	// The values are asked for as text, which is what the stream sends. A cast to text is not.
	result := c.snapshot.conn.PgConn().ExecParams(ctx, c.query, c.after, nil, nil, nil)
	for result.NextRow() {
		c.row = result.Values()
		change.Position.Index++
		err := c.decode(&values, change.After)
		if err == nil {
			err = emit(change)
		}
		if err != nil {
			c.snapshot.Abort() // or closing the result would read the rest of the table
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return source.Explain(err)
}

func (c *TableCopy) decode(values *valueReader, row event.Row) (err error) {
	if len(c.row) != len(row) {
		return errMalformed
	}
	values.reset(c.shape.table)
	for i, text := range c.row {
		if text == nil {
			row[i] = event.Value{Form: event.Null}
		} else if row[i], err = values.read(c.shape.types[i], text); err != nil {
			return err
		}
	}
	return nil
}

// Cursor returns, during emit, the place of its row. It is nil for a plain scan, which cannot resume.
func (c *TableCopy) Cursor() *Cursor {
	if c.order == "" {
		return nil
	}
	cursor := &Cursor{Order: c.order}
	for _, i := range c.shape.table.Key {
		cursor.Key = append(cursor.Key, string(c.row[i]))
	}
	return cursor
}

// columns returns the published columns: those listed, or if that is nil, all but the generated ones.
func (s *Snapshot) columns(ctx context.Context, table uint32, listed []string) ([]columnDefinition, error) {
	rows, _ := s.conn.Query(ctx, `SELECT attname, atttypid FROM pg_attribute
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND coalesce(attname = ANY($2::name[]), attgenerated = '')
		ORDER BY attnum`, table, listed)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (c columnDefinition, err error) {
		err = row.Scan(&c.name, &c.oid)
		return c, err
	})
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, 0, len(items))
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}
