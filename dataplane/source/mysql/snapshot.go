package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	startTransaction = "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"
	// A commit becomes visible within moments of being logged, unless it waits for a replica.
	visibilityTries = 10
	retryPause      = 2 * time.Millisecond
	// exactPatience is how long an exact position is tried for.
	exactPatience = 5 * time.Second
)

// snapshot is one transaction that only reads. If its position is exact, it is the source.Snapshot.
type snapshot struct {
	connector *connector
	conn      *mydb.Conn

	// seen has transactions that it sees. Unless isExact, it may see more.
	seen    gtid.Set
	isExact bool
	time    time.Time
}

// begin starts a snapshot that sees some transactions, or fails with source.ErrNotVisible.
func (s *snapshot) begin(ctx context.Context, streamed gtid.Set) error {
	for range visibilityTries {
		_, isVisible, err := s.start(ctx)
		if err != nil || isVisible && s.seen.Covers(&streamed) {
			return err
		}
		retry.Sleep(ctx, retryPause)
	}
	return source.ErrNotVisible
}

// start starts a snapshot, and reports whether it sees all that the server had as executed just before.
// On MariaDB it also returns an expression for the transactions that it sees.
func (s *snapshot) start(ctx context.Context) (exactly string, isVisible bool, err error) {
	s.time = time.Now()
	if !s.conn.Server.IsMariaDB {
		s.seen, err = mydb.ReadExecuted(ctx, s.conn)
		if err != nil {
			return "", false, err
		}
		return "", true, s.conn.Exec(ctx, startTransaction)
	}

	end, err := readEnd(ctx, s.conn)
	if err != nil {
		return "", false, err
	}
	s.seen = end.set
	if err := s.conn.Exec(ctx, startTransaction); err != nil {
		return "", false, err
	}
	status, err := s.conn.Query(ctx, "SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'")
	if err != nil {
		return "", false, err
	}
	if len(status) != 2 {
		return "", false, errors.New("the server does not tell a snapshot's position")
	}
	file, offset := status[0].Text(1), status[1].Int(1)
	exactly = fmt.Sprintf("BINLOG_GTID_POS(%s, %d)", mydb.QuoteString(file), offset)
	return exactly, !mydb.CoordinateIn(file, uint64(offset)).Before(end.at), nil
}

// beginExactly starts a snapshot whose position is known, or fails with source.ErrNotVisible.
// It calls waiting if that takes a while.
func (s *snapshot) beginExactly(ctx context.Context, waiting func()) (err error) {
	for began := time.Now(); time.Since(began) < exactPatience; retry.Sleep(ctx, retryPause) {
		s.isExact, err = s.tryExactly(ctx)
		if err != nil || s.isExact {
			return err
		}
		if time.Since(began) > exactPatience/2 {
			waiting()
		}
	}
	return source.ErrNotVisible
}

func (s *snapshot) tryExactly(ctx context.Context) (isExact bool, err error) {
	exactly, isVisible, err := s.start(ctx)
	if err != nil || !isVisible {
		return false, err
	}
	if s.conn.Server.IsMariaDB {
		s.seen, err = mydb.ReadSet(ctx, s.conn, exactly)
		return true, err
	}
	// Whatever else MySQL's snapshot sees had a GTID by then. So it is still owned, or has been executed since.
	owned, err := mydb.ReadOwned(ctx, s.conn)
	if err != nil {
		return false, err
	}
	executed, err := mydb.ReadExecuted(ctx, s.conn)
	return owned.Count() == 0 && s.seen.Covers(&executed), err
}

// rollBack ends the transaction, and so frees its locks. If it cannot, it ends the session.
func (s *snapshot) rollBack(ctx context.Context) {
	if s.conn.Exec(ctx, "ROLLBACK") != nil {
		s.conn.Close()
	}
}

func (s *snapshot) Position() event.Position { return positionOf(s.seen) }

// View implements source.Snapshot.
func (s *snapshot) View(ctx context.Context, table *source.Table) (source.View, error) {
	opened, err := s.open(ctx, table)
	if errors.Is(err, source.ErrAltered) {
		return nil, connectors.Retry("The table %s has been altered.", table.Name).Because(err)
	}
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (s *snapshot) Close() { s.conn.Close() }
