package pgdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// EstimateRows returns how many rows the server's statistics give each of the tables.
func (d *DB) EstimateRows(ctx context.Context, tables []uint32) (map[uint32]int64, error) {
	estimates, err := ReadRowEstimates(ctx, d.pool, tables)
	return estimates, Explain(err)
}

// ReadRowEstimates is EstimateRows on any connection.
func ReadRowEstimates(ctx context.Context, q Querier, tables []uint32) (map[uint32]int64, error) {
	estimates, err := SumOverLeaves(ctx, q, tables, `greatest(reltuples, pg_stat_get_live_tuples(oid))`)
	if err != nil {
		return nil, fmt.Errorf("estimate rows: %w", err)
	}
	const maxEstimate = 1 << 48 // This keeps sums of estimates from overflowing.
	for oid, count := range estimates {
		estimates[oid] = min(max(count, 0), maxEstimate)
	}
	return estimates, nil
}

// ReadTableBytes returns the size of each table. For one that is locked, it uses the statistics rather than wait.
func ReadTableBytes(ctx context.Context, q Querier, tables []uint32) (map[uint32]int64, error) {
	const size = `CASE WHEN oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock')
		THEN relpages * current_setting('block_size')::int8 ELSE pg_table_size(oid) END`
	sizes, err := SumOverLeaves(ctx, q, tables, size)
	if err != nil {
		return nil, fmt.Errorf("read table sizes: %w", err)
	}
	return sizes, nil
}

// SumOverLeaves adds up an expression over pg_class for each table, or for its partitions.
// It finds those by itself, because pg_partition_tree would lock them.
func SumOverLeaves(ctx context.Context, q Querier, tables []uint32, expression string) (map[uint32]int64, error) {
	rows, _ := q.Query(ctx, `
		WITH RECURSIVE tree(root, oid) AS (
			SELECT oid, oid FROM unnest($1::oid[]) oid
			UNION ALL SELECT root, inhrelid FROM tree JOIN pg_class p ON p.oid = tree.oid AND p.relkind = 'p'
				JOIN pg_inherits ON inhparent = tree.oid)
		SELECT root, coalesce(sum(`+expression+`), 0)::int8 FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r'
			GROUP BY root`, tables)
	sums := map[uint32]int64{}
	var oid uint32
	var sum int64
	_, err := pgx.ForEachRow(rows, []any{&oid, &sum}, func() error {
		sums[oid] = sum
		return nil
	})
	return sums, err
}
