package memory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// readTime is how long a read takes after its view was opened, so that writes can come between the two.
const readTime = 3 * time.Millisecond

// reader is the source.Reader and the source.Snapshotter.
type reader struct {
	db *Database
}

func (r reader) Position(context.Context) (event.Position, error) {
	now, err := r.db.look()
	return positionAt(now.visible), err
}

func (r reader) View(
	ctx context.Context, table *source.Table, streamed source.State, read func(context.Context, source.View) error,
) error {
	now, err := r.db.look()
	if err != nil {
		return err
	}
	if streamed != nil && streamed.(state).Streamed > now.visible {
		return source.ErrNotVisible
	}
	opened, err := snapshot(now).View(ctx, table)
	if err != nil {
		return err
	}
	return read(ctx, opened)
}

func (reader) IsPreferred() bool { return true }

// Snapshot waits for the transactions that are not visible yet, since it must see all that precede it.
func (r reader) Snapshot(ctx context.Context, _ func(string)) (source.Snapshot, error) {
	for {
		now, err := r.db.look()
		if err != nil || now.visible == len(now.log) {
			return snapshot(now), err
		}
		if !retry.Sleep(ctx, readTime) {
			return nil, ctx.Err()
		}
	}
}

// snapshot is the source.Snapshot.
type snapshot moment

func (s snapshot) Position() event.Position { return positionAt(s.visible) }

func (snapshot) Hold(ctx context.Context, _ []*source.Table, read func(context.Context) error) error {
	return read(ctx)
}

func (s snapshot) View(_ context.Context, known *source.Table) (source.View, error) {
	t := moment(s).tables()[known.ID]
	if t == nil {
		return nil, source.ErrDropped
	}
	return view{table: t, entries: s.visible, time: time.Now()}, nil
}

func (snapshot) Close() {}

// view is the source.View.
type view struct {
	table *table
	// entries is how many of the log's it sees.
	entries int
	time    time.Time
}

func (v view) Shape() *event.Table { return v.table.shape }

func (v view) Position() event.Position { return positionAt(v.entries) }

func (v view) NewChange(op event.Op) *event.Change {
	return &event.Change{Table: v.Shape(), Op: op, Mode: event.ConsistentSnapshot, Position: v.Position(), Time: v.time}
}

func (v view) Precedes() func(id format.RecordID, txID string) bool {
	return func(id format.RecordID, _ string) bool {
		entries := entriesBefore(id.Position)
		return entries > v.entries || id.Streamed && entries == v.entries
	}
}

func (v view) Read(ctx context.Context, selection source.Selection, emit func(*event.Change) error) error {
	if selection.Where != "" {
		return &source.ConditionError{Advice: "(it takes none).", Cause: errors.ErrUnsupported}
	}
	if !retry.Sleep(ctx, readTime) {
		return ctx.Err()
	}
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(v.table.rows)), func(id int) bool {
		return selection.After != nil && id <= idAt(selection.After) || selection.UpTo != nil && id > idAt(selection.UpTo)
	})
	if selection.Limit > 0 {
		ids = ids[:min(selection.Limit, len(ids))]
	}
	change := v.NewChange(event.Read)
	for _, id := range ids {
		change.After = v.table.rows[id]
		if err := emit(change); err != nil {
			return err
		}
	}
	return nil
}

func (view) IsOrdered() bool { return true }

func (view) Accepts(cursor *source.Cursor) bool { return cursor != nil }

func (v view) Last(context.Context) (*source.Cursor, error) {
	if len(v.table.rows) == 0 {
		return nil, nil
	}
	last := slices.Max(slices.Collect(maps.Keys(v.table.rows)))
	return &source.Cursor{Key: []string{strconv.Itoa(last)}}, nil
}

func (view) CursorOf(raw func(column int) []byte) *source.Cursor {
	return &source.Cursor{Key: []string{string(raw(0))}}
}

func idAt(cursor *source.Cursor) int {
	id, _ := strconv.Atoi(cursor.Key[0])
	return id
}
