package pipeline

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

const (
	// lookUpBytes bounds the queue's front, which gets a fifth, and the values that have been looked up and not yet sent, but for one row's.
	lookUpBytes = 10 << 20
	// queueDelay is how long changes gather for one look-up, unless the source goes quiet.
	queueDelay = 50 * time.Millisecond
	// proofPatience is how long the stream is read ahead for the proof of a value, within the next two bounds.
	proofPatience     = 2 * time.Second
	mostQueuedBytes   = 4 << 30
	mostQueuedCommits = 1 << 17
)

// filler is a replication.Handler before a follower. It fills in the large values that an update did not change, and that the
// source therefore did not send. A record must hold only values that the row had at that change, so it takes a value
//
//  1. from the cache, if the stream has shown it for the same row, or else
//  2. from the table, once it is proven that the value there has not changed since.
//
// For the proof it queues the update and all that follows. The row that a look-up finds was written by some transaction,
// and every change of the row up to that one is in the queue once that transaction's commit is, or once the queue reaches
// the look-up's snapshot. If none of those changes has written the value, and no DDL can have, it is the update's.
//
// Any other value is left out. See incompleteKeys for what makes the topic whole again.
type filler struct {
	*follower
	nudge   func()
	nudging atomic.Bool
	// from spares us the look-ups for what is replayed.
	from pglogrepl.LSN

	shapes map[uint32]*largeShape
	cache  valueCache

	queue    callQueue
	queuedAt time.Time
	allotted allotment
	// serial is that of the last change queued, and sent that of the last one passed on.
	serial, sent uint64
	later        laterWrites
	// commits has the transactions whose commits are in the queue. Every one that commits before reached has been queued.
	commits map[uint32]bool
	reached pglogrepl.LSN
	xid     uint32

	foundBytes int
	// waitingSince is zero unless the last look-up has had to wait.
	waitingSince time.Time
}

func newFiller(f *follower, nudge func()) *filler {
	return &filler{follower: f, nudge: nudge, from: f.cp.LSN, shapes: map[uint32]*largeShape{}, commits: map[uint32]bool{}}
}

// largeShape is what a filler knows of one shape of a table. A new one is made whenever rows may have changed unseen.
type largeShape struct {
	*transform.Projection
	reshaped int
	// traceable says that each change names its row, and each column is known.
	traceable bool
	// whole says that the source logs whole old rows, so that no value is ever lacking.
	whole bool
}

// shapeOf returns nil for a table that has no topic.
func (f *filler) shapeOf(c *event.Change) *largeShape {
	r, shape := f.route(c.Table.ID), f.shapes[c.Table.ID]
	if r == nil {
		return nil
	}
	if shape == nil || shape.Source != c.Table || c.Op == event.Truncate {
		shape = &largeShape{whole: !r.Partitioned && logsEveryColumn(c.Table)}
		f.shapes[c.Table.ID] = shape
	} else if shape.reshaped == r.Reshaped {
		return shape
	}
	columns := c.Table.Columns
	shape.Projection, shape.reshaped = transform.NewProjection(r.rules(nil), c.Table), r.Reshaped
	shape.traceable = shape.Lacks == "" && len(shape.Identity) > 0 &&
		!slices.ContainsFunc(shape.Identity, func(i int) bool { return !columns[i].Logged }) &&
		!slices.ContainsFunc(columns, func(column event.Column) bool { return column.ID == 0 })
	return shape
}

func logsEveryColumn(shape *event.Table) bool {
	return !slices.ContainsFunc(shape.Columns, func(column event.Column) bool { return !column.Logged })
}

// keys returns the row of a change before and after it. A delete has no row after it.
func (s *largeShape) keys(c *event.Change) (old, now rowKey) {
	if c.After != nil {
		now = rowKey{c.Table.ID, string(identityOf(nil, s.Identity, c.After))}
	}
	if c.Before == nil {
		return now, now
	}
	return rowKey{c.Table.ID, string(identityOf(nil, s.Identity, c.Before))}, now
}

// lacks reports whether a change lacks a value that its record should have.
func (s *largeShape) lacks(c *event.Change) bool {
	for i := range c.After {
		if c.After[i].Form == event.NotSent && s.Needs(i) {
			return true
		}
	}
	return false
}

func hasLargeValue(row event.Row) bool {
	for i := range row {
		if row[i].Form == event.NotSent || isLarge(&row[i]) {
			return true
		}
	}
	return false
}

func (f *filler) Change(c *event.Change) error {
	large := hasLargeValue(c.After)
	if !large && f.queue.isEmpty() && f.cache.isEmpty() && !f.hasIncomplete(c) {
		return f.follower.Change(c)
	}
	shape := f.shapeOf(c)
	if shape != nil && shape.traceable && !shape.whole && c.Op != event.Truncate {
		f.useCache(shape, c, large)
	}
	commit := pglogrepl.LSN(c.Position.Commit)
	lacking := shape != nil && shape.traceable && commit >= f.from && shape.lacks(c) && f.route(c.Table.ID).sends(commit)
	if !lacking && f.queue.isEmpty() {
		return f.pass(&queued{Change: c, shape: shape})
	}

	if f.queue.isEmpty() {
		f.queuedAt = time.Now()
		f.allotted.renew(f.out, lookUpBytes)
		f.queue.limit = f.allotted.bytes / 5
	}
	if shape == nil { // of the signal table
		shape = &largeShape{Projection: &transform.Projection{Source: c.Table}}
	}
	f.serial++
	kept, before, after := *c, 0, 0
	kept.Before, before = c.Before.Clone()
	kept.After, after = c.After.Clone()
	call := &queued{Change: &kept, Serial: f.serial, Lacking: lacking, Bytes: before + after, shape: shape}
	f.later.note(call, f.sent)
	return f.push(call)
}

