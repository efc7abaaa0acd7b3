package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// Where the source logs whole old rows, a consumer that counts or sums takes back the "before" of each change. After a
// row has changed without an event, the next change has a "before" that the consumer was never given, and no later
// correction can make up for that. So while such a table is in doubt, the stream knows the last row that the topic
// has for each key. Where a change does not follow from that row, a correction to the row as it was goes first.

const (
	// lastRowsPatience bounds how long the stream waits to read one topic. After that, the changes go on as they are.
	lastRowsPatience = 10 * time.Second
	// maxLastRows bounds the keys that one connector indexes, at about 50 bytes of memory each.
	maxLastRows = 1 << 20
)

// wholeRowTable is what is known of a table whose old rows are logged whole.
type wholeRowTable struct {
	// lookedAt is the shape for which the catalog was last looked at. That look holds for all that precedes lookedUpTo,
	// and changedSilently is what it found.
	lookedAt        *event.Table
	lookedUpTo      event.Position
	changedSilently bool
	// rows is nil unless the table is in doubt.
	rows *lastRows
}

// lastRows is a topic's last row for each key, which is kept up to date with all that is sent.
type lastRows struct {
	index verify.Index
	// expired says that consumers may have rows that the index lacks. abandoned says that it is empty, and stays so.
	expired, abandoned bool
	// columns is for the table as of shapeVersion.
	columns      *verify.Columns
	shapeVersion int
}

// CorrectBefore sends whatever it takes for a streamed change to follow from its topic. Its route is prepared for it.
// It need only be called for a route that logs rows, or that has an OnSent.
func (in *Inline) CorrectBefore(ctx context.Context, r *emit.Route, change *event.Change) error {
	if !in.env.Policy.Repairs() {
		return nil
	}
	table := in.tables[r]
	if table == nil {
		table = &wholeRowTable{}
		in.tables[r] = table
	}
	if r.LogsRows {
		if err := in.updateDoubt(ctx, r, table, change); err != nil {
			return err
		}
	}
	if table.rows == nil || table.rows.abandoned {
		return nil
	}
	return in.correct(ctx, r, table.rows, change)
}

// updateDoubt starts or ends the index of a table.
func (in *Inline) updateDoubt(
	ctx context.Context, r *emit.Route, table *wholeRowTable, change *event.Change,
) (err error) {
	// The stream describes a table again after any DDL, which a poll of the catalog would find only seconds later.
	if table.lookedAt != change.Table {
		table.lookedAt = change.Table
		if change.Position.Covers(table.lookedUpTo) && r.Table.HasUniqueKey() && in.env.Policy.IsComparable(r.Table) {
			catalog, state := in.env.Source.Catalog(), in.emitter.Checkpoint.Source
			table.changedSilently, table.lookedUpTo, err = catalog.HasChangedSilently(ctx, state, r.ForSource())
			if err != nil {
				return fmt.Errorf("look for silent changes: %w", err)
			}
		}
	}
	switch {
	case !in.isInDoubt(r, table):
		table.dropRows(r)
	case table.rows == nil:
		return in.loadRows(ctx, r, table)
	}
	return nil
}

func (in *Inline) isInDoubt(r *emit.Route, table *wholeRowTable) bool {
	if table.changedSilently && !in.isPolled(table.lookedUpTo) {
		return true
	}
	// While a person has yet to decide on vanished rows, a new row may take the key of one.
	t := r.Table
	awaitsPerson := t.Divergence == source.RowsDiffer && in.env.Policy.IsComparable(t)
	return (t.Check != nil || awaitsPerson) && t.HasUniqueKey()
}

// DropSettled frees the indexes of the tables that are no longer in doubt.
func (in *Inline) DropSettled() {
	for r, table := range in.tables {
		in.emitter.Refresh(r)
		if table.rows != nil && !in.isInDoubt(r, table) {
			table.dropRows(r)
		}
	}
}

// Close frees the disk that the indexes take.
func (in *Inline) Close() {
	for r, table := range in.tables {
		table.dropRows(r)
	}
}

func (t *wholeRowTable) dropRows(r *emit.Route) {
	if t.rows != nil {
		t.rows.index.Clear()
		t.rows = nil
		r.OnSent = nil
		r.OnRemoved = nil
	}
}

