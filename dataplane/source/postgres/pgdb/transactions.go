package pgdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// idleLimit has the server end a transaction, and free its locks, if this process freezes or is cut off.
const idleLimit = "SET LOCAL idle_in_transaction_session_timeout = '10s'"

// inDDLTransaction runs a step that changes a publication. It gives up rather than wait long for a lock.
func (d *DB) inDDLTransaction(ctx context.Context, step string, change func(pgx.Tx) error) error {
	err := pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{AccessMode: pgx.ReadWrite}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '2s'; "+idleLimit); err != nil {
			return fmt.Errorf("set timeouts: %w", err)
		}
		return change(tx)
	})
	if Code(err) == pgerrcode.LockNotAvailable {
		return connectors.Retry("Another session, such as a VACUUM or an open ALTER TABLE, holds a lock that the " +
			"publication needs. Headgate tries again until it ends.")
	}
	return explainStep(step, err)
}

// inBriefTransaction runs a step that reads. It gives up rather than wait for the application's DDL, or scan for long.
func (d *DB) inBriefTransaction(ctx context.Context, step string, read func(pgx.Tx) error) error {
	const timeouts = `SET LOCAL lock_timeout = '200ms'; SET LOCAL statement_timeout = '2s'; ` + idleLimit
	err := pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, timeouts); err != nil {
			return fmt.Errorf("set timeouts: %w", err)
		}
		return read(tx)
	})
	return explainStep(step, err)
}
