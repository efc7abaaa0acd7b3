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

// notableWAL is how far a slot's retained WAL must exceed its lag before the transaction that holds it is
// looked for.
const notableWAL = 16 << 20

// endOfWAL is an expression for the server's present WAL position.
const endOfWAL = `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END`

// slotSizesQuery gives the lag and retained WAL of the slot $1, and then of the largest inactive slots, up to $2 rows.
const slotSizesQuery = `
		SELECT slot_name, greatest(` + endOfWAL + ` - confirmed_flush_lsn, 0)::int8,
			greatest(` + endOfWAL + ` - restart_lsn, 0)::int8
		FROM pg_replication_slots WHERE slot_name = $1 OR NOT active ORDER BY slot_name = $1 DESC, 3 DESC, 1 LIMIT $2`

// ReadSlot reports how much WAL a slot retains, and which other slots are inactive on the server.
func (d *DB) ReadSlot(ctx context.Context, name string) (connectors.SlotReading, error) {
	reading := connectors.SlotReading{WAL: connectors.WAL{MeasuredAt: time.Now()}}
	slot, err := d.Slot(ctx, name)
	if err != nil {
		return connectors.SlotReading{}, err
	}
	reading.Gone = !slot.Exists
	reading.Lost = slot.Lost
	reading.Confirmed = uint64(slot.Confirmed)

	const maxInactive = 20
	rows, _ := d.pool.Query(ctx, slotSizesQuery, name, 1+maxInactive)
	var listed connectors.ForeignSlot
	var lag int64
	_, err = pgx.ForEachRow(rows, []any{&listed.Name, &lag, &listed.RetainedWALBytes}, func() error {
		if listed.Name == name && !slot.Lost {
			reading.LagBytes = lag
			reading.RetainedWALBytes = listed.RetainedWALBytes
		} else if listed.Name != name && len(reading.Inactive) < maxInactive {
			listed.Name = storableName(listed.Name)
			reading.Inactive = append(reading.Inactive, listed)
		}
		return nil
	})
	if err != nil {
		return reading, explainStep("measure slots", err)
	}
	if reading.RetainedWALBytes-reading.LagBytes > notableWAL {
		reading.OldestTransaction, err = d.oldestTransaction(ctx, "true")
	}
	return reading, err
}

// blocker returns the transaction whose end a backend is waiting for, or nil.
func (d *DB) blocker(ctx context.Context, backend uint32) (*connectors.Transaction, error) {
	condition := fmt.Sprintf("xid IN (SELECT transactionid FROM pg_locks WHERE pid = %d AND NOT granted)", backend)
	return d.oldestTransaction(ctx, condition)
}

// oldestTransaction returns the oldest open or prepared transaction that has written and meets condition, or nil.
func (d *DB) oldestTransaction(ctx context.Context, condition string) (*connectors.Transaction, error) {
	var t connectors.Transaction
	var since *time.Time
	err := d.pool.QueryRow(ctx, `
		SELECT xid, pid, coalesce(role, ''), application, since FROM (
			SELECT backend_xid, pid, usename::text, application_name, xact_start FROM pg_stat_activity
				WHERE backend_xid IS NOT NULL
			UNION ALL SELECT transaction, 0, owner::text, gid, prepared FROM pg_prepared_xacts
		) t(xid, pid, role, application, since)
		WHERE `+condition+` ORDER BY age(xid) DESC LIMIT 1`).Scan(&t.XID, &t.PID, &t.Role, &t.Application, &since)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, explainStep("find oldest transaction", err)
	}
	// The server is not trusted to give a time that can be stored.
	if since != nil && since.Year() > 2000 && since.Year() < 9999 {
		t.Since = *since
	}
	t.Role = storableName(t.Role)
	t.Application = storableName(t.Application)
	return &t, nil
}

// storableName shortens a name that the server gave, and removes the bytes that the control database cannot store.
func storableName(name string) string {
	return fmt.Sprintf("%.63s", strings.ReplaceAll(name, "\x00", ""))
}
