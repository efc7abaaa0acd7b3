package pgdb

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Filter is a row filter as the server has parsed it. The zero filter passes all rows.
type Filter struct {
	text    string
	Columns []string
}

// ReadFilters has an entry for each table that a publication lists by name.
func ReadFilters(ctx context.Context, q Querier, publication string) (map[uint32]Filter, error) {
	// The catalog has the columns only inside the parsed expression, which also holds where in its statement each stood.
	rows, _ := q.Query(ctx, `
		SELECT prrelid, coalesce(regexp_replace(tree, ' :\w*location -?\d+| :list_(start|end) -?\d+', '', 'g'), ''), ARRAY(
			SELECT DISTINCT attname::text FROM regexp_matches(tree, ':varattno (\d+)', 'g') used JOIN pg_attribute ON attrelid = prrelid AND attnum = used[1]::int)
		FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid, LATERAL (SELECT to_jsonb(r)->>'prqual') qual(tree)
		WHERE p.pubname = $1`, publication)
	filters := map[uint32]Filter{}
	var table uint32
	var f Filter
	_, err := pgx.ForEachRow(rows, []any{&table, &f.text, &f.Columns}, func() error {
		filters[table], f = f, Filter{}
		return nil
	})
	return filters, err
}

// RowFilter returns the condition by which a publication filters a table's rows, or "".
func RowFilter(ctx context.Context, conn *pgx.Conn, publication string, table uint32) (condition string, err error) {
	if MajorVersion(conn.PgConn()) < 15 {
		return "", nil
	}
	// A filter does not count if the table's whole schema is published too.
	err = conn.QueryRow(ctx, `
		SELECT coalesce(min(pg_get_expr(prqual, prrelid)), '') FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
		WHERE pubname = $1 AND prrelid = $2 AND NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = c.relnamespace)`,
		publication, table).Scan(&condition)
	return condition, Explain(err)
}

// TrialName is for a publication that is rolled back.
func TrialName() string { return "headgate_trial_" + strings.ToLower(rand.Text()) }

// TryFilter has the server judge a condition as a row filter, in a publication that it rolls back.
func TryFilter(ctx context.Context, outer pgx.Tx, table Table, where string) (Filter, error) {
	tx, err := outer.Begin(ctx)
	if err != nil {
		return Filter{}, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // If it fails, so does all that follows on the connection.
	name := TrialName()
	if err := ExecDDL(ctx, tx, CreatePublicationSQL(name, PublicationEntrySQL(table.Name, where))); err != nil {
		return Filter{}, err
	}
	filters, err := ReadFilters(ctx, tx, name)
	return filters[table.OID], err
}

// Logged returns the columns that the server logs of an old row, whichever partition it is in.
func (t TableFacts) Logged() []string {
	if t.Partitioned {
		return t.PrimaryKey
	}
	return t.IdentityColumns()
}

func (t TableFacts) LogMore() string {
	if t.Partitioned {
		return "Use only columns of the primary key."
	}
	return fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", t.Name.SQL())
}

func (t TableFacts) CheckFilter(checks *connectors.Checks, f Filter) {
	if outside := Without(f.Columns, t.Logged()); len(outside) > 0 {
		checks.Fail("where", t.LogMore(), "The row filter of %s uses %s, outside its replica identity, which makes the application's own UPDATE and DELETE fail.", t.Name, JoinNames(outside))
	}
}

// PublishedPart is the part of a table that a publication sends.
type PublishedPart struct {
	Columns   []string // nil for all but the generated ones
	RowFilter string   // SQL; empty for all rows
}

// ReadPublished returns what a publication sends of each table that it holds.
func ReadPublished(ctx context.Context, q Querier, publication string) (map[uint32]PublishedPart, error) {
	// PostgreSQL 14 has neither column. Before 18, attnames lists generated columns although they are not sent.
	rows, _ := q.Query(ctx, `
		SELECT c.oid, coalesce(j->>'rowfilter', ''), CASE WHEN j ? 'attnames' THEN ARRAY(
			SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND j->'attnames' ? attname::text
				AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000) ORDER BY attnum) END
		FROM pg_publication_tables t CROSS JOIN to_jsonb(t) j
			JOIN pg_namespace n ON n.nspname = t.schemaname
			JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
		WHERE t.pubname = $1`, publication)
	published := map[uint32]PublishedPart{}
	var oid uint32
	var p PublishedPart
	_, err := pgx.ForEachRow(rows, []any{&oid, &p.RowFilter, &p.Columns}, func() error {
		published[oid], p = p, PublishedPart{}
		return nil
	})
	return published, err
}
