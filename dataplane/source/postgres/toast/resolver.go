// Package toast completes the updates in which PostgreSQL has left out large values because they did not change.
package toast

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

const (
	// reservedBytes bounds the queue's front, which gets a fifth, and the values that have been looked up and not yet
	// sent, but for one row's.
	reservedBytes = 10 << 20
	// queueDelay is how long changes gather for one look-up, unless the source goes quiet.
	queueDelay = 50 * time.Millisecond
	// proofPatience is how long the stream is read ahead for the proof of a value, within the next two bounds.
	proofPatience    = 2 * time.Second
	maxQueuedBytes   = 4 << 30
	maxQueuedCommits = 1 << 17
)

// Config is what a Resolver works with.
type Config struct {
	// Next is given the stream, completed.
	Next     replication.Handler
	Consumer source.Consumer
	Tables   replication.Reader
	// Captured has the stream's tables, by OID.
	Captured map[uint32]pgdb.Capture
	Catalog  source.Catalog
	// Nudge has the server tell its position.
	Nudge func()
}

// Resolver is a replication.Handler that fills in unchanged TOAST values.
// A record must hold only values that the row had at that change, so it takes a value
//
//  1. from its cache, if the stream has shown it for the same row, or else
//  2. from the table, once it is proven that the value there has not changed since.
//
// For the proof it queues the update and all that follows. The row that a look-up finds was written by some
// transaction. Every change of the row up to that one is in the queue once that transaction's commit is, or once the
// queue reaches the look-up's snapshot. If none of those changes has written the value, and no DDL can have, then it is
// the value that the row had at the update.
//
// Any other value is left out, and the change's CompleteBy has the pipeline make the topic whole again.
type Resolver struct {
	// ctx lasts as long as the stream.
	ctx    context.Context
	config Config
	// from is the stream's first position. What is replayed before it is going to be dropped, so it needs no look-up.
	from pglogrepl.LSN

	shapes map[event.TableID]*shape
	cache  valueCache

	queue    callQueue
	queuedAt time.Time
	reserved source.Reservation
	// lastQueued and lastPassed are serials of changes.
	lastQueued, lastPassed uint64
	later                  laterWrites
	// commits has the transactions whose commits are in the queue.
	commits map[uint32]bool
	// reached is a position before which every transaction has arrived. xid is the one that is arriving.
	reached pglogrepl.LSN
	xid     uint32

	lookUps lookUps
	nudging atomic.Bool
}

// NewResolver returns one for a stream. It must be closed.
func NewResolver(ctx context.Context, config Config) *Resolver {
	return &Resolver{
		ctx:     ctx,
		config:  config,
		from:    replication.LSN(config.Consumer.Checkpoint.Offset().Position),
		shapes:  map[event.TableID]*shape{},
		cache:   valueCache{memory: config.Consumer.Memory},
		commits: map[uint32]bool{},
		lookUps: lookUps{config: config},
	}
}

// Close frees the disk that the queue has taken.
func (r *Resolver) Close() { r.queue.closeDisk() }

// Change implements replication.Handler.
func (r *Resolver) Change(change *event.Change) error {
	isLarge := hasLargeValue(change.After)
	if !isLarge && r.queue.isEmpty() && r.cache.isEmpty() {
		return r.config.Next.Change(change)
	}

	s := r.shapeOf(change)
	if s.traceable && !s.whole && change.Op != event.Truncate {
		r.cache.apply(s, change, isLarge)
	}
	isReplayed := replication.OriginOf(change).Commit < r.from
	needsLookUp := s.traceable && !isReplayed && s.lacksValue(change) &&
		r.config.Consumer.Checkpoint.Sends(change.Table.ID, change.Position)
	if !needsLookUp && r.queue.isEmpty() {
		return r.passChange(&call{change: change, shape: s})
	}

	if r.queue.isEmpty() {
		r.queuedAt = time.Now()
		r.reserved.Renew(r.config.Consumer.Memory, reservedBytes)
		r.queue.limit = r.reserved.Bytes() / 5
	}
	r.lastQueued++
	queued := &call{serial: r.lastQueued, shape: s, needsLookUp: needsLookUp}
	queued.change, queued.bytes = cloneChange(change)
	r.later.note(queued, r.lastPassed)
	return r.push(queued)
}

// cloneChange returns a change that borrows nothing, and the size of its rows.
func cloneChange(change *event.Change) (*event.Change, int) {
	clone, origin := *change, *replication.OriginOf(change)
	clone.Origin = &origin
	var before, after int
	clone.Before, before = change.Before.Clone()
	clone.After, after = change.After.Clone()
	return &clone, before + after
}

// shapeOf returns what is known of a change's shape.
func (r *Resolver) shapeOf(change *event.Change) *shape {
	id := change.Table.ID
	table, s := r.config.Consumer.Checkpoint.Table(id), r.shapes[id]
	// Rows may have changed unseen, so a new shape makes the cache's entries for the table void.
	if s == nil || s.columns != change.Table || change.Op == event.Truncate {
		s = newShape(change.Table, table, r.config.Captured[pgdb.OID(id)].Partitioned)
		r.shapes[id] = s
	}
	if table != nil && table.ShapeVersion != s.version {
		s.applyRules(table)
	}
	return s
}

// Begin implements replication.Handler.
func (r *Resolver) Begin(transaction replication.Transaction) error {
	r.xid = transaction.XID
	if r.queue.isEmpty() {
		return r.config.Next.Begin(transaction)
	}
	return r.push(&call{begin: new(transaction)})
}

