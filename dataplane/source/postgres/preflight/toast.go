package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"
)

// adviseOnLargeValues warns of the tables that keep values out of line (TOAST) and do not log whole
// rows. PostgreSQL does not send such a value with an update that leaves it unchanged.
func (p *preflight) adviseOnLargeValues(ctx context.Context, tables []source.SelectedTable) error {
	// A partitioned table's own identity says what the stream announces, and each partition's what is logged.
	// The size of a locked table is not waited for.
	rows, _ := p.conn.Query(ctx, `
		SELECT c.oid, ARRAY(SELECT l.oid::regclass::text FROM pg_class l WHERE l.oid = ANY(tree) AND l.relreplident <> 'f' ORDER BY l.oid)
		FROM pg_class c, LATERAL (SELECT ARRAY`+pgdb.PartitionsSQL("c.oid")+`) partitions(tree)
		WHERE c.oid = ANY($1) AND EXISTS (SELECT FROM pg_class l WHERE l.oid = ANY(tree) AND CASE
			WHEN l.reltoastrelid = 0 OR l.relreplident = 'f' THEN false
			WHEN l.reltoastrelid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock') THEN false
			ELSE pg_relation_size(l.reltoastrelid) > 0 END)
		-- From 18 on, a generated column in the replica identity makes the application's updates fail.
		AND (NOT $2 OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped AND attgenerated <> ''))`,
		oidsOf(tables), p.version >= 18)
	fixes := map[uint32][]string{}
	var oid uint32
	var relations []string
	_, err := pgx.ForEachRow(rows, []any{&oid, &relations}, func() error {
		for _, relation := range relations {
			fixes[oid] = append(fixes[oid], fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", relation))
		}
		return nil
	})
	for _, table := range tables {
		if fix := fixes[table.OID]; fix != nil {
			p.found.Checks.Warn("large_values", strings.Join(fix, " "),
				"%s has large (TOASTed) values, which PostgreSQL does not send with an update that leaves them unchanged. Unless it logs whole rows, such a record can lack one.", table.Name)
		}
	}
	if pgdb.IsLockConflict(err) { // this is only advice
		return nil
	}
	return err
}