func (in *Inline) loadRows(ctx context.Context, r *emit.Route, table *wholeRowTable) error {
	rows := &lastRows{index: verify.Index{MaxKeys: maxLastRows}}
	for _, other := range in.tables {
		if other.rows != nil {
			rows.index.MaxKeys -= other.rows.index.Keys()
		}
	}
	table.rows = rows
	r.OnSent = func(projected *event.Change) { in.noteSent(r, rows, projected) }
	r.OnRemoved = rows.index.Remove

	reading, cancel := context.WithTimeout(ctx, lastRowsPatience)
	defer cancel()
	topic, err := in.flush(ctx, reading, r)
	if err == nil {
		rows.expired, err = topic.read(reading, rows.index.AddRecord)
	}
	isTooLarge := reading.Err() != nil || errors.Is(err, verify.ErrTooLarge)
	if err != nil && isTooLarge && ctx.Err() == nil {
		in.abandon(r, rows)
		return nil
	}
	return err
}

func (in *Inline) abandon(r *emit.Route, rows *lastRows) {
	rows.index.Clear()
	rows.abandoned = true
	in.emitter.Planner.NotifyMerged(r.Table, tenants.ConnectorGap, "%s may have changed without events, and its topic is "+
		"too large for its changes to wait until that is read. It is healed all the same. But if the comparison sends any "+
		"row again, a consumer that counts or sums by each change's before must start again from a new snapshot.",
		r.Table.Name)
}

// noteSent keeps an index up to date with a projected change that has been added to the buffer.
func (in *Inline) noteSent(r *emit.Route, rows *lastRows, change *event.Change) {
	if rows.abandoned {
		return
	}
	if change.Op == event.Truncate {
		rows.index.Clear()
		rows.expired = false
	}
	if change.Before != nil {
		rows.index.Remove(r.Encoder.AppendKey(nil, change.Before))
	}
	if change.After == nil {
		return
	}
	last := verify.LastRow{JSON: r.Encoder.AppendRow(nil, change.After), Partition: format.ByKey}
	if err := rows.index.Put(r.Encoder.AppendKey(nil, change.After), last); err != nil {
		in.abandon(r, rows)
	}
}

func (in *Inline) correct(ctx context.Context, r *emit.Route, rows *lastRows, change *event.Change) error {
	topic := func() topicReader { return newTopicReader(ctx, in.env, in.emitter.Checkpoint, r.Table) }
	if rows.columns == nil || rows.shapeVersion != r.Table.ShapeVersion {
		rows.columns = topic().columns()
		rows.shapeVersion = r.Table.ShapeVersion
	}
	c := corrector{emitter: in.emitter, route: r, columns: rows.columns}
	projected := r.Projection.Apply(change)
	if old := wholeOldRow(change, projected, len(r.Table.Identity)); old != nil {
		if err := rows.correctOldRow(c, old); err != nil {
			return err
		}
	}

	// A row that takes a key replaces any that has vanished from under it.
	if !takesKey(r, projected) {
		return nil
	}
	key := r.Encoder.AppendKey(nil, projected.After)
	vanished, err := rows.index.Get(key)
	if err != nil || vanished.JSON == nil {
		return err
	}
	_, err = c.sendDelete(key, topic().keyJSON(key), vanished)
	return err
}

// correctOldRow sends a change's old row, unless that is what the topic already has.
func (rows *lastRows) correctOldRow(c corrector, old event.Row) error {
	encoder := c.route.Encoder
	last, err := rows.index.Get(encoder.AppendKey(nil, old))
	if err != nil {
		return err
	}
	isMissing := last.JSON == nil && !rows.expired
	differs := last.JSON != nil && !rows.columns.Equal(last.JSON, encoder.AppendRow(nil, old))
	if isMissing || differs {
		_, err = c.sendRow(old, last)
	}
	return err
}

// takesKey reports whether a projected change gives a key to a row that did not have it.
func takesKey(r *emit.Route, change *event.Change) bool {
	if change.Op != event.Update {
		return change.After != nil
	}
	return change.Before != nil && !r.Encoder.SameKey(change.Before, change.After)
}

// wholeOldRow returns a change's projected old row, or nil unless the source has logged all of it.
func wholeOldRow(change, projected *event.Change, identityColumns int) event.Row {
	sent := 0
	for i := range change.Before {
		if change.Before[i].Form != event.NotSent {
			sent++
		}
	}
	// A partition may log less than its table announces, and so its nulls come as not sent.
	// Any value beyond the identity shows that it logs all.
	mayBePartial := sent < len(change.Before) && sent <= identityColumns
	if !change.WholeBefore || mayBePartial {
		return nil
	}
	old := slices.Clone(projected.Before)
	for i := range old {
		if old[i].Form == event.NotSent {
			old[i].Form = event.Null
		}
	}
	return old
}
