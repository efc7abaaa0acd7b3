package source

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/tenants"
)

// EstimateRows returns how many rows the server's statistics give each of the tables.
func (d *Database) EstimateRows(ctx context.Context, tables []uint32) (map[uint32]int64, error) {
	estimates, err := estimateRows(ctx, d.pool, tables)
	return estimates, Explain(err)
}

func estimateRows(ctx context.Context, q Querier, tables []uint32) (map[uint32]int64, error) {
	rows, _ := q.Query(ctx, `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM unnest($1::oid[]) oid
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_class p ON p.oid = tree.oid AND p.relkind = 'p' JOIN pg_inherits ON inhparent = tree.oid)
		SELECT root, sum(greatest(reltuples, pg_stat_get_live_tuples(oid)))::int8 FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r' GROUP BY root`, tables)
	estimates := map[uint32]int64{}
	var oid uint32
	var count int64
	_, err := pgx.ForEachRow(rows, []any{&oid, &count}, func() error {
		estimates[oid] = min(max(count, 0), 1<<48)
		return nil
	})
	return estimates, err
}

// tableSizes takes the statistics' word for a table that it would have to wait for.
func tableSizes(ctx context.Context, q Querier, tables []uint32) (map[uint32]tenants.Size, error) {
	rows, _ := q.Query(ctx, `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM unnest($1::oid[]) oid
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_class p ON p.oid = tree.oid AND p.relkind = 'p' JOIN pg_inherits ON inhparent = tree.oid)
		SELECT root, coalesce(sum(CASE WHEN oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock')
			THEN relpages * current_setting('block_size')::int8 ELSE pg_table_size(oid) END), 0)::int8
		FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r' GROUP BY root`, tables)
	sizes := map[uint32]tenants.Size{}
	var oid uint32
	var size int64
	_, err := pgx.ForEachRow(rows, []any{&oid, &size}, func() error {
		sizes[oid] = tenants.Size(size)
		return nil
	})
	return sizes, err
}
