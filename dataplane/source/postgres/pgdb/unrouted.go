package pgdb

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Unrouted returns a fingerprint of the tables that the spec's entries match and that are not among
// routed, or "" if there are none. It changes with whatever the preflight is likely to refuse one for.
func (d *DB) Unrouted(ctx context.Context, entries []connectors.TableEntry, exclusions []string, routed []uint32) (string, error) {
	var schemas, names, exact, wildcards []string
	for _, entry := range entries {
		pattern, _ := connectors.ParsePattern(entry.Name)
		if table, is := pattern.Exact(); is {
			exact = append(exact, table.Schema+"."+table.Name)
		} else {
			schema, name := pattern.Like()
			schemas, names, wildcards = append(schemas, schema), append(names, name), append(wildcards, entry.Name)
		}
	}
	rows, _ := d.pool.Query(ctx, `
		SELECT n.nspname, c.relname, named, concat_ws(' ', c.oid, c.xmin, (SELECT count(*) FROM pg_index WHERE indrelid = c.oid),
			(SELECT count(*) FROM pg_publication_rel WHERE prrelid = c.oid))
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (SELECT n.nspname || '.' || c.relname IN (SELECT unnest($2::text[]))) e(named)
		WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384 AND c.oid NOT IN (SELECT unnest($1::oid[]))
			AND (named OR NOT c.relispartition AND EXISTS (SELECT FROM unnest($3::text[], $4::text[]) p(schema, name) WHERE n.nspname LIKE p.schema AND c.relname LIKE p.name))`,
		routed, exact, schemas, names)
	matches, excluded := connectors.MatchesAny(wildcards), connectors.MatchesAny(exclusions)
	var (
		table       connectors.TableName
		named       bool
		state       string
		fingerprint uint64
	)
	_, err := pgx.ForEachRow(rows, []any{&table.Schema, &table.Name, &named, &state}, func() error {
		if named || matches(table) && !excluded(table) {
			fingerprint += 1<<32 + uint64(crc32.ChecksumIEEE([]byte(state)))
		}
		return nil
	})
	return strings.TrimPrefix(fmt.Sprint(fingerprint), "0"), Explain(err)
}
