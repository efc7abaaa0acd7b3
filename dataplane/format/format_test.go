package format

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

var (
	orders = &event.Table{
		ID: "16400", Schema: "public", Name: "orders", Key: []int{0},
		Columns: []event.Column{{Name: "id", Kind: event.Integer}, {Name: "note", Kind: event.Text}},
	}
	now = time.Unix(1700000002, 3004005)
)

// plainSource has an empty source block, and gives every change the same id.
type plainSource struct{ Source }

func (plainSource) NewBlock(string, *event.Table) SourceBlock { return plainSource{} }

func (plainSource) Append(dst []byte, _ *event.Change) []byte { return append(dst, "{}"...) }

func (plainSource) AppendID(dst []byte, _ *event.Change) []byte { return append(dst, '1') }

func newEncoder() *Encoder {
	options := Options{Name: "acme.shop", Source: plainSource{}, MaxRecordBytes: 1000}
	return NewEncoder(options, orders, &Topic{Name: "topic", Partitions: 2})
}

func row(id, note string) event.Row {
	return event.Row{{Form: event.Scalar, Text: []byte(id)}, {Form: event.Scalar, Text: []byte(note)}}
}

func change(op event.Op, before, after event.Row) *event.Change {
	return &event.Change{
		Table: orders, Op: op, Before: before, After: after, WholeBefore: true,
		Time: time.Unix(1700000001, 2003000),
	}
}

func describe(b *Batch) (records []string) {
	for i := range b.Records {
		r := &b.Records[i]
		text := fmt.Sprintf("%s %s", b.Bytes(r.Key), b.Bytes(r.Value))
		for _, h := range b.Headers(r) {
			text += fmt.Sprintf(" %s=%s", h.Name, b.Bytes(h.Value))
		}
		records = append(records, text)
	}
	return records
}

func TestAnyTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ -~]{0,20}`).Draw(t, "start")
		text += rapid.String().Draw(t, "text")
		text += rapid.StringMatching(`[a-z]{0,20}`).Draw(t, "end")
		java := jsontext.AppendJavaString(nil, []byte(text))
		for _, quoted := range [][]byte{jsontext.AppendString(nil, []byte(text)), java} {
			var got string
			if err := json.Unmarshal(quoted, &got); err != nil || got != text {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		if strings.ContainsFunc(string(java), func(r rune) bool { return r > 0xFFFF }) {
			t.Fatalf("%s is not as Java writes it", java)
		}
	})
}

func TestSmallDecimalsAreWrittenAsLargeOnesAre(t *testing.T) {
	edges := []string{
		"0", "127", "128", "-128", "-129", "32768", "-32768", "-0.01",
		"999999999999999999", "-9223372036854775809", "NaN", "Infinity", "-Infinity",
	}
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,6})?`).Draw(t, "number")
		for _, text := range append(edges, number) {
			for scale := -1; scale < 8; scale++ {
				got, gotFits := appendUnscaled(nil, []byte(text), scale)
				want, fits := appendBigUnscaled(nil, []byte(text), scale)
				if string(got) != string(want) || gotFits != fits {
					t.Fatalf("%s at scale %d is %s, want %s", text, scale, got, want)
				}
			}
		}
	})
}

func TestOversizedChangeAddsNoneOfItsRecords(t *testing.T) {
	var b Batch
	err := newEncoder().Append(&b, change(event.Update, row("1", ""), row("2", strings.Repeat("x", 1000))), now)
	if err == nil || b.Size() != 0 {
		t.Errorf("got %v, with %d bytes left in the batch", err, b.Size())
	}
}

func TestMovedTailKeepsItsRecords(t *testing.T) {
	changes := []*event.Change{
		change(event.Create, nil, row("1", "a")), change(event.Update, row("1", "a"), row("2", "a")),
		change(event.Delete, row("2", "a"), nil), change(event.Truncate, nil, nil),
	}
	for cut := range changes {
		var head, tail Batch
		var mark Mark
		for i, c := range changes {
			if i == cut {
				mark = head.End()
			}
			if err := newEncoder().Append(&head, c, now); err != nil {
				t.Fatal(err)
			}
		}
		want := describe(&head)
		head.MoveTail(mark, &tail)
		if diff := cmp.Diff(want, append(describe(&head), describe(&tail)...)); diff != "" || len(tail.Records) == 0 {
			t.Errorf("cut before change %d: %s", cut, diff)
		}
	}
}

func TestReusedBatchAllocatesNothing(t *testing.T) {
	var b Batch
	encoder, c := newEncoder(), change(event.Update, row("1", "a"), row("2", "b"))
	if allocations := testing.AllocsPerRun(100, func() {
		b.Truncate(Mark{})
		_ = encoder.Append(&b, c, now)
	}); allocations > 0 || len(b.Records) != 3 {
		t.Errorf("%v allocations for %d records", allocations, len(b.Records))
	}
}
