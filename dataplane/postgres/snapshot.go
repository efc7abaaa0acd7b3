package postgres

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
)

// Snapshot is a transaction that sees exactly the transactions that commit before LSN.
type Snapshot struct {
	LSN pglogrepl.LSN

	db        *source.Database
	conn      *pgx.Conn
	backend   uint32
	time      time.Time
	types     *typeCatalog
	published map[uint32]source.Published
}

// TakeSnapshot has a temporary slot export a snapshot, imports it, and drops the slot.
// waiting is as in Database.CreateSlot.
func TakeSnapshot(ctx context.Context, db *source.Database, durableSlot string, waiting func(reason string)) (*Snapshot, error) {
	exporter, err := db.Replicate(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer source.Hangup(exporter)
	name := "headgate_copy_" + strings.ToLower(rand.Text())
	slot, err := db.CreateSlot(ctx, exporter, name, pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"}, waiting)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{db: db, time: time.Now()}
	if s.LSN, err = pglogrepl.ParseLSN(slot.ConsistentPoint); err != nil {
		return nil, errMalformed
	}
	if s.conn, err = db.Connect(ctx); err != nil {
		return nil, err
	}
	s.backend, s.types = s.conn.PgConn().PID(), newTypeCatalog(s.conn)

	// A sort would spill the table to the source's disk, where the key's index already has the order.
	_, err = s.conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET TRANSACTION SNAPSHOT '`+strings.ReplaceAll(slot.SnapshotName, "'", "''")+`';
		SET LOCAL application_name = `+connectors.QuoteIdentifier(source.CopyName(durableSlot))+`;
		SET LOCAL enable_sort = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL lock_timeout = '5s'`)
	if err == nil {
		err = pglogrepl.DropReplicationSlot(ctx, exporter, name, pglogrepl.DropReplicationSlotOptions{})
	}
	if err != nil {
		s.Close()
		return nil, source.Explain(err)
	}
	return s, nil
}

// Close ends the snapshot and releases its locks.
func (s *Snapshot) Close() { source.Hangup(s.conn.PgConn()) }

// Abort releases the snapshot's locks at once. Unlike Close, it may be called while the snapshot is being read.
func (s *Snapshot) Abort() { _ = s.conn.PgConn().Conn().Close() }

// AwaitQueue returns a halt as soon as another session waits for one of the snapshot's locks,
// because the application's own statements would queue behind that one. It returns nil when ctx ends.
func (s *Snapshot) AwaitQueue(ctx context.Context) error {
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		queued, err := s.db.Queued(ctx, s.backend)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case queued:
			return connectors.Retry("The copy gave way to a statement that needs a lock on its tables, and will go on from where it was.")
		}
	}
}

// Lock keeps the tables as the snapshot knows them. It must come before Copy: a table that is
// rewritten after a snapshot looks empty to it.
func (s *Snapshot) Lock(ctx context.Context, publication string, tables []uint32) error {
	changed := connectors.Retry("A table was being altered as the copy began. The copy will begin again.")
	// regclass, and the functions that take one, see the catalog as it is now; pg_class is read as of the snapshot.
	var statement string
	err := s.conn.QueryRow(ctx, `SELECT format('LOCK TABLE %s IN ACCESS SHARE MODE',
			string_agg(CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || oid::regclass::text, ', '))
		FROM pg_class WHERE oid = ANY($1)`, tables).Scan(&statement)
	if err == nil {
		_, err = s.conn.Exec(ctx, statement)
	}
	if source.Code(err) == pgerrcode.LockNotAvailable {
		return changed
	}
	if err != nil {
		return source.Explain(err)
	}

	var rewritten bool
	if err := s.conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_class
			WHERE relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)
				AND oid IN (SELECT unnest($1::oid[]) UNION SELECT relid FROM unnest($1::oid[]) root, pg_partition_tree(root)))`,
		tables).Scan(&rewritten); err != nil {
		return source.Explain(err)
	}
	if rewritten {
		return changed
	}
	s.published, err = source.ReadPublished(ctx, s.conn, publication)
	return source.Explain(err)
}
