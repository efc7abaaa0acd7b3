package pgdb

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

// TableMetadata is what the catalog shows of the ways in which a table's rows can change without events.
type TableMetadata struct {
	// Fingerprint changes whenever the rest does.
	Fingerprint string      `json:"fingerprint"`
	Columns     []Attribute `json:"columns"`
	// Leaves hold the rows: the table itself, or its partitions.
	Leaves []Leaf `json:"leaves"`
}

// Attribute is a column in the catalog.
type Attribute struct {
	ID      int16  `json:"id"`
	Name    string `json:"name"`
	Type    string `json:"type"`
	TypeOID uint32 `json:"typeOid"`
	Dropped bool   `json:"dropped,omitempty"`
	// Sent says that the publication sends it.
	Sent bool `json:"sent"`
	// Version is the transaction that last altered it.
	Version uint32 `json:"version,omitempty"`

	// These are set only by Attributes. Expression is the SQL of the column's default.
	Modifier   int32  `json:"-"`
	Required   bool   `json:"-"`
	Expression string `json:"-"`
	// Backfill is the text of the constant that the existing rows were given when the column was added.
	// A rewrite of the table clears it.
	Backfill *string `json:"-"`

	// The rest is set only in TableMetadata. Default is the OID of its default.
	Default uint32 `json:"default,omitempty"`
	// Filled says that it was added with a value for the rows that existed.
	Filled bool `json:"filled,omitempty"`
	// Labels has hashes of the enum labels and composite layouts that its values' text depends on.
	Labels []int32 `json:"labels,omitempty"`
	// LabelVersions is like Labels, but also differs after a change that has been undone.
	LabelVersions []int32 `json:"labelVersions,omitempty"`
}

// Leaf is a table that holds rows. Version and Attached are the transactions that last altered it,
// and made it a partition.
type Leaf struct {
	OID      uint32 `json:"oid"`
	File     uint32 `json:"file"`
	Version  uint32 `json:"version"`
	Attached uint32 `json:"attached,omitempty"`
	// Native says that it was created as a partition, and so never had rows outside its table.
	Native bool `json:"native,omitempty"`
	// Unfit says that it is a partition that is unlogged or foreign, or whose replica identity is unfit.
	Unfit bool `json:"odd,omitempty"`
}

// isSent is true of the attribute a if the publication $1 sends it. It reads the catalogs as JSON, because they lack
// prattrs before PostgreSQL 15 and pubgencols before 18.
const isSent = `NOT a.attisdropped AND coalesce(
	a.attnum::text = ANY(string_to_array((SELECT (SELECT string_agg(n, ' ')
		FROM jsonb_array_elements_text(nullif(to_jsonb(r)->'prattrs', 'null')) n)
		FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE p.pubname = $1 AND r.prrelid = a.attrelid),
			' ')),
	a.attgenerated = '' OR a.attgenerated = 's'
		AND coalesce((SELECT to_jsonb(p)->>'pubgencols' = 's' FROM pg_publication p WHERE pubname = $1), false))`

// createdAsPartition is true of a pg_inherits row i whose table was created as a partition, not attached later.
// ATTACH PARTITION rewrites the catalog rows of all ordinary columns, and leaves those of the system columns.
const createdAsPartition = `EXISTS (SELECT FROM pg_attribute s JOIN pg_attribute a USING (attrelid)
	WHERE attrelid = i.inhrelid AND s.attnum = -1 AND a.attnum > 0 AND NOT a.attisdropped AND a.xmin = s.xmin
		AND a.cmin = s.cmin)`

// attributesQuery takes the publication as $1 and the table as $2.
// A partitioned table holds no rows, so the value with which a column was added is found in its partitions.
const attributesQuery = `
		WITH RECURSIVE tree(oid) AS (
			SELECT $2::oid UNION ALL SELECT inhrelid FROM tree JOIN pg_class p USING (oid) JOIN pg_inherits ON inhparent = p.oid
				WHERE p.relkind = 'p'
		), backfills AS (
			SELECT attname, min(value) AS value
				FROM tree JOIN pg_attribute ON attrelid = oid, array_to_string(attmissingval, '') value
			WHERE atthasmissing GROUP BY attname HAVING count(DISTINCT value) = 1
		)
		SELECT attnum, attname, format_type(atttypid, atttypmod), atttypid, attisdropped, a.xmin, ` + isSent + `,
		atttypmod, attnotnull, coalesce((SELECT pg_get_expr(adbin, 0) FROM pg_attrdef
			WHERE adrelid = attrelid AND adnum = attnum AND attgenerated = ''), ''), backfills.value
		FROM pg_attribute a LEFT JOIN backfills USING (attname) WHERE attrelid = $2 AND attnum > 0 ORDER BY attnum`

// Attributes lists all columns that a table has ever had, in order. It takes no lock on the table.
func Attributes(ctx context.Context, q Querier, publication string, table uint32) ([]Attribute, error) {
	rows, _ := q.Query(ctx, attributesQuery, publication, table)
	attributes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (Attribute, error) {
		var a Attribute
		err := row.Scan(&a.ID, &a.Name, &a.Type, &a.TypeOID, &a.Dropped, &a.Version, &a.Sent,
			&a.Modifier, &a.Required, &a.Expression, &a.Backfill)
		return a, err
	})
	return attributes, explainStep("read columns", err)
}

