package source

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"

	"github.com/headgate-cdc/headgate/connectors"
)

func (p *preflight) checkServer(ctx context.Context) error {
	var (
		walLevel, walLimit                 string
		slots, slotsUsed, senders, sending int
		standby, rds                       bool
	)
	if err := p.conn.QueryRow(ctx, `
		SELECT current_setting('wal_level'), current_setting('max_slot_wal_keep_size'),
			current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),
			current_setting('max_wal_senders')::int, (SELECT count(*) FROM pg_stat_replication),
			pg_is_in_recovery(), EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication'),
			EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database())`, p.Slot,
	).Scan(&walLevel, &walLimit, &slots, &slotsUsed, &senders, &sending, &standby, &rds, &p.found.HasSlot); err != nil {
		return err
	}
	setAndRestart := func(setting string, value any) string {
		return fmt.Sprintf("ALTER SYSTEM SET %s = %v; -- then restart the server", setting, value)
	}

	if standby {
		p.checks.Fail("primary", "Name the primary in source.url.", "This server is a standby.")
	}

	if walLevel != "logical" {
		fix := setAndRestart("wal_level", "logical")
		if rds {
			fix = "Set rds.logical_replication to 1 in the parameter group, then reboot the instance."
		}
		p.checks.Fail("wal_level", fix, "wal_level is %s, and must be logical.", walLevel)
	}
	p.checks.Pass("wal_level", "wal_level is logical.")

	needed, purpose := 1, "one"
	if p.spec.Snapshot.Mode != connectors.SnapshotNever {
		needed, purpose = 2, "two: its own, and one for a moment as the copy begins"
	}
	if slots-slotsUsed < needed && !p.Running {
		p.checks.Fail("slots", setAndRestart("max_replication_slots", slotsUsed+10),
			"%d of the %d slots that max_replication_slots allows are in use. The connector needs %s.", slotsUsed, slots, purpose)
	}
	p.checks.Pass("slots", "%d replication slots are free.", slots-slotsUsed)

	if sending >= senders && !p.Running {
		p.checks.Fail("senders", setAndRestart("max_wal_senders", sending+10),
			"%d of the %d senders that max_wal_senders allows are in use. The connector needs one.", sending, senders)
	}
	p.checks.Pass("senders", "%d WAL senders are free.", senders-sending)

	p.checkReplication(ctx, rds, sending < senders)

	synchronous, err := p.db.isSynchronous(ctx)
	if synchronous {
		p.checks.Fail("synchronous_standby_names", synchronousFix, synchronousProblem)
	}
	p.checks.Pass("synchronous_standby_names", "The application's commits will not wait for Headgate.")

	if walLimit == "-1" {
		p.checks.Warn("max_slot_wal_keep_size", "ALTER SYSTEM SET max_slot_wal_keep_size = '<what the disk can spare, like 50GB>'; SELECT pg_reload_conf();",
			"Nothing on the server limits the WAL that a slot keeps, so the disk can fill while Headgate is down.")
	}
	p.checks.Pass("max_slot_wal_keep_size", "A slot keeps at most %s of WAL.", walLimit)
	return err
}

// checkReplication tries a replication connection, because managed services grant the right in
// ways that the role's flags do not show. With no sender free, the flags are all there is.
func (p *preflight) checkReplication(ctx context.Context, rds, senderFree bool) {
	grant := fmt.Sprintf("ALTER ROLE %s REPLICATION;", p.role)
	if rds {
		grant = fmt.Sprintf("GRANT rds_replication TO %s;", p.role)
	}
	if !senderFree {
		var flagged bool
		if err := p.conn.QueryRow(ctx, `SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user`).Scan(&flagged); err == nil && !flagged {
			p.checks.Warn("replication", grant, "The role does not seem to have the right to replicate. That cannot be tried until a WAL sender is free.")
		}
		return
	}
	conn, err := p.db.Replicate(ctx, nil)
	switch {
	case err == nil:
		Hangup(conn)
		p.checks.Pass("replication", "The role may replicate.")
	case Code(err) == pgerrcode.InsufficientPrivilege:
		p.checks.Fail("replication", grant, "The role may not open a replication connection.")
	default:
		d := diagnose(err)
		p.checks.Fail("replication", d.fix, "A replication connection failed. %s", d.message)
	}
}
