package replication

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// Reader reads the tables of one connector beside its stream.
type Reader struct {
	DB                *pgdb.DB
	Slot, Publication string
	MaxRecordBytes    int
}

// Snapshot is a read-only transaction that sees one state of the database.
type Snapshot struct {
	// An exported snapshot has only Position, and sees exactly the transactions that commit before it.
	pgdb.Visibility

	// Replayed is set by View on a standby. The snapshot sees all that commits before it.
	// Of a later commit, Misses cannot tell whether the snapshot sees it.
	Replayed pglogrepl.LSN
	// lockedLate says that the tables were locked after the snapshot was taken, and may have been altered in between.
	lockedLate bool
	reader     Reader
	conn       *pgx.Conn
	release    func()
	backend    uint32
	time       time.Time
	types      *typeCatalog
}

var (
	errAltered = connectors.Retry("A table was being altered as the snapshot began. The snapshot will begin again.").
			Because(source.ErrContended)
	errLockWanted = connectors.Retry("The snapshot gave way to a statement that needs a lock on its tables, " +
		"and will go on from where it was.").Because(source.ErrContended)
)

func (r Reader) open(ctx context.Context) (*Snapshot, error) {
	conn, release, err := r.DB.Borrow(ctx)
	if err != nil {
		return nil, err
	}
	return &Snapshot{
		reader:  r,
		conn:    conn,
		release: release,
		backend: pgdb.Backend(conn.PgConn()),
		time:    time.Now(),
		types:   newTypeCatalog(r.DB, conn),
	}, nil
}

// begin starts the transaction, and runs the statements in then. Its own statements take no snapshot.
// It turns sorts off, since one would spill a table to the source's disk although the key's index has the order.
func (s *Snapshot) begin(ctx context.Context, then string) error {
	_, err := s.conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL application_name = `+connectors.QuoteIdentifier(pgdb.SnapshotSessionName(s.reader.Slot))+`;
		SET LOCAL enable_sort = off;
		SET LOCAL max_parallel_workers_per_gather = 0;
		SET LOCAL lock_timeout = '1s'; `+then)
	return err
}

// Export returns a snapshot at an exact position of the log. It creates a temporary slot, imports the snapshot that the
// slot exports, and drops the slot. waiting is as in pgdb.DB.CreateSlot.
func (r Reader) Export(ctx context.Context, waiting func(reason string)) (*Snapshot, error) {
	exporter, err := r.DB.Replicate(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer pgdb.CloseConn(exporter)
	name := "headgate_copy_" + strings.ToLower(rand.Text())
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"}
	slot, err := r.DB.CreateSlot(ctx, exporter, name, options, waiting)
	if err != nil {
		return nil, err
	}
	position, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return nil, errMalformed
	}
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	s.lockedLate = true
	s.Position = position
	err = s.begin(ctx, `SET TRANSACTION SNAPSHOT '`+strings.ReplaceAll(slot.SnapshotName, "'", "''")+`'`)
	if err == nil {
		err = pglogrepl.DropReplicationSlot(ctx, exporter, name, pglogrepl.DropReplicationSlotOptions{})
	}
	if err != nil {
		s.Close()
		return nil, pgdb.Explain(fmt.Errorf("import snapshot: %w", err))
	}
	return s, nil
}

// View locks one table and then takes a snapshot, so that no rewrite can hide its rows. It passes the snapshot to read,
// which is interrupted as in GiveWay.
func (r Reader) View(ctx context.Context, table uint32, read func(context.Context, *Snapshot) error) error {
	s, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.beginLocked(ctx, table); err != nil {
		return err
	}
	return s.GiveWay(ctx, func(ctx context.Context) error { return read(ctx, s) })
}

// Close ends the snapshot and releases its locks.
func (s *Snapshot) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Reading can prune pages, which writes WAL. The stream cannot pass that WAL until it is flushed, and a commit has
	// it flushed soon, where a rollback would not.
	_, _ = s.conn.Exec(ctx, "COMMIT") // the pool discards a connection on which this fails
	s.release()
}

// abort releases the snapshot's locks at once, even while it is being read.
func (s *Snapshot) abort() { _ = s.conn.PgConn().Conn().Close() }
