package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// A table beyond plainScanPages whose key does not follow its heap is read in heap order, which is many times faster.
const (
	plainScanPages       = 16384 // 128 MiB
	plainScanCorrelation = 0.5
)

// TableView reads one table under a snapshot, and is PostgreSQL's source.View.
//
// A cursor's Order names the key's types and collations. If they change, so may the order, and the cursor is void.
// A table that is read partition by partition is in the order of their OIDs first, and a cursor's Key then begins with
// one. A key is always in the same partition.
type TableView struct {
	snapshot  *Snapshot
	oid       uint32
	shape     shape
	rowFilter string
	scattered bool
	// writer is SQL for the transaction that wrote a row t, or for 0 if the role may not read that.
	writer string

	// whole is all of the table, and parts is what one statement each reads of it.
	whole pgdb.Part
	parts []pgdb.Part
	// reading is the part that Read has come to. partOf has, by key, the parts of earlier rows that may still be asked about.
	reading uint32
	partOf  map[string]uint32

	key   []keyColumn
	keyAt []int
	order string // empty unless the rows come in key order
}

// View prepares to read what the publication sends of a table. identity names the columns that
// tell its rows apart, if any do. It returns source.ErrDropped for a table that the snapshot lacks.
func (s *Snapshot) View(ctx context.Context, table uint32, identity []string) (*TableView, error) {
	c := &TableView{snapshot: s, oid: table}
	var name connectors.TableName
	err := s.conn.QueryRow(ctx, `
		SELECT n.nspname, c.relname, CASE WHEN has_column_privilege(c.oid, 'xmin', 'SELECT') THEN 't.xmin' ELSE '0' END,
			c.relpages > $3 AND coalesce((SELECT abs(correlation) < $4 FROM pg_stats
				WHERE schemaname = n.nspname AND tablename = c.relname AND attname = ($2::text[])[1] AND NOT inherited), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`,
		table, identity, plainScanPages, plainScanCorrelation,
	).Scan(&name.Schema, &name.Name, &c.writer, &c.scattered)
	if err == nil {
		c.whole, c.parts, err = pgdb.ReadParts(ctx, s.conn, table)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, source.ErrDropped
	}
	if err != nil {
		return nil, pgdb.Explain(err)
	}
	attributes, err := pgdb.Attributes(ctx, s.conn, s.reader.Publication, table)
	if err != nil {
		return nil, err
	}
	// A statement's names are taken from the catalog as it is now, whatever the snapshot.
	if s.lockedLate {
		if err := s.requireUnaltered(ctx, table, c.whole.Leaves); err != nil {
			return nil, err
		}
		if now, err := pgdb.Attributes(ctx, s.reader.DB.Catalog(), s.reader.Publication, table); err != nil || !reflect.DeepEqual(now, attributes) {
			return nil, cmp.Or(err, error(errAltered))
		}
	}
	if c.shape, err = catalogShape(ctx, s.types, table, name, attributes); err != nil {
		return nil, err
	}
	if c.rowFilter, err = pgdb.RowFilter(ctx, s.conn, s.reader.Publication, table); err != nil {
		return nil, err
	}
	if c.key, err = s.keyColumns(ctx, table, identity); err != nil {
		return nil, pgdb.Explain(err)
	}
	for _, k := range c.key {
		c.keyAt = append(c.keyAt, slices.IndexFunc(c.shape.table.Columns, func(column event.Column) bool { return column.Name == k.name }))
	}
	if len(c.key) != len(identity) || slices.Contains(c.keyAt, -1) {
		c.key, c.keyAt = nil, nil
	}
	return c, nil
}

// Shape returns the table's shape in the snapshot.
func (c *TableView) Shape() *event.Table { return c.shape.table }

// isSplit reports whether the table is read partition by partition.
func (c *TableView) isSplit() bool { return len(c.parts) != 1 || c.parts[0].OID != c.whole.OID }

func (c *TableView) keyOrder() string {
	order := join(c.key, func(k keyColumn) string { return k.name + " " + k.baseType + " " + k.collation })
	if !c.isSplit() {
		return order
	}
	// Partitions that are read together would have other places if they were read one by one.
	var groups []uint32
	for _, part := range c.parts {
		if len(part.Leaves) > 1 {
			groups = append(groups, part.OID)
		}
	}
	return fmt.Sprintf("partition %v, %s", groups, order)
}

