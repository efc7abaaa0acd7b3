package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// Under REPLICA IDENTITY FULL, a consumer that counts or sums takes back the "before" of each change. After a row has
// changed without an event, the next change has a "before" that the consumer was never given, and no later correction
// can make up for that. So while such a table is in doubt, the stream knows the last row that the topic has for each
// key. Where a change does not follow from that row, a correction to the row as it was just before goes first.

const (
	// lastRowsPatience bounds how long the stream waits to read one topic. Without it, the changes go on as they are.
	lastRowsPatience = 10 * time.Second
	// mostLastRows bounds the keys that one connector indexes, at about 50 bytes of memory each.
	mostLastRows = 1 << 20
)

// lastRows is a topic's last row for each key, which is kept up to date with all that is sent.
type lastRows struct {
	index verify.Index
	// expired says that consumers may have rows that the index lacks. abandoned says that it is empty, and stays so.
	expired, abandoned bool
	// columns is for the table as of reshaped.
	columns  *verify.Columns
	reshaped int
}

// catalogLook is what the catalog showed of a table when the stream last described it.
type catalogLook struct {
	shape *event.Table
	// position is beyond every change that the look saw.
	position pglogrepl.LSN
	found    bool
}

// readLastRows starts or ends the index of a table whose route is prepared for the change at hand.
func (f *follower) readLastRows(r *route, c *event.Change) error {
	if !f.repairs() {
		return nil
	}
	// The stream describes a table again after any DDL, which a survey would find only some seconds later.
	if r.look.shape != c.Table {
		r.look.shape = c.Table
		if f.txn.Commit >= r.look.position && r.hasUniqueKey() && f.comparable(r.table) {
			changed, position, err := f.session.hasChangedSilently(f.ctx, r.table)
			if err != nil {
				return err
			}
			r.look.position, r.look.found = position, changed
		}
	}
	switch inDoubt := f.isInDoubt(r); {
	case !inDoubt:
		r.dropLastRows()
	case r.lastRows == nil:
		return f.loadLastRows(r)
	}
	return nil
}

// isInDoubt also holds while a person has yet to decide on vanished rows, since a new row may take the key of one.
func (f *follower) isInDoubt(r *route) bool {
	unsettled := r.Check != nil || r.Damage == rowsLost && f.comparable(r.table)
	return unsettled && r.hasUniqueKey() || r.look.found && f.surveyedUpTo < r.look.position
}

// dropSettledLastRows frees the indexes of the tables that are no longer in doubt.
func (st *steward) dropSettledLastRows() {
	for oid, r := range st.routes {
		if r.lastRows != nil && !st.isInDoubt(st.route(oid)) {
			r.dropLastRows()
		}
	}
}

func (r *route) dropLastRows() {
	if r.lastRows != nil {
		r.lastRows.index.Clear()
		r.lastRows = nil
	}
}

func (f *follower) loadLastRows(r *route) error {
	ctx, cancel := context.WithTimeout(f.ctx, lastRowsPatience)
	defer cancel()
	rows := &lastRows{index: verify.Index{MaxKeys: mostLastRows}}
	for _, other := range f.routes {
		if other.lastRows != nil {
			rows.index.MaxKeys -= other.lastRows.index.Keys()
		}
	}
	r.lastRows = rows
	topic, err := f.flushToTopic(ctx, r)
	if err == nil {
		rows.expired, err = topic.read(ctx, rows.index.AddRecord)
	}
	if err != nil && f.ctx.Err() == nil && (ctx.Err() != nil || errors.Is(err, verify.ErrTooLarge)) {
		f.abandonLastRows(r)
		return nil
	}
	return err
}

func (c *courier) abandonLastRows(r *route) {
	r.lastRows.index.Clear()
	r.lastRows.abandoned = true
	c.tellMerged(r.table, tenants.ConnectorGap, "%s may have changed without events, and its topic is too large for its changes to wait until that is read. It is healed all the same. "+
		"But if the comparison sends any row again, a consumer that counts or sums by each change's before must start again from a new snapshot.", r.Name)
}

// noteSent takes a projected change that has been added to the outbox.
func (c *courier) noteSent(r *route, change *event.Change) {
	rows := r.lastRows
	if rows.abandoned {
		return
	}
	if change.Op == event.Truncate {
		rows.index.Clear()
		rows.expired = false
	}
	if change.Before != nil {
		rows.index.Remove(r.encoder.AppendKey(nil, change.Before))
	}
	if change.After == nil {
		return
	}
	last := verify.LastRow{JSON: r.encoder.AppendRow(nil, change.After), Partition: format.ByKey}
	if rows.index.Put(r.encoder.AppendKey(nil, change.After), last) != nil {
		c.abandonLastRows(r)
	}
}

// correctBefore sends what it takes for a change to follow from its topic.
func (f *follower) correctBefore(r *route, c *event.Change) error {
	rows := r.lastRows
	if rows.abandoned || c.Op == event.Truncate {
		return nil
	}
	topic := func() topicReader { return f.session.newTopicReader(f.ctx, f.cp, r.table) }
	if rows.columns == nil || rows.reshaped != r.Reshaped {
		rows.columns, rows.reshaped = topic().columns(), r.Reshaped
	}
	corrections, projected := corrector{f.courier, r, rows.columns}, r.projection.Apply(c)

	if old := wholeOldRow(c, projected, len(r.Identity)); old != nil {
		last, err := rows.index.Get(r.encoder.AppendKey(nil, old))
		if err == nil && (last.JSON == nil && !rows.expired || last.JSON != nil && !rows.columns.Equal(last.JSON, r.encoder.AppendRow(nil, old))) {
			err = corrections.sendRow(old, last)
		}
		if err != nil {
			return err
		}
	}

	// A row that takes a key replaces any that has vanished from under it.
	if projected.After == nil || c.Op == event.Update && (projected.Before == nil || r.encoder.SameKey(projected.Before, projected.After)) {
		return nil
	}
	key := r.encoder.AppendKey(nil, projected.After)
	last, err := rows.index.Get(key)
	if err == nil && last.JSON != nil {
		_, err = corrections.sendDelete(key, topic().shownKey(key), last)
	}
	return err
}

// wholeOldRow returns a change's projected old row, or nil unless the source has logged all of it.
func wholeOldRow(c, projected *event.Change, keyColumns int) event.Row {
	sent := 0
	for i := range c.Before {
		if c.Before[i].Form != event.NotSent {
			sent++
		}
	}
	// A partition may log less than its table announces, and so its nulls come as not sent. More than the key shows that it logs all.
	if !c.WholeBefore || sent < len(c.Before) && sent <= keyColumns {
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
