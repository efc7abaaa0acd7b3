package preflight

import (
	"context"
	"fmt"
)

// checkTopology checks a standby as a source, or what a failover from a primary would do to the connector.
func (p *preflight) checkTopology(ctx context.Context, isStandby bool) error {
	const query = `SELECT current_setting('hot_standby_feedback')::bool,
		coalesce(current_setting('synchronized_standby_slots', true), '')`
	var feedback bool
	var awaitedSlots string
	if err := p.conn.QueryRow(ctx, query).Scan(&feedback, &awaitedSlots); err != nil {
		return fmt.Errorf("read standby settings: %w", err)
	}
	if isStandby {
		p.checkStandby(feedback)
	} else if p.db.HasSeveralServers() {
		p.checkFailover(awaitedSlots)
	}
	return nil
}

func (p *preflight) checkStandby(feedback bool) {
	switch {
	case p.version < 16:
		p.Fail("primary", "Name the primary in source.url.",
			"This server is a standby, and only from PostgreSQL 16 on can one have a slot.")
	case !p.db.ReadsStandby():
		p.Fail("primary", "Name the primary in source.url, or to read from this server, add ?target_session_attrs=standby.",
			"This server is a standby.")
	case !feedback:
		p.Fail("standby", fmt.Sprintf(p.provider.set, "hot_standby_feedback", "on"),
			"hot_standby_feedback is off, so a VACUUM on the primary would invalidate the slot.")
	default:
		p.Pass("standby", "The standby can have a slot.")
	}
}

// checkFailover takes the setting synchronized_standby_slots.
func (p *preflight) checkFailover(awaitedSlots string) {
	switch {
	case p.version < 17:
		p.Warn("failover", "Upgrade to PostgreSQL 17 or later, unless your cluster manager copies slots.",
			"The slot does not reach the standbys, so a failover will need a new snapshot.")
	case awaitedSlots == "":
		const fix = "ALTER SYSTEM SET synchronized_standby_slots = '<the physical slots of the standbys>'; " +
			"SELECT pg_reload_conf();"
		p.Warn("failover", fix,
			"The stream can get ahead of the standbys, and a failover at such a moment will need a new snapshot.")
	default:
		p.Pass("failover",
			"The stream waits for the standbys. Each needs sync_replication_slots and hot_standby_feedback on.")
	}
}
