package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/tenants"
)

var notes = &event.Table{ID: 1, Key: []int{0}, Columns: []event.Column{{Name: "n", Kind: event.Integer}, {Name: "note", Kind: event.Text}}}

// scribe fills an outbox with numbered records. Its checkpoints' Serial counts them.
type scribe struct {
	out     *outbox
	encoder *format.Encoder
	count   uint64
}

func newScribe(out *outbox) *scribe {
	return &scribe{out: out, encoder: format.NewEncoder(format.Options{MaxRecordBytes: 1 << 20}, notes, &format.Topic{Partitions: 1})}
}

func (s *scribe) transaction(sizes ...int) error {
	for _, size := range sizes {
		s.count++
		row := event.Row{{Form: event.Scalar, Text: strconv.AppendUint(nil, s.count, 10)}, {Form: event.Scalar, Text: []byte(strings.Repeat("x", size))}}
		full, err := s.out.add(s.encoder, &event.Change{Op: event.Create, After: row, Time: time.Now()})
		if full {
			err = errors.Join(err, s.out.relieve(func() checkpoint { return checkpoint{Serial: s.count, Last: &delivered{Split: &changeMark{}}} }))
		}
		if err != nil {
			return err
		}
	}
	s.out.mark(checkpoint{Serial: s.count, Last: &delivered{}}, soon)
	return nil
}

func TestParcelsCarryEachRecordOnceUnderTheirCheckpointsAndWithinTheBudget(t *testing.T) {
	const limit, largest = 40 * segmentBytes, 2 * segmentBytes
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.SampledFrom([]tenants.Size{0, 30 * segmentBytes, tenants.GiB}).Draw(t, "budget")
		transactions := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]int{0, segmentBytes / 3, largest}), 0, 30), 1, 10).Draw(t, "transactions")
		memory := quota.NewMemory(budget).Open().Hold()
		room, out, filled := memory.Add(0), newOutbox(limit, memory, nil), make(chan error, 1)
		writer := newScribe(out)
		go func() {
			defer out.close()
			var err error
			for _, sizes := range transactions {
				err = errors.Join(err, writer.transaction(sizes...))
			}
			filled <- err
		}()

		var count uint64
		var last parcel
		for p, ok := out.next(); ok; p, ok = out.next() {
			for _, key := range keysOf(p.records) {
				if count++; key != fmt.Sprintf(`{"n":%d}`, count) {
					t.Fatalf("%s stands at %d", key, count)
				}
			}
			if p.checkpoint.Serial != count {
				t.Fatalf("the checkpoint after %d records is for %d", count, p.checkpoint.Serial)
			}
			if size := p.records.Size(); size > min(limit, max(room/2, leastBuffer))+2*(segmentBytes+largest) {
				t.Fatalf("a parcel of %d, with room for %d", size, room)
			} else if p.checkpoint.Last.Split != nil && size < min(limit, max(room/2, leastBuffer)) {
				t.Fatalf("a transaction was split at %d bytes", size)
			}
			last = p
			out.delivered(p)
		}
		if err := <-filled; err != nil || count != writer.count || !last.commit || memory.Add(0) != room {
			t.Fatalf("%d of %d records came, the last parcel commits: %v, the room went from %d to %d: %v", count, writer.count, last.commit, room, memory.Add(0), err)
		}
	})
}

// journal is a Sink that notes its calls, each with the second at which it came. A record stores 1,000 bytes.
type journal struct {
	Destination
	began  time.Time
	calls  []string
	stored tenants.Size
}

func (j *journal) note(call string, records format.Batches) error {
	count := records.Tally().Events
	j.calls, j.stored = append(j.calls, fmt.Sprintf("%s %d at %.0f", call, count, time.Since(j.began).Seconds())), tenants.Size(1000*count)
	return nil
}

func (j *journal) Send(_ context.Context, records format.Batches) error {
	return j.note("send", records)
}
func (j *journal) Stored() tenants.Size { return j.stored }

func (j *journal) Commit(_ context.Context, records format.Batches, _ ...kafka.Entry) error {
	return j.note("commit", records)
}

func TestNoKafkaTransactionStaysOpenWhileTheWriteRateHoldsItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, cp := &journal{began: time.Now()}, newWorld().cp
		s := &session{Pipeline: New(Config{}), sink: sink, committed: cp}
		s.config.Share.SetLimits(quota.Limits{Rate: 3000})
		s.gate = quota.NewGate(s.config.Share, nil)
		time.Sleep(time.Second) // which saves up for three records
		for i, count := range []int{2, 31, 1, 1} {
			batch := &format.Batch{Records: make([]format.Record, count)}
			if cp.LSN++; s.write(t.Context(), parcel{records: format.Batches{batch}, checkpoint: cp, commit: i == 3}) != nil {
				t.Fatal("a write has failed")
			}
			if i == 2 && (s.committed.LSN != cp.LSN-1 || s.committed.Written.Events != 33) {
				t.Errorf("before the wait, %+v was committed", s.committed)
			}
		}
		want := []string{"send 2 at 1", "send 31 at 1", "commit 0 at 1", "send 1 at 11", "commit 0 at 11", "commit 1 at 11"}
		if !slices.Equal(sink.calls, want) || s.committed.Written.Events != 35 {
			t.Errorf("got %q, and %d records counted", sink.calls, s.committed.Written.Events)
		}
	})
}
