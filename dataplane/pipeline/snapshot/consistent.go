// Package snapshot sends the rows that a table already has: all as of one position while the stream waits
// (consistent), or in chunks beside the stream (incremental).
package snapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// rowsPerMark spares a snapshot from storing its cursor at every row.
const rowsPerMark = 500

// Consistent sends tables as they are in one snapshot of the source. The stream has been read up to exactly that
// snapshot's position and goes on from there afterwards, so every change is either in the rows or in the stream.
//
// If it is interrupted, the snapshot is gone. The checkpoint has the last row that was sent, and the rest is read
// incrementally.
type Consistent struct {
	Snapshot source.Snapshot
	// Tables are those that the snapshot holds, as they were when it was taken.
	Tables []*checkpoint.Table
	// Catalog is a reading of those tables from within Snapshot.Hold.
	Catalog source.CatalogReading
	Cursors Cursors
}

// Send sends the tables one after another.
func (c Consistent) Send(ctx context.Context, e *emit.Emitter) error {
	places, err := newPlacer(ctx, c.Snapshot, c.Tables, e.Policy.Spec())
	if err != nil {
		return fmt.Errorf("find last table: %w", err)
	}
	for _, then := range c.Tables {
		// A table that is no longer captured would be read without its row filter.
		if now, exists := c.Catalog.Tables[then.ID]; exists && now.Capture.ID != then.Capture.ID {
			finding := plan.Lost(source.Unsendable, "%s", e.Dialect.Explain(source.Recaptured, then.Name))
			if now.Capture.ID == "" {
				finding = plan.Broken(source.Unsendable, "%s", e.Dialect.Explain(source.NoLongerCaptured, then.Name))
			}
			e.Planner.Doubt(then.Topic, finding)
			e.Mark(buffer.Soon)
		}

		// A signal on the way to the snapshot's position may have changed the plan.
		t := e.Checkpoint.Table(then.Topic)
		if !t.AwaitsConsistentSnapshot() || e.Checkpoint.Setup().SnapshotsPaused {
			continue
		}
		if err := c.sendTable(ctx, e, t, places); err != nil {
			return err
		}
		e.Mark(buffer.Soon)
	}
	return nil
}

func (c Consistent) sendTable(ctx context.Context, e *emit.Emitter, t *checkpoint.Table, places *placer) error {
	view, err := c.Snapshot.View(ctx, t.ForSource())
	if errors.Is(err, source.ErrDropped) {
		e.AnnounceDropped(t)
		return nil
	}
	if err != nil {
		return fmt.Errorf("open table: %w", err)
	}
	if t.AwaitsChecksum() {
		checksum, err := Checksum(ctx, view, t)
		if err == nil {
			e.Planner.CompareChecksum(t, checksum)
		}
		return err
	}

	r, planned := e.Route(t.ID), t.Snapshot
	if !e.Prepare(r, view.Shape(), e.Checkpoint.Position) || r.Table.Snapshot != planned {
		return nil
	}
	e.Planner.Advance(t.Topic, checkpoint.Begun)
	e.Planner.Focus(t.Topic)
	if planned.TruncateFirst {
		if err := sendRow(e, r, view.NewChange(event.Truncate), e.Current); err != nil {
			return err
		}
	}

	if !planned.SkipRows {
		err = c.sendRows(ctx, e, r, view, places)
	}
	if refusal, ok := errors.AsType[*source.ConditionError](err); ok {
		e.Planner.AbandonSnapshot(t, refusal)
		e.Mark(buffer.Soon)
		return plan.ErrReplan // The error has spoiled the snapshot for the other tables.
	}
	if err != nil {
		return err
	}
	e.Planner.Advance(t.Topic, checkpoint.RowsRead)
	return nil
}

func (c Consistent) sendRows(
	ctx context.Context, e *emit.Emitter, r *emit.Route, view source.View, places *placer,
) error {
	var lastSent event.Row
	here := func() checkpoint.Checkpoint {
		e.Checkpoint.Progress.Cursor = c.Cursors.store(r.Table, cursorOf(view, lastSent))
		return e.Current()
	}
	selection := source.Selection{
		Needs: r.Projection.Needs,
		Where: r.Table.Snapshot.Where,
		// Where nothing could take back a row that is sent twice, the snapshot must be able to go on from its cursor.
		KeyOrder: !e.Policy.Routing(r.Table).Verifiable,
	}
	return places.read(ctx, view, selection, func(row *event.Change) error {
		lastSent = row.After
		e.Checkpoint.Progress.Rows++
		if err := sendRow(e, r, row, here); err != nil {
			return err
		}
		if e.Checkpoint.Progress.Rows%rowsPerMark == 0 {
			e.Buffer().Mark(here(), buffer.Soon)
		}
		return nil
	})
}

// sendRow sends a change, and waits for room. here is as for emit.Emitter's WaitForRoom.
func sendRow(e *emit.Emitter, r *emit.Route, change *event.Change, here func() checkpoint.Checkpoint) error {
	if err := e.SendSnapshotted(r, change); err != nil {
		return err
	}
	return e.WaitForRoom(here)
}

func cursorOf(view source.View, row event.Row) *source.Cursor {
	return view.CursorOf(func(column int) []byte { return row[column].Raw })
}
