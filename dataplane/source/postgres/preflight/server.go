package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgerrcode"

	"github.com/headgate-cdc/headgate/connectors"
)

func (p *preflight) checkServer(ctx context.Context) error {
	var (
		walLevel, walLimit                 string
		slots, slotsUsed, senders, sending int
		standby                            bool
		roles                              []string
	)
	if err := p.conn.QueryRow(ctx, `
		SELECT current_setting('wal_level'), current_setting('max_slot_wal_keep_size'),
			current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),
			current_setting('max_wal_senders')::int, (SELECT count(*) FROM pg_stat_replication),
			pg_is_in_recovery(), ARRAY(SELECT rolname FROM pg_roles WHERE rolname = ANY($2)),
			EXISTS (SELECT FROM pg_replication_slots s WHERE slot_name = $1 AND database = current_database()
				AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{"synced": true}'))`, p.options.Slot, providerRoles(),
	).Scan(&walLevel, &walLimit, &slots, &slotsUsed, &senders, &sending, &standby, &roles, &p.found.HasSlot); err != nil {
		return err
	}
	if p.provider.name == "" {
		p.provider = findProvider(func(known provider) bool { return slices.Contains(roles, known.role) })
	}
	setAndRestart := func(setting string, value int) string { return fmt.Sprintf(p.provider.set, setting, value) }

	if err := p.checkRole(ctx, standby); err != nil {
		return err
	}

	if walLevel != "logical" {
		p.found.Checks.Fail("wal_level", p.provider.logical, "wal_level is %s, and must be logical.", walLevel)
	}
	p.found.Checks.Pass("wal_level", "wal_level is logical.")

	needed, purpose := 1, "one"
	if p.spec.Snapshot.Mode != connectors.SnapshotNever {
		needed, purpose = 2, "two: its own, and one for a moment as the copy begins"
	}
	if p.options.TakesOver {
		needed--
	}
	if slots-slotsUsed < needed && !p.options.Running {
		p.found.Checks.Fail("slots", setAndRestart("max_replication_slots", slotsUsed+10),
			"%d of the %d slots that max_replication_slots allows are in use. The connector needs %s.", slotsUsed, slots, purpose)
	}
	p.found.Checks.Pass("slots", "%d replication slots are free.", slots-slotsUsed)

	if sending >= senders && !p.options.Running {
		p.found.Checks.Fail("senders", setAndRestart("max_wal_senders", sending+10),
			"%d of the %d senders that max_wal_senders allows are in use. The connector needs one.", sending, senders)
	}
	p.found.Checks.Pass("senders", "%d WAL senders are free.", senders-sending)

	p.checkReplication(ctx, sending < senders)

	synchronous, err := p.db.IsSynchronous(ctx)
	if synchronous {
		p.found.Checks.Fail("synchronous_standby_names", pgdb.SynchronousFix, pgdb.SynchronousProblem)
	}
	p.found.Checks.Pass("synchronous_standby_names", "The application's commits will not wait for Headgate.")

	if walLimit == "-1" {
		fix := "ALTER SYSTEM SET max_slot_wal_keep_size = '<what the disk can spare, like 50GB>'; SELECT pg_reload_conf();"
		if p.provider.name != "" {
			fix = fmt.Sprintf(p.provider.set, "max_slot_wal_keep_size", "<the megabytes that the disk can spare>")
		}
		p.found.Checks.Warn("max_slot_wal_keep_size", fix, "Nothing on the server limits the WAL that a slot keeps, so the disk can fill while Headgate is down.")
	}
	p.found.Checks.Pass("max_slot_wal_keep_size", "A slot keeps at most %s of WAL.", walLimit)
	return err
}

// checkReplication tries a replication connection, because managed services grant the right in
// ways that the role's flags do not show. With no sender free, the flags are all there is.
func (p *preflight) checkReplication(ctx context.Context, senderFree bool) {
	grant := fmt.Sprintf(p.provider.grant, p.role)
	if !senderFree {
		var flagged bool
		if err := p.conn.QueryRow(ctx, `SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user`).Scan(&flagged); err == nil && !flagged {
			p.found.Checks.Warn("replication", grant, "The role does not seem to have the right to replicate. That cannot be tried until a WAL sender is free.")
		}
		return
	}
	conn, err := p.db.Replicate(ctx, nil)
	switch {
	case err == nil:
		pgdb.Hangup(conn)
		p.found.Checks.Pass("replication", "The role may replicate.")
	case pgdb.Code(err) == pgerrcode.InsufficientPrivilege:
		p.found.Checks.Fail("replication", grant, "The role may not open a replication connection.")
	default:
		d := p.provider.advise(pgdb.Diagnose(err), p.address, err)
		p.found.Checks.Fail("replication", d.Fix, "A replication connection failed. %s", d.Message)
	}
}
