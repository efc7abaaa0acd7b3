package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Table names a table that a connector captures. The OID is what counts: the name can change.
type Table struct {
	OID  uint32
	Name connectors.TableName
}

// createPublication says ONLY, which leaves out inheritance children: publishing one that has no
// key would break the application's updates. Partitions are always included, under their root's name.
func createPublication(name string, tables []connectors.TableName) string {
	return fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true);", connectors.QuoteIdentifier(name), onlyList(tables))
}

func onlyList(tables []connectors.TableName) string {
	list := make([]string, len(tables))
	for i, table := range tables {
		list[i] = "ONLY " + table.SQL()
	}
	return strings.Join(list, ", ")
}

// HasPublication reports whether a publication exists.
func (d *Database) HasPublication(ctx context.Context, name string) (exists bool, err error) {
	err = d.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`, name).Scan(&exists)
	return exists, Explain(err)
}

// EnsurePublication publishes tables, unless an earlier call did. The caller vouches that the name
// is its own. The tables are checked again under the publication's locks, so that nothing done
// since the preflight can make it break the application's writes.
func (d *Database) EnsurePublication(ctx context.Context, name string, tables []Table) error {
	if exists, err := d.HasPublication(ctx, name); exists || err != nil {
		return err
	}
	return d.alter(ctx, func(tx pgx.Tx) error {
		facts, err := currentFacts(ctx, tx, tables)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, createPublication(name, namesOf(facts))); err != nil {
			return err
		}
		if facts, err = currentFacts(ctx, tx, tables); err != nil {
			return err
		}
		var checks connectors.Checks
		for _, table := range facts {
			table.checkIdentity(&checks, majorVersion(tx.Conn().PgConn()))
		}
		if failed := checks.Failed(); len(failed) > 0 {
			return connectors.Block("%s", failed)
		}
		return nil
	})
}

func currentFacts(ctx context.Context, tx pgx.Tx, tables []Table) ([]tableFacts, error) {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	facts, err := readFacts(ctx, tx, oids)
	if err != nil {
		return nil, err
	}
	for i, table := range tables {
		if i == len(facts) || facts[i].OID != table.OID {
			return nil, connectors.Block("The table %s was dropped after the connector was made. Delete the connector and make it again.", table.Name)
		}
	}
	return facts, nil
}

// DropPublication drops a publication. One that is already gone is a success.
func (d *Database) DropPublication(ctx context.Context, name string) error {
	return d.alter(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "DROP PUBLICATION IF EXISTS "+connectors.QuoteIdentifier(name))
		return err
	})
}

// alter runs DDL that gives up rather than wait long for a lock.
func (d *Database) alter(ctx context.Context, change func(pgx.Tx) error) error {
	err := pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{AccessMode: pgx.ReadWrite}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '2s'"); err != nil {
			return err
		}
		return change(tx)
	})
	if Code(err) == pgerrcode.LockNotAvailable {
		return connectors.Retry("Another session, such as a VACUUM or an open ALTER TABLE, holds a lock that the publication needs. Headgate tries again until it ends.")
	}
	return Explain(err)
}

// Published is the part of a table that a publication sends.
type Published struct {
	Columns   []string // nil for all but the generated ones
	RowFilter string   // SQL; empty for all rows
}

// ReadPublished returns what a publication sends of each table that it holds.
func ReadPublished(ctx context.Context, q Querier, publication string) (map[uint32]Published, error) {
	// PostgreSQL 14 has neither column. Before 18, attnames lists generated columns although they are not sent.
	rows, _ := q.Query(ctx, `
		SELECT c.oid, coalesce(j->>'rowfilter', ''), CASE WHEN j ? 'attnames' THEN ARRAY(
			SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND j->'attnames' ? attname::text
				AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000) ORDER BY attnum) END
		FROM pg_publication_tables t CROSS JOIN to_jsonb(t) j
			JOIN pg_namespace n ON n.nspname = t.schemaname
			JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
		WHERE t.pubname = $1`, publication)
	published := map[uint32]Published{}
	var oid uint32
	var p Published
	_, err := pgx.ForEachRow(rows, []any{&oid, &p.RowFilter, &p.Columns}, func() error {
		published[oid], p = p, Published{}
		return nil
	})
	return published, err
}
