package pgdb

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// slotWait bounds the wait for each transaction that was open when a slot's creation began.
// The application never queues behind that wait.
const slotWait = time.Minute

// Slot is a replication slot as the server reports it.
type Slot struct {
	Exists bool
	// Ready is false while the slot is being created.
	Ready bool
	// Lost says that the server has invalidated the slot.
	Lost      bool
	Confirmed pglogrepl.LSN
}

// isLost is true of a row s of pg_replication_slots that the server has invalidated. Before 17 it gives no reason.
const isLost = `(coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL)`

// Slot reports on a slot of this database. It refuses a standby, where a slot would merely seem to be gone, unless that is where it is meant to be.
func (d *DB) Slot(ctx context.Context, name string) (slot Slot, err error) {
	var standby bool
	err = d.pool.QueryRow(ctx, `
		SELECT standby, slot_name IS NOT NULL, confirmed_flush_lsn IS NOT NULL, coalesce(confirmed_flush_lsn, '0/0')::text, `+isLost+`
		FROM pg_is_in_recovery() standby LEFT JOIN pg_replication_slots s ON slot_name = $1 AND database = current_database()`, name,
	).Scan(&standby, &slot.Exists, &slot.Ready, &slot.Confirmed, &slot.Lost)
	if standby && !d.address.Standby {
		return Slot{}, errStandby
	}
	return slot, Explain(err)
}

// EnsureSlot makes the durable slot, unless an earlier call did. The caller vouches that the name is its own.
func (d *DB) EnsureSlot(ctx context.Context, name string, waiting func(reason string)) error {
	slot, err := d.Slot(ctx, name)
	if err != nil || slot.Ready {
		return err
	}
	if slot.Exists { // left half made by a call that died
		if err := d.DropSlot(ctx, name); err != nil {
			return err
		}
	}
	conn, err := d.Replicate(ctx, nil)
	if err != nil {
		return err
	}
	defer Hangup(conn)
	options := "NOEXPORT_SNAPSHOT"
	if MajorVersion(conn) >= 17 && !isRecovering(conn) {
		options = "(SNAPSHOT 'nothing', FAILOVER)"
	}
	_, err = d.CreateSlot(ctx, conn, name, pglogrepl.CreateReplicationSlotOptions{SnapshotAction: options}, waiting)
	return err
}

// CreateSlot makes a slot on a replication connection. The server first waits for every open
// transaction that has written; meanwhile waiting is told which one, from another goroutine.
func (d *DB) CreateSlot(ctx context.Context, conn *pgconn.PgConn, name string,
	options pglogrepl.CreateReplicationSlotOptions, waiting func(reason string),
) (pglogrepl.CreateReplicationSlotResult, error) {
	if err := conn.Exec(ctx, fmt.Sprintf("SET lock_timeout = %d", slotWait.Milliseconds())).Close(); err != nil {
		return pglogrepl.CreateReplicationSlotResult{}, Explain(err)
	}

	reason := "The source cannot make a replication slot until its oldest open transaction ends."
	pid, onStandby := Backend(conn), isRecovering(conn)
	watch, stopWatching := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-watch.Done():
				return
			case <-tick:
			}
			if onStandby {
				waiting("A standby makes a slot only once its primary has logged which transactions are open. To hurry that, run SELECT pg_log_standby_snapshot() on the primary.")
			} else if blocker, err := d.blocker(watch, pid); err == nil && blocker != nil {
				reason = "The source cannot make a replication slot until " + blocker.String() + " ends. Commit it, roll it back, or wait."
				waiting(reason)
			}
		}
	})
	result, err := pglogrepl.CreateReplicationSlot(ctx, conn, connectors.QuoteIdentifier(name), "pgoutput", options)
	stopWatching()
	wg.Wait()
	if Code(err) == pgerrcode.LockNotAvailable {
		return result, connectors.Retry("%s", reason)
	}
	return result, Explain(err)
}

// FreeSlot ends the walsender that holds a slot, if one does, and waits for it to go.
func (d *DB) FreeSlot(ctx context.Context, name string) error {
	_, err := d.pool.Exec(ctx, `SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND active`, name)
	if Code(err) == pgerrcode.InsufficientPrivilege {
		return connectors.Block("Another role is reading the slot %s. Stop that reader: what it confirms is lost to this connector.", name)
	}
	return Explain(err)
}

// DropSlot ends the slot's reader and copy, and drops the slot. A slot that is already gone is a success.
func (d *DB) DropSlot(ctx context.Context, name string) error {
	_, err := d.Slot(ctx, name)
	if err == nil {
		err = d.EndCopies(ctx, name)
	}
	if err != nil {
		return err
	}
	d.dropFromOthers(ctx, name, "true")
	for range 5 { // a reader can come back between the two statements
		if err := d.FreeSlot(ctx, name); err != nil {
			return err
		}
		_, err = d.pool.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
			WHERE slot_name = $1 AND database = current_database()`, name)
		if Code(err) != pgerrcode.ObjectInUse && Code(err) != pgerrcode.UndefinedObject {
			break
		}
	}
	return Explain(err)
}

// DropFromFormerPrimaries drops a failover slot from each server that has kept it on becoming a standby. There it
// holds WAL for nobody, and keeps the primary's slot from being synced.
func (d *DB) DropFromFormerPrimaries(ctx context.Context, slot string) {
	d.dropFromOthers(ctx, slot, `pg_is_in_recovery() AND to_jsonb(s) @> '{"failover": true}'`)
}

// dropFromOthers passes over a server that does not answer soon, since it may be gone for good.
func (d *DB) dropFromOthers(ctx context.Context, slot, condition string) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	defer wg.Wait()
	primary := d.locator.current()
	for i, server := range d.locator.servers {
		if d.address.Endpoints[i] == primary {
			continue
		}
		wg.Go(func() {
			if conn, err := connectAside(ctx, server); err == nil {
				defer Hangup(conn.PgConn())
				_, _ = conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots s
					WHERE slot_name = $1 AND database = current_database() AND NOT active AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{"synced": true}') AND `+condition, slot)
			}
		})
	}
}
