package pgdb

import (
	"cmp"
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
)

// awaitWriters waits a little for the transactions that have written to some tables and are open now. Nothing queues behind it.
func (d *DB) awaitWriters(ctx context.Context, tables ...uint32) error {
	var open []string
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		var pid *int32
		if err := d.pool.QueryRow(ctx, `
			SELECT array_agg(DISTINCT virtualtransaction), min(pid) FROM pg_locks
			WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
				AND (relation = ANY($1) OR EXISTS (SELECT FROM pg_partition_ancestors(relation) WHERE relid::oid = ANY($1)))
				AND coalesce(virtualtransaction = ANY($2), true)`, tables, open).Scan(&open, &pid); err != nil || open == nil {
			return Explain(err)
		}
		if time.Now().After(deadline) {
			return connectors.Retry("An open transaction (pid %d) has written to a table that is to be added. Headgate goes on when it has ended.", *cmp.Or(pid, new(int32)))
		}
	}
}

// awaitAllOpen is awaitWriters for a standby, which cannot tell what the primary's transactions have written to.
func (d *DB) awaitAllOpen(ctx context.Context) error {
	then, err := ReadVisibility(ctx, d.pool)
	for now, deadline := then, time.Now().Add(time.Minute); err == nil && int32(now.Horizon-then.next) < 0; now, err = ReadVisibility(ctx, d.pool) {
		if time.Now().After(deadline) {
			return connectors.Retry("The transaction %d is open on the primary, and may have written to a table that is to be added. Headgate goes on when it has ended.", now.Horizon)
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
