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
	"github.com/headgate-cdc/headgate/internal/lib/retry"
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

// Slot reports on a slot of this database. It refuses a standby, where a slot would merely seem to be gone,
// unless the connection string asks for one.
func (d *DB) Slot(ctx context.Context, name string) (Slot, error) {
	const query = `
		SELECT standby, slot_name IS NOT NULL, confirmed_flush_lsn IS NOT NULL, coalesce(confirmed_flush_lsn, '0/0')::text,
			` + isLost + `
		FROM pg_is_in_recovery() standby LEFT JOIN pg_replication_slots s ON slot_name = $1 AND database = current_database()`
	var slot Slot
	var standby bool
	err := d.pool.QueryRow(ctx, query, name).Scan(&standby, &slot.Exists, &slot.Ready, &slot.Confirmed, &slot.Lost)
	if err != nil {
		return Slot{}, explainStep("read slot", err)
	}
	if standby && !d.address.Standby {
		return Slot{}, errStandby
	}
	return slot, nil
}

// EnsureSlot makes the durable slot, unless an earlier call did. The caller must be sure that the name is its own.
func (d *DB) EnsureSlot(ctx context.Context, name string, waiting func(reason string)) error {
	slot, err := d.Slot(ctx, name)
	if err != nil {
		return err
	}
	if slot.Ready {
		return nil
	}
	if slot.Exists { // An earlier call died while it was creating the slot.
		if err := d.DropSlot(ctx, name); err != nil {
			return err
		}
	}
	conn, err := d.Replicate(ctx, nil)
	if err != nil {
		return err
	}
	defer CloseConn(conn)
	options := "NOEXPORT_SNAPSHOT"
	if MajorVersion(conn) >= 17 && !isRecovering(conn) {
		options = "(SNAPSHOT 'nothing', FAILOVER)"
	}
	_, err = d.CreateSlot(ctx, conn, name, pglogrepl.CreateReplicationSlotOptions{SnapshotAction: options}, waiting)
	return err
}

// CreateSlot makes a slot on a replication connection. The server first waits for every open transaction that has
// written. Meanwhile, another goroutine calls waiting every second with a reason that names the transaction.
func (d *DB) CreateSlot(ctx context.Context, conn *pgconn.PgConn, name string,
	options pglogrepl.CreateReplicationSlotOptions, waiting func(reason string),
) (pglogrepl.CreateReplicationSlotResult, error) {
	if err := conn.Exec(ctx, fmt.Sprintf("SET lock_timeout = %d", slotWait.Milliseconds())).Close(); err != nil {
		return pglogrepl.CreateReplicationSlotResult{}, explainStep("set lock_timeout", err)
	}

	backend := Backend(conn)
	onStandby := isRecovering(conn)
	reportCtx, stopReporting := context.WithCancel(ctx)
	var reason string
	var reporter sync.WaitGroup
	reporter.Go(func() { reason = d.reportSlotWait(reportCtx, backend, onStandby, waiting) })
	result, err := pglogrepl.CreateReplicationSlot(ctx, conn, connectors.QuoteIdentifier(name), "pgoutput", options)
	stopReporting()
	reporter.Wait()

	if Code(err) == pgerrcode.LockNotAvailable {
		return result, connectors.Retry("%s", reason)
	}
	return result, explainStep("create slot", err)
}

// reportSlotWait reports why a backend has not yet made its slot, until ctx ends. It returns the reason to give if
// the wait has timed out.
func (d *DB) reportSlotWait(ctx context.Context, backend uint32, onStandby bool, report func(string)) string {
	reason := "The source cannot make a replication slot until its oldest open transaction ends."
	for retry.Sleep(ctx, time.Second) {
		if onStandby {
			report("A standby makes a slot only once its primary has logged which transactions are open. " +
				"To hurry that, run SELECT pg_log_standby_snapshot() on the primary.")
			continue
		}
		blocker, err := d.blocker(ctx, backend)
		if err == nil && blocker != nil {
			const format = "The source cannot make a replication slot until %s ends. Commit it, roll it back, or wait."
			reason = fmt.Sprintf(format, blocker.String())
			report(reason)
		}
	}
	return reason
}

// FreeSlot ends the walsender that holds a slot, if one does, and waits for it to go.
func (d *DB) FreeSlot(ctx context.Context, name string) error {
	_, err := d.pool.Exec(ctx, `SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND active`, name)
	if Code(err) == pgerrcode.InsufficientPrivilege {
		return connectors.Block("Another role is reading the slot %s. "+
			"Stop that reader: what it confirms is lost to this connector.", name)
	}
	return explainStep("end slot's reader", err)
}

// DropSlot ends the slot's reader and snapshot, and drops the slot. A slot that is already gone is a success.
func (d *DB) DropSlot(ctx context.Context, name string) error {
	if _, err := d.Slot(ctx, name); err != nil { // This refuses a standby, where the drop would seem to succeed.
		return err
	}
	if err := d.EndSnapshots(ctx, name); err != nil {
		return err
	}
	d.dropFromOtherServers(ctx, name, "true")

	// A reader can come back between the two statements, or another session can drop the slot first.
	policy := retry.Policy{Tries: 5, If: func(err error) bool {
		return Code(err) == pgerrcode.ObjectInUse || Code(err) == pgerrcode.UndefinedObject
	}}
	return policy.Do(ctx, func() error {
		if err := d.FreeSlot(ctx, name); err != nil {
			return err
		}
		_, err := d.pool.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
			WHERE slot_name = $1 AND database = current_database()`, name)
		return explainStep("drop slot", err)
	})
}

// DropFromFormerPrimaries drops a failover slot from each server that has kept it on becoming a standby. There it
// holds WAL for nobody, and keeps the primary's slot from being synced.
func (d *DB) DropFromFormerPrimaries(ctx context.Context, slot string) {
	d.dropFromOtherServers(ctx, slot, `pg_is_in_recovery() AND to_jsonb(s) @> '{"failover": true}'`)
}

// dropFromOtherServers drops a slot that meets a condition from every server but the current one. It leaves a slot
// that is active or synced from the primary. It ignores errors and waits only briefly, since a server may be gone
// for good.
func (d *DB) dropFromOtherServers(ctx context.Context, slot, condition string) {
	statement := `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots s
					WHERE slot_name = $1 AND database = current_database() AND NOT active
						AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{"synced": true}') AND ` + condition
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	defer wg.Wait()
	current := d.locator.current()
	for i, server := range d.locator.servers {
		if d.address.Endpoints[i] == current {
			continue
		}
		wg.Go(func() {
			conn, err := connectForProbe(ctx, server)
			if err != nil {
				return
			}
			defer CloseConn(conn.PgConn())
			_, _ = conn.Exec(ctx, statement, slot)
		})
	}
}
