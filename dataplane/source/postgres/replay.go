package postgres

import (
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// unseenPerLook is by how many the unseen transactions may grow before a snapshot is taken to see them.
const unseenPerLook = 256

// replayFilter is the replication.Handler that passes the pipeline only what it lacks, and keeps the adapter's state.
//
// The slot replays from its own position, which may be before the checkpoint's, since a confirmation can be lost.
// The filter drops what has been delivered. It goes by where transactions commit: a change's own LSN decides nothing,
// since a long transaction's changes precede the commits of shorter ones.
//
// It also uses that stretch as a test of the source's history, which finds a restore from a disk snapshot even though
// that keeps the system id and the timeline. The last delivered transaction must come by again with the same xid and
// commit time, and no other may come between it and the checkpoint's position. Until the stream has passed that test,
// no position is reported, so none is confirmed.
type replayFilter struct {
	handler    source.Handler
	checkpoint source.Checkpoint
	// until is as in source.StreamRequest, or 0.
	until pglogrepl.LSN
	// predecessor is how far Debezium had read the slot before it was taken over, or nil.
	predecessor *connectors.Offset

	// awaited is where the last delivered transaction commits, until it has come by again. Otherwise it is 0.
	awaited pglogrepl.LSN
	// visibility is the latest that is known. Once more than lookAt transactions are unseen, it is read again.
	visibility     *pgdb.Visibility
	readVisibility func() (pgdb.Visibility, error)
	lookAt         int

	transaction incoming
}

// incoming is the transaction that is arriving.
type incoming struct {
	replication.Transaction
	// judged says that the next three have been set. That waits until the transaction turns out to matter.
	judged bool
	// replayed says that all of it has been delivered. Otherwise the changes up to deliveredUpTo have been,
	// unless that is nil.
	replayed      bool
	deliveredUpTo *replication.Place
	// previous is the checkpoint's position when it arrived.
	previous pglogrepl.LSN
	// current is the change at hand. beforeCurrent is zero if that is the first.
	current, beforeCurrent replication.Place
}

func newReplayFilter(consumer source.Consumer, slot, until pglogrepl.LSN) *replayFilter {
	f := &replayFilter{handler: consumer.Handler, checkpoint: consumer.Checkpoint, until: until}
	if last := f.state().Last.Commit; slot <= last {
		f.awaited = last
	}
	return f
}

// state returns the checkpoint's, which must not be changed.
func (f *replayFilter) state() *state { return f.checkpoint.Offset().State.(*state) }

func (f *replayFilter) position() pglogrepl.LSN {
	return replication.LSN(f.checkpoint.Offset().Position)
}

func (f *replayFilter) Begin(transaction replication.Transaction) error {
	f.transaction = incoming{Transaction: transaction}
	if f.until != 0 && transaction.Commit >= f.until {
		return f.reach(transaction.Commit, source.Waiting)
	}
	// The last delivered transaction is tested even if the publication now leaves out all of its changes.
	if transaction.Commit == f.state().Last.Commit {
		return f.judge()
	}
	return nil
}

// judge decides, once, whether the transaction has been delivered.
func (f *replayFilter) judge() error {
	t := &f.transaction
	if t.judged {
		return nil
	}
	t.judged = true
	t.previous = f.position()
	known := f.state()
	last := known.Last
	switch {
	case t.Commit == last.Commit:
		if t.XID != last.XID || t.Time.UnixMicro() != last.Micros {
			return errRestored
		}
		f.awaited = 0
		t.replayed = last.Split == nil
		t.deliveredUpTo = last.Split
	case t.Commit < known.ReconfiguredAt || t.Commit < min(last.Commit, t.previous):
		t.replayed = true
	// One transaction can commit just where another ends, so one that commits at the position is new.
	case f.awaited != 0 || t.Commit < t.previous:
		return errRestored
	}
	return nil
}

// withTransaction returns a state in which the transaction has been delivered: all of it, or up to split.
func (f *replayFilter) withTransaction(current source.State, split *replication.Place) *state {
	next, t := stateOf(current), &f.transaction
	// A transaction that was delivered in part has been noted then.
	if t.Commit != next.Last.Commit && !f.visibility.Sees(t.XID) {
		// Earlier states share the array, but never look beyond their own length.
		// The working state will append to this array again, so a split's copy needs one of its own.
		if split != nil {
			next.Unseen = slices.Clip(next.Unseen)
		}
		next.Unseen = append(next.Unseen, t.XID)
	}
	next.Last = delivered{Commit: t.Commit, XID: t.XID, Micros: t.Time.UnixMicro(), Split: split}
	return &next
}

// split implements source.Stream's Split.
func (f *replayFilter) split(current source.State, cut source.Cut) source.State {
	place := f.transaction.current
	if cut == source.BeforeChange {
		place = f.transaction.beforeCurrent
	}
	if place == (replication.Place{}) {
		return current
	}
	return f.withTransaction(current, &place)
}

// arrive takes a change or a message of the transaction, and reports whether the pipeline lacks it.
func (f *replayFilter) arrive(change *event.Change, origin *replication.Origin) (isNew bool) {
	t := &f.transaction
	t.beforeCurrent = t.current
	t.current = origin.Place
	origin.Previous = t.previous
	isDelivered := t.deliveredUpTo != nil && !origin.Place.IsAfter(*t.deliveredUpTo)
	return !isDelivered && !f.wasSentByPredecessor(change, origin)
}

func (f *replayFilter) Change(change *event.Change) error {
	if err := f.judge(); err != nil {
		return err
	}
	origin := replication.OriginOf(change)
	if f.transaction.replayed || f.predecessor != nil && uint64(origin.Commit) < f.predecessor.Commit {
		return nil
	}
	if !f.arrive(change, origin) {
		f.handler.Repeat(change)
		return nil
	}
	if change.Op == event.Truncate && f.checkpoint.Sends(change.Table.ID, change.Position) {
		truncated := tableStateOf(f.checkpoint.Table(change.Table.ID).State)
		truncated.TruncatedBy = origin.XID
		f.checkpoint.SetTableState(change.Table.ID, &truncated)
	}
	return f.handler.Change(change)
}

// wasSentByPredecessor reports whether Debezium sent a change before we took its slot over.
func (f *replayFilter) wasSentByPredecessor(change *event.Change, origin *replication.Origin) bool {
	if f.predecessor == nil {
		return false
	}
	place := origin.Place
	sent, wasLast := f.predecessor.Covers(uint64(origin.Commit), origin.XID, uint64(place.LSN), place.Index)
	// A change of key is several records, and Debezium's offset does not say how many of them went out.
	changesKey := wasLast && change.Op == event.Update && f.checkpoint.Table(change.Table.ID).ChangesKey(change)
	return sent && !changesKey
}

func (f *replayFilter) Message(message *event.Message) error {
	origin := replication.OriginOf(&message.Change)
	if message.Transactional {
		if err := f.judge(); err != nil {
			return err
		}
		if f.transaction.replayed || !f.arrive(&message.Change, origin) {
			return nil
		}
		return f.handler.Message(message)
	}

	// Any other message is known by its end, as a transaction is.
	end := origin.Place.LSN
	origin.Previous = f.position()
	isWanted := end > origin.Previous && (f.until == 0 || end <= f.until) && f.awaited == 0
	if isWanted && !f.wasSentByPredecessor(&message.Change, origin) {
		if err := f.handler.Message(message); err != nil {
			return err
		}
	}
	return f.reach(end, source.Busy)
}

func (f *replayFilter) Commit(end pglogrepl.LSN, changed bool) error {
	if changed {
		if err := f.judge(); err != nil {
			return err
		}
	}
	if f.transaction.judged && !f.transaction.replayed {
		f.handler.Commit()
		if err := f.noteDelivered(); err != nil {
			return err
		}
	}
	return f.reach(end, source.Busy)
}

func (f *replayFilter) noteDelivered() error {
	next := f.withTransaction(f.state(), nil)
	if len(next.Unseen) > f.lookAt {
		visibility, err := f.readVisibility()
		if err != nil {
			return err
		}
		*f.visibility = visibility
		next.forgetSeen(visibility)
		f.lookAt = len(next.Unseen) + unseenPerLook
	}
	f.checkpoint.SetState(next)
	return nil
}

func (f *replayFilter) Progress(position pglogrepl.LSN, urgent bool) error {
	if urgent {
		return f.reach(position, source.Waiting)
	}
	return f.reach(position, source.Idle)
}

// reach notes that the server has sent every transaction that commits before a position.
func (f *replayFilter) reach(position pglogrepl.LSN, pace source.Pace) error {
	switch {
	case f.awaited == 0:
		return f.handler.Reached(replication.Position(position), pace)
	case position > f.awaited:
		return errRestored
	default:
		return nil
	}
}

// Partition notes the first change to a partition that the last poll of the catalog did not know.
// The next poll can then tell whether it came with rows of its own.
func (f *replayFilter) Partition(table, partition uint32) error {
	id, commit := pgdb.TableID(table), f.transaction.Commit
	if commit < f.position() || !f.checkpoint.Sends(id, replication.Position(commit)) {
		return nil
	}
	next := tableStateOf(f.checkpoint.Table(id).State)
	if _, known := findLeaf(next.Metadata, partition); known || next.FirstWriters[partition] != 0 {
		return nil
	}
	earlier := next.FirstWriters
	next.FirstWriters = map[uint32]uint32{partition: f.transaction.XID}
	maps.Copy(next.FirstWriters, earlier)
	f.checkpoint.SetTableState(id, &next)
	return nil
}

func (f *replayFilter) Known(table uint32, commit pglogrepl.LSN) (columns []event.Column) {
	t := f.checkpoint.Table(pgdb.TableID(table))
	if t == nil || commit < replication.LSN(t.ShapeSince) {
		return nil
	}
	for _, c := range t.Columns {
		columns = append(columns, c.Event())
	}
	return columns
}
