package pgdb

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Filter is a row filter as the server has parsed it. The zero filter passes all rows.
type Filter struct {
	// text is the parse tree without positions, so that equal conditions have equal texts.
	text    string
	Columns []string
}

// filtersQuery takes a publication. The catalog has a filter's columns only inside its parse tree. That also holds
// each part's position in the original statement, which the query removes.
const filtersQuery = `
		SELECT prrelid, coalesce(regexp_replace(tree, ' :\w*location -?\d+| :list_(start|end) -?\d+', '', 'g'), ''), ARRAY(
			SELECT DISTINCT attname::text FROM regexp_matches(tree, ':varattno (\d+)', 'g') used
				JOIN pg_attribute ON attrelid = prrelid AND attnum = used[1]::int)
		FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid,
			LATERAL (SELECT to_jsonb(r)->>'prqual') qual(tree)
		WHERE p.pubname = $1`

// ReadFilters has an entry for each table that a publication lists by name.
func ReadFilters(ctx context.Context, q Querier, publication string) (map[uint32]Filter, error) {
	rows, _ := q.Query(ctx, filtersQuery, publication)
	filters := map[uint32]Filter{}
	var table uint32
	var filter Filter
	_, err := pgx.ForEachRow(rows, []any{&table, &filter.text, &filter.Columns}, func() error {
		filters[table] = filter
		filter = Filter{}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read row filters: %w", err)
	}
	return filters, nil
}

// RowFilter returns the condition by which a publication filters a table's rows, or "".
func RowFilter(ctx context.Context, conn *pgx.Conn, publication string, table uint32) (condition string, err error) {
	if MajorVersion(conn.PgConn()) < 15 {
		return "", nil
	}
	// A filter does not count if the table's whole schema is published too.
	err = conn.QueryRow(ctx, `
		SELECT coalesce(min(pg_get_expr(prqual, prrelid)), '')
			FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
		WHERE pubname = $1 AND prrelid = $2 AND NOT EXISTS (SELECT FROM pg_publication_namespace
			WHERE pnpubid = p.oid AND pnnspid = c.relnamespace)`,
		publication, table).Scan(&condition)
	return condition, explainStep("read row filter", err)
}

// TrialName returns a random name for a publication that is to be rolled back.
func TrialName() string { return "headgate_trial_" + strings.ToLower(rand.Text()) }

// TryFilter has the server check a condition as a row filter, in a publication that it rolls back.
func TryFilter(ctx context.Context, outer pgx.Tx, table Table, where string) (Filter, error) {
	tx, err := outer.Begin(ctx)
	if err != nil {
		return Filter{}, fmt.Errorf("begin savepoint: %w", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // If it fails, so does all that follows on the connection.
	name := TrialName()
	if err := ExecDDL(ctx, tx, CreatePublicationSQL(name, PublicationEntrySQL(table.Name, where))); err != nil {
		return Filter{}, fmt.Errorf("try row filter: %w", err)
	}
	filters, err := ReadFilters(ctx, tx, name)
	if err != nil {
		return Filter{}, err
	}
	return filters[table.OID], nil
}

// PublishedPart is the part of a table that a publication sends.
type PublishedPart struct {
	Columns   []string // Nil stands for all but the generated ones.
	RowFilter string   // This is SQL, or empty for all rows.
}

// ReadPublished returns what a publication sends of each table that it holds.
func ReadPublished(ctx context.Context, q Querier, publication string) (map[uint32]PublishedPart, error) {
	// PostgreSQL 14 has neither rowfilter nor attnames, so the row is read as JSON.
	// Before 18, attnames lists generated columns although they are not sent.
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
		published[oid] = p
		p = PublishedPart{}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read published tables: %w", err)
	}
	return published, nil
}
