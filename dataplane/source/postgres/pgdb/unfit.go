package pgdb

import (
	"context"
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// The preflight refuses a table whose replica identity is unfit for a publication, and DDL can make it so at any time afterwards.

// UnfitTables has an entry for each of the tables whose replica identity, or a partition's, lacks its primary key, lacks the
// key that is given for it, or is of no use to the publication. The entry is true if PostgreSQL then refuses the application's
// updates and deletes. It takes no lock on the tables.
func (d *DB) UnfitTables(ctx context.Context, publication string, keys map[uint32][]string) (map[uint32]bool, error) {
	rows, _ := d.pool.Query(ctx, `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM (SELECT jsonb_object_keys($2::jsonb)::oid) given(oid)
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
		WHERE breaks OR NOT whole AND NOT (identity @> coalesce(key, '{}') AND to_jsonb(identity) @> coalesce(nullif($2::jsonb->(root::text), 'null'), '[]'))
		GROUP BY root`, publication, keys)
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
func (d *DB) ExplainUnfit(ctx context.Context, publication string, table uint32, where string) (string, error) {
	var checks connectors.Checks
	judge := func(tx pgx.Tx) error {
		facts, err := ReadFacts(ctx, tx, []uint32{table})
		if err != nil || len(facts) == 0 {
			return err
		}
		facts[0].CheckIdentity(&checks, MajorVersion(tx.Conn().PgConn()))
		filters, err := ReadFilters(ctx, tx, publication)
		if _, published := filters[table]; err == nil && !published && where != "" && len(checks.Failed()) == 0 {
			filters[table], err = TryFilter(ctx, tx, facts[0].Table, where)
		}
		if code := Code(err); pgerrcode.IsSyntaxErrororAccessRuleViolation(code) || pgerrcode.IsDataException(code) || pgerrcode.IsFeatureNotSupported(code) {
			checks.Fail("where", "Correct its where in the spec.", "The source no longer takes the row filter of %s (SQLSTATE %.5s): a column of it may have been dropped or renamed.", facts[0].Name, code)
			return nil
		}
		facts[0].CheckFilter(&checks, filters[table])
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
func (d *DB) ProtectWrites(ctx context.Context, publication string) (withdrawn []uint32, err error) {
	published, err := ReadFilters(ctx, d.pool, publication)
	if err != nil {
		return nil, Explain(err)
	}
	keys := map[uint32][]string{}
	for table := range published {
		keys[table] = nil
	}
	unfit, err := d.UnfitTables(ctx, publication, keys)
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
	return ExecDDL(ctx, tx, statement)
}

// Restore adds a table to Headgate's own publication again, with its row filter, unless that would break the application's writes.
func (d *DB) Restore(ctx context.Context, publication string, table uint32, where string) error {
	published, err := ReadFilters(ctx, d.pool, publication)
	if _, has := published[table]; has || err != nil {
		return Explain(err)
	}
	if err := d.alter(ctx, func(tx pgx.Tx) error { return d.publishTable(ctx, tx, publication, table, where, nil) }); err != nil {
		return err
	}
	return d.awaitWriters(ctx, table) // A table with very many partitions is added without a lock on those.
}

// IsNarrowed reports whether a publication leaves out a kind of change, or sends partitions under their own names.
func (d *DB) IsNarrowed(ctx context.Context, publication string) (narrowed bool, err error) {
	err = d.pool.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM pg_publication WHERE pubname = $1 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot)`,
		publication).Scan(&narrowed)
	return narrowed, Explain(err)
}
