package repair

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	// A chunk has as many rows as are read in about scanChunkTime, so no view lasts much longer.
	scanChunkTime = 500 * time.Millisecond
	firstScanRows = 4096
	minScanRows   = 16
	// scanPatience is how long a scan that has begun waits for a lock before its work is given up.
	scanPatience = time.Minute
)

// tableScan reads a table into a comparison: in chunks by its identity, or without one, in a single view.
//
// The chunks need no common moment. The first is the point of comparison, and a key that has changed since then is
// right by that change, whichever of its rows a later chunk has seen.
type tableScan struct {
	env   *Environment
	table *checkpoint.Table
	salt  []byte
	epoch int64
	paced bool
	into  *verify.Comparison

	options format.Options
	// shape is nil until the first chunk has begun.
	shape      *event.Table
	projection *transform.Projection
	encoder    *format.Encoder

	after, upTo *source.Cursor
	limit       int
	done        bool
}

func (s *tableScan) run(ctx context.Context) (err error) {
	s.options, err = s.env.Format(ctx)
	if err != nil {
		return err
	}
	s.limit = firstScanRows
	for lastRead := time.Now(); !s.done; {
		began := time.Now()
		err := s.env.Source.Reader().View(ctx, s.table.ForSource(), nil, s.readChunk)
		var pause time.Duration
		switch {
		case err == nil:
			lastRead = time.Now()
			pause = s.pace(time.Since(began))
		case errors.Is(err, source.ErrContended) && s.after != nil && time.Since(lastRead) < scanPatience:
			pause = 200 * time.Millisecond
		default:
			return err
		}
		if !retry.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	return nil
}

// pace sizes the next chunk by how long the last one took, and returns the pause before it.
func (s *tableScan) pace(took time.Duration) time.Duration {
	const maxGrowth = 8
	growth := min(scanChunkTime.Seconds()/took.Seconds(), maxGrowth)
	s.limit = max(int(float64(s.limit)*growth), minScanRows)
	if s.paced && !s.done {
		return took
	}
	return 0
}

func (s *tableScan) readChunk(ctx context.Context, view source.View) error {
	// The topic is read by the columns that have been announced, so the table must have those.
	columns := source.ColumnsOf(s.table.WithAnnouncedTypeNames(view.Shape()))
	isReordered := s.after != nil && !view.Accepts(s.after)
	if isReordered || !slices.EqualFunc(columns, s.table.Columns, source.Column.Equal) {
		return source.ErrAltered
	}
	if s.shape == nil {
		if err := s.begin(ctx, view); err != nil || s.done {
			return err
		}
	}

	inChunks := s.upTo != nil
	selection := source.Selection{Needs: s.projection.Needs, AnyOrder: true}
	if inChunks {
		selection = source.Selection{Needs: s.projection.Needs, After: s.after, UpTo: s.upTo, Limit: s.limit}
	}
	var key, text []byte
	rows, lastIdentity := 0, make([][]byte, len(s.shape.Columns))
	err := view.Read(ctx, selection, func(change *event.Change) error {
		row := s.projection.Apply(change).After
		key = s.encoder.AppendKey(key[:0], row)
		if len(key) == 0 && s.table.HasKey() && s.options.Format.UsesAvro() {
			return connectors.Retry("The schema of its key could not be registered.")
		}
		rows++
		for _, i := range s.projection.Identity {
			lastIdentity[i] = append(lastIdentity[i][:0], change.After[i].Raw...)
		}
		text = s.encoder.AppendRow(text[:0], row)
		return s.into.AddRow(key, text, row)
	})
	// Even a chunk that has failed has added its rows, so the next one goes on after them.
	if rows > 0 && inChunks {
		s.after = view.CursorOf(func(column int) []byte { return lastIdentity[column] })
	}
	s.done = err == nil && (!inChunks || rows < s.limit)
	return err
}

// begin takes the first view as the point of comparison. The stream brings the rows beyond its greatest key.
func (s *tableScan) begin(ctx context.Context, view source.View) (err error) {
	s.shape = view.Shape()
	s.projection = transform.NewProjection(s.table.Rules(s.salt), s.shape)
	if s.projection.MissingKeyColumn != "" {
		return errNoKey
	}
	s.encoder = s.table.NewEncoder(s.options, s.env.Policy.Resolved.Naming, s.projection.Table)
	s.encoder.KeepKeySchema(s.table.KeySchema)

	dialect, precedes := s.env.Source.Dialect(), view.Precedes()
	s.into.Point = verify.Point{TxIDField: dialect.TxIDField(), Precedes: func(text []byte, txID string) bool {
		// A record that Headgate did not write, or wrote in an earlier epoch, is older than any view.
		id, ours := format.ParseRecordID(dialect, text, s.epoch)
		return ours && precedes(id, txID)
	}}
	if !view.IsOrdered() {
		return nil
	}
	s.upTo, err = view.Last(ctx)
	s.done = err == nil && s.upTo == nil
	return err
}
