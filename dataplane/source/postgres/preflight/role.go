package preflight

import (
	"context"
	"fmt"
)

// checkRole judges the server as a primary or a standby, and what a failover would do to the connector.
func (p *preflight) checkRole(ctx context.Context, standby bool) error {
	var feedback bool
	var awaited string
	if err := p.conn.QueryRow(ctx, `SELECT current_setting('hot_standby_feedback')::bool, coalesce(current_setting('synchronized_standby_slots', true), '')`).
		Scan(&feedback, &awaited); err != nil {
		return err
	}
	switch several := p.db.HasSeveralServers(); {
	case standby && p.version < 16:
		p.found.Checks.Fail("primary", "Name the primary in source.url.", "This server is a standby, and only from PostgreSQL 16 on can one have a slot.")
	case standby && !p.db.ReadsStandby():
		p.found.Checks.Fail("primary", "Name the primary in source.url, or to read from this server, add ?target_session_attrs=standby.", "This server is a standby.")
	case standby && !feedback:
		p.found.Checks.Fail("standby", fmt.Sprintf(p.provider.set, "hot_standby_feedback", "on"), "hot_standby_feedback is off, so a VACUUM on the primary would invalidate the slot.")
	case standby:
		p.found.Checks.Pass("standby", "The standby can have a slot.")
	case several && p.version < 17:
		p.found.Checks.Warn("failover", "Upgrade to PostgreSQL 17 or later, unless your cluster manager copies slots.", "The slot does not reach the standbys, so a failover will need a new copy.")
	case several && awaited == "":
		p.found.Checks.Warn("failover", "ALTER SYSTEM SET synchronized_standby_slots = '<the physical slots of the standbys>'; SELECT pg_reload_conf();",
			"The stream can get ahead of the standbys, and a failover at such a moment will need a new copy.")
	case several:
		p.found.Checks.Pass("failover", "The stream waits for the standbys. Each needs sync_replication_slots and hot_standby_feedback on.")
	}
	return nil
}
