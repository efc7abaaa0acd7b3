package mydb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// Relation is a table or a view that the user has some right on.
type Relation struct {
	Name connectors.TableName
	// IsTable is false for a view or a sequence.
	IsTable bool
}

// ListRelations lists all but the server's own, in the order of their names.
func ListRelations(ctx context.Context, conn *Conn) ([]Relation, error) {
	rows, err := conn.Query(ctx, `SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')
		FROM information_schema.TABLES
		WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY 1, 2`)
	if err != nil {
		return nil, fmt.Errorf("list tables: %w", err)
	}
	relations := make([]Relation, len(rows))
	for i, row := range rows {
		relations[i] = Relation{Name: connectors.TableName{Schema: row.Text(0), Name: row.Text(1)}, IsTable: row.Int(2) != 0}
	}
	return relations, nil
}

// Size is a table's by the server's statistics.
type Size struct {
	Rows, Bytes int64
}

// ReadSizes returns those of some tables.
func ReadSizes(ctx context.Context, conn *Conn, tables []connectors.TableName) (map[connectors.TableName]Size, error) {
	bySchema := map[string][]string{}
	for _, table := range tables {
		bySchema[table.Schema] = append(bySchema[table.Schema], QuoteString(table.Name))
	}
	sizes := map[connectors.TableName]Size{}
	for schema, names := range bySchema {
		rows, err := conn.Query(ctx, `SELECT TABLE_NAME, TABLE_ROWS, DATA_LENGTH FROM information_schema.TABLES
			WHERE TABLE_SCHEMA = `+QuoteString(schema)+` AND TABLE_NAME IN (`+strings.Join(names, ",")+`)`)
		// A table that is being altered has no size for now.
		if err != nil && !IsLockConflict(err) {
			return nil, fmt.Errorf("read sizes: %w", err)
		}
		for _, row := range rows {
			sizes[connectors.TableName{Schema: schema, Name: row.Text(0)}] = Size{Rows: row.Int(1), Bytes: row.Int(2)}
		}
	}
	return sizes, nil
}

// Table is a table as the catalog has it.
type Table struct {
	Name connectors.TableName
	statement.Definition
	// Catalog has every column, in order. Columns has those that can be read, and Refused the others.
	Catalog []column.CatalogRow
	Columns []column.Column
	Refused []RefusedColumn
}

// RefusedColumn is one whose values cannot be read.
type RefusedColumn struct {
	Name   string
	Reason error
}

// MaxColumns is the most that the servers allow a table.
const MaxColumns = 4096

// ErrNoTable says that there is no table of a name.
var ErrNoTable = errors.New("no such table")

// ReadDefinition needs SELECT on the whole table. It fails with ErrNoTable, also for a view.
func ReadDefinition(ctx context.Context, conn *Conn, name connectors.TableName) (statement.Definition, error) {
	row, err := conn.QueryRow(ctx, "SHOW CREATE TABLE "+QuoteTable(name))
	if IsMissingTable(err) || err == nil && !strings.HasPrefix(row.Text(1), "CREATE TABLE") {
		return statement.Definition{}, ErrNoTable
	}
	if err != nil {
		return statement.Definition{}, fmt.Errorf("show definition: %w", err)
	}
	return statement.ParseDefinition(row.Text(1), name.Schema)
}

// ReadTable fails as ReadDefinition does. It waits for a lock only while an ALTER TABLE is committing, and then for
// a second at most.
func ReadTable(ctx context.Context, conn *Conn, name connectors.TableName) (*Table, error) {
	definition, err := ReadDefinition(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	rows, err := conn.Query(ctx, `SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME, EXTRA,
			IS_NULLABLE, COLUMN_DEFAULT, CHARACTER_OCTET_LENGTH, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE,
			DATETIME_PRECISION
		FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = `+QuoteString(name.Schema)+` AND TABLE_NAME = `+QuoteString(name.Name)+`
		ORDER BY ORDINAL_POSITION`)
	if err != nil {
		return nil, fmt.Errorf("read columns: %w", err)
	}
	// MariaDB only warns of a table that it could not open.
	if len(rows) == 0 {
		return nil, errLocked
	}
	if len(rows) > MaxColumns {
		return nil, errMalformed
	}
	t := &Table{Name: name, Definition: definition}
	for _, row := range rows {
		described := catalogRow(row)
		t.Catalog = append(t.Catalog, described)
		c, err := column.FromCatalog(described, conn.Server.IsMariaDB)
		if err != nil {
			t.Refused = append(t.Refused, RefusedColumn{Name: described.Name, Reason: err})
			continue
		}
		t.Columns = append(t.Columns, c)
	}
	return t, nil
}

func catalogRow(row Row) column.CatalogRow {
	const defaultAt = 7
	described := column.CatalogRow{
		Name:          row.Text(0),
		DataType:      row.Text(1),
		ColumnType:    row.Text(2),
		Charset:       row.Text(3),
		Collation:     row.Text(4),
		Extra:         row.Text(5),
		Nullable:      row.Text(6) == "YES",
		OctetLength:   row.Int(8),
		CharLength:    row.Int(9),
		Precision:     row.Int(10),
		Scale:         row.Int(11),
		TimePrecision: row.Int(12),
	}
	if len(row) > defaultAt {
		described.Default = row[defaultAt]
	}
	return described
}

// IsNullable reports whether a column can be NULL.
func (t *Table) IsNullable(name string) bool {
	return slices.ContainsFunc(t.Catalog, func(c column.CatalogRow) bool { return c.Name == name && c.Nullable })
}

// Key returns what tells the table's rows apart and puts them in order: its primary key, or else its first unique key
// on whole columns that are NOT NULL. The key has no parts if there is none.
func (t *Table) Key() statement.UniqueKey {
	isWeak := func(part statement.KeyPart) bool { return part.IsPrefix || t.IsNullable(part.Column) }
	for _, key := range t.UniqueKeys {
		if key.IsPrimary || !key.IsHashed && !slices.ContainsFunc(key.Parts, isWeak) {
			return key
		}
	}
	return statement.UniqueKey{}
}

// Obstacle says why the table cannot be captured, and how to mend that. Both are empty if it can.
func (t *Table) Obstacle() (reason, fix string) {
	alter := "ALTER TABLE " + QuoteTable(t.Name)
	key := t.Key().Columns()
	isUnorderedKey := func(c column.Column) bool { return !c.IsComparable() && slices.Contains(key, c.Name) }
	switch {
	case !strings.EqualFold(t.Engine, "InnoDB"):
		return fmt.Sprintf("%s uses the engine %s, which has no transactions to read it in.", t.Name, t.Engine),
			alter + " ENGINE=InnoDB;"
	case t.IsVersioned:
		return fmt.Sprintf("%s is system-versioned, so the binlog has its deletes as updates and its history as inserts.",
			t.Name), alter + " DROP SYSTEM VERSIONING;"
	case len(t.Refused) > 0:
		return fmt.Sprintf("The column %q of %s %s.", t.Refused[0].Name, t.Name, t.Refused[0].Reason),
			"Give the column another type or character set."
	case slices.ContainsFunc(t.Columns, isUnorderedKey):
		return fmt.Sprintf("The key of %s has a column that the server compares in another order than it sorts it, "+
			"so the table cannot be read in chunks.", t.Name), "Give the table a key of other types."
	default:
		return "", ""
	}
}
