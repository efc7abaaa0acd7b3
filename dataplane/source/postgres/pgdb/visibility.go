package pgdb

import (
	"context"
	"slices"

	"github.com/jackc/pglogrepl"
)

// Visibility says which transactions a snapshot sees. One can be in the stream before any snapshot
// sees it, as while its commit waits for a synchronous standby.
type Visibility struct {
	// Position is passed by the stream only once it has sent all that the snapshot sees.
	Position pglogrepl.LSN
	// Horizon is an id below which every transaction had ended.
	Horizon uint32

	next    uint32 // no transaction from this one on had ended
	running []uint32
}

// ReadVisibility describes the statement's snapshot, which under REPEATABLE READ is its transaction's.
func ReadVisibility(ctx context.Context, q Querier) (v Visibility, err error) {
	var pageBytes uint32
	// A standby shows a commit before it counts it as replayed, so there we must get past the record that it may be at.
	// Its snapshots list no running transaction, and need not: it streams only what is visible.
	err = q.QueryRow(ctx, `SELECT pg_snapshot_xmin(s)::xid, pg_snapshot_xmax(s)::xid, ARRAY(SELECT pg_snapshot_xip(s)::xid),
		CASE WHEN pg_is_in_recovery() THEN least(pg_last_wal_replay_lsn() + 1, greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())) ELSE pg_current_wal_insert_lsn() END::text,
		current_setting('wal_block_size')::int8::oid
		FROM pg_current_snapshot() s`).Scan(&v.Horizon, &v.next, &v.running, &v.Position, &pageBytes)
	// Between two pages the insert position is beyond the next one's header, where no record ends.
	const longestHeader = 40
	if within := v.Position % pglogrepl.LSN(max(pageBytes, 1024)); within <= longestHeader {
		v.Position -= within
	}
	return v, Explain(err)
}

// Sees reports whether the snapshot sees a recent transaction that has committed.
func (v Visibility) Sees(xid uint32) bool {
	return v.next != 0 && int32(xid-v.next) < 0 && !slices.Contains(v.running, xid)
}

// Misses is the opposite of Sees, but takes a transaction for one of long ago unless its id is near the snapshot's.
func (v Visibility) Misses(xid uint32) bool {
	const near = 1 << 20
	return xid-v.next < near || slices.Contains(v.running, xid)
}
