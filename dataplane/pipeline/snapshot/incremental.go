package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/catalog"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	chunkBytes   = 4 << 20
	minChunkRows = 16
	maxChunkRows = 16384
)

// Incremental reads tables in chunks, in key order, while the stream goes on. It writes nothing to the source.
// Only the stream's goroutine uses it.
//
// A chunk's rows are older than the stream by the time that they are sent, so each chunk has a window:
//
//  1. The window opens. From now on it notes the key of every change that the stream sends for the table.
//  2. The chunk is read in the background, in a view that sees all that had been streamed before.
//  3. Once the stream has passed all that the view sees, the window closes (see closeWindow). The chunk's rows are
//     sent, but for those whose keys the window has noted: the changes that were sent for them are at least as new.
//
// Any other row has not changed between the view and that place in the stream, so it is true where it is sent.
// Its key goes into the checkpoint with it, and after a crash the snapshot goes on from there.
type Incremental struct {
	reader    source.Reader
	scheduler *schedule.Scheduler
	poller    *catalog.Poller
	cursors   Cursors

	// window is nil unless a chunk is being read.
	window  *window
	created createdRows
	// lastRows is how many rows the last chunk had, and rowBytes their average size.
	lastRows, rowBytes int
	// arena holds the rows of the chunk, in the reserved memory.
	arena    *event.Arena
	reserved source.Reservation
}

// NewIncremental returns one for the stream of a scheduler.
func NewIncremental(
	reader source.Reader, scheduler *schedule.Scheduler, poller *catalog.Poller, cursors Cursors,
) *Incremental {
	return &Incremental{reader: reader, scheduler: scheduler, poller: poller, cursors: cursors}
}

// IsReading reports whether a chunk's window is open.
func (s *Incremental) IsReading() bool { return s.window != nil }

// Rest frees the memory for chunks, unless one is being read.
func (s *Incremental) Rest(e *emit.Emitter) {
	if !s.IsReading() {
		s.reserved.Renew(e.Buffer().Memory(), 0)
		s.arena = nil
	}
}

// WatchInserts must be called whenever a table may have been given a snapshot, or have ended one.
func (s *Incremental) WatchInserts(e *emit.Emitter) { s.created.watch(e) }

// StartChunk opens the window of the next chunk, unless one is open or none is to be read.
func (s *Incremental) StartChunk(e *emit.Emitter) {
	if s.IsReading() {
		return
	}
	t := nextTable(e.Checkpoint)
	if t == nil {
		s.Rest(e)
		return
	}
	e.Planner.Focus(t.Topic)
	s.reserveMemory(e)

	w := newWindow(t)
	s.window = w
	e.Route(t.ID).Watch(w)

	// Chunks grow step by step, since the next rows may be much wider than the last.
	fitting := s.reserved.Bytes() / max(s.rowBytes, 1)
	s.lastRows = max(min(fitting, 8*s.lastRows, maxChunkRows), minChunkRows)
	request := chunkRequest{
		table:    t,
		streamed: e.Checkpoint.Source,
		after:    s.cursors.load(e.Checkpoint.Progress.Cursor),
		upTo:     s.cursors.load(e.Checkpoint.Progress.UpTo),
		rows:     s.lastRows,
		bytes:    s.reserved.Bytes(),
		arena:    s.arena,
	}
	reader := s.reader
	s.scheduler.Go(func(ctx context.Context) (schedule.Task, error) {
		c, err := request.read(ctx, reader)
		if err == nil {
			return schedule.Task{After: c.position, Run: func(e *emit.Emitter) error { return s.closeWindow(e, c) }}, nil
		}
		if err := pauseAfter(ctx, err); err != nil {
			return schedule.Task{}, fmt.Errorf("read chunk: %w", err)
		}
		return schedule.Task{Run: func(e *emit.Emitter) error {
			s.giveUpChunk(e, err)
			return nil
		}}, nil
	})
}

