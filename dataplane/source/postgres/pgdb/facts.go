package pgdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Values of pg_class.relreplident.
const (
	identityDefault = "d"
	IdentityFull    = "f"
	identityIndex   = "i"
)

// TableFacts is what the preflight judges a table by.
type TableFacts struct {
	Table
	Partitioned, Inherited            bool
	Identity                          string
	PrimaryKey, indexKey              []string
	Uniques                           []UniqueIndex
	deferrableKey                     bool
	columnNumbers                     []int16 // of columns
	Columns, Generated                []string
	oddPartitions, UnloggedPartitions []string
	Owned, SchemaUsable               bool
	// Unreadable lists the columns that the role may not read.
	Unreadable []string
	// KeySchemas lists the schemas that the role may not use, and that hold the type of a column of the key or its operators.
	KeySchemas  []string
	RowSecurity bool
	// partitions counts all that are below it.
	partitions int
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

// uniqueIndexes is a subquery for those of table c, as JSON.
const uniqueIndexes = `(SELECT json_agg(json_build_object('name', relname, 'deferrable', NOT indimmediate, 'columns', names, 'nullable', nullable))
	FROM pg_index i JOIN pg_class ON pg_class.oid = indexrelid, LATERAL (
		SELECT array_agg(attname), array_agg(attname) FILTER (WHERE NOT attnotnull AND to_jsonb(i)->>'indnullsnotdistinct' IS DISTINCT FROM 'true')
		FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])) columns(names, nullable)
	WHERE indrelid = c.oid AND (indisunique OR indisexclusion AND NOT indimmediate) AND indisvalid AND indpred IS NULL AND indexprs IS NULL)`

// keySchemas is a subquery for tableFacts.keySchemas of table c. To find a row by its key, we name each column's base type and that type's operators.
const keySchemas = `ARRAY(
	WITH RECURSIVE key(type) AS (
		SELECT atttypid FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])
		WHERE indrelid = c.oid AND (indisprimary OR indisreplident) AND indimmediate AND atttypid >= 16384
		UNION SELECT typbasetype FROM key JOIN pg_type t ON t.oid = key.type WHERE typtype = 'd')
	SELECT DISTINCT schema::regnamespace::text FROM key JOIN pg_type t ON t.oid = key.type AND typtype <> 'd', LATERAL (
		SELECT typnamespace UNION SELECT opcnamespace FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod
		WHERE amname = 'btree' AND opcdefault AND opcintype = key.type) named(schema)
	WHERE NOT has_schema_privilege(schema, 'USAGE'))`

// oddIdentity is true of a partition l whose replica identity may lack the primary key, or, from 18 on,
// holds a generated column, which makes the application's updates fail.
const oddIdentity = `(l.relreplident NOT IN ('d', 'f') OR l.relreplident = 'f' AND current_setting('server_version_num')::int >= 180000
	AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> ''))`

// ReadFacts describes those of the tables that exist, in the order given.
func ReadFacts(ctx context.Context, q Querier, tables []uint32) ([]TableFacts, error) {
	columns := func(condition string) string {
		return `ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND ` + condition + ` ORDER BY attnum)`
	}
	leaves := func(condition string) string {
		return `CASE WHEN c.relkind = 'p' THEN ARRAY(SELECT l.oid::regclass::text FROM pg_class l
			WHERE l.oid = ANY(ARRAY` + PartitionsSQL("c.oid") + `) AND l.relkind <> 'p' AND ` + condition + `) END`
	}
	rows, _ := q.Query(ctx, `
		SELECT c.oid, n.nspname, c.relname, c.relkind = 'p', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
			c.relreplident::text, `+indexColumns("indisprimary")+`, `+indexColumns("indisreplident")+`,
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
			`+columns("true")+`, `+columns("attgenerated <> ''")+`,
			`+leaves(oddIdentity)+`, `+leaves("l.relpersistence <> 'p'")+`,
			pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'), `+columns("NOT has_column_privilege(c.oid, attnum, 'SELECT')")+`,
			`+keySchemas+`, row_security_active(c.oid), (SELECT count(*) - 1 FROM `+PartitionsSQL("c.oid")+` tree),
			ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
			`+uniqueIndexes+`
		FROM unnest($1::oid[]) WITH ORDINALITY wanted(oid, position)
			JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
		ORDER BY position`, tables)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t TableFacts, err error) {
		err = row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.Partitioned, &t.Inherited,
			&t.Identity, &t.PrimaryKey, &t.indexKey, &t.deferrableKey, &t.Columns, &t.Generated,
			&t.oddPartitions, &t.UnloggedPartitions, &t.Owned, &t.SchemaUsable, &t.Unreadable,
			&t.KeySchemas, &t.RowSecurity, &t.partitions, &t.columnNumbers, &t.Uniques)
		return t, err
	})
}