// Commit implements replication.Handler.
func (r *Resolver) Commit(end pglogrepl.LSN, changed bool) error {
	r.reached = end
	if r.queue.isEmpty() {
		return r.config.Next.Commit(end, changed)
	}
	r.commits[r.xid] = true
	if err := r.push(&call{commit: &queuedCommit{End: end, XID: r.xid, Changed: changed}}); err != nil {
		return err
	}
	if time.Since(r.queuedAt) < queueDelay && r.queue.spilled == 0 {
		return nil
	}
	return r.drain(len(r.commits) > maxQueuedCommits)
}

// Message implements replication.Handler.
func (r *Resolver) Message(message *event.Message) error {
	if r.queue.isEmpty() {
		return r.config.Next.Message(message)
	}
	message.Content = slices.Clone(message.Content)
	return r.push(&call{message: message, bytes: len(message.Content)})
}

// Partition implements replication.Handler.
func (r *Resolver) Partition(table, partition uint32) error {
	if r.queue.isEmpty() {
		return r.config.Next.Partition(table, partition)
	}
	return r.push(&call{partition: &queuedPartition{Table: table, Partition: partition}})
}

// Progress implements replication.Handler.
func (r *Resolver) Progress(position pglogrepl.LSN, urgent bool) error {
	r.reached = max(r.reached, position)
	r.cache.releaseIfIdle()
	if err := r.drain(urgent); err != nil || !r.queue.isEmpty() {
		return err
	}
	return r.config.Next.Progress(position, urgent)
}

// Known implements replication.Handler.
func (r *Resolver) Known(table uint32, commit pglogrepl.LSN) []event.Column {
	return r.config.Next.Known(table, commit)
}

func (r *Resolver) push(c *call) error {
	if err := r.queue.push(c); err != nil {
		return err
	}
	if r.queue.disk.Size() > maxQueuedBytes {
		return r.drain(true)
	}
	return nil
}

// drain passes on the queue. It stops at a change whose proof is still on its way, unless it is impatient.
func (r *Resolver) drain(impatient bool) error {
	if r.queue.isEmpty() {
		return nil
	}
	for !r.queue.isEmpty() {
		first, err := r.queue.first()
		for err == nil && first.needsLookUp {
			err = r.lookUps.run(r.ctx, r.queue.front, &r.later, r.reserved.Bytes()/5*4)
		}
		if err != nil {
			return err
		}
		if first.found != nil && !r.fillProven(first, impatient) {
			r.nudgeSoon()
			return nil
		}
		if err := r.pass(first); err != nil {
			return err
		}
		r.queue.dropFirst()
	}
	r.later = laterWrites{}
	r.reserved.Renew(r.config.Consumer.Memory, 0)
	return nil
}

// fillProven puts into a change those of the values found that are proven to be its own.
// It reports false, and does nothing, if more of the stream may yet prove them.
func (r *Resolver) fillProven(c *call, impatient bool) (done bool) {
	found, row := c.found, c.change.After
	if found.values == nil {
		return true
	}
	columns := r.later.untouched(c)
	if len(columns) == 0 {
		return true
	}
	if isProven := r.commits[found.writer] || r.reached >= found.position; !isProven {
		return impatient || time.Since(found.at) > proofPatience
	}

	proven := make(event.Row, len(row))
	for _, i := range columns {
		if form := found.values[i].Form; form != event.Null && form != event.NotSent {
			row[i] = found.values[i]
			row[i].LookedUp = true
			proven[i] = row[i]
		}
	}
	// Nothing in the queue has written these values, so they are also the row's at its end, where the cache stands.
	_, key := c.shape.keys(c.change)
	r.cache.putUnlessKnown(c.shape, key, proven)
	return true
}

// nudgeSoon asks the source how far it is. The answer calls drain again, which must not ask again at once.
func (r *Resolver) nudgeSoon() {
	const pause = 5 * time.Millisecond
	if r.nudging.CompareAndSwap(false, true) {
		time.AfterFunc(pause, func() {
			r.nudging.Store(false)
			r.config.Nudge()
		})
	}
}

// pass gives one call to the next handler.
func (r *Resolver) pass(c *call) error {
	next := r.config.Next
	switch {
	case c.begin != nil:
		return next.Begin(*c.begin)
	case c.message != nil:
		return next.Message(c.message)
	case c.partition != nil:
		return next.Partition(c.partition.Table, c.partition.Partition)
	case c.commit != nil:
		delete(r.commits, c.commit.XID)
		return next.Commit(c.commit.End, c.commit.Changed)
	default:
		return r.passChange(c)
	}
}

func (r *Resolver) passChange(c *call) error {
	r.lastPassed = max(r.lastPassed, c.serial)
	// Any change that has kept a value from being found precedes this.
	laterChanges := max(r.reached, replication.OriginOf(c.change).Commit+1)
	if c.found != nil {
		laterChanges = max(laterChanges, c.found.position)
		r.lookUps.release(c.found)
	}
	if !c.shape.lacksValue(c.change) || r.later.isSuperseded(c) {
		return r.config.Next.Change(c.change)
	}
	// The decoder uses its change again, so the mark goes on a copy.
	incomplete := *c.change
	incomplete.CompleteBy = replication.Position(laterChanges)
	return r.config.Next.Change(&incomplete)
}