// newCursor returns the place of a key in a part.
func (c *TableView) newCursor(order string, part uint32, key []string) *source.Cursor {
	if c.isSplit() {
		key = slices.Insert(key, 0, strconv.FormatUint(uint64(part), 10))
	}
	return &source.Cursor{Order: order, Key: key}
}

// place is the reverse of newCursor.
func (c *TableView) place(cursor *source.Cursor) (part uint32, key []string) {
	if !c.isSplit() || len(cursor.Key) == 0 {
		return c.whole.OID, cursor.Key
	}
	oid, _ := strconv.ParseUint(cursor.Key[0], 10, 32)
	return uint32(oid), cursor.Key[1:]
}

// IsOrdered reports whether the table has the identity that it was opened with.
func (c *TableView) IsOrdered() bool { return len(c.key) > 0 }

// Accepts reports whether a cursor is a place in the table's key order as that is now.
func (c *TableView) Accepts(cursor *source.Cursor) bool {
	if cursor == nil || len(c.key) == 0 || cursor.Order != c.keyOrder() {
		return false
	}
	_, key := c.place(cursor)
	return len(key) == len(c.key)
}

func (c *TableView) selectList(needs func(column int) bool, alias string) string {
	names := make([]string, len(c.shape.table.Columns))
	for i, column := range c.shape.table.Columns {
		if names[i] = "NULL"; needs(i) {
			names[i] = alias + connectors.QuoteIdentifier(column.Name)
		}
	}
	return strings.Join(names, ", ")
}

// query returns the statement for what is selected of a part.
func (c *TableView) query(ctx context.Context, part pgdb.Part, s source.Selection) (statement, error) {
	relation, within, err := part.From(ctx, c.snapshot.conn)
	if err != nil {
		return statement{}, explainLock(err)
	}
	query := statement{part: part}
	var conditions []string
	for _, condition := range []string{within, c.rowFilter, s.Where} {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	bound := func(cursor *source.Cursor, operator, orEqual string) {
		if cursor == nil {
			return
		}
		if oid, key := c.place(cursor); oid == part.OID {
			conditions = append(conditions, compareKey(c.key, len(query.parameters), operator, orEqual))
			for _, value := range key {
				query.parameters = append(query.parameters, []byte(value))
			}
		}
	}
	bound(s.After, ">", "")
	bound(s.UpTo, "<", "=")
	query.sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s", c.selectList(s.Needs, ""), relation, strings.Join(conditions, " AND "))
	if c.order != "" {
		query.sql += " ORDER BY " + join(c.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) })
	}
	if s.Limit > 0 {
		query.sql += fmt.Sprint(" LIMIT ", s.Limit)
	}
	return query, nil
}

// partsWithin returns the parts that can have rows within a selection's bounds.
func (c *TableView) partsWithin(s source.Selection) []pgdb.Part {
	first, last := uint32(0), uint32(math.MaxUint32)
	if s.After != nil {
		first, _ = c.place(s.After)
	}
	if s.UpTo != nil {
		last, _ = c.place(s.UpTo)
	}
	return slices.DeleteFunc(slices.Clone(c.parts), func(part pgdb.Part) bool { return part.OID < first || part.OID > last })
}

// Last returns the place of the last row in key order, or nil if the table is empty.
func (c *TableView) Last(ctx context.Context) (last *source.Cursor, err error) {
	names := func(suffix string) string {
		return join(c.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) + suffix })
	}
	for _, part := range slices.Backward(c.parts) {
		relation, within, err := part.From(ctx, c.snapshot.conn)
		if err != nil {
			return nil, explainLock(err)
		}
		sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT 1", names(""), relation, within, names(" DESC"))
		err = c.scan(ctx, statement{sql: sql, part: part}, func(row [][]byte) error {
			var key []string
			for _, value := range row {
				key = append(key, string(value))
			}
			last = c.newCursor(c.keyOrder(), part.OID, key)
			return nil
		})
		if err != nil || last != nil {
			return last, err
		}
	}
	return nil, nil
}

// NewChange implements source.View.
func (c *TableView) NewChange(op event.Op) *event.Change {
	return &event.Change{Table: c.shape.table, Op: op, Mode: event.ConsistentSnapshot, Position: c.Position(), Time: c.snapshot.time}
}

