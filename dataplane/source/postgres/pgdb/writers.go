package pgdb

import (
	"cmp"
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// writersQuery lists the transactions that hold a write lock on one of the tables $1, or on one of their partitions,
// and gives the pid of one. Unless $2 is null, it considers only the transactions in $2.
const writersQuery = `
			SELECT array_agg(DISTINCT virtualtransaction), min(pid) FROM pg_locks
			WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
				AND (relation = ANY($1) OR EXISTS (SELECT FROM pg_partition_ancestors(relation) WHERE relid::oid = ANY($1)))
				AND coalesce(virtualtransaction = ANY($2), true)`

// awaitWriters waits a few seconds for the transactions that have written to some tables and are open at the time of
// the call. It takes no lock, so the application does not queue behind it.
func (d *DB) awaitWriters(ctx context.Context, tables ...uint32) error {
	deadline := time.Now().Add(5 * time.Second)
	var open []string
	for {
		var pid *int32 // A prepared transaction has none.
		if err := d.pool.QueryRow(ctx, writersQuery, tables, open).Scan(&open, &pid); err != nil {
			return explainStep("list open writers", err)
		}
		if open == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return connectors.Retry("An open transaction (pid %d) has written to a table that is to be added. "+
				"Headgate goes on when it has ended.", *cmp.Or(pid, new(int32)))
		}
		if !retry.Sleep(ctx, 50*time.Millisecond) {
			return explainStep("wait for open writers", ctx.Err())
		}
	}
}

// awaitOpenTransactions is awaitWriters for a standby. That cannot tell what the primary's transactions have
// written to, so it waits for all that are open.
func (d *DB) awaitOpenTransactions(ctx context.Context) error {
	current, err := ReadVisibility(ctx, d.pool)
	if err != nil {
		return err
	}
	firstLater := current.next
	deadline := time.Now().Add(time.Minute)
	for xidPrecedes(current.Horizon, firstLater) {
		if time.Now().After(deadline) {
			return connectors.Retry("The transaction %d is open on the primary, and may have written to a table that "+
				"is to be added. Headgate goes on when it has ended.", current.Horizon)
		}
		if !retry.Sleep(ctx, 100*time.Millisecond) {
			return explainStep("wait for open transactions", ctx.Err())
		}
		current, err = ReadVisibility(ctx, d.pool)
		if err != nil {
			return err
		}
	}
	return nil
}