// changedMetadataQuery builds each table's TableMetadata as JSON, and returns those whose hash has changed. It takes
// the publication as $1, the tables as $2, and their last fingerprints as $3. Its parts are:
//
//   - tree: each table's partitions, with the last transaction that changed the path to each (attached), and the
//     last that did so by ATTACH PARTITION (grafted).
//   - uses: the user-defined types of the columns, each with every type that it is built of.
//   - labels: for each of those types, hashes of the enum labels and composite layouts within it.
//   - leaves: each table's list of Leaf.
//   - filled: the columns that were added with a value for the existing rows.
//
// OFFSET 0 keeps the planner from building the JSON again for each use of it.
const changedMetadataQuery = `
		WITH RECURSIVE tree(root, oid, attached, grafted) AS (
			SELECT oid, oid, 0::int8, 0::int8 FROM unnest($2::oid[]) oid
			UNION ALL
			SELECT root, inhrelid, greatest(attached, i.xmin::text::int8),
				greatest(grafted, CASE WHEN NOT ` + createdAsPartition + ` THEN i.xmin::text::int8 END)
			FROM tree JOIN pg_class p ON p.oid = tree.oid AND p.relkind = 'p' JOIN pg_inherits i ON i.inhparent = tree.oid
		), uses(type, part) AS (
			SELECT DISTINCT atttypid, atttypid FROM pg_attribute WHERE attrelid = ANY($2) AND attnum > 0 AND atttypid >= 16384
			UNION
			SELECT type, inner_type FROM uses JOIN pg_type t ON t.oid = part, LATERAL (
				SELECT t.typbasetype UNION SELECT t.typelem UNION SELECT rngsubtype FROM pg_range
					WHERE t.oid IN (rngtypid, rngmultitypid)
				UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) parts(inner_type)
			WHERE inner_type >= 16384
		), labels AS (
			SELECT type, array_agg(hashtext(label) ORDER BY hashtext(label)) AS hashes,
				array_agg(hashtext(version) ORDER BY hashtext(version)) AS versions
			FROM uses JOIN pg_type t ON t.oid = part, LATERAL (
				SELECT e.oid || e.enumlabel, e.oid || ' ' || e.xmin FROM pg_enum e WHERE enumtypid = part
				UNION ALL SELECT string_agg(attnum::text, ' ' ORDER BY attnum) FILTER (WHERE NOT attisdropped), count(*)::text
					FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) l(label, version)
			WHERE label IS NOT NULL GROUP BY type
		), leaves AS (
			SELECT root, json_agg(json_build_object(
				'oid', l.oid::int8,
				'file', l.relfilenode::int8,
				'version', l.xmin::text::int8,
				'attached', attached,
				'native', grafted < t.xmin::text::int8,
				'odd', l.oid <> root AND (l.relpersistence <> 'p' OR l.relkind <> 'r' OR ` + unfitIdentity + `)
			) ORDER BY l.oid) AS list
			FROM tree JOIN pg_class l USING (oid) JOIN pg_type t ON t.oid = l.reltype WHERE l.relkind <> 'p' GROUP BY root
		), filled AS (
			SELECT root, array_agg(DISTINCT attname) AS names FROM tree JOIN pg_attribute ON attrelid = oid WHERE atthasmissing
				GROUP BY root
		)
		SELECT oid, md5(traits), traits FROM (
			SELECT c.oid, k.fingerprint, json_build_object('leaves', leaves.list, 'columns', (
				SELECT json_agg(json_build_object(
					'id', attnum,
					'name', attname,
					'type', format_type(atttypid, atttypmod),
					'typeOid', atttypid::int8,
					'sent', ` + isSent + `,
					'version', a.xmin::text::int8,
					'default', f.oid::int8,
					'filled', attname = ANY(filled.names),
					'labels', hashes,
					'labelVersions', versions
				) ORDER BY attnum)
				FROM pg_attribute a LEFT JOIN pg_attrdef f ON adrelid = attrelid AND adnum = attnum
					LEFT JOIN labels ON type = atttypid
				WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))::text AS traits
			FROM unnest($2::oid[], $3::text[]) k(oid, fingerprint) JOIN pg_class c USING (oid)
				LEFT JOIN leaves ON leaves.root = c.oid LEFT JOIN filled ON filled.root = c.oid OFFSET 0) described
		WHERE md5(traits) <> fingerprint`

// ChangedMetadata takes tables with the fingerprints last seen of them, and returns the metadata of
// those that exist and have another. It takes no lock on them.
func (d *DB) ChangedMetadata(
	ctx context.Context, publication string, known map[uint32]string,
) (map[uint32]TableMetadata, error) {
	var oids []uint32
	var fingerprints []string
	for oid, fingerprint := range known {
		oids = append(oids, oid)
		fingerprints = append(fingerprints, fingerprint)
	}
	rows, _ := d.pool.Query(ctx, changedMetadataQuery, publication, oids, fingerprints)
	changed := map[uint32]TableMetadata{}
	var oid uint32
	var fingerprint string
	var text []byte
	_, err := pgx.ForEachRow(rows, []any{&oid, &fingerprint, &text}, func() error {
		metadata := TableMetadata{Fingerprint: fingerprint}
		if err := json.Unmarshal(text, &metadata); err != nil {
			return err
		}
		if _, asked := known[oid]; asked { // The server is not trusted to answer only what it was asked.
			changed[oid] = metadata
		}
		return nil
	})
	if err != nil {
		return nil, explainStep("read table metadata", err)
	}
	return changed, nil
}
