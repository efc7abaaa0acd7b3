package pgdb

import (
	"context"
	"slices"

	"github.com/jackc/pglogrepl"
)

// Visibility says which transactions a snapshot sees. One can be in the stream before any snapshot
// sees it, as while its commit waits for a synchronous standby.
type Visibility struct {
	// Position is a place in the WAL. Once the stream has passed it, it has sent all that the snapshot sees.
	Position pglogrepl.LSN
	// Horizon is an id below which every transaction had ended.
	Horizon uint32

	// No transaction from next on had ended, and neither had those in running.
	next    uint32
	running []uint32
}

// visibilityQuery gives the snapshot's xmin, xmax and running transactions, a WAL position, and the WAL's page size.
//
// A standby shows a commit before it counts it as replayed. So there the position is just past the last replayed
// record. A standby's snapshots list no running transactions, and need not, since it streams only what is visible.
const visibilityQuery = `SELECT pg_snapshot_xmin(s)::xid, pg_snapshot_xmax(s)::xid,
	ARRAY(SELECT pg_snapshot_xip(s)::xid),
		CASE WHEN pg_is_in_recovery() THEN least(pg_last_wal_replay_lsn() + 1,
			greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())) ELSE pg_current_wal_insert_lsn() END::text,
		current_setting('wal_block_size')::int8::oid
		FROM pg_current_snapshot() s`

// ReadVisibility describes the statement's snapshot, which under REPEATABLE READ is its transaction's.
func ReadVisibility(ctx context.Context, q Querier) (Visibility, error) {
	var v Visibility
	var pageBytes uint32
	err := q.QueryRow(ctx, visibilityQuery).Scan(&v.Horizon, &v.next, &v.running, &v.Position, &pageBytes)
	if err != nil {
		return Visibility{}, explainStep("read snapshot visibility", err)
	}
	// At a page boundary, the insert position is after the next page's header. No record ends there, so an idle
	// stream would never reach it.
	const longestHeader = 40
	offsetInPage := v.Position % pglogrepl.LSN(max(pageBytes, 1024))
	if offsetInPage <= longestHeader {
		v.Position -= offsetInPage
	}
	return v, nil
}

// xidPrecedes compares transaction ids as PostgreSQL does, allowing for wraparound.
func xidPrecedes(a, b uint32) bool { return int32(a-b) < 0 }

// Sees reports whether the snapshot sees a recent transaction that has committed.
func (v Visibility) Sees(xid uint32) bool {
	return v.next != 0 && xidPrecedes(xid, v.next) && !slices.Contains(v.running, xid)
}

// Misses is the opposite of Sees, for a transaction that may be very old. Ids wrap around, so one that is far ahead
// of the snapshot's is taken for an old one, which the snapshot sees.
func (v Visibility) Misses(xid uint32) bool {
	const near = 1 << 20
	return xid-v.next < near || slices.Contains(v.running, xid)
}
