package pgdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// Values of pg_class.relreplident.
const (
	identityDefault = "d"
	IdentityFull    = "f"
	identityIndex   = "i"
)

// TableFacts is what the catalog says about whether a table can be published and read.
type TableFacts struct {
	Table
	// Inherited says that it has inheritance children.
	Partitioned, Inherited bool
	// Identity is its replica identity, as in pg_class.relreplident.
	Identity string
	// PrimaryKey is nil if the key is deferrable. indexKey has the columns of the replica identity index.
	PrimaryKey, indexKey []string
	deferrableKey        bool
	Uniques              []UniqueIndex
	Columns, Generated   []string
	// columnNumbers has the attnum of each of Columns.
	columnNumbers []int16
	// partitions counts the partitions at all levels. unfitPartitions names those that unfitIdentity is true of.
	partitions                          int
	unfitPartitions, UnloggedPartitions []string

	// Owned says that the role has the rights of the table's owner.
	Owned, SchemaUsable bool
	// Unreadable lists the columns that the role may not read.
	Unreadable []string
	// KeySchemas lists the schemas that hold a key column's type or its operators, and that the role may not use.
	KeySchemas  []string
	RowSecurity bool
}

// UniqueIndex is an index or a constraint by which no two rows of a table share some columns.
type UniqueIndex struct {
	Name    string
	Columns []string
	// Deferrable says that rows can share them until a statement or a transaction ends.
	Deferrable bool
	// Nullable lists the columns in which any number of rows can have null.
	Nullable []string
}

// uniqueIndexes is a subquery for the UniqueIndex list of the table c, as JSON.
const uniqueIndexes = `(SELECT json_agg(json_build_object('name', relname, 'deferrable', NOT indimmediate, 'columns',
	names, 'nullable', nullable))
	FROM pg_index i JOIN pg_class ON pg_class.oid = indexrelid, LATERAL (
		SELECT array_agg(attname), array_agg(attname)
			FILTER (WHERE NOT attnotnull AND to_jsonb(i)->>'indnullsnotdistinct' IS DISTINCT FROM 'true')
		FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])) columns(names,
			nullable)
	WHERE indrelid = c.oid AND (indisunique OR indisexclusion AND NOT indimmediate) AND indisvalid AND indpred IS NULL
		AND indexprs IS NULL)`

// keySchemas is a subquery for TableFacts.KeySchemas of the table c.
// The query that finds a row by its key names each column's base type and that type's operators.
const keySchemas = `ARRAY(
	WITH RECURSIVE key(type) AS (
		SELECT atttypid FROM pg_index
			JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])
		WHERE indrelid = c.oid AND (indisprimary OR indisreplident) AND indimmediate AND atttypid >= 16384
		UNION SELECT typbasetype FROM key JOIN pg_type t ON t.oid = key.type WHERE typtype = 'd')
	SELECT DISTINCT schema::regnamespace::text FROM key JOIN pg_type t ON t.oid = key.type AND typtype <> 'd', LATERAL (
		SELECT typnamespace UNION SELECT opcnamespace FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod
		WHERE amname = 'btree' AND opcdefault AND opcintype = key.type) named(schema)
	WHERE NOT has_schema_privilege(schema, 'USAGE'))`

// unfitIdentity is true of a partition l whose replica identity may lack the primary key, or, from 18 on,
// holds a generated column, which makes the application's updates fail.
const unfitIdentity = `(l.relreplident NOT IN ('d', 'f') OR l.relreplident = 'f'
	AND current_setting('server_version_num')::int >= 180000
	AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> ''))`

// columnsWhere returns an expression for the names of the columns of the table c that meet a condition.
func columnsWhere(condition string) string {
	return `ARRAY(SELECT attname::text FROM pg_attribute
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND ` + condition + ` ORDER BY attnum)`
}

// leavesWhere returns an expression for the names of the leaves l of the table c that meet a condition.
// It is null unless the table is partitioned.
func leavesWhere(condition string) string {
	return `CASE WHEN c.relkind = 'p' THEN ARRAY(SELECT l.oid::regclass::text FROM pg_class l
		WHERE l.oid = ANY(ARRAY` + PartitionsSQL("c.oid") + `) AND l.relkind <> 'p' AND ` + condition + `) END`
}

var factsQuery = `
	SELECT c.oid, n.nspname, c.relname, c.relkind = 'p',
		c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
		c.relreplident::text, ` + indexColumns("indisprimary") + `, ` + indexColumns("indisreplident") + `,
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
		` + columnsWhere("true") + `, ` + columnsWhere("attgenerated <> ''") + `,
		` + leavesWhere(unfitIdentity) + `, ` + leavesWhere("l.relpersistence <> 'p'") + `,
		pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'),
		` + columnsWhere("NOT has_column_privilege(c.oid, attnum, 'SELECT')") + `,
		` + keySchemas + `, row_security_active(c.oid), (SELECT count(*) - 1 FROM ` + PartitionsSQL("c.oid") + ` tree),
		ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
		` + uniqueIndexes + `
	FROM unnest($1::oid[]) WITH ORDINALITY wanted(oid, position)
		JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
	ORDER BY position`

