package pgdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// RequireTakeover returns an error unless the slot that the source names can be taken over now.
func (d *DB) RequireTakeover(ctx context.Context, src connectors.Source) error {
	var checks connectors.Checks
	if err := CheckTakeover(ctx, d.pool, src, &checks); err != nil {
		return Explain(err)
	}
	if failed := checks.Failed(); len(failed) > 0 {
		return connectors.Block("%s", failed)
	}
	return nil
}

// takeoverQuery describes the durable logical slot $1. two_phase matters from PostgreSQL 15 on, where pgoutput sends
// the prepared transactions of such a slot under any protocol version.
const takeoverQuery = `
		SELECT plugin, active, ` + isLost + `, two_phase AND current_setting('server_version_num')::int >= 150000,
			(` + endOfWAL + `)::text
		FROM pg_replication_slots s
			WHERE slot_name = $1 AND database = current_database() AND NOT temporary AND confirmed_flush_lsn IS NOT NULL`

// CheckTakeover checks whether Headgate can go on from another reader's slot, such as Debezium's, without loss.
func CheckTakeover(ctx context.Context, q Querier, src connectors.Source, checks *connectors.Checks) error {
	const (
		name      = "takeover"
		startOver = "Remove source.slot and source.offset, to begin with a snapshot."
	)
	var (
		plugin                 string
		active, lost, twoPhase bool
		end                    pglogrepl.LSN
	)
	err := q.QueryRow(ctx, takeoverQuery, src.Slot).Scan(&plugin, &active, &lost, &twoPhase, &end)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		checks.Fail(name, "Correct source.slot. "+startOver, "The database has no slot %s.", src.Slot)
	case err != nil:
		return fmt.Errorf("read slot: %w", err)
	case plugin != "pgoutput":
		fix := fmt.Sprintf("Once its reader has stopped: "+
			"SELECT pg_copy_logical_replication_slot('%s', 'taken_over', false, 'pgoutput'); "+
			"The publication must be older than all that waits in the slot.", src.Slot)
		checks.Fail(name, fix, "The slot %s is for the plugin %.63q, and Headgate reads pgoutput.", src.Slot, plugin)
	case lost:
		checks.Fail(name, startOver, "The server has invalidated the slot %s, so changes are lost.", src.Slot)
	case twoPhase:
		checks.Fail(name, startOver, "The slot %s has two_phase on, so it sends transactions that are only prepared, "+
			"and Headgate reads committed ones.", src.Slot)
	case active:
		checks.Fail(name, "Stop Debezium's connector first, with PUT /connectors/NAME/stop. Pausing it is not enough.",
			"Something is reading the slot %s.", src.Slot)
	case src.Offset == nil:
		checks.Warn(name, "Give Debezium's offset, by headgate import --offsets.",
			"Without source.offset, what Debezium sent but had not yet confirmed is sent again.")
	case pglogrepl.LSN(max(src.Offset.Commit, src.Offset.LSN)) > end:
		checks.Fail(name, "Give the offset of the connector that read this slot.",
			"source.offset is beyond all that this server has written, so changes would be passed over.")
	}
	checks.Pass(name, "The slot %s can be taken over.", src.Slot)
	return nil
}