func (t TableFacts) NumberedColumns() map[string]int16 {
	numbers := map[string]int16{}
	for i, number := range t.columnNumbers[:min(len(t.columnNumbers), len(t.Columns))] {
		numbers[t.Columns[i]] = number
	}
	return numbers
}

// lockTarget names the table for LOCK, which is to reach its partitions unless they are too many, and never its inheritance children.
func (t TableFacts) lockTarget() string {
	if t.Partitioned && t.partitions <= mostLocks {
		return t.Name.SQL()
	}
	return "ONLY " + t.Name.SQL()
}

// Key is Capture.Key.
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

// CheckIdentity fails a table if publishing it would break the application's updates and deletes,
// or if its changes could not be matched to its rows.
func (t TableFacts) CheckIdentity(checks *connectors.Checks, version int) {
	const name = "replica_identity"
	const breaks = "once it is published, the application's own UPDATE and DELETE would fail"
	setIdentity := func(table, identity string) string {
		return fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s;", table, identity)
	}
	addKey := fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL())
	generatedIdentity := Intersection(t.IdentityColumns(), t.Generated)

	switch {
	case t.Partitioned && t.PrimaryKey == nil:
		checks.Fail(name, addKey, "%s is partitioned and has no primary key that is checked at once. A new partition would have no replica identity, and %s.", t.Name, breaks)
	case t.PrimaryKey != nil && (len(Without(t.PrimaryKey, t.IdentityColumns())) > 0 || t.Partitioned && t.Identity == identityIndex):
		checks.Fail(name, setIdentity(t.Name.SQL(), "DEFAULT"), "The replica identity of %s is not its primary key, so its deletes would fail or have no key.", t.Name)
	case t.IdentityColumns() == nil && t.deferrableKey:
		checks.Fail(name, setIdentity(t.Name.SQL(), "FULL"), "The primary key of %s is DEFERRABLE, so it is no replica identity: %s.", t.Name, breaks)
	case t.IdentityColumns() == nil:
		checks.Fail(name, setIdentity(t.Name.SQL(), "FULL"), "%s has no primary key and no replica identity: %s. Give it a primary key, or log whole rows.", t.Name, breaks)
	case len(Intersection(t.Key(), t.Generated)) > 0:
		checks.Fail(name, "", "The key of %s has a generated column, which PostgreSQL does not send. Give the table a key of ordinary columns.", t.Name)
	case len(generatedIdentity) > 0 && version >= 18:
		checks.Fail(name, setIdentity(t.Name.SQL(), "DEFAULT"),
			"The replica identity of %s has the generated column %s: %s. Use a primary key instead.", t.Name, generatedIdentity[0], breaks)
	}
	for _, partition := range t.oddPartitions {
		checks.Fail(name, setIdentity(partition, "DEFAULT"), "The replica identity of the partition %s is not its primary key, so its deletes would fail or have no key.", partition)
	}
}

// Without returns the elements of some that all lacks.
func Without(some, all []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(name string) bool { return slices.Contains(all, name) })
}

func Intersection(a, b []string) []string { return Without(a, Without(a, b)) }

func JoinNames(names []string) string { return strings.Join(names, ", ") }

func QuoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = connectors.QuoteIdentifier(name)
	}
	return JoinNames(quoted)
}
