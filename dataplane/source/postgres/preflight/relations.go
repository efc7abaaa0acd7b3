package preflight

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const relationsQuery = `
		SELECT c.oid, n.nspname, c.relname, c.relkind IN ('r', 'p'), c.relpersistence = 'p',
			CASE WHEN c.relispartition THEN ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid) END
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND n.nspname !~ '^(pg_|information_schema$)'
		ORDER BY 2, 3`

// listRelations returns the tables and views that a spec's entries could name.
func (p *preflight) listRelations(ctx context.Context) ([]match.Relation, error) {
	rows, _ := p.conn.Query(ctx, relationsQuery)
	count := 0
	relations, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (match.Relation, error) {
		var r match.Relation
		count++
		if count > inspection.MaxRelations {
			return r, inspection.TooManyRelations()
		}
		var oid uint32
		var ancestors []uint32
		var logged bool
		if err := row.Scan(&oid, &r.Name.Schema, &r.Name.Name, &r.IsTable, &logged, &ancestors); err != nil {
			return r, err
		}
		r.ID = pgdb.TableID(oid)
		for _, ancestor := range ancestors {
			r.Ancestors = append(r.Ancestors, pgdb.TableID(ancestor))
		}
		if !logged {
			r.Unlogged = &match.Obstacle{
				Predicate: "is UNLOGGED, so its changes are not in the WAL",
				Fix:       setLoggedSQL(r.Name.SQL()),
			}
		}
		return r, nil
	})
	if err != nil {
		return nil, fmt.Errorf("list tables: %w", err)
	}
	return relations, nil
}

func setLoggedSQL(table string) string { return fmt.Sprintf("ALTER TABLE %s SET LOGGED;", table) }
