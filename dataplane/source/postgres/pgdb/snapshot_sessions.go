package pgdb

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"
)

// SnapshotSessionName returns the application_name of the session that takes a snapshot for a slot. The server
// would truncate a long one, so a hash replaces the end of a long slot name.
func SnapshotSessionName(slot string) string {
	const suffix, longestName = " copy", 63
	if len(slot+suffix) > longestName {
		slot = fmt.Sprintf("%.49s %08x", slot, crc32.ChecksumIEEE([]byte(slot)))
	}
	return slot + suffix
}

// EndSnapshots ends any snapshot that a frozen or cut-off worker has left open. Nothing else would release its locks
// when the application waits for them.
func (d *DB) EndSnapshots(ctx context.Context, slot string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, err := d.pool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = $1 AND usename = current_user`, SnapshotSessionName(slot))
	return explainStep("end snapshot sessions", err)
}

// EndSession ends one of Headgate's snapshot sessions, if that can be done within a second.
func (d *DB) EndSession(backend uint32) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = d.pool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE pid = $1 AND application_name LIKE '% copy'`, backend)
}

// HasLockWaiters reports whether any session waits for a lock that backend holds.
func (d *DB) HasLockWaiters(ctx context.Context, backend uint32) (queued bool, err error) {
	const query = `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY(pg_blocking_pids(pid)))`
	err = d.pool.QueryRow(ctx, query, backend).Scan(&queued)
	return queued, explainStep("look for lock waiters", err)
}
