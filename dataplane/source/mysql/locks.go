package mysql

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// A transaction keeps a metadata lock on each table that it has read. An ALTER TABLE queues behind that lock, and every
// other statement then queues behind the ALTER TABLE. A chunk is read in moments. Any read that takes longer is
// watched, and is ended as soon as somebody waits.
//
// A user with only SELECT cannot list the locks. But it can try to read the table in another session, which fails just
// when the application's statements would be queueing.

// probeInterval is also how long a read may last without a probe.
const probeInterval = 150 * time.Millisecond

// Hold implements source.Snapshot.
func (s *snapshot) Hold(ctx context.Context, tables []*source.Table, read func(context.Context) error) error {
	var locked []string
	for _, table := range tables {
		touch := "SELECT 1 FROM " + mydb.QuoteTable(nameOf(table.ID)) + " WHERE FALSE"
		err := s.conn.Exec(ctx, touch)
		if err == nil {
			locked = append(locked, touch)
		} else if !mydb.IsMissingTable(err) {
			return explainRead(err)
		}
	}

	reading, stop := context.WithCancelCause(ctx)
	done, finish := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer finish()
	defer stop(nil)
	if len(locked) > 0 {
		watcher.Go(func() { s.giveWay(ctx, done, stop, strings.Join(locked, " UNION ALL ")) })
	}
	err := read(reading)
	if err != nil && reading.Err() != nil {
		return context.Cause(reading)
	}
	return err
}

// giveWay probes until done ends. If a probe fails, it stops the read with the reason, and ends the session.
func (s *snapshot) giveWay(ctx, done context.Context, stop context.CancelCauseFunc, touch string) {
	probe := "SELECT /*+ MAX_EXECUTION_TIME(250) */" + strings.TrimPrefix(touch, "SELECT")
	if s.conn.Server.IsMariaDB {
		probe = "SET STATEMENT lock_wait_timeout = 0 FOR " + touch
	}
	db := s.connector.db
	for retry.Sleep(done, probeInterval) {
		err := db.Use(done, func(conn *mydb.Conn) error { return conn.Exec(done, probe) })
		if err == nil || done.Err() != nil {
			continue
		}
		stop(explainRead(err))
		s.conn.Disconnect()
		// A session that is gone already cannot be killed, and needs no more.
		_ = db.Kill(ctx, s.conn)
		return
	}
}
