package pgdb

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

// TableMetadata is what the catalog shows of the ways in which a table's rows can change without events.
type TableMetadata struct {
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

	// These are not set in Traits. Expression is its default's.
	Modifier   int32  `json:"-"`
	Required   bool   `json:"-"`
	Expression string `json:"-"`
	// Backfill is the text of the constant that the rows which existed were given when it was added. A rewrite of the table clears it.
	Backfill *string `json:"-"`

	// The rest is set in Traits alone. Default is the OID of its default.
	Default uint32 `json:"default,omitempty"`
	// Filled says that it was added with a value for the rows that existed.
	Filled bool `json:"filled,omitempty"`
	// Labels stands for the enum labels and composite layouts that its values' text depends on.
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
	// Odd says that it is a partition whose changes are not logged with its key.
	Odd bool `json:"odd,omitempty"`
}

// isSent is true of the attribute a if the publication $1 sends it. The catalogs lack some of these columns before 15 and 18.
const isSent = `NOT a.attisdropped AND coalesce(
	a.attnum::text = ANY(string_to_array((SELECT (SELECT string_agg(n, ' ') FROM jsonb_array_elements_text(nullif(to_jsonb(r)->'prattrs', 'null')) n)
		FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE p.pubname = $1 AND r.prrelid = a.attrelid), ' ')),
	a.attgenerated = '' OR a.attgenerated = 's' AND coalesce((SELECT to_jsonb(p)->>'pubgencols' = 's' FROM pg_publication p WHERE pubname = $1), false))`

// bornAttached is true of a pg_inherits row i that came with its table: ATTACH PARTITION rewrites the
// catalog rows of all ordinary columns, and leaves those of the system columns.
const bornAttached = `EXISTS (SELECT FROM pg_attribute s JOIN pg_attribute a USING (attrelid)
	WHERE attrelid = i.inhrelid AND s.attnum = -1 AND a.attnum > 0 AND NOT a.attisdropped AND a.xmin = s.xmin AND a.cmin = s.cmin)`

// Attributes lists all columns that a table has ever had, in order. It takes no lock on the table.
func Attributes(ctx context.Context, q Querier, publication string, table uint32) ([]Attribute, error) {
	// A partitioned table holds no rows, so its partitions have the backfill.
	rows, _ := q.Query(ctx, `
		WITH RECURSIVE tree(oid) AS (
			SELECT $2::oid UNION ALL SELECT inhrelid FROM tree JOIN pg_class p USING (oid) JOIN pg_inherits ON inhparent = p.oid WHERE p.relkind = 'p'
		), backfills AS (
			SELECT attname, min(value) AS value FROM tree JOIN pg_attribute ON attrelid = oid, array_to_string(attmissingval, '') value
			WHERE atthasmissing GROUP BY attname HAVING count(DISTINCT value) = 1
		)
		SELECT attnum, attname, format_type(atttypid, atttypmod), atttypid, attisdropped, a.xmin, `+isSent+`,
		atttypmod, attnotnull, coalesce((SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND attgenerated = ''), ''), backfills.value
		FROM pg_attribute a LEFT JOIN backfills USING (attname) WHERE attrelid = $2 AND attnum > 0 ORDER BY attnum`, publication, table)
	attributes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (a Attribute, err error) {
		err = row.Scan(&a.ID, &a.Name, &a.Type, &a.TypeOID, &a.Dropped, &a.Version, &a.Sent, &a.Modifier, &a.Required, &a.Expression, &a.Backfill)
		return a, err
	})
	return attributes, Explain(err)
}