// ReadFacts describes those of the tables that exist, in the order given.
func ReadFacts(ctx context.Context, q Querier, tables []uint32) ([]TableFacts, error) {
	rows, _ := q.Query(ctx, factsQuery, tables)
	facts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (TableFacts, error) {
		var t TableFacts
		err := row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.Partitioned, &t.Inherited,
			&t.Identity, &t.PrimaryKey, &t.indexKey, &t.deferrableKey, &t.Columns, &t.Generated,
			&t.unfitPartitions, &t.UnloggedPartitions, &t.Owned, &t.SchemaUsable, &t.Unreadable,
			&t.KeySchemas, &t.RowSecurity, &t.partitions, &t.columnNumbers, &t.Uniques)
		return t, err
	})
	if err != nil {
		return nil, fmt.Errorf("describe tables: %w", err)
	}
	return facts, nil
}

// NumberedColumns returns the attnum of each column, by name.
func (t TableFacts) NumberedColumns() map[string]int16 {
	numbers := map[string]int16{}
	for i, number := range t.columnNumbers[:min(len(t.columnNumbers), len(t.Columns))] {
		numbers[t.Columns[i]] = number
	}
	return numbers
}

// lockTarget names the table for LOCK. The lock covers its partitions unless they are too many,
// and never covers its inheritance children.
func (t TableFacts) lockTarget() string {
	if t.Partitioned && t.partitions <= maxLocks {
		return t.Name.SQL()
	}
	return "ONLY " + t.Name.SQL()
}

// Key returns the primary key, or else the columns of the replica identity index, like Capture.Key.
func (t TableFacts) Key() []string {
	if t.PrimaryKey != nil {
		return t.PrimaryKey
	}
	return t.indexKey
}

// IdentityColumns returns the columns that the server logs of an old row.
func (t TableFacts) IdentityColumns() []string {
	switch t.Identity {
	case identityDefault:
		return t.PrimaryKey
	case identityIndex:
		return t.indexKey
	case IdentityFull:
		return t.Columns
	default:
		return nil
	}
}

// Logged returns the columns that the server logs of an old row, whichever partition it is in.
func (t TableFacts) Logged() []string {
	if t.Partitioned {
		return t.PrimaryKey
	}
	return t.IdentityColumns()
}

// WidenIdentityFix returns the fix for a spec that needs a column outside Logged.
func (t TableFacts) WidenIdentityFix() string {
	if t.Partitioned {
		return "Use only columns of the primary key."
	}
	return setIdentitySQL(t.Name.SQL(), "FULL")
}

func setIdentitySQL(table, identity string) string {
	return fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s;", table, identity)
}

// CheckFilter fails a row filter that uses a column which the server does not log.
func (t TableFacts) CheckFilter(checks *connectors.Checks, f Filter) {
	outside := sets.Without(f.Columns, t.Logged())
	if len(outside) > 0 {
		checks.Fail("where", t.WidenIdentityFix(), "The row filter of %s uses %s, outside its replica identity, "+
			"which makes the application's own UPDATE and DELETE fail.", t.Name, JoinNames(outside))
	}
}

// CheckIdentity fails a table if publishing it would break the application's updates and deletes,
// or if its changes could not be matched to its rows.
func (t TableFacts) CheckIdentity(checks *connectors.Checks, version int) {
	const (
		name       = "replica_identity"
		breaks     = "once it is published, the application's own UPDATE and DELETE would fail"
		notPrimary = "is not its primary key, so its deletes would fail or have no key."
	)
	addKey := fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL())
	useKey := setIdentitySQL(t.Name.SQL(), "DEFAULT")
	useWholeRows := setIdentitySQL(t.Name.SQL(), "FULL")

	identity := t.IdentityColumns()
	generatedIdentity := sets.Intersection(identity, t.Generated)
	partitionedByIndex := t.Partitioned && t.Identity == identityIndex
	identityIsNotKey := partitionedByIndex || len(sets.Without(t.PrimaryKey, identity)) > 0
	switch {
	case t.Partitioned && t.PrimaryKey == nil:
		checks.Fail(name, addKey, "%s is partitioned and has no primary key that is checked at once. "+
			"A new partition would have no replica identity, and %s.", t.Name, breaks)
	case t.PrimaryKey != nil && identityIsNotKey:
		checks.Fail(name, useKey, "The replica identity of %s "+notPrimary, t.Name)
	case identity == nil && t.deferrableKey:
		checks.Fail(name, useWholeRows, "The primary key of %s is DEFERRABLE, so it is no replica identity: %s.",
			t.Name, breaks)
	case identity == nil:
		checks.Fail(name, useWholeRows, "%s has no primary key and no replica identity: %s. "+
			"Give it a primary key, or log whole rows.", t.Name, breaks)
	case len(sets.Intersection(t.Key(), t.Generated)) > 0:
		checks.Fail(name, "", "The key of %s has a generated column, which PostgreSQL does not send. "+
			"Give the table a key of ordinary columns.", t.Name)
	case len(generatedIdentity) > 0 && version >= 18:
		checks.Fail(name, useKey, "The replica identity of %s has the generated column %s: %s. Use a primary key instead.",
			t.Name, generatedIdentity[0], breaks)
	}
	for _, partition := range t.unfitPartitions {
		fix := setIdentitySQL(partition, "DEFAULT")
		checks.Fail(name, fix, "The replica identity of the partition %s "+notPrimary, partition)
	}
}

// JoinNames separates names by commas.
func JoinNames(names []string) string { return strings.Join(names, ", ") }

// QuoteNames returns names as a list of SQL identifiers.
func QuoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = connectors.QuoteIdentifier(name)
	}
	return JoinNames(quoted)
}
