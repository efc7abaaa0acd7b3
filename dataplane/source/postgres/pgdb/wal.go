package pgdb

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

// endOfWAL is an expression for how far the server has come.
const endOfWAL = `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END`

// ReadSlot reports what a slot costs the server, and which other slots lie idle there.
func (d *DB) ReadSlot(ctx context.Context, name string) (connectors.SlotReading, error) {
	reading := connectors.SlotReading{WAL: connectors.WAL{MeasuredAt: time.Now()}}
	slot, err := d.Slot(ctx, name)
	if reading.Gone, reading.Lost, reading.Confirmed = !slot.Exists, slot.Lost, uint64(slot.Confirmed); err != nil {
		return reading, err
	}

	const mostListed = 20
	rows, _ := d.pool.Query(ctx, `
		SELECT slot_name, greatest(`+endOfWAL+` - confirmed_flush_lsn, 0)::int8, greatest(`+endOfWAL+` - restart_lsn, 0)::int8
		FROM pg_replication_slots WHERE slot_name = $1 OR NOT active ORDER BY slot_name = $1 DESC, 3 DESC, 1 LIMIT $2`, name, 1+mostListed)
	var other connectors.ForeignSlot
	var lag int64
	_, err = pgx.ForEachRow(rows, []any{&other.Name, &lag, &other.RetainedWALBytes}, func() error {
		if other.Name == name && !slot.Lost {
			reading.LagBytes, reading.RetainedWALBytes = lag, other.RetainedWALBytes
		} else if other.Name != name && len(reading.Inactive) < mostListed {
			other.Name = plainName(other.Name)
			reading.Inactive = append(reading.Inactive, other)
		}
		return nil
	})
	if err == nil && reading.RetainedWALBytes-reading.LagBytes > notableWAL {
		reading.OldestTransaction, err = d.transaction(ctx, "true")
	}
	return reading, Explain(err)
}

// blocker returns the transaction whose end a backend is waiting for, or nil.
func (d *DB) blocker(ctx context.Context, backend uint32) (*connectors.Transaction, error) {
	return d.transaction(ctx, fmt.Sprintf("xid IN (SELECT transactionid FROM pg_locks WHERE pid = %d AND NOT granted)", backend))
}

// transaction returns the oldest open transaction that has written and meets condition, or nil.
func (d *DB) transaction(ctx context.Context, condition string) (*connectors.Transaction, error) {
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
