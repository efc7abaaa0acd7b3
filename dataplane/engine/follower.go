package engine

import (
	"errors"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
)

// errReached ends a stream that was to run only to a given position.
var errReached = errors.New("position reached")

var errRestored = connectors.Gap("The source's history differs from what was delivered: it was restored from a backup or a disk snapshot.")

// follower is the postgres.Handler that fills an outbox.
//
// The slot replays from its own position, which may be before the checkpoint. The follower drops
// what Kafka already has, and uses that stretch as a test: the checkpoint's last transaction must
// come by again, and no other may come between it and the checkpoint's LSN. Until the stream has
// passed the test, nothing is marked and so nothing is confirmed.
type follower struct {
	out     *outbox
	options format.Options
	routes  map[uint32]*route
	until   pglogrepl.LSN

	cp checkpoint
	// awaited says that cp.Last has yet to come by again.
	awaited bool
	marked  bool

	txn postgres.Transaction
	// admitted says that txn has changed a captured table and has been judged. It is then a replay
	// of what Kafka has, or has a part that is (up to split), or is new.
	admitted, replayed bool
	split              *changeMark
	latest             event.Position
	splitHere          func() checkpoint
}

type route struct {
	topic   format.Topic
	skip    bool
	encoder *format.Encoder
}

func newFollower(out *outbox, options format.Options, cp checkpoint, slot, until pglogrepl.LSN) *follower {
	f := &follower{out: out, options: options, routes: map[uint32]*route{}, until: until, cp: cp, awaited: cp.Last != nil && slot <= cp.Last.Commit}
	for _, t := range *cp.tables {
		f.routes[t.OID] = &route{topic: t.topic(), skip: t.startsOver()}
	}
	f.splitHere = func() checkpoint { return f.withLast(&changeMark{f.latest.LSN, f.latest.Index}) }
	return f
}

func (t table) topic() format.Topic {
	return format.Topic{Name: t.Topic, Partitions: t.Partitions, Compact: t.Compact}
}

func (f *follower) withLast(split *changeMark) checkpoint {
	cp := f.cp
	cp.Last = &delivered{Commit: f.txn.Commit, XID: f.txn.XID, Micros: f.txn.Time.UnixMicro(), Split: split}
	return cp
}

func (f *follower) Begin(txn postgres.Transaction) error {
	f.txn, f.admitted = txn, false
	if txn.Commit >= f.until {
		return f.reach(txn.Commit, promptly)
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
	case last != nil && f.txn.Commit < min(last.Commit, f.cp.LSN):
		f.replayed = true
	case f.awaited || f.txn.Commit < f.cp.LSN: // not <=: one transaction can commit just where another ends
		return errRestored
	}
	return nil
}

func (f *follower) Change(c *event.Change) error {
	if !f.admitted {
		if err := f.admit(); err != nil {
			return err
		}
	}
	r, at := f.routes[c.Table.ID], c.Position
	if f.replayed || r.skip || f.split != nil && (at.LSN < f.split.LSN || at.LSN == f.split.LSN && at.Index <= f.split.Index) {
		return nil
	}
	if r.encoder == nil || r.encoder.Table() != c.Table {
		r.encoder = format.NewEncoder(f.options, c.Table, &r.topic)
	}
	c.Previous, f.latest = uint64(f.cp.LSN), at
	return f.out.add(r.encoder, c, f.splitHere)
}

func (f *follower) Commit(end pglogrepl.LSN) error {
	if f.admitted && !f.replayed {
		f.cp = f.withLast(nil)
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
	if f.awaited || position < f.cp.LSN || position == f.cp.LSN && f.marked && u == eventually {
		return nil
	}
	if !f.marked { // even if nothing is new, the slot may be behind the checkpoint
		f.marked, u = true, promptly
	}
	f.cp.LSN = min(position, f.until)
	f.out.mark(f.cp, u)
	if position >= f.until {
		return errReached
	}
	return nil
}
