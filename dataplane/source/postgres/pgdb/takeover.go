package pgdb

import (
	"context"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// RequireTakeover returns a halt unless the source's slot can be taken over now.
func (d *DB) RequireTakeover(ctx context.Context, src connectors.Source) error {
	var checks connectors.Checks
	if err := CheckTakeover(ctx, d.pool, src, &checks); err != nil || len(checks.Failed()) == 0 {
		return Explain(err)
	}
	return connectors.Block("%s", checks.Failed())
}

func CheckTakeover(ctx context.Context, q Querier, src connectors.Source, checks *connectors.Checks) error {
	const name, anew = "takeover", "Remove source.slot and source.offset, to begin with a copy."
	var (
		plugin                 string
		active, lost, twoPhase bool
		now                    pglogrepl.LSN
	)
	// From 15 on, pgoutput sends the prepared transactions of a two_phase slot under any protocol.
	rows, _ := q.Query(ctx, `
		SELECT plugin, active, `+isLost+`, two_phase AND current_setting('server_version_num')::int >= 150000, (`+endOfWAL+`)::text
		FROM pg_replication_slots s WHERE slot_name = $1 AND database = current_database() AND NOT temporary AND confirmed_flush_lsn IS NOT NULL`, src.Slot)
	found, err := pgx.ForEachRow(rows, []any{&plugin, &active, &lost, &twoPhase, &now}, func() error { return nil })
	switch {
	case err != nil:
		return err
	case found.RowsAffected() == 0:
		checks.Fail(name, "Correct source.slot. "+anew, "The database has no slot %s.", src.Slot)
	case plugin != "pgoutput":
		checks.Fail(name, "Once its reader has stopped: SELECT pg_copy_logical_replication_slot('"+src.Slot+"', 'taken_over', false, 'pgoutput'); "+
			"The publication must be older than all that waits in the slot.", "The slot %s is for the plugin %.63q, and Headgate reads pgoutput.", src.Slot, plugin)
	case lost:
		checks.Fail(name, anew, "The server has invalidated the slot %s, so changes are lost.", src.Slot)
	case twoPhase:
		checks.Fail(name, anew, "The slot %s has two_phase on, so it sends transactions that are only prepared, and Headgate reads committed ones.", src.Slot)
	case active:
		checks.Fail(name, "Stop Debezium's connector first, with PUT /connectors/NAME/stop. Pausing it is not enough.", "Something is reading the slot %s.", src.Slot)
	case src.Offset != nil && pglogrepl.LSN(max(src.Offset.Commit, src.Offset.LSN)) > now:
		checks.Fail(name, "Give the offset of the connector that read this slot.", "source.offset is beyond all that this server has written, so changes would be passed over.")
	case src.Offset == nil:
		checks.Warn(name, "Give Debezium's offset, by headgate import --offsets.", "Without source.offset, what Debezium sent but had not yet confirmed is sent again.")
	}
	checks.Pass(name, "The slot %s can be taken over.", src.Slot)
	return nil
}
