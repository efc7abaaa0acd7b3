package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// notableWAL is how far a slot's retained WAL must exceed its lag before we look for the transaction that holds it.
const notableWAL = 16 << 20

// MeasureWAL reports what a slot costs the server. It returns zeros for a slot that is gone.
func (d *Database) MeasureWAL(ctx context.Context, slot string) (connectors.WAL, error) {
	wal := connectors.WAL{MeasuredAt: time.Now()}
	err := d.pool.QueryRow(ctx, `
		SELECT greatest(pg_current_wal_lsn() - confirmed_flush_lsn, 0)::int8, greatest(pg_current_wal_lsn() - restart_lsn, 0)::int8
		FROM pg_replication_slots WHERE slot_name = $1`, slot).Scan(&wal.LagBytes, &wal.RetainedWALBytes)
	if errors.Is(err, pgx.ErrNoRows) {
		return wal, nil
	}
	if err == nil && wal.RetainedWALBytes-wal.LagBytes > notableWAL {
		wal.OldestTransaction, err = d.transaction(ctx, "true")
	}
	return wal, Explain(err)
}

// blocker returns the transaction whose end a backend is waiting for, or nil.
func (d *Database) blocker(ctx context.Context, backend uint32) (*connectors.Transaction, error) {
	return d.transaction(ctx, fmt.Sprintf("xid IN (SELECT transactionid FROM pg_locks WHERE pid = %d AND NOT granted)", backend))
}

// transaction returns the oldest open transaction that has written and meets condition, or nil.
func (d *Database) transaction(ctx context.Context, condition string) (*connectors.Transaction, error) {
	var t connectors.Transaction
	var since *time.Time
	err := d.pool.QueryRow(ctx, `
		SELECT xid, pid, coalesce(role, ''), application, since FROM (
			SELECT backend_xid, pid, usename::text, application_name, xact_start FROM pg_stat_activity WHERE backend_xid IS NOT NULL
			UNION ALL SELECT transaction, 0, owner::text, gid, prepared FROM pg_prepared_xacts
		) t(xid, pid, role, application, since)
		WHERE `+condition+` ORDER BY age(xid) DESC LIMIT 1`).Scan(&t.XID, &t.PID, &t.Role, &t.Application, &since)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if since != nil && since.Year() > 2000 && since.Year() < 9999 {
		t.Since = *since
	}
	t.Role, t.Application = plainName(t.Role), plainName(t.Application)
	return &t, err
}

// plainName makes a name that the server gave fit to be stored, whatever the server is.
func plainName(name string) string { return fmt.Sprintf("%.63s", strings.ReplaceAll(name, "\x00", "")) }

func describe(t *connectors.Transaction) string {
	if t.PID == 0 {
		return fmt.Sprintf("the prepared transaction %q of role %q", t.Application, t.Role)
	}
	return fmt.Sprintf("the open transaction %d (pid %d, role %q, application %q)", t.XID, t.PID, t.Role, t.Application)
}

// Queued reports whether any session waits for a lock that backend holds.
func (d *Database) Queued(ctx context.Context, backend uint32) (queued bool, err error) {
	err = d.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY(pg_blocking_pids(pid)))`, backend).Scan(&queued)
	return queued, Explain(err)
}
