package postgres

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// history is a source's committed transactions. Each begins its commit record where the one before ends, or a little
// later.
type history []transaction

type transaction struct {
	replication.Transaction
	changes []replication.Place
}

const (
	firstLSN         = 1000
	commitRecordSize = 10
)

func (t transaction) end() pglogrepl.LSN { return t.Commit + commitRecordSize }

var histories = rapid.Custom(func(t *rapid.T) (h history) {
	at := pglogrepl.LSN(firstLSN)
	for i := range rapid.IntRange(1, 8).Draw(t, "transactions") {
		at += pglogrepl.LSN(rapid.SampledFrom([]int{0, 30}).Draw(t, "space"))
		txn := transaction{Transaction: replication.Transaction{Commit: at, XID: uint32(i), Time: time.Unix(int64(i), 0)}}
		// Its changes may be older than transactions that commit before it, and several may share an LSN.
		place := replication.Place{LSN: pglogrepl.LSN(rapid.Uint64Range(1, 900).Draw(t, "first LSN"))}
		for range rapid.IntRange(0, 9).Draw(t, "changes") {
			txn.changes = append(txn.changes, place)
			place.Index++
			if rapid.Bool().Draw(t, "next LSN") {
				place = replication.Place{LSN: place.LSN + 1}
			}
		}
		h = append(h, txn)
		at = txn.end()
	}
	return h
})

// replay sends what a slot at that position would. The changes' values number them through the whole history.
func (h history) replay(slot pglogrepl.LSN, f *replayFilter) error {
	n := 0
	for _, txn := range h {
		if txn.Commit < slot {
			n += len(txn.changes)
			continue
		}
		if err := errors.Join(f.Progress(txn.Commit, true), f.Begin(txn.Transaction)); err != nil {
			return err
		}
		for _, place := range txn.changes {
			n++
			err := f.Change(&event.Change{
				Table: orders, Op: event.Create, After: order(strconv.Itoa(n), ""),
				Origin: &replication.Origin{Commit: txn.Commit, Place: place, XID: txn.XID},
			})
			if err != nil {
				return err
			}
		}
		if err := f.Commit(txn.end(), len(txn.changes) > 0); err != nil {
			return err
		}
	}
	return f.Progress(h[len(h)-1].end()+100, true)
}

// world is what survives a worker: Kafka's keys and checkpoint, and the slot.
type world struct {
	keys     []string
	position pglogrepl.LSN
	state    []byte
	slot     pglogrepl.LSN
}

func newWorld() *world { return &world{position: firstLSN, state: []byte("{}"), slot: firstLSN} }

var errCrashed = errors.New("crashed")

// worker stands in for the pipeline. It commits at every position, and beside every third change.
type worker struct {
	source.Handler
	source.Checkpoint
	world   *world
	filter  *replayFilter
	offset  source.Offset
	pending []string
	// commitsLeft is how many more commits it makes before it crashes.
	commitsLeft int
}

func (w *worker) Offset() source.Offset       { return w.offset }
func (w *worker) SetState(state source.State) { w.offset.State = state }
func (*worker) Repeat(*event.Change)          {}
func (*worker) Commit()                       {}

func (w *worker) Change(change *event.Change) error {
	key := string(change.After[0].Text)
	n, _ := strconv.Atoi(key)
	if n%6 == 0 {
		if err := w.commit(w.filter.split(w.offset.State, source.BeforeChange)); err != nil {
			return err
		}
	}
	w.pending = append(w.pending, key)
	if n%6 == 3 {
		return w.commit(w.filter.split(w.offset.State, source.AfterChange))
	}
	return nil
}

func (w *worker) Reached(position event.Position, _ source.Pace) error {
	if !position.Covers(w.offset.Position) {
		return nil
	}
	w.offset.Position = position
	return w.commit(w.offset.State)
}

func (w *worker) commit(state source.State) (err error) {
	if w.commitsLeft == 0 {
		return errCrashed
	}
	w.commitsLeft--
	w.world.keys = append(w.world.keys, w.pending...)
	w.pending = nil
	w.world.position = replication.LSN(w.offset.Position)
	w.world.state, err = json.Marshal(state)
	return err
}

// run is a worker that crashes after some commits.
func (w *world) run(h history, commits int) error {
	state, err := Adapter{}.ParseState(w.state)
	if err != nil {
		return err
	}
	pipeline := &worker{world: w, commitsLeft: commits}
	pipeline.offset = source.Offset{Position: replication.Position(w.position), State: state}
	pipeline.filter = newReplayFilter(source.Consumer{Handler: pipeline, Checkpoint: pipeline}, w.slot, 0)
	pipeline.filter.visibility = &pgdb.Visibility{}
	pipeline.filter.readVisibility = func() (pgdb.Visibility, error) { return pgdb.Visibility{}, nil }
	return h.replay(w.slot, pipeline.filter)
}

const untilTheEnd = 1000

func TestAnyCrashesAndReplaysDeliverEachChangeOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, w := histories.Draw(t, "history"), newWorld()
		for _, commits := range append(rapid.SliceOfN(rapid.IntRange(0, 6), 0, 6).Draw(t, "crashes"), untilTheEnd) {
			if err := w.run(h, commits); connectors.IsGap(err) {
				t.Fatalf("a false gap: %v", err)
			}
			// The confirmation may have been lost, or the source may have crashed and forgotten it.
			w.slot = rapid.SampledFrom([]pglogrepl.LSN{firstLSN, w.slot, w.position}).Draw(t, "slot")
		}
		var want []string
		for _, txn := range h {
			for range txn.changes {
				want = append(want, strconv.Itoa(len(want)+1))
			}
		}
		if !slices.Equal(w.keys, want) {
			t.Fatalf("delivered %v, want %d changes", w.keys, len(want))
		}
	})
}

func TestAnyRestoreThatLosesAChangeIsAGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, w := histories.Draw(t, "history"), newWorld()
		if err := w.run(h, untilTheEnd); err != nil {
			t.Fatal(err)
		}
		kept := rapid.IntRange(0, len(h)-1).Draw(t, "transactions that the restore keeps")
		// Other transactions come to stand at the places of those that were lost.
		restored := slices.Clone(h)
		for i := kept; i < len(h); i++ {
			restored[i].XID += 100
			restored[i].changes = h[i].changes[:min(len(h[i].changes), rapid.IntRange(0, 1).Draw(t, "changes"))]
		}
		lost := slices.ContainsFunc(h[kept:], func(txn transaction) bool { return len(txn.changes) > 0 })
		w.slot = h[rapid.IntRange(0, kept).Draw(t, "slot")].Commit

		before := *w
		err := w.run(restored, untilTheEnd)
		if connectors.IsGap(err) != lost || len(w.keys) != len(before.keys) || w.position != before.position {
			t.Fatalf("changes lost: %v; got %v, and %d new records", lost, err, len(w.keys)-len(before.keys))
		}
	})
}