func (f *filler) hasIncomplete(c *event.Change) bool {
	r := f.route(c.Table.ID)
	return r != nil && len(r.Incomplete.Hashes) > 0
}

func (f *filler) useCache(shape *largeShape, c *event.Change, large bool) {
	if large {
		f.cache.makeRoom(f.out)
	}
	old, now := shape.keys(c)
	known := f.cache.take(shape, old)
	if !large {
		f.cache.take(shape, now)
		return
	}
	for i := range known {
		if c.Op == event.Update && c.After[i].Form == event.NotSent && known[i].Form != event.NotSent {
			c.After[i] = known[i]
			c.After[i].LookedUp = true
		}
	}
	f.cache.take(shape, now)
	f.cache.put(shape, now, c.After)
}

func (f *filler) push(call *queued) error {
	if err := f.queue.push(call); err != nil {
		return err
	}
	if f.queue.disk.Size() > mostQueuedBytes {
		return f.drain(true)
	}
	return nil
}

func (f *filler) Begin(txn replication.Transaction) error {
	f.xid = txn.XID
	if f.queue.isEmpty() {
		return f.follower.Begin(txn)
	}
	return f.push(&queued{Begin: &txn})
}

func (f *filler) Commit(end pglogrepl.LSN, changed bool) error {
	f.reached = end
	if f.queue.isEmpty() {
		return f.follower.Commit(end, changed)
	}
	f.commits[f.xid] = true
	if err := f.push(&queued{Commit: &queuedCommit{end, f.xid, changed}}); err != nil {
		return err
	}
	if time.Since(f.queuedAt) < queueDelay && f.queue.spilled == 0 {
		return nil
	}
	return f.drain(len(f.commits) > mostQueuedCommits)
}

func (f *filler) Message(m *event.Message) error {
	if f.queue.isEmpty() {
		return f.follower.Message(m)
	}
	m.Content = slices.Clone(m.Content)
	return f.push(&queued{Message: m, Bytes: len(m.Content)})
}

func (f *filler) Partition(table, leaf uint32) error {
	if f.queue.isEmpty() {
		return f.follower.Partition(table, leaf)
	}
	return f.push(&queued{Partition: &queuedPartition{table, leaf}})
}

func (f *filler) Progress(position pglogrepl.LSN, urgent bool) error {
	f.reached = max(f.reached, position)
	f.cache.releaseIfIdle(f.out)
	if err := f.drain(urgent); err != nil || !f.queue.isEmpty() {
		return err
	}
	return f.follower.Progress(position, urgent)
}

// drain passes on the queue, up to a change whose proof is still on its way unless it is impatient.
func (f *filler) drain(impatient bool) error {
	if f.queue.isEmpty() {
		return nil
	}
	for !f.queue.isEmpty() {
		call, err := f.queue.first()
		for err == nil && call.Lacking {
			err = f.lookUp(f.queue.front)
		}
		if err != nil {
			return err
		}
		if call.found != nil && !f.fillProven(call, impatient) {
			f.nudgeNowAndThen()
			return nil
		}
		if err := f.pass(call); err != nil {
			return err
		}
		f.queue.dropFirst()
	}
	f.later = laterWrites{}
	f.allotted.renew(f.out, 0)
	return nil
}

// nudgeNowAndThen asks the source how far it is. The answer calls drain again, which must not ask again at once.
func (f *filler) nudgeNowAndThen() {
	const pause = 5 * time.Millisecond
	if f.nudging.CompareAndSwap(false, true) {
		time.AfterFunc(pause, func() {
			f.nudging.Store(false)
			f.nudge()
		})
	}
}

// pass gives one call to the follower.
func (f *filler) pass(call *queued) error {
	switch {
	case call.Begin != nil:
		return f.follower.Begin(*call.Begin)
	case call.Message != nil:
		return f.follower.Message(call.Message)
	case call.Partition != nil:
		return f.follower.Partition(call.Partition.Table, call.Partition.Leaf)
	case call.Commit != nil:
		delete(f.commits, call.Commit.XID)
		return f.follower.Commit(call.Commit.End, call.Commit.Changed)
	}

	c, laterChanges := call.Change, f.reached
	f.sent = max(f.sent, call.Serial)
	if call.found != nil {
		f.foundBytes -= call.found.bytes
		laterChanges = max(laterChanges, call.found.position)
	}
	commit := pglogrepl.LSN(c.Position.Commit)
	if r := f.route(c.Table.ID); r != nil && commit >= f.from && r.sends(commit) && f.isNew(c.Position) {
		f.trackIncomplete(r, call, laterChanges)
	}
	return f.follower.Change(c)
}