// nextTable returns the table whose next chunk is due, or nil. It stays with one table until that is read.
func nextTable(cp *checkpoint.Checkpoint) *checkpoint.Table {
	if cp.Setup().SnapshotsPaused {
		return nil
	}
	if current := cp.Table(cp.Progress.Topic); current != nil && current.AwaitsChunks() {
		return current
	}
	if i := slices.IndexFunc(cp.Tables(), (*checkpoint.Table).AwaitsChunks); i >= 0 {
		return cp.Tables()[i]
	}
	return nil
}

func (s *Incremental) reserveMemory(e *emit.Emitter) {
	before := s.reserved.Bytes()
	s.reserved.Renew(e.Buffer().Memory(), min(chunkBytes, e.Buffer().Limit()))
	// An arena keeps the memory that it has had, so it is replaced once the reservation has shrunk.
	if s.arena == nil || s.reserved.Bytes() < before/2 {
		s.arena = &event.Arena{}
	}
	s.arena.Reset()
}

// isAltered reports whether a read has failed for a reason that a poll of the catalog will deal with.
func isAltered(err error) bool {
	return errors.Is(err, source.ErrDropped) || errors.Is(err, source.ErrAltered)
}

// pauseAfter waits until a chunk that has failed is worth another try. It returns the failure if it ends the stream.
func pauseAfter(ctx context.Context, failure error) error {
	_, isRefused := errors.AsType[*source.ConditionError](failure)
	switch {
	case isAltered(failure):
		retry.Sleep(ctx, time.Second)
	case errors.Is(failure, source.ErrNotVisible) || errors.Is(failure, source.ErrContended):
		retry.Sleep(ctx, 100*time.Millisecond)
	case !isRefused:
		return failure
	}
	return nil
}

func (s *Incremental) giveUpChunk(e *emit.Emitter, failure error) {
	then := s.takeWindow(e).table
	refusal, isRefused := errors.AsType[*source.ConditionError](failure)
	if isRefused && e.Checkpoint.Table(then.Topic).Snapshot == then.Snapshot {
		e.Planner.AbandonSnapshot(then, refusal)
	}
	if isAltered(failure) {
		s.poller.Hurry()
	}
}

func (s *Incremental) takeWindow(e *emit.Emitter) *window {
	w := s.window
	s.window = nil
	e.Route(w.table.ID).Unwatch(w)
	return w
}

// closeWindow sends a chunk, once the stream has passed all that its view saw.
// If the chunk is no longer of use, nothing is sent, and it is read again.
func (s *Incremental) closeWindow(e *emit.Emitter, c chunk) error {
	w := s.takeWindow(e)
	s.lastRows = len(c.rows)
	s.rowBytes = c.bytes / max(len(c.rows), 1)

	r, cp := e.Route(w.table.ID), e.Checkpoint
	isOutdated := r.Table.ShapeVersion != w.table.ShapeVersion || r.Table.Snapshot != w.table.Snapshot
	if w.spoiled || isOutdated || cp.Setup().SnapshotsPaused {
		return nil
	}
	if !e.Prepare(r, c.view.Shape(), cp.Position) || r.Table.Snapshot != w.table.Snapshot {
		return nil
	}

	change := c.view.NewChange(event.Read)
	change.Mode = event.IncrementalSnapshot
	change.Position = cp.Position
	if r.Table.Snapshot.TruncateFirst {
		// The truncate also takes back what the stream has sent in this window, so the chunk is read again.
		change.Op = event.Truncate
		e.Planner.Advance(r.Table.Topic, checkpoint.TruncateSent)
		return e.SendSnapshotted(r, change)
	}

	cp.Progress.UpTo = s.cursors.store(r.Table, c.upTo)
	if c.startsOver {
		cp.Progress.Rows = 0
	}
	saveCursor := func() { cp.Progress.Cursor = s.cursors.store(r.Table, cursorOf(c.view, change.After)) }
	here := func() checkpoint.Checkpoint {
		saveCursor()
		return e.Current()
	}
	for _, change.After = range c.rows {
		cp.Progress.Rows++
		if w.hasChanged(r, change.After) || s.created.has(r, change.After) {
			continue
		}
		if err := sendRow(e, r, change, here); err != nil {
			return err
		}
	}
	if c.isLast {
		e.Planner.Advance(r.Table.Topic, checkpoint.RowsRead)
	} else {
		saveCursor()
	}
	return nil
}
