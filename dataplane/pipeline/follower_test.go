package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// history is a source's committed transactions. Each begins its commit record where the one before ends, or a little later.
type history []transaction

type transaction struct {
	replication.Transaction
	changes []event.Position
}

const commitRecordSize = 10

func (t transaction) end() pglogrepl.LSN { return t.Commit + commitRecordSize }

var histories = rapid.Custom(func(t *rapid.T) (h history) {
	at := pglogrepl.LSN(1000)
	for i := range rapid.IntRange(1, 8).Draw(t, "transactions") {
		at += pglogrepl.LSN(rapid.SampledFrom([]int{0, 30}).Draw(t, "space"))
		txn := transaction{Transaction: replication.Transaction{Commit: at, XID: uint32(i), Time: time.Unix(int64(i), 0)}}
		// Its changes may be older than transactions that commit before it, and several may share an LSN.
		position := event.Position{Commit: uint64(at), LSN: rapid.Uint64Range(1, 900).Draw(t, "first LSN")}
		for range rapid.IntRange(0, 9).Draw(t, "changes") {
			txn.changes = append(txn.changes, position)
			if position.Index++; rapid.Bool().Draw(t, "next LSN") {
				position.LSN, position.Index = position.LSN+1, 0
			}
		}
		h, at = append(h, txn), txn.end()
	}
	return h
})

var numbers = &event.Table{ID: 1, Columns: []event.Column{{Name: "n", Kind: event.Integer, ID: 1, Logged: true}}}

// replay sends what a slot at that position would.
func (h history) replay(slot pglogrepl.LSN, f *follower) error {
	n := 0
	for _, txn := range h {
		if txn.Commit < slot {
			n += len(txn.changes)
			continue
		}
		if err := errors.Join(f.Progress(txn.Commit, true), f.Begin(txn.Transaction)); err != nil {
			return err
		}
		for _, position := range txn.changes {
			n++
			after := event.Row{{Form: event.Scalar, Text: []byte(strconv.Itoa(n))}}
			if err := f.Change(&event.Change{Table: numbers, Op: event.Create, After: after, Position: position}); err != nil {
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
	keys []string
	cp   checkpoint
	slot pglogrepl.LSN
}

func newWorld() *world {
	t := &table{Route: connectors.Route{Topic: "numbers", OID: 1, Partitions: 1}, Identity: []string{"n"}, Columns: columnsOf(numbers)}
	return &world{cp: checkpoint{Version: checkpointVersion, LSN: 1000, setup: &setup{}, tables: &[]*table{t}}, slot: 1000}
}

// run is a worker that dies after that many parcels, each of which it commits. Its outbox holds about three records.
func (w *world) run(t *rapid.T, h history, commits int) error {
	stop, result := make(chan struct{}), make(chan error, 1)
	out := newOutbox(1400, (*quota.Account)(nil).Hold(), stop)
	c, err := newCourier(planner{cp: w.cp, course: connectors.Naming{}.Routings()}, connectors.ResolvedSpec{}, out, format.Options{MaxRecordBytes: 1000})
	if err != nil {
		return err
	}
	f := newFollower(c, w.slot, forever, func() (pgdb.Visibility, error) { return pgdb.Visibility{}, nil })
	go func() {
		defer out.close()
		result <- h.replay(w.slot, f)
	}()
	for range commits {
		p, ok := out.next()
		if !ok {
			break
		}
		w.keys = append(w.keys, keysOf(p.records)...)
		w.cp = throughKafka(t, p.checkpoint)
		out.delivered(p)
	}
	close(stop)
	return <-result
}

func throughKafka(t *rapid.T, cp checkpoint) checkpoint {
	entries, err := cp.entries(checkpoint{})
	stored := map[string][]byte{}
	for _, entry := range entries {
		stored[entry.Key] = entry.Value
	}
	if err == nil {
		cp, err = decodeCheckpoint(stored)
	}
	if err != nil {
		t.Fatal(err)
	}
	return cp
}

const untilTheEnd = 1000

func TestAnyCrashesAndReplaysDeliverEachChangeOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, w := histories.Draw(t, "history"), newWorld()
		for _, commits := range append(rapid.SliceOfN(rapid.IntRange(0, 4), 0, 6).Draw(t, "crashes"), untilTheEnd) {
			if err := w.run(t, h, commits); connectors.IsGap(err) {
				t.Fatalf("a false gap: %v", err)
			}
			// The confirmation may have been lost, or the source may have crashed and forgotten it.
			w.slot = rapid.SampledFrom([]pglogrepl.LSN{1000, w.slot, w.cp.LSN}).Draw(t, "slot")
		}
		var want []string
		for _, txn := range h {
			for range txn.changes {
				want = append(want, fmt.Sprintf(`{"n":%d}`, len(want)+1))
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
		if err := w.run(t, h, untilTheEnd); err != nil {
			t.Fatal(err)
		}
		kept := rapid.IntRange(0, len(h)-1).Draw(t, "transactions that the restore keeps")
		restored := slices.Clone(h)
		for i := kept; i < len(h); i++ { // other transactions come to stand at the same places
			restored[i].XID += 100
			restored[i].changes = h[i].changes[:min(len(h[i].changes), rapid.IntRange(0, 1).Draw(t, "changes"))]
		}
		lost := slices.ContainsFunc(h[kept:], func(txn transaction) bool { return len(txn.changes) > 0 })
		w.slot = h[rapid.IntRange(0, kept).Draw(t, "slot")].Commit

		before := *w
		if err := w.run(t, restored, untilTheEnd); connectors.IsGap(err) != lost || len(w.keys) != len(before.keys) || w.cp.LSN != before.cp.LSN {
			t.Fatalf("changes lost: %v; got %v, and %d new records", lost, err, len(w.keys)-len(before.keys))
		}
	})
}

func TestCheckpointOfANewerFormatIsRefused(t *testing.T) {
	_, err := decodeCheckpoint(map[string][]byte{positionKey: []byte(`{"version": 999, "lsn": {}}`)})
	if err == nil || connectors.IsGap(err) || !strings.Contains(err.Error(), "newer Headgate") {
		t.Errorf("got %v", err)
	}
}

func keysOf(batches format.Batches) (keys []string) {
	for _, b := range batches {
		for _, r := range b.Records {
			keys = append(keys, string(b.Bytes(r.Key)))
		}
	}
	return keys
}
