package snapshot

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// chunkRequest is all that it takes to read a chunk in the background.
type chunkRequest struct {
	table *checkpoint.Table
	// streamed is the adapter's state when the chunk's window opened.
	streamed    source.State
	after, upTo *source.Cursor
	rows, bytes int
	arena       *event.Arena
}

// chunk is some consecutive rows of a table.
type chunk struct {
	// view has ended, and serves only for its shape and its cursors. position covers all that it saw.
	view     source.View
	position event.Position
	rows     []event.Row
	bytes    int
	// upTo is where the snapshot ends.
	upTo *source.Cursor
	// startsOver says that the rows are the table's first, and isLast that none follows them.
	startsOver, isLast bool
}

var errChunkFull = errors.New("the chunk is full")

func (r chunkRequest) read(ctx context.Context, reader source.Reader) (c chunk, err error) {
	err = reader.View(ctx, r.table.ForSource(), r.streamed, func(ctx context.Context, view source.View) error {
		c = chunk{view: view, position: view.Position(), upTo: r.upTo}
		return r.fill(ctx, &c)
	})
	if errors.Is(err, errChunkFull) {
		return c, nil
	}
	return c, err
}

func (r chunkRequest) fill(ctx context.Context, c *chunk) (err error) {
	if !c.view.IsOrdered() {
		return source.ErrAltered
	}
	after := r.after
	if !c.view.Accepts(after) {
		c.startsOver = true
		after = nil
	}
	if !c.view.Accepts(c.upTo) {
		c.upTo, err = c.view.Last(ctx)
		if err != nil {
			return err
		}
	}
	if c.upTo == nil || r.table.Snapshot.SkipRows {
		c.isLast = true
		return nil
	}

	selection := source.Selection{
		Needs: transform.NewProjection(r.table.Rules(nil), c.view.Shape()).Needs,
		Where: r.table.Snapshot.Where,
		After: after,
		UpTo:  c.upTo,
		Limit: r.rows,
	}
	err = c.view.Read(ctx, selection, func(change *event.Change) error {
		// The rows have become much wider than those by which their number was chosen.
		if c.bytes > 2*r.bytes {
			return errChunkFull
		}
		row, size := r.arena.Keep(change.After)
		c.rows = append(c.rows, row)
		c.bytes += size
		return nil
	})
	c.isLast = err == nil && len(c.rows) < r.rows
	return err
}