// Position implements source.View.
func (c *TableView) Position() event.Position { return Position(c.snapshot.Position) }

// Precedes implements source.View.
func (c *TableView) Precedes() func(id format.RecordID, txID string) bool {
	visibility, point := c.snapshot.Visibility, cmp.Or(c.snapshot.Replayed, c.snapshot.Position)
	return func(id format.RecordID, txID string) bool {
		// A streamed record's position is where its commit begins, so one that is just at the point is after it.
		lsn := LSN(id.Position)
		if lsn > point || id.Streamed && lsn == point {
			return true
		}
		// Even an earlier commit may not have been visible yet.
		if txID == "" || txID == "null" {
			return false
		}
		xid, _ := strconv.ParseUint(txID, 10, 32)
		return xid != 0 && visibility.Misses(uint32(xid))
	}
}

// Read passes each selected row to emit.
func (c *TableView) Read(ctx context.Context, selection source.Selection, emit func(*event.Change) error) error {
	c.order, c.partOf = "", map[string]uint32{}
	if c.IsOrdered() && !selection.AnyOrder && (selection.After != nil || selection.Limit > 0 || selection.KeyOrder || !c.scattered) {
		c.order = c.keyOrder()
	}
	for _, part := range c.partsWithin(selection) {
		rows, err := c.readPart(ctx, part, selection, emit)
		if code := pgdb.Code(err); selection.Where != "" && isConditionFault(code) {
			advice := fmt.Sprintf("(SQLSTATE %.5s). Try the condition in a SELECT, with functions named by their schema.", code)
			return &source.ConditionError{Advice: advice, Cause: err}
		}
		if err != nil || selection.Limit > 0 && rows >= selection.Limit {
			return err
		}
		if selection.Limit > 0 {
			selection.Limit -= rows
		}
	}
	return nil
}

// isConditionFault is false for the errors that can befall any statement. A standby's conflict with recovery is a rollback.
func isConditionFault(code string) bool {
	switch {
	case code == "", code == pgerrcode.LockNotAvailable, code == pgerrcode.IdleInTransactionSessionTimeout,
		pgerrcode.IsConnectionException(code), pgerrcode.IsInvalidAuthorizationSpecification(code),
		pgerrcode.IsTransactionRollback(code), pgerrcode.IsOperatorIntervention(code),
		pgerrcode.IsInsufficientResources(code), pgerrcode.IsSystemError(code):
		return false
	default:
		return true
	}
}

// readPart returns how many rows it has read.
func (c *TableView) readPart(ctx context.Context, part pgdb.Part, selection source.Selection, emit func(*event.Change) error) (rows int, err error) {
	query, err := c.query(ctx, part, selection)
	if err != nil {
		return 0, err
	}
	c.reading = part.OID
	change := c.NewChange(event.Read)
	change.After = make(event.Row, len(c.shape.types))
	values := c.snapshot.valueReader()
	tracksParts := c.order != "" && c.isSplit()
	var key []byte
	err = c.scan(ctx, query, func(row [][]byte) error {
		if err := c.decode(&values, row, change.After); err != nil {
			return err
		}
		rows++
		if tracksParts {
			key = c.appendKey(key[:0], func(column int) []byte { return row[column] })
			if selection.Limit > 0 {
				c.partOf[string(key)] = part.OID
			}
		}
		return emit(change)
	})
	if key != nil {
		c.partOf[string(key)] = part.OID
	}
	return rows, err
}

func (c *TableView) appendKey(dst []byte, raw func(column int) []byte) []byte {
	for _, i := range c.keyAt {
		dst = append(append(dst, raw(i)...), 0)
	}
	return dst
}

func (s *Snapshot) valueReader() valueReader {
	return newValueReader(s.reader.MaxRecordBytes, s.conn.PgConn())
}

func (c *TableView) decode(values *valueReader, texts [][]byte, row event.Row) error {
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
// The row is one of the last two that Read has passed, or under a Limit, any of them.
func (c *TableView) CursorOf(raw func(column int) []byte) *source.Cursor {
	if c.order == "" {
		return nil
	}
	var key []string
	for _, i := range c.keyAt {
		key = append(key, string(raw(i)))
	}
	return c.newCursor(c.order, cmp.Or(c.partOf[string(c.appendKey(nil, raw))], c.reading), key)
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, 0, len(items))
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}
