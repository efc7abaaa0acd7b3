package pgdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// The preflight refuses a table whose replica identity is unfit for a publication, but DDL can make a table unfit at
// any later time. This file finds such tables, and keeps the publication from breaking the application's writes.

// unfitTablesQuery takes the publication as $1, and as $2 a JSON object that gives each table's key by its OID.
// For each leaf, it compares the columns of the replica identity with those of the primary key, the given key and
// the row filter. From PostgreSQL 18 on, a generated column in the identity must also be published.
var unfitTablesQuery = `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM (SELECT jsonb_object_keys($2::jsonb)::oid) given(oid)
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_class p USING (oid) JOIN pg_inherits ON inhparent = p.oid
				WHERE p.relkind = 'p'
		), filters AS (
			SELECT prrelid AS root, array_agg(attname::text) AS columns
			FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid,
				regexp_matches(to_jsonb(r)->>'prqual', ':varattno (\d+)', 'g') used, pg_attribute
			WHERE p.pubname = $1 AND attrelid = prrelid AND attnum = used[1]::int GROUP BY prrelid
		), leaves AS MATERIALIZED (
			SELECT root, c.relreplident = 'f' AS whole, ` + indexColumns("indisprimary") + ` AS key,
				CASE c.relreplident WHEN 'd' THEN ` + indexColumns("indisprimary") + `
					WHEN 'i' THEN ` + indexColumns("indisreplident") + ` END AS identity,
				CASE WHEN current_setting('server_version_num')::int >= 180000 THEN (
					SELECT array_agg(attname::text) FROM pg_attribute a
						WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND NOT (` + isSent + `)) END AS generated
			FROM tree JOIN pg_class c USING (oid) WHERE c.relkind = 'r'
		)
		SELECT root, bool_or(breaks) FROM leaves LEFT JOIN filters USING (root), LATERAL (
			SELECT CASE WHEN whole THEN generated IS NOT NULL
				ELSE identity IS NULL OR coalesce(identity && generated OR NOT identity @> columns, false) END) b(breaks)
		WHERE breaks OR NOT whole AND NOT (identity @> coalesce(key, '{}')
			AND to_jsonb(identity) @> coalesce(nullif($2::jsonb->(root::text), 'null'), '[]'))
		GROUP BY root`

// UnfitTables has an entry for each of the tables whose replica identity, or that of a partition, lacks its primary
// key, lacks the key that is given for it, or is of no use to the publication. The entry is true if PostgreSQL then
// refuses the application's updates and deletes. It takes no lock on the tables.
func (d *DB) UnfitTables(ctx context.Context, publication string, keys map[uint32][]string) (map[uint32]bool, error) {
	rows, _ := d.pool.Query(ctx, unfitTablesQuery, publication, keys)
	unfit := map[uint32]bool{}
	var table uint32
	var breaksWrites bool
	_, err := pgx.ForEachRow(rows, []any{&table, &breaksWrites}, func() error {
		unfit[table] = breaksWrites
		return nil
	})
	if err != nil {
		return nil, explainStep("check replica identities", err)
	}
	return unfit, nil
}

// ExplainUnfit returns what the preflight would say of a table's replica identity, with the SQL that fixes it,
// or "" if nothing is wrong. where is the table's row filter in Headgate's own publication, or "".
func (d *DB) ExplainUnfit(ctx context.Context, publication string, table uint32, where string) (string, error) {
	inTransaction := d.inBriefTransaction
	if where != "" { // Trying a filter takes a transaction that may write.
		inTransaction = d.inDDLTransaction
	}
	var checks connectors.Checks
	err := inTransaction(ctx, "check table", func(tx pgx.Tx) error {
		facts, err := ReadFacts(ctx, tx, []uint32{table})
		if err != nil {
			return err
		}
		if len(facts) == 0 {
			return nil
		}
		return checkPublishable(ctx, tx, publication, facts[0], where, &checks)
	})
	return checks.Failed().String(), err
}

// checkPublishable checks a table's identity, and the filter that it has in a publication or would get there.
func checkPublishable(
	ctx context.Context, tx pgx.Tx, publication string, table TableFacts, where string, checks *connectors.Checks,
) error {
	table.CheckIdentity(checks, MajorVersion(tx.Conn().PgConn()))
	filters, err := ReadFilters(ctx, tx, publication)
	if err != nil {
		return err
	}
	filter, published := filters[table.OID]
	if !published && where != "" && len(checks.Failed()) == 0 {
		filter, err = TryFilter(ctx, tx, table.Table, where)
	}
	code := Code(err)
	if isInvalidSQL(err) || pgerrcode.IsFeatureNotSupported(code) {
		checks.Fail("where", "Correct its where in the spec.", "The source no longer takes the row filter of %s "+
			"(SQLSTATE %.5s): a column of it may have been dropped or renamed.", table.Name, code)
		return nil
	}
	if err != nil {
		return err
	}
	table.CheckFilter(checks, filter)
	return nil
}

// ProtectWrites removes from Headgate's own publication each table for which it makes the application's writes fail.
// It returns the tables that it has removed, even with an error. A table that is locked stays until the next call.
// The caller must be sure that the name is its own.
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
	if err != nil {
		return nil, err
	}
	var failures []error
	for table, breaksWrites := range unfit {
		if !breaksWrites {
			continue
		}
		if err := d.unpublish(ctx, publication, table); err != nil {
			failures = append(failures, err)
			continue
		}
		withdrawn = append(withdrawn, table)
	}
	return withdrawn, errors.Join(failures...)
}

func (d *DB) unpublish(ctx context.Context, publication string, table uint32) error {
	const query = `SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', $1::text, $2::oid::regclass)`
	return d.inDDLTransaction(ctx, "unpublish table", func(tx pgx.Tx) error {
		var statement string
		if err := tx.QueryRow(ctx, query, publication, table).Scan(&statement); err != nil {
			return fmt.Errorf("read table name: %w", err)
		}
		return ExecDDL(ctx, tx, statement)
	})
}

// Restore adds a table to Headgate's own publication again, with its row filter, unless that would break the
// application's writes.
func (d *DB) Restore(ctx context.Context, publication string, table uint32, where string) error {
	filters, err := ReadFilters(ctx, d.pool, publication)
	if err != nil {
		return Explain(err)
	}
	if _, published := filters[table]; published {
		return nil
	}
	err = d.inDDLTransaction(ctx, "publish table", func(tx pgx.Tx) error {
		return d.publishTable(ctx, tx, publication, table, where, nil)
	})
	if err != nil {
		return err
	}
	return d.awaitWriters(ctx, table) // A table with very many partitions is added without a lock on those.
}

// IsNarrowed reports whether a publication leaves out a kind of change, or sends partitions under their own names.
func (d *DB) IsNarrowed(ctx context.Context, publication string) (narrowed bool, err error) {
	const query = `SELECT NOT EXISTS (SELECT FROM pg_publication
		WHERE pubname = $1 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot)`
	err = d.pool.QueryRow(ctx, query, publication).Scan(&narrowed)
	return narrowed, explainStep("read publication options", err)
}
