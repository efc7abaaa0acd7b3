package pgdb

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Capture is what decides whether, and under which key, a table's changes reach the stream.
type Capture struct {
	OID  uint32
	Name connectors.TableName
	// Key is the primary key, else the replica identity index, else empty. A deferrable primary key
	// does not count: two rows can share it in the middle of a transaction.
	Key []string
	// Entry names the catalog rows that publish all of the table's changes under its own name, and is
	// empty if none do. It changes when the table leaves the publication and comes back.
	Entry string
	// Stamp changes when the table has been without its primary key, or outside the schema by which it is published, even for a moment.
	Stamp       string
	Partitioned bool
}

// indexColumns is a subquery for the key columns of the valid, immediate index of table c that has flag set.
func indexColumns(flag string) string {
	return `(SELECT array_agg(a.attname::text ORDER BY k.n)
		FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, n), pg_attribute a
		WHERE i.indrelid = c.oid AND i.` + flag + ` AND i.indimmediate AND i.indisvalid
			AND k.n <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = k.attnum)`
}

// Captures describes those of the tables that still exist. It takes no lock on them, so it never
// waits behind the application's DDL.
func (d *DB) Captures(ctx context.Context, publication string, tables []uint32) (map[uint32]Capture, error) {
	version, err := d.version(ctx)
	if err != nil {
		return nil, Explain(err)
	}
	// entry is a subquery for the OID of the row by which publication p holds one of tables.
	entry := func(tables string) string {
		bySchema := "NULL"
		if version >= 15 {
			bySchema = `(SELECT min(s.oid) FROM pg_publication_namespace s JOIN pg_class t ON t.relnamespace = s.pnnspid
				WHERE s.pnpubid = p.oid AND t.oid IN ` + tables + `)`
		}
		return `CASE WHEN p.puballtables AND EXISTS ` + tables + ` THEN p.oid ELSE coalesce(
			(SELECT min(r.oid) FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid IN ` + tables + `), ` + bySchema + `) END`
	}
	moved := "NULL"
	if version >= 15 {
		moved = `(SELECT min(d.xmin::text) FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_namespace'::regclass
			AND EXISTS (SELECT FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid WHERE p.pubname = $1 AND pnnspid = c.relnamespace))`
	}
	const self, ancestors = `(SELECT c.oid)`, `(SELECT relid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid)`
	rows, _ := d.pool.Query(ctx, `
		SELECT c.oid, n.nspname, c.relname, c.relkind = 'p',
			coalesce(`+indexColumns("indisprimary")+`, `+indexColumns("indisreplident")+`),
			coalesce((
				SELECT CASE
					WHEN above IS NULL THEN `+entry(self)+`
					WHEN NOT p.pubviaroot THEN coalesce(`+entry(self)+`, above) END::text
				FROM pg_publication p, LATERAL (SELECT `+entry(ancestors)+`) a(above)
				WHERE p.pubname = $1 AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate
					AND c.relpersistence = 'p' AND (p.pubviaroot OR c.relkind <> 'p')
			), ''),
			concat((SELECT min(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), '/', `+moved+`)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = ANY($2)`, publication, tables)
	captures := make(map[uint32]Capture, len(tables))
	var c Capture
	_, err = pgx.ForEachRow(rows, []any{&c.OID, &c.Name.Schema, &c.Name.Name, &c.Partitioned, &c.Key, &c.Entry, &c.Stamp}, func() error {
		captures[c.OID], c = c, Capture{}
		return nil
	})
	return captures, Explain(err)
}
