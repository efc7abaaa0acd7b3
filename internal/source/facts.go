package source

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
	identityFull    = "f"
	identityIndex   = "i"
)

// tableFacts is what the preflight judges a table by.
type tableFacts struct {
	Table
	partitioned, inherited            bool
	identity                          string
	primaryKey, indexKey              []string
	uniques                           [][]string
	deferrableKey                     bool
	columnNumbers                     []int16 // of columns
	columns, generated                []string
	oddPartitions, unloggedPartitions []string
	owned, schemaUsable, readable     bool
	rowSecurity                       bool
}

// oddIdentity is true of a partition l whose replica identity may lack the primary key, or, from 18 on,
// holds a generated column, which makes the application's updates fail.
const oddIdentity = `(l.relreplident NOT IN ('d', 'f') OR l.relreplident = 'f' AND current_setting('server_version_num')::int >= 180000
	AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = l.oid AND NOT attisdropped AND attgenerated <> ''))`

// readFacts describes those of the tables that exist, in the order given.
func readFacts(ctx context.Context, q Querier, tables []uint32) ([]tableFacts, error) {
	columns := func(condition string) string {
		return `ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND ` + condition + ` ORDER BY attnum)`
	}
	leaves := func(condition string) string {
		return `CASE WHEN c.relkind = 'p' THEN ARRAY(SELECT l.oid::regclass::text FROM pg_partition_tree(c.oid) t
			JOIN pg_class l ON l.oid = t.relid WHERE t.isleaf AND ` + condition + `) END`
	}
	rows, _ := q.Query(ctx, `
		SELECT c.oid, n.nspname, c.relname, c.relkind = 'p', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
			c.relreplident::text, `+indexColumns("indisprimary")+`, `+indexColumns("indisreplident")+`,
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
			`+columns("true")+`, `+columns("attgenerated <> ''")+`,
			`+leaves(oddIdentity)+`, `+leaves("l.relpersistence <> 'p'")+`,
			pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'), has_table_privilege(c.oid, 'SELECT'),
			row_security_active(c.oid),
			ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
			(SELECT json_agg(ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY((indkey::int2[])[:indnkeyatts - 1])))
				FROM pg_index WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL)
		FROM unnest($1::oid[]) WITH ORDINALITY wanted(oid, position)
			JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
		ORDER BY position`, tables)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t tableFacts, err error) {
		err = row.Scan(&t.OID, &t.Name.Schema, &t.Name.Name, &t.partitioned, &t.inherited,
			&t.identity, &t.primaryKey, &t.indexKey, &t.deferrableKey, &t.columns, &t.generated,
			&t.oddPartitions, &t.unloggedPartitions, &t.owned, &t.schemaUsable, &t.readable, &t.rowSecurity, &t.columnNumbers, &t.uniques)
		return t, err
	})
}

func (t tableFacts) numberedColumns() map[string]int16 {
	numbers := map[string]int16{}
	for i, number := range t.columnNumbers[:min(len(t.columnNumbers), len(t.columns))] {
		numbers[t.columns[i]] = number
	}
	return numbers
}

func namesOf(tables []tableFacts) []connectors.TableName {
	names := make([]connectors.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	return names
}

// relation names the table for a statement that is to reach its partitions and not its inheritance children.
func (t tableFacts) relation() string {
	if t.partitioned {
		return t.Name.SQL()
	}
	return "ONLY " + t.Name.SQL()
}

// key is Capture.Key.
func (t tableFacts) key() []string {
	if t.primaryKey != nil {
		return t.primaryKey
	}
	return t.indexKey
}

// identityColumns returns the columns that the server logs of an old row.
func (t tableFacts) identityColumns() []string {
	switch t.identity {
	case identityDefault:
		return t.primaryKey
	case identityIndex:
		return t.indexKey
	case identityFull:
		return t.columns
	default:
		return nil
	}
}

// checkIdentity fails a table if publishing it would break the application's updates and deletes,
// or if its changes could not be matched to its rows.
func (t tableFacts) checkIdentity(checks *connectors.Checks, version int) {
	const name = "replica_identity"
	const breaks = "once it is published, the application's own UPDATE and DELETE would fail"
	setIdentity := func(table, identity string) string {
		return fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s;", table, identity)
	}
	addKey := fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL())
	generatedIdentity := common(t.identityColumns(), t.generated)

	switch {
	case t.partitioned && t.primaryKey == nil:
		checks.Fail(name, addKey, "%s is partitioned and has no primary key that is checked at once. A new partition would have no replica identity, and %s.", t.Name, breaks)
	case t.primaryKey != nil && (len(missing(t.primaryKey, t.identityColumns())) > 0 || t.partitioned && t.identity == identityIndex):
		checks.Fail(name, setIdentity(t.Name.SQL(), "DEFAULT"), "The replica identity of %s is not its primary key, so its deletes would fail or have no key.", t.Name)
	case t.identityColumns() == nil && t.deferrableKey:
		checks.Fail(name, setIdentity(t.Name.SQL(), "FULL"), "The primary key of %s is DEFERRABLE, so it is no replica identity: %s.", t.Name, breaks)
	case t.identityColumns() == nil:
		checks.Fail(name, setIdentity(t.Name.SQL(), "FULL"), "%s has no primary key and no replica identity: %s. Give it a primary key, or log whole rows.", t.Name, breaks)
	case len(common(t.key(), t.generated)) > 0:
		checks.Fail(name, "", "The key of %s has a generated column, which PostgreSQL does not send. Give the table a key of ordinary columns.", t.Name)
	case len(generatedIdentity) > 0 && version >= 18:
		checks.Fail(name, setIdentity(t.Name.SQL(), "DEFAULT"),
			"The replica identity of %s has the generated column %s: %s. Use a primary key instead.", t.Name, generatedIdentity[0], breaks)
	}
	for _, partition := range t.oddPartitions {
		checks.Fail(name, setIdentity(partition, "DEFAULT"), "The replica identity of the partition %s is not its primary key, so its deletes would fail or have no key.", partition)
	}
}

// missing returns the elements of some that all lacks.
func missing(some, all []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(name string) bool { return slices.Contains(all, name) })
}

func common(a, b []string) []string { return missing(a, missing(a, b)) }

func list(names []string) string { return strings.Join(names, ", ") }