// ChangedTraits takes tables with the fingerprints last seen of them, and returns the traits of
// those that exist and have another. It takes no lock on them.
func (d *DB) ChangedTraits(ctx context.Context, publication string, known map[uint32]string) (map[uint32]TableMetadata, error) {
	var oids []uint32
	var fingerprints []string
	for oid, fingerprint := range known {
		oids, fingerprints = append(oids, oid), append(fingerprints, fingerprint)
	}
	rows, _ := d.pool.Query(ctx, `
		WITH RECURSIVE tree(root, oid, attached, grafted) AS (
			SELECT oid, oid, 0::int8, 0::int8 FROM unnest($2::oid[]) oid
			UNION ALL
			SELECT root, inhrelid, greatest(attached, i.xmin::text::int8), greatest(grafted, CASE WHEN NOT `+bornAttached+` THEN i.xmin::text::int8 END)
			FROM tree JOIN pg_class p ON p.oid = tree.oid AND p.relkind = 'p' JOIN pg_inherits i ON i.inhparent = tree.oid
		), uses(type, part) AS (
			SELECT DISTINCT atttypid, atttypid FROM pg_attribute WHERE attrelid = ANY($2) AND attnum > 0 AND atttypid >= 16384
			UNION
			SELECT type, inner_type FROM uses JOIN pg_type t ON t.oid = part, LATERAL (
				SELECT t.typbasetype UNION SELECT t.typelem UNION SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
				UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) parts(inner_type)
			WHERE inner_type >= 16384
		), labels AS (
			SELECT type, array_agg(hashtext(label) ORDER BY hashtext(label)) AS hashes, array_agg(hashtext(version) ORDER BY hashtext(version)) AS versions
			FROM uses JOIN pg_type t ON t.oid = part, LATERAL (
				SELECT e.oid || e.enumlabel, e.oid || ' ' || e.xmin FROM pg_enum e WHERE enumtypid = part
				UNION ALL SELECT string_agg(attnum::text, ' ' ORDER BY attnum) FILTER (WHERE NOT attisdropped), count(*)::text
					FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) l(label, version)
			WHERE label IS NOT NULL GROUP BY type
		), leaves AS (
			SELECT root, json_agg(json_build_object('oid', l.oid::int8, 'file', l.relfilenode::int8, 'version', l.xmin::text::int8, 'attached', attached,
				'native', grafted < t.xmin::text::int8, 'odd', l.oid <> root AND (l.relpersistence <> 'p' OR l.relkind <> 'r' OR `+oddIdentity+`)) ORDER BY l.oid) AS list
			FROM tree JOIN pg_class l USING (oid) JOIN pg_type t ON t.oid = l.reltype WHERE l.relkind <> 'p' GROUP BY root
		), filled AS (
			SELECT root, array_agg(DISTINCT attname) AS names FROM tree JOIN pg_attribute ON attrelid = oid WHERE atthasmissing GROUP BY root
		)
		SELECT oid, md5(traits), traits FROM (
			SELECT c.oid, k.fingerprint, json_build_object('leaves', leaves.list, 'columns', (
				SELECT json_agg(json_build_object('id', attnum, 'name', attname, 'type', format_type(atttypid, atttypmod), 'typeOid', atttypid::int8,
					'sent', `+isSent+`, 'version', a.xmin::text::int8, 'default', f.oid::int8, 'filled', attname = ANY(filled.names), 'labels', hashes, 'labelVersions', versions) ORDER BY attnum)
				FROM pg_attribute a LEFT JOIN pg_attrdef f ON adrelid = attrelid AND adnum = attnum LEFT JOIN labels ON type = atttypid
				WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))::text AS traits
			FROM unnest($2::oid[], $3::text[]) k(oid, fingerprint) JOIN pg_class c USING (oid)
				LEFT JOIN leaves ON leaves.root = c.oid LEFT JOIN filled ON filled.root = c.oid OFFSET 0) described
		WHERE md5(traits) <> fingerprint`, publication, oids, fingerprints)
	changed := map[uint32]TableMetadata{}
	var oid uint32
	var fingerprint string
	var text []byte
	_, err := pgx.ForEachRow(rows, []any{&oid, &fingerprint, &text}, func() error {
		traits := TableMetadata{Fingerprint: fingerprint}
		err := json.Unmarshal(text, &traits)
		if _, asked := known[oid]; asked {
			changed[oid] = traits
		}
		return err
	})
	return changed, Explain(err)
}
