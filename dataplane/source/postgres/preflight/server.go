package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// serverSettings is what the server's own checks need.
type serverSettings struct {
	walLevel, walKeepSize string
	// otherSlots does not count the connector's own.
	maxSlots, otherSlots int
	maxSenders, senders  int
	standby, hasSlot     bool
	// roles has those of providerRoles that exist.
	roles []string
}

// serverQuery gives the serverSettings. It takes the connector's slot as $1, and the providers' roles as $2.
const serverQuery = `
		SELECT current_setting('wal_level'), current_setting('max_slot_wal_keep_size'),
			current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),
			current_setting('max_wal_senders')::int, (SELECT count(*) FROM pg_stat_replication),
			pg_is_in_recovery(), ARRAY(SELECT rolname FROM pg_roles WHERE rolname = ANY($2)),
			EXISTS (SELECT FROM pg_replication_slots s WHERE slot_name = $1 AND database = current_database()
				AND NOT (pg_is_in_recovery() AND to_jsonb(s) @> '{"synced": true}'))`

func (p *preflight) checkServer(ctx context.Context) error {
	var s serverSettings
	err := p.conn.QueryRow(ctx, serverQuery, p.Options.Slot, providerRoles()).Scan(&s.walLevel, &s.walKeepSize,
		&s.maxSlots, &s.otherSlots, &s.maxSenders, &s.senders, &s.standby, &s.roles, &s.hasSlot)
	if err != nil {
		return fmt.Errorf("read server settings: %w", err)
	}
	p.Found.HasSlot = s.hasSlot
	if p.provider.name == "" {
		p.provider = findProvider(func(known provider) bool { return slices.Contains(s.roles, known.role) })
	}
	if err := p.checkTopology(ctx, s.standby); err != nil {
		return err
	}
	if s.walLevel != "logical" {
		p.Fail("wal_level", p.provider.logical, "wal_level is %s, and must be logical.", s.walLevel)
	}
	p.Pass("wal_level", "wal_level is logical.")
	p.checkCapacity(s)
	p.checkReplication(ctx, s.senders < s.maxSenders)
	if err := p.checkSynchronous(ctx); err != nil {
		return err
	}
	p.checkWALLimit(s.walKeepSize)
	return nil
}

// checkCapacity checks that slots and WAL senders are free. A running connector already has what it needs.
func (p *preflight) checkCapacity(s serverSettings) {
	const spare = 10
	needed, neededText := 1, "one"
	if p.TakesSnapshots() {
		needed, neededText = 2, "two: its own, and one for a moment as the snapshot begins"
	}
	if p.Options.TakesOver {
		needed--
	}
	freeSlots := s.maxSlots - s.otherSlots
	if freeSlots < needed && !p.Options.Running {
		p.Fail("slots", fmt.Sprintf(p.provider.set, "max_replication_slots", s.otherSlots+spare),
			"%d of the %d slots that max_replication_slots allows are in use. The connector needs %s.",
			s.otherSlots, s.maxSlots, neededText)
	}
	p.Pass("slots", "%d replication slots are free.", freeSlots)

	if s.senders >= s.maxSenders && !p.Options.Running {
		p.Fail("senders", fmt.Sprintf(p.provider.set, "max_wal_senders", s.senders+spare),
			"%d of the %d senders that max_wal_senders allows are in use. The connector needs one.", s.senders, s.maxSenders)
	}
	p.Pass("senders", "%d WAL senders are free.", s.maxSenders-s.senders)
}

func (p *preflight) checkSynchronous(ctx context.Context) error {
	synchronous, err := p.db.IsSynchronous(ctx)
	if err != nil {
		return err
	}
	if synchronous {
		p.Fail("synchronous_standby_names", pgdb.SynchronousFix, pgdb.SynchronousProblem)
	}
	p.Pass("synchronous_standby_names", "The application's commits will not wait for Headgate.")
	return nil
}

func (p *preflight) checkWALLimit(keepSize string) {
	const name, unlimited = "max_slot_wal_keep_size", "-1"
	if keepSize != unlimited {
		p.Pass(name, "A slot keeps at most %s of WAL.", keepSize)
		return
	}
	fix := "ALTER SYSTEM SET max_slot_wal_keep_size = '<what the disk can spare, like 50GB>'; SELECT pg_reload_conf();"
	if p.provider.name != "" {
		fix = fmt.Sprintf(p.provider.set, name, "<the megabytes that the disk can spare>")
	}
	p.Warn(name, fix,
		"Nothing on the server limits the WAL that a slot keeps, so the disk can fill while Headgate is down.")
}

// checkReplication tries a replication connection, because managed services grant the right in
// ways that the role's flags do not show. With no sender free, the flags are all there is.
func (p *preflight) checkReplication(ctx context.Context, senderFree bool) {
	grant := fmt.Sprintf(p.provider.grant, p.role)
	if !senderFree {
		const query = `SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user`
		var flagged bool
		err := p.conn.QueryRow(ctx, query).Scan(&flagged)
		if err == nil && !flagged {
			p.Warn("replication", grant,
				"The role does not seem to have the right to replicate. That cannot be tried until a WAL sender is free.")
		}
		return
	}
	conn, err := p.db.Replicate(ctx, nil)
	switch {
	case err == nil:
		pgdb.CloseConn(conn)
		p.Pass("replication", "The role may replicate.")
	case pgdb.Code(err) == pgerrcode.InsufficientPrivilege:
		p.Fail("replication", grant, "The role may not open a replication connection.")
	default:
		d := p.provider.advise(pgdb.Diagnose(err), p.address, err)
		p.Fail("replication", d.Fix, "A replication connection failed. %s", d.Message)
	}
}
