package source

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// The preflight refuses a table whose replica identity is unfit for a publication, and DDL can make it so at any time afterwards.

// UnfitTables has an entry for each of the tables whose replica identity, or a partition's, lacks its primary key or
// is of no use to the publication. The entry is true if PostgreSQL then refuses the application's updates and deletes.
// It takes no lock on the tables.
func (d *Database) UnfitTables(ctx context.Context, publication string, tables []uint32) (map[uint32]bool, error) {
	rows, _ := d.pool.Query(ctx, `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM unnest($2::oid[]) oid
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_class p USING (oid) JOIN pg_inherits ON inhparent = p.oid WHERE p.relkind = 'p'
		), filters AS (
			SELECT prrelid AS root, array_agg(attname::text) AS columns
			FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid, regexp_matches(to_jsonb(r)->>'prqual', ':varattno (\d+)', 'g') used, pg_attribute
			WHERE p.pubname = $1 AND attrelid = prrelid AND attnum = used[1]::int GROUP BY prrelid
		), leaves AS MATERIALIZED (
			SELECT root, c.relreplident = 'f' AS whole, `+indexColumns("indisprimary")+` AS key,
				CASE c.relreplident WHEN 'd' THEN `+indexColumns("indisprimary")+` WHEN 'i' THEN `+indexColumns("indisreplident")+` END AS identity,
				CASE WHEN current_setting('server_version_num')::int >= 180000 THEN (
					SELECT array_agg(attname::text) FROM pg_attribute a WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND NOT (`+isSent+`)) END AS generated
			FROM tree JOIN pg_class c USING (oid) WHERE c.relkind = 'r'
		)
		SELECT root, bool_or(breaks) FROM leaves LEFT JOIN filters USING (root), LATERAL (
			SELECT CASE WHEN whole THEN generated IS NOT NULL ELSE identity IS NULL OR coalesce(identity && generated OR NOT identity @> columns, false) END) b(breaks)
		WHERE breaks OR NOT whole AND NOT identity @> key GROUP BY root`, publication, tables)
	unfit := map[uint32]bool{}
	var table uint32
	var breaksWrites bool
	_, err := pgx.ForEachRow(rows, []any{&table, &breaksWrites}, func() error {
		unfit[table] = breaksWrites
		return nil
	})
	return unfit, Explain(err)
}

// ExplainUnfit returns the preflight's words on a table's replica identity, with the SQL that mends it, or "" if it has none.
// where is the table's row filter in Headgate's own publication, or "".
func (d *Database) ExplainUnfit(ctx context.Context, publication string, table uint32, where string) (string, error) {
	var checks connectors.Checks
	judge := func(tx pgx.Tx) error {
		facts, err := readFacts(ctx, tx, []uint32{table})
		if err != nil || len(facts) == 0 {
			return err
		}
		facts[0].checkIdentity(&checks, majorVersion(tx.Conn().PgConn()))
		filters, err := readFilters(ctx, tx, publication)
		if _, published := filters[table]; err == nil && !published && where != "" && len(checks.Failed()) == 0 {
			filters[table], err = tryFilter(ctx, tx, facts[0].Table, where)
		}
		facts[0].checkFilter(&checks, filters[table])
		return err
	}
	inTransaction := d.briefly
	if where != "" { // Trying a filter takes a transaction that may write.
		inTransaction = d.alter
	}
	err := inTransaction(ctx, judge)
	return checks.Failed().String(), Explain(err)
}

// ProtectWrites takes out of Headgate's own publication each table for which it makes the application's writes fail, and
// returns those. The caller vouches that the name is its own. A table that is locked stays until the next call.
func (d *Database) ProtectWrites(ctx context.Context, publication string) (withdrawn []uint32, err error) {
	published, err := readFilters(ctx, d.pool, publication)
	if err != nil {
		return nil, Explain(err)
	}
	unfit, err := d.UnfitTables(ctx, publication, slices.Collect(maps.Keys(published)))
	for table, breaksWrites := range unfit {
		if !breaksWrites {
			continue
		}
		failure := d.alter(ctx, func(tx pgx.Tx) error { return unpublish(ctx, tx, publication, table) })
		if failure == nil {
			withdrawn = append(withdrawn, table)
		}
		err = errors.Join(err, failure)
	}
	return withdrawn, err
}

func unpublish(ctx context.Context, tx pgx.Tx, publication string, table uint32) error {
	var statement string
	if err := tx.QueryRow(ctx, `SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', $1::text, $2::oid::regclass)`, publication, table).Scan(&statement); err != nil {
		return err
	}
	return execDDL(ctx, tx, statement)
}

// Restore adds a table to Headgate's own publication again, with its row filter, unless that would break the application's writes.
func (d *Database) Restore(ctx context.Context, publication string, table uint32, where string) error {
	return d.alter(ctx, func(tx pgx.Tx) error { return d.publishTable(ctx, tx, publication, table, where, nil) })
}
