package pipeline

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// errReached ends a stream that was to run only to a given position.
var errReached = errors.New("position reached")

var errRestored = connectors.Gap("The source's history differs from what was delivered: it was restored from a backup or a disk snapshot.")

// follower is the replication.Handler that fills an outbox.
//
// The slot replays from its own position, which may be before the checkpoint. The follower drops
// what Kafka already has, and uses that stretch as a test: the checkpoint's last transaction must
// come by again, and no other may come between it and the checkpoint's LSN. Until the stream has
// passed the test, nothing is marked and so nothing is confirmed.
type follower struct {
	*courier
	// session and ctx are for reading a topic back, which no follower does unless its planner canRead.
	session     *session
	ctx         context.Context
	until       pglogrepl.LSN
	signalTable uint32
	// predecessor is the offset of the slot's last reader, or nil.
	predecessor *connectors.Offset
	// look takes a snapshot. steward is nil while the stream only runs up to until.
	look    func() (pgdb.Visibility, error)
	steward *steward

	// awaited says that cp.Last has yet to come by again.
	awaited bool
	marked  bool
	// visibility is the latest that we know. Once cp.Unseen has lookAt entries, we look again.
	visibility pgdb.Visibility
	lookAt     int
	// surveyedUpTo is before all DDL that no survey has dealt with.
	surveyedUpTo pglogrepl.LSN

	txn replication.Transaction
	// admitted says that txn has been judged. It is then a replay of what Kafka has, or has a part that is (up to split), or is new.
	inTransaction, admitted, replayed bool
	split                             *changeMark
	latest                            event.Position
	splitHere                         func() checkpoint
	tally                             transactionTally
	messageRefusedAt                  time.Time
}

func newFollower(c *courier, slot, until pglogrepl.LSN, look func() (pgdb.Visibility, error)) *follower {
	f := &follower{courier: c, until: until, look: look, awaited: c.cp.Last != nil && slot <= c.cp.Last.Commit}
	if c.cp.Epoch == 0 {
		f.predecessor = c.spec.Source.Offset
	}
	f.splitHere = func() checkpoint { return f.withLast(&changeMark{f.latest.LSN, f.latest.Index}) }
	return f
}

func (f *follower) withLast(split *changeMark) checkpoint {
	cp := f.cp
	cp.Last = &delivered{Commit: f.txn.Commit, XID: f.txn.XID, Micros: f.txn.Time.UnixMicro(), Split: split}
	return cp
}

func (f *follower) Known(oid uint32, commit pglogrepl.LSN) (columns []event.Column) {
	if r := f.route(oid); r != nil && commit >= r.Since {
		for _, c := range r.Columns {
			columns = append(columns, c.event())
		}
	}
	return columns
}

func (f *follower) Begin(txn replication.Transaction) error {
	f.txn, f.inTransaction, f.admitted = txn, true, false
	f.split = nil
	f.tally.reset()
	if txn.Commit >= f.until {
		return f.reach(txn.Commit, promptly)
	}
	if last := f.cp.Last; last != nil && txn.Commit == last.Commit {
		return f.admit()
	}
	return nil
}

// admit compares commit positions only: a change's own LSN can be older than transactions long delivered.
func (f *follower) admit() error {
	last := f.cp.Last
	f.admitted, f.replayed, f.split = true, false, nil
	switch {
	case last != nil && f.txn.Commit == last.Commit:
		if f.txn.XID != last.XID || f.txn.Time.UnixMicro() != last.Micros {
			return errRestored
		}
		f.awaited, f.replayed, f.split = false, last.Split == nil, last.Split
	case f.txn.Commit < f.cp.setup.Relaid || last != nil && f.txn.Commit < min(last.Commit, f.cp.LSN):
		f.replayed = true
	case f.awaited || f.txn.Commit < f.cp.LSN: // not <=: one transaction can commit just where another ends
		return errRestored
	case !f.visibility.Sees(f.txn.XID):
		f.cp.Unseen = append(f.cp.Unseen, f.txn.XID)
	}
	return nil
}

// see forgets the transactions that a snapshot has seen.
func (f *follower) see(v pgdb.Visibility) {
	const between = 256
	f.cp.Unseen = slices.DeleteFunc(slices.Clone(f.cp.Unseen), v.Sees)
	f.visibility, f.lookAt = v, len(f.cp.Unseen)+between
}

// isNew reports whether Kafka lacks what the transaction has at a position.
func (f *follower) isNew(at event.Position) bool {
	return f.split == nil || at.LSN > f.split.LSN || at.LSN == f.split.LSN && at.Index > f.split.Index
}

