package replication

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// lockStatement is a query that returns the statements which lock the tables $1, or null if none of those exists.
// Partitions are locked later, as they are read. The names are current ones: regclass sees the catalog as it is now,
// even where pg_class is read as of a snapshot.
//
// LOCK needs the right to read the whole table. Preparing a query takes the same lock without that right, but takes
// the transaction's snapshot before the lock. The second column says whether that is so for any of the tables.
const lockStatement = `
	SELECT string_agg(format(CASE WHEN whole THEN 'LOCK TABLE ONLY %s IN ACCESS SHARE MODE'
			ELSE 'PREPARE headgate_lock AS SELECT FROM ONLY %s; DEALLOCATE headgate_lock' END, oid::regclass), '; '),
		coalesce(bool_or(NOT whole), false)
	FROM pg_class, has_table_privilege(oid, 'SELECT') whole WHERE oid = ANY($1)`

// explainLock returns errAltered if a table could not be locked, or was no longer found by its name.
func explainLock(err error) error {
	code := pgdb.Code(err)
	if pgdb.IsLockConflict(err) || code == pgerrcode.UndefinedTable || code == pgerrcode.SyntaxError {
		return errAltered
	}
	return pgdb.Explain(err)
}

// beginLocked starts the transaction, locks a table, and takes the snapshot.
func (s *Snapshot) beginLocked(ctx context.Context, table uint32) error {
	var lock *string
	if err := s.conn.QueryRow(ctx, lockStatement, []uint32{table}).Scan(&lock, &s.lockedLate); err != nil {
		return pgdb.Explain(fmt.Errorf("prepare lock: %w", err))
	}
	if lock == nil {
		return source.ErrDropped
	}
	if s.reader.DB.ReadsStandby() {
		const replayed = `SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()::text ELSE '0/0' END`
		if err := s.conn.QueryRow(ctx, replayed).Scan(&s.Replayed); err != nil {
			return pgdb.Explain(fmt.Errorf("read replay position: %w", err))
		}
	}
	// If this process freezes, the server ends its session and frees the lock.
	if err := s.begin(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s'; `+*lock); err != nil {
		return explainLock(err)
	}
	visibility, err := pgdb.ReadVisibility(ctx, s.conn)
	if err != nil {
		return err
	}
	s.Visibility = visibility

	// The lock was taken by name, and that name may have passed to another table in the meantime.
	var lockNow *string
	if err := s.conn.QueryRow(ctx, lockStatement, []uint32{table}).Scan(&lockNow, nil); err != nil {
		return pgdb.Explain(fmt.Errorf("check lock: %w", err))
	}
	if lockNow == nil || *lockNow != *lock {
		return errAltered
	}
	return nil
}

// Lock keeps tables as an exported snapshot knows them. It must come before View: a table that is
// rewritten after a snapshot looks empty to it.
func (s *Snapshot) Lock(ctx context.Context, tables []uint32) error {
	var statement *string
	err := s.conn.QueryRow(ctx, lockStatement, tables).Scan(&statement, nil)
	if err == nil && statement != nil {
		_, err = s.conn.Exec(ctx, *statement)
	}
	if err != nil {
		return explainLock(err)
	}
	return s.requireUnaltered(ctx, 0, tables)
}

// GiveWay runs read, and ends it and the snapshot as soon as another session waits for one of the
// snapshot's locks: the application's own statements would queue behind that one.
func (s *Snapshot) GiveWay(ctx context.Context, read func(context.Context) error) error {
	g, reading := errgroup.WithContext(ctx)
	watching, stopWatching := context.WithCancel(reading)
	g.Go(func() error { return s.watchLocks(reading, watching) })
	aborted := make(chan struct{})
	cancelAbort := context.AfterFunc(reading, func() {
		defer close(aborted)
		s.abort()
		// A statement that is sending nothing would not notice that its connection has closed.
		s.reader.DB.EndSession(s.backend)
	})
	err := func() error {
		defer stopWatching()
		return read(reading)
	}()
	if !cancelAbort() {
		<-aborted
	}
	return cmp.Or(g.Wait(), err)
}

// watchLocks returns errLockWanted when another session waits for one of the snapshot's locks, or nil when watching
// ends. Its queries run under ctx, so that the end of watching does not interrupt one.
func (s *Snapshot) watchLocks(ctx, watching context.Context) error {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-watching.Done():
			return nil
		case <-ticker.C:
		}
		queued, err := s.reader.DB.HasLockWaiters(ctx, s.backend)
		switch {
		case watching.Err() != nil:
			// The read has ended, so the answer no longer matters.
		case err != nil:
			return err
		case queued:
			return errLockWanted
		}
	}
}
