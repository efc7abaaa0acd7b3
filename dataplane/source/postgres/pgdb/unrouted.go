package pgdb

import (
	"context"
	"hash/crc32"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// unroutedQuery lists the tables other than $1 that have one of the names $2, or are like one of the pairs of
// patterns in $3 and $4. The last column changes when a table is altered, indexed or published.
const unroutedQuery = `
		SELECT n.nspname, c.relname, named,
			concat_ws(' ', c.oid, c.xmin, (SELECT count(*) FROM pg_index WHERE indrelid = c.oid),
			(SELECT count(*) FROM pg_publication_rel WHERE prrelid = c.oid))
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
			LATERAL (SELECT n.nspname || '.' || c.relname IN (SELECT unnest($2::text[]))) e(named)
		WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384
			AND c.oid NOT IN (SELECT unnest($1::oid[]))
			AND (named OR NOT c.relispartition AND EXISTS (SELECT FROM unnest($3::text[], $4::text[]) p(schema, name)
				WHERE n.nspname LIKE p.schema AND c.relname LIKE p.name))`

// Unrouted returns a fingerprint of the tables that the spec's entries match and that are not among routed,
// or "" if there are none. It changes whenever the preflight's verdict on one of them is likely to change.
func (d *DB) Unrouted(
	ctx context.Context, entries []connectors.TableEntry, exclusions []string, routed []uint32,
) (string, error) {
	var syntax connectors.Syntax // The zero value is PostgreSQL's.
	var exactNames, wildcards, likeSchemas, likeNames []string
	for _, entry := range entries {
		pattern, _ := syntax.ParsePattern(entry.Name)
		if table, isExact := pattern.Exact(); isExact {
			exactNames = append(exactNames, table.Schema+"."+table.Name)
			continue
		}
		schema, name := pattern.Like()
		likeSchemas = append(likeSchemas, schema)
		likeNames = append(likeNames, name)
		wildcards = append(wildcards, entry.Name)
	}
	matches := syntax.MatchesAny(wildcards)
	excluded := syntax.MatchesAny(exclusions)

	rows, _ := d.pool.Query(ctx, unroutedQuery, routed, exactNames, likeSchemas, likeNames)
	var (
		table       connectors.TableName
		named       bool
		state       string
		fingerprint uint64
	)
	_, err := pgx.ForEachRow(rows, []any{&table.Schema, &table.Name, &named, &state}, func() error {
		matched := matches(table) && !excluded(table)
		if named || matched {
			// A sum does not depend on the order of the rows. The high bit keeps any term from being 0.
			fingerprint += 1<<32 + uint64(crc32.ChecksumIEEE([]byte(state)))
		}
		return nil
	})
	if err != nil {
		return "", explainStep("list matching tables", err)
	}
	if fingerprint == 0 {
		return "", nil
	}
	return strconv.FormatUint(fingerprint, 10), nil
}
