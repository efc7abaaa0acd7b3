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
	defer stop(nil)
	probing, stopProbing := context.WithCancel(ctx)
	defer stopProbing()
	var prober sync.WaitGroup
	if len(locked) > 0 {
		prober.Go(func() {
			if err := s.probe(probing, strings.Join(locked, " UNION ALL ")); err != nil {
				stop(explainRead(err))
				s.conn.Disconnect()
			}
		})
	}
	err := read(reading)
	stopProbing()
	prober.Wait()
	if reading.Err() == nil {
		return err
	}

	// The server would go on with a scan, and keep its locks, until it next had a row to send.
	const killTimeout = 2 * time.Second
	killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	s.conn.Disconnect()
	_ = s.connector.db.Kill(killing, s.conn) // A session that is gone already needs no more.
	if err == nil {
		return nil
	}
	return context.Cause(reading)
}

// probe runs a statement that touches the tables again and again, until it fails or ctx ends.
func (s *snapshot) probe(ctx context.Context, touch string) error {
	impatient := "SELECT /*+ MAX_EXECUTION_TIME(250) */" + strings.TrimPrefix(touch, "SELECT")
	if s.conn.Server.IsMariaDB {
		impatient = "SET STATEMENT lock_wait_timeout = 0 FOR " + touch
	}
	for retry.Sleep(ctx, probeInterval) {
		err := s.connector.db.Use(ctx, func(conn *mydb.Conn) error { return conn.Exec(ctx, impatient) })
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
