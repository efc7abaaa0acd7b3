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
	// Revision changes when the table has been without its primary key, or outside the schema by which it is
	// published, even for a moment.
	Revision    string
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
	version, err := d.majorVersion(ctx)
	if err != nil {
		return nil, err
	}
	rows, _ := d.pool.Query(ctx, capturesQuery(version), publication, tables)
	captures := make(map[uint32]Capture, len(tables))
	var c Capture
	fields := []any{&c.OID, &c.Name.Schema, &c.Name.Name, &c.Partitioned, &c.Key, &c.Entry, &c.Revision}
	_, err = pgx.ForEachRow(rows, fields, func() error {
		captures[c.OID] = c
		c = Capture{}
		return nil
	})
	if err != nil {
		return nil, explainStep("read captured tables", err)
	}
	return captures, nil
}

// capturesQuery returns a query that takes the publication as $1 and the tables as $2. If a table's ancestor is
// published, the table's changes have its own name only without publish_via_partition_root.
func capturesQuery(version int) string {
	ownEntry := entrySQL(version, `(SELECT c.oid)`)
	ancestorEntry := entrySQL(version, `(SELECT relid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid)`)
	// lastMove is the transaction that put the table in its schema, if that whole schema is published.
	lastMove := "NULL"
	if version >= 15 {
		lastMove = `(SELECT min(d.xmin::text) FROM pg_depend d
			WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_namespace'::regclass
				AND EXISTS (SELECT FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid
					WHERE p.pubname = $1 AND pnnspid = c.relnamespace))`
	}
	return `
		SELECT c.oid, n.nspname, c.relname, c.relkind = 'p',
			coalesce(` + indexColumns("indisprimary") + `, ` + indexColumns("indisreplident") + `),
			coalesce((
				SELECT CASE
					WHEN above IS NULL THEN ` + ownEntry + `
					WHEN NOT p.pubviaroot THEN coalesce(` + ownEntry + `, above) END::text
				FROM pg_publication p, LATERAL (SELECT ` + ancestorEntry + `) a(above)
				WHERE p.pubname = $1 AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate
					AND c.relpersistence = 'p' AND (p.pubviaroot OR c.relkind <> 'p')
			), ''),
			concat((SELECT min(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), '/', ` + lastMove + `)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = ANY($2)`
}

// entrySQL returns an expression for the OID of the catalog row by which the publication p holds one of the tables
// that a subquery gives. Whole schemas can be published from PostgreSQL 15 on.
func entrySQL(version int, tables string) string {
	bySchema := "NULL"
	if version >= 15 {
		bySchema = `(SELECT min(s.oid) FROM pg_publication_namespace s JOIN pg_class t ON t.relnamespace = s.pnnspid
			WHERE s.pnpubid = p.oid AND t.oid IN ` + tables + `)`
	}
	return `CASE WHEN p.puballtables AND EXISTS ` + tables + ` THEN p.oid ELSE coalesce(
		(SELECT min(r.oid) FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid IN ` + tables + `),
		` + bySchema + `) END`
}
