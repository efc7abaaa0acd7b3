package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// largeValuesQuery finds those of the tables $1 that have TOASTed values and do not log whole rows. For each, it lists
// the relations that need REPLICA IDENTITY FULL: a partitioned table's own identity decides what the stream announces,
// and each partition's decides what is logged. It does not wait for the size of a locked table.
var largeValuesQuery = `
		SELECT c.oid, ARRAY(SELECT l.oid::regclass::text FROM pg_class l WHERE l.oid = ANY(tree) AND l.relreplident <> 'f'
			ORDER BY l.oid)
		FROM pg_class c, LATERAL (SELECT ARRAY` + pgdb.PartitionsSQL("c.oid") + `) partitions(tree)
		WHERE c.oid = ANY($1) AND EXISTS (SELECT FROM pg_class l WHERE l.oid = ANY(tree) AND CASE
			WHEN l.reltoastrelid = 0 OR l.relreplident = 'f' THEN false
			WHEN l.reltoastrelid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock') THEN false
			ELSE pg_relation_size(l.reltoastrelid) > 0 END)
		-- From 18 on, a generated column in the replica identity makes the application's updates fail.
		AND (NOT $2
			OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped AND attgenerated <> ''))`

// adviseOnLargeValues warns of the tables that keep values out of line (TOAST) and do not log whole
// rows. PostgreSQL does not send such a value with an update that leaves it unchanged.
func (p *preflight) adviseOnLargeValues(ctx context.Context, tables []source.SelectedTable) error {
	rows, _ := p.conn.Query(ctx, largeValuesQuery, oidsOf(tables), p.version >= 18)
	fixes := map[uint32][]string{}
	var oid uint32
	var relations []string
	_, err := pgx.ForEachRow(rows, []any{&oid, &relations}, func() error {
		for _, relation := range relations {
			fixes[oid] = append(fixes[oid], fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", relation))
		}
		return nil
	})
	// This is only advice, so after a lock conflict it makes do with the rows that it has.
	if err != nil && !pgdb.IsLockConflict(err) {
		return fmt.Errorf("find large values: %w", err)
	}
	for _, table := range tables {
		if fix := fixes[pgdb.OID(table.ID)]; fix != nil {
			p.Warn("large_values", strings.Join(fix, " "),
				"%s has large (TOASTed) values, which PostgreSQL does not send with an update that leaves them "+
					"unchanged. Unless it logs whole rows, such a record can lack one.", table.Name)
		}
	}
	return nil
}
