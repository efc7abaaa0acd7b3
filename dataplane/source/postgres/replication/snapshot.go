package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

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

	// Replayed is set by View on a standby. The snapshot sees all that commits before it; beyond it, Misses cannot tell.
	Replayed pglogrepl.LSN
	// lockedLate says that the tables were locked after the snapshot was taken, and so may have been altered between the two.
	lockedLate bool
	reader     Reader
	conn       *pgx.Conn
	release    func()
	backend    uint32
	time       time.Time
	types      *typeCatalog
}

var (
	errAltered = connectors.Retry("A table was being altered as the copy began. The copy will begin again.").Because(source.ErrContended)
	errGaveWay = connectors.Retry("The copy gave way to a statement that needs a lock on its tables, and will go on from where it was.").Because(source.ErrContended)
)

func (r Reader) open(ctx context.Context) (*Snapshot, error) {
	conn, release, err := r.DB.Borrow(ctx)
	if err != nil {
		return nil, err
	}
	return &Snapshot{reader: r, conn: conn, release: release, backend: pgdb.Backend(conn.PgConn()), time: time.Now(), types: newTypeCatalog(r.DB, conn)}, nil
}

// begin takes no snapshot yet. A sort would spill a table to the source's disk, where the key's index already has the order.
func (s *Snapshot) begin(ctx context.Context, then string) error {
	_, err := s.conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL application_name = `+connectors.QuoteIdentifier(pgdb.CopyName(s.reader.Slot))+`;
		SET LOCAL enable_sort = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL lock_timeout = '1s'; `+then)
	return err
}

// Export has a temporary slot export a snapshot, imports it, and drops the slot. waiting is as in Database.CreateSlot.
func (r Reader) Export(ctx context.Context, waiting func(reason string)) (*Snapshot, error) {
	exporter, err := r.DB.Replicate(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer pgdb.Hangup(exporter)
	name := "headgate_copy_" + strings.ToLower(rand.Text())
	slot, err := r.DB.CreateSlot(ctx, exporter, name, pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"}, waiting)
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
	s.lockedLate, s.Position = true, position
	if err = s.begin(ctx, `SET TRANSACTION SNAPSHOT '`+strings.ReplaceAll(slot.SnapshotName, "'", "''")+`'`); err == nil {
		err = pglogrepl.DropReplicationSlot(ctx, exporter, name, pglogrepl.DropReplicationSlotOptions{})
	}
	if err != nil {
		s.Close()
		return nil, pgdb.Explain(err)
	}
	return s, nil
}

// lockStatement is a query for the statements that lock the tables $1, or for null if none exists. Partitions are locked as they are read.
// regclass sees the catalog as it is now, even where pg_class is read as of a snapshot.
//
// LOCK needs the right to read the whole table. Preparing a query takes the same lock without that,
// but takes the transaction's snapshot first, which the second column tells.
const lockStatement = `
	SELECT string_agg(format(CASE WHEN whole THEN 'LOCK TABLE ONLY %s IN ACCESS SHARE MODE'
			ELSE 'PREPARE headgate_lock AS SELECT FROM ONLY %s; DEALLOCATE headgate_lock' END, oid::regclass), '; '),
		coalesce(bool_or(NOT whole), false)
	FROM pg_class, has_table_privilege(oid, 'SELECT') whole WHERE oid = ANY($1)`

func explainLock(err error) error {
	if code := pgdb.Code(err); pgdb.IsLockConflict(err) || code == pgerrcode.UndefinedTable || code == pgerrcode.SyntaxError {
		return errAltered
	}
	return pgdb.Explain(err)
}

// View locks one table and then takes a snapshot, so that no rewrite can hide its rows. It passes
// that to read, and gives way as GiveWay does.
func (r Reader) View(ctx context.Context, table uint32, read func(context.Context, *Snapshot) error) error {
	s, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	var statement, again *string
	if err := s.conn.QueryRow(ctx, lockStatement, []uint32{table}).Scan(&statement, &s.lockedLate); err != nil || statement == nil {
		return cmp.Or(pgdb.Explain(err), source.ErrDropped)
	}
	if r.DB.ReadsStandby() {
		if err := s.conn.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()::text ELSE '0/0' END`).Scan(&s.Replayed); err != nil {
			return pgdb.Explain(err)
		}
	}
	// If this process freezes, the server ends its session and frees the lock.
	if err := s.begin(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s'; `+*statement); err != nil {
		return explainLock(err)
	}
	if s.Visibility, err = pgdb.ReadVisibility(ctx, s.conn); err != nil {
		return err
	}
	if err := s.conn.QueryRow(ctx, lockStatement, []uint32{table}).Scan(&again, nil); err != nil || again == nil || *again != *statement {
		return cmp.Or(pgdb.Explain(err), error(errAltered)) // that name had come to be another table's
	}
	return s.GiveWay(ctx, func(ctx context.Context) error { return read(ctx, s) })
}

// Close ends the snapshot and releases its locks.
func (s *Snapshot) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Reading can prune pages. Only a commit has that WAL flushed soon, and the stream cannot pass it before.
	_, _ = s.conn.Exec(ctx, "COMMIT") // the pool discards a connection on which this fails
	s.release()
}

// abort releases the snapshot's locks at once, even while it is being read.
func (s *Snapshot) abort() { _ = s.conn.PgConn().Conn().Close() }

// GiveWay runs read, and ends it and the snapshot as soon as another session waits for one of the
// snapshot's locks: the application's own statements would queue behind that one.
func (s *Snapshot) GiveWay(ctx context.Context, read func(context.Context) error) error {
	g, reading := errgroup.WithContext(ctx)
	watching, finish := context.WithCancel(reading)
	g.Go(func() error {
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-watching.Done():
				return nil
			case <-tick:
			}
			switch queued, err := s.reader.DB.Queued(reading, s.backend); {
			case watching.Err() != nil:
			case err != nil:
				return err
			case queued:
				return errGaveWay
			}
		}
	})
	aborted := make(chan struct{})
	spare := context.AfterFunc(reading, func() {
		defer close(aborted)
		s.abort()
		s.reader.DB.EndSession(s.backend) // a statement that is sending nothing would not notice
	})
	err := func() error {
		defer finish()
		return read(reading)
	}()
	if !spare() {
		<-aborted
	}
	return cmp.Or(g.Wait(), err)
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
