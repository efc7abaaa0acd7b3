package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

const (
	// A chunk has as many rows as are read in about scanChunkTime, so no snapshot lasts much longer.
	scanChunkTime = 500 * time.Millisecond
	firstScanRows = 4096
	// scanPatience is how long a scan that has begun waits for a lock before its work is given up.
	scanPatience = time.Minute
)

// tableScan reads a table into a comparison: in chunks by its primary key, or without one, under a single snapshot.
type tableScan struct {
	session *session
	table   *table
	salt    []byte
	epoch   int64
	paced   bool
	into    *verify.Comparison

	// shape is nil until the first chunk has begun.
	shape      *event.Table
	projection *transform.Projection
	encoder    *format.Encoder

	after, upTo *replication.Cursor
	limit       int
	done        bool
}

func (s *tableScan) run(ctx context.Context) error {
	options, err := s.session.formatOptions(ctx)
	if err != nil {
		return err
	}
	s.limit = firstScanRows
	for lastRead := time.Now(); !s.done; {
		began := time.Now()
		err := s.session.reader.View(ctx, s.table.OID, func(ctx context.Context, snapshot *replication.Snapshot) error {
			return s.readChunk(ctx, snapshot, options)
		})
		took, pause := time.Since(began), time.Duration(0)
		switch {
		case err == nil:
			lastRead = time.Now()
			s.limit = max(int(float64(s.limit)*min(scanChunkTime.Seconds()/took.Seconds(), 8)), fewestChunkRows)
			if s.paced && !s.done {
				pause = took
			}
		case errors.Is(err, replication.ErrContended) && !errors.Is(err, errTableAltered) && s.after != nil && time.Since(lastRead) < scanPatience:
			pause = 200 * time.Millisecond
		default:
			return err
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	return nil
}

func (s *tableScan) readChunk(ctx context.Context, snapshot *replication.Snapshot, options format.Options) error {
	rows, err := s.session.openTable(ctx, snapshot, s.table)
	if err != nil {
		return err
	}
	// The topic is read by the columns that have been announced.
	if !slices.EqualFunc(columnsOf(withAnnouncedTypeNames(rows.Table(), s.table.Columns)), s.table.Columns, column.isSame) || s.after != nil && !rows.Follows(s.after) {
		return errTableAltered
	}
	if s.shape == nil {
		if err := s.begin(ctx, snapshot, rows, options); err != nil || s.done {
			return err
		}
	}

	selection := replication.Selection{Needs: s.projection.Needs, AnyOrder: true}
	if s.upTo != nil {
		selection = replication.Selection{Needs: s.projection.Needs, After: s.after, UpTo: s.upTo, Limit: s.limit}
	}
	var key, text []byte
	read, lastKey := 0, make([][]byte, len(s.shape.Columns))
	err = rows.Read(ctx, selection, func(change *event.Change) error {
		row := s.projection.Apply(change).After
		key = s.encoder.AppendKey(key[:0], row)
		if len(key) == 0 && s.table.keyed() && options.Format.UsesAvro() {
			return connectors.Retry("The schema of its key could not be registered.")
		}
		read++
		for _, i := range s.projection.Identity {
			lastKey[i] = append(lastKey[i][:0], change.After[i].Raw...)
		}
		text = s.encoder.AppendRow(text[:0], row)
		return s.into.AddRow(key, text, row)
	})
	if read > 0 && s.upTo != nil {
		s.after = rows.CursorOf(func(i int) []byte { return lastKey[i] })
	}
	s.done = err == nil && (s.upTo == nil || read < s.limit)
	return err
}

// begin takes the first snapshot as the point of comparison. The stream brings the rows beyond its greatest key.
func (s *tableScan) begin(ctx context.Context, snapshot *replication.Snapshot, rows *replication.TableCopy, options format.Options) (err error) {
	s.shape = rows.Table()
	s.projection = transform.NewProjection(s.table.rules(s.salt), s.shape)
	if s.projection.Lacks != "" {
		return errNoOrder
	}
	s.encoder = s.table.encoder(options, s.session.config.Resolved.Naming, s.projection.Table)
	s.encoder.KeepKeySchema(s.table.KeySchema)
	s.into.Point = verify.Point{Position: uint64(cmp.Or(snapshot.Replayed, snapshot.Position)), Epoch: s.epoch, Misses: snapshot.Misses}
	if rows.Ordered() {
		s.upTo, err = rows.Last(ctx)
		s.done = err == nil && s.upTo == nil
	}
	return err
}

// openTable prepares to read a table under a snapshot that has just been taken. It refuses one that has left the
// publication since the last survey, whose row filter and column list would no longer apply.
func (s *session) openTable(ctx context.Context, snapshot *replication.Snapshot, t *table) (*replication.TableCopy, error) {
	rows, err := snapshot.Copy(ctx, t.OID, t.Identity)
	if err != nil {
		return nil, err
	}
	captures, err := s.db.Captures(ctx, s.config.Publication, []uint32{t.OID})
	if err == nil && captures[t.OID].Entry != t.Entry {
		err = errTableAltered
	}
	return rows, err
}