// sentBefore reports whether Debezium sent a change before we took its slot over. A change of key
// is several records, and its offset does not say how many of them went out.
func (f *follower) sentBefore(c *event.Change) bool {
	sent, last := f.predecessor.Covers(c.Position.Commit, c.TxID, c.Position.LSN, c.Position.Index)
	if !last || c.Op != event.Update || f.route(c.Table.ID) == nil {
		return sent
	}
	for i, old := range c.Before {
		if f.route(c.Table.ID).isKey(c.Table.Columns[i].Name) && !bytes.Equal(old.Raw, c.After[i].Raw) {
			return false
		}
	}
	return true
}

func (f *follower) Change(c *event.Change) error {
	if !f.admitted {
		if err := f.admit(); err != nil {
			return err
		}
	}
	if f.replayed || f.predecessor != nil && c.Position.Commit < f.predecessor.Commit {
		return nil
	}
	r, isNew := f.route(c.Table.ID), f.isNew(c.Position) && !f.sentBefore(c)
	c.Previous = uint64(f.cp.LSN)
	switch {
	case r == nil || !r.sends(f.txn.Commit):
	case isNew:
		if err := f.deliver(r, c); err != nil {
			return err
		}
	default:
		f.count(r, c, false)
	}
	f.latest = c.Position
	if isNew && c.Table.ID == f.signalTable && c.Op == event.Create {
		f.takeSignal(c)
	}
	return f.relieve(f.splitHere)
}

func (f *follower) deliver(r *route, c *event.Change) error {
	if !f.prepare(r, c.Table, uint64(f.txn.Commit)) {
		return nil
	}
	if c.Op != event.Create && c.Op != event.Truncate && !r.holdsKey(c) {
		f.damage(r.Topic, unkeyed, true, "The replica identity of %s, or of a partition, no longer holds its key, so its updates and deletes cannot be matched to rows.", r.Name)
		return nil
	}
	if f.steward != nil {
		f.steward.noteChange(r, c)
	}
	if c.Op == event.Truncate {
		return f.deliverTruncate(r, c)
	}
	if r.logsRows {
		if err := f.readLastRows(r, c); err != nil {
			return err
		}
	}
	if r.lastRows != nil {
		if err := f.correctBefore(r, c); err != nil {
			return err
		}
	}
	f.count(r, c, true)
	return f.send(r, c)
}

func (r *route) holdsKey(c *event.Change) bool {
	if c.Before != nil {
		for _, i := range r.projection.Key {
			if c.Before[i].Form == event.NotSent {
				return false
			}
		}
	}
	return r.logged
}

func (f *follower) Commit(end pglogrepl.LSN, changed bool) error {
	if f.inTransaction = false; changed && !f.admitted {
		if err := f.admit(); err != nil {
			return err
		}
	}
	if f.admitted && !f.replayed {
		f.endTally()
		f.cp = f.withLast(nil)
	}
	if len(f.cp.Unseen) > f.lookAt {
		v, err := f.look()
		if err != nil {
			return err
		}
		f.see(v)
	}
	return f.reach(end, eventually)
}

func (f *follower) Progress(position pglogrepl.LSN, urgent bool) error {
	u := eventually
	if urgent {
		u = promptly
	}
	err := f.reach(position, u)
	f.out.hurry()
	return err
}

// reach notes that the source has sent every transaction that commits before position.
func (f *follower) reach(position pglogrepl.LSN, u urgency) error {
	if f.awaited && position > f.cp.Last.Commit {
		return errRestored
	}
	if f.awaited || position < f.cp.LSN {
		return nil
	}
	if position > f.cp.LSN || !f.marked || u > eventually {
		if !f.marked { // even if nothing is new, the slot may be behind the checkpoint
			f.marked, u = true, promptly
		}
		f.cp.LSN = min(position, f.until)
		f.out.mark(f.cp, u)
	}
	switch {
	case position >= f.until:
		return errReached
	case f.steward != nil:
		return f.steward.tend()
	default:
		return nil
	}
}

func (f *follower) Partition(oid, leaf uint32) error {
	r := f.route(oid)
	if r == nil {
		return nil
	}
	_, known := findLeaf(r.Traits, leaf)
	if !known && r.Begun[leaf] == 0 && f.txn.Commit >= f.cp.LSN && r.sends(f.txn.Commit) {
		f.cp.edit(r.Topic, func(t *table) { t.noteFirstChange(leaf, f.txn.XID) })
	}
	return nil
}
