package buffer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source/memory"
	"github.com/headgate-cdc/headgate/tenants"
)

var notes = &event.Table{
	ID: "1", Key: []int{0}, Columns: []event.Column{{Name: "n", Kind: event.Integer}, {Name: "note", Kind: event.Text}},
}

// reader fills a buffer with numbered records. Its checkpoints' Serial counts them.
type reader struct {
	out     *Buffer
	encoder *format.Encoder
	count   uint64
}

// splitEpoch marks the checkpoints that stand within a transaction.
const splitEpoch = 1

func newReader(out *Buffer) *reader {
	options := format.Options{Source: memory.Dialect{}, MaxRecordBytes: 1 << 20}
	return &reader{out: out, encoder: format.NewEncoder(options, notes, &format.Topic{Partitions: 1})}
}

func (r *reader) transaction(sizes ...int) error {
	split := func() checkpoint.Checkpoint { return checkpoint.Checkpoint{Serial: r.count, Epoch: splitEpoch} }
	for _, size := range sizes {
		r.count++
		row := event.Row{
			{Form: event.Scalar, Text: strconv.AppendUint(nil, r.count, 10)},
			{Form: event.Scalar, Text: []byte(strings.Repeat("x", size))},
		}
		full, err := r.out.Add(r.encoder, &event.Change{Op: event.Create, After: row, Time: time.Now()})
		if full {
			err = errors.Join(err, r.out.WaitForRoom(split))
		}
		if err != nil {
			return err
		}
	}
	r.out.Mark(checkpoint.Checkpoint{Serial: r.count}, Soon)
	return nil
}

func keysOf(batches format.Batches) (keys []string) {
	for _, b := range batches {
		for _, r := range b.Records {
			keys = append(keys, string(b.Bytes(r.Key)))
		}
	}
	return keys
}

func roomyBuffer() *Buffer { return New(1<<20, quota.NewMemory(tenants.GiB).Open().Hold(), nil) }

func TestBatchesCarryEachRecordOnceUnderTheirCheckpointsAndWithinTheBudget(t *testing.T) {
	const limit, largest = 40 * segmentBytes, 2 * segmentBytes
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.SampledFrom([]tenants.Size{0, 30 * segmentBytes, tenants.GiB}).Draw(t, "budget")
		recordSizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, segmentBytes / 3, largest}), 0, 30)
		transactions := rapid.SliceOfN(recordSizes, 1, 10).Draw(t, "transactions")
		held := quota.NewMemory(budget).Open().Hold()
		room := held.Add(0)
		out, filled := New(limit, held, nil), make(chan error, 1)
		r := newReader(out)
		go func() {
			defer out.Close()
			var err error
			for _, sizes := range transactions {
				err = errors.Join(err, r.transaction(sizes...))
			}
			filled <- err
		}()

		var count uint64
		var last Batch
		capacity := min(limit, max(room/2, minBytes))
		for batch, ok := out.Next(); ok; batch, ok = out.Next() {
			for _, key := range keysOf(batch.Records) {
				count++
				if key != fmt.Sprintf(`{"n":%d}`, count) {
					t.Fatalf("%s stands at %d", key, count)
				}
			}
			switch size := batch.Records.Size(); {
			case batch.Checkpoint.Serial != count:
				t.Fatalf("the checkpoint after %d records is for %d", count, batch.Checkpoint.Serial)
			case size > capacity+2*(segmentBytes+largest):
				t.Fatalf("a batch of %d, with room for %d", size, room)
			case batch.Checkpoint.Epoch == splitEpoch && size < capacity:
				t.Fatalf("a transaction was split at %d bytes", size)
			}
			last = batch
			out.Delivered(batch)
		}
		if err := <-filled; err != nil || count != r.count || !last.Commit || held.Add(0) != room {
			t.Fatalf("%d of %d records came, the last batch commits: %v, the room went from %d to %d: %v",
				count, r.count, last.Commit, room, held.Add(0), err)
		}
	})
}

func TestMarkedRecordsAreCommittedWhileASchemaRegistryIsSlow(t *testing.T) {
	out := roomyBuffer()
	r := newReader(out)
	if err := r.transaction(1); err != nil {
		t.Fatal(err)
	}

	// The registry answers only once the first transaction has been taken for its commit.
	options := format.Options{Source: memory.Dialect{}, MaxRecordBytes: 1 << 20}
	options.Format = connectors.FormatOptions{Encoding: connectors.Avro, KeyEncoding: "json"}
	options.Register = func(string, string) (int32, error) {
		taken := make(chan Batch, 1)
		go func() {
			first, _ := out.Next()
			taken <- first
		}()
		select {
		case <-taken:
		case <-time.After(time.Minute):
			t.Fatal("the commit waits for the registry")
		}
		return 7, nil
	}
	r.encoder = format.NewEncoder(options, notes, &format.Topic{Partitions: 1})
	if err := r.transaction(1, 1); err != nil {
		t.Fatal(err)
	}
	second, _ := out.Next()
	if keys := keysOf(second.Records); len(keys) != 2 || keys[0] != `{"n":2}` || keys[1] != `{"n":3}` {
		t.Errorf("the second commit has the keys %q", keys)
	}
}

func TestCommitIsDueByItsUrgency(t *testing.T) {
	delays := map[Urgency]time.Duration{Eventually: idleInterval, Soon: usualDelay, Promptly: minInterval}
	for urgency, want := range delays {
		synctest.Test(t, func(t *testing.T) {
			out := roomyBuffer()
			out.Mark(checkpoint.Checkpoint{}, Promptly)
			out.Next()
			began := time.Now()
			out.Mark(checkpoint.Checkpoint{}, urgency)
			if batch, _ := out.Next(); !batch.Commit || time.Since(began) != want {
				t.Errorf("a mark of urgency %d is committed after %s, want %s", urgency, time.Since(began), want)
			}
		})
	}
}
