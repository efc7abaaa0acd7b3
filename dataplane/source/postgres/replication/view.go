package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// A table of more than plainScanPages, whose key's correlation with its heap is below plainScanCorrelation, is read in
// heap order. That is many times faster than following the index.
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
	// scattered says that the table is large, and that its heap is not in key order.
	scattered bool
	// writer is SQL for the transaction that wrote a row t, or for 0 if the role may not read that.
	writer string

	// whole is the entire table. parts divides it into what one statement reads, such as a partition.
	whole pgdb.Part
	parts []pgdb.Part
	// reading is the part that Read has reached. partOf has the parts of earlier rows by key, for CursorOf.
	reading uint32
	partOf  map[string]uint32

	// keyAt has the index of each key column in the shape.
	key   []keyColumn
	keyAt []int
	order string // empty unless the rows come in key order
}

// View prepares to read what the publication sends of a table. identity names the columns that
// tell its rows apart, if any do. It returns source.ErrDropped for a table that the snapshot lacks.
func (s *Snapshot) View(ctx context.Context, table uint32, identity []string) (*TableView, error) {
	v := &TableView{snapshot: s, oid: table}
	name, err := v.loadTable(ctx, identity)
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
	if s.lockedLate {
		if err := v.requireSameTable(ctx, attributes); err != nil {
			return nil, err
		}
	}
	v.shape, err = catalogShape(ctx, s.types, table, name, attributes)
	if err != nil {
		return nil, err
	}
	v.rowFilter, err = pgdb.RowFilter(ctx, s.conn, s.reader.Publication, table)
	if err != nil {
		return nil, err
	}
	if err := v.loadKey(ctx, identity); err != nil {
		return nil, pgdb.Explain(fmt.Errorf("read key columns: %w", err))
	}
	return v, nil
}

// loadTable reads how the table is stored, and returns its name.
func (v *TableView) loadTable(ctx context.Context, identity []string) (name connectors.TableName, err error) {
	err = v.snapshot.conn.QueryRow(ctx, `
		SELECT n.nspname, c.relname,
			CASE WHEN has_column_privilege(c.oid, 'xmin', 'SELECT') THEN 't.xmin' ELSE '0' END,
			c.relpages > $3 AND coalesce((
				SELECT abs(correlation) < $4 FROM pg_stats
				WHERE schemaname = n.nspname AND tablename = c.relname AND attname = ($2::text[])[1] AND NOT inherited
			), false)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`,
		v.oid, identity, plainScanPages, plainScanCorrelation,
	).Scan(&name.Schema, &name.Name, &v.writer, &v.scattered)
	if err != nil {
		return name, err
	}
	v.whole, v.parts, err = pgdb.ReadParts(ctx, v.snapshot.conn, v.oid)
	return name, err
}

// requireSameTable fails if the table has been rewritten since the snapshot, or no longer has these attributes.
// The server resolves a statement's names in the catalog as it is now, whatever the snapshot.
func (v *TableView) requireSameTable(ctx context.Context, attributes []pgdb.Attribute) error {
	if err := v.snapshot.requireUnaltered(ctx, v.oid, v.whole.Leaves); err != nil {
		return err
	}
	reader := v.snapshot.reader
	current, err := pgdb.Attributes(ctx, reader.DB.Catalog(), reader.Publication, v.oid)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(current, attributes) {
		return errAltered
	}
	return nil
}

// loadKey sets the key, unless one of the identity's columns does not exist or is not published.
func (v *TableView) loadKey(ctx context.Context, identity []string) error {
	key, err := v.snapshot.keyColumns(ctx, v.oid, identity)
	if err != nil {
		return err
	}
	var keyAt []int
	for _, k := range key {
		hasName := func(column event.Column) bool { return column.Name == k.name }
		keyAt = append(keyAt, slices.IndexFunc(v.shape.table.Columns, hasName))
	}
	if len(key) == len(identity) && !slices.Contains(keyAt, -1) {
		v.key = key
		v.keyAt = keyAt
	}
	return nil
}

// Shape returns the table's shape in the snapshot.
func (v *TableView) Shape() *event.Table { return v.shape.table }

// isSplit reports whether the table is read partition by partition.
func (v *TableView) isSplit() bool { return len(v.parts) != 1 || v.parts[0].OID != v.whole.OID }

// NewChange implements source.View.
func (v *TableView) NewChange(op event.Op) *event.Change {
	return &event.Change{
		Table:    v.shape.table,
		Op:       op,
		Mode:     event.ConsistentSnapshot,
		Position: v.Position(),
		Time:     v.snapshot.time,
	}
}

// Position implements source.View.
func (v *TableView) Position() event.Position { return Position(v.snapshot.Position) }

// Precedes implements source.View.
func (v *TableView) Precedes() func(id format.RecordID, txID string) bool {
	visibility := v.snapshot.Visibility
	point := cmp.Or(v.snapshot.Replayed, v.snapshot.Position)
	return func(id format.RecordID, txID string) bool {
		// A streamed record's position is where its commit begins, so one that is just at the point is after it.
		lsn := LSN(id.Position)
		commitsAtPoint := id.Streamed && lsn == point
		if lsn > point || commitsAtPoint {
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

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, 0, len(items))
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}
