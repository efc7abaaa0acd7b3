package postgres

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/lib/build"
)

var orders = &event.Table{
	ID: "16400", Schema: "public", Name: "orders", Key: []int{0},
	Columns: []event.Column{{Name: "id", Kind: event.Integer}, {Name: "note", Kind: event.Text}},
}

var encodedAt = time.Unix(1700000002, 3004005)

func newEncoder() *format.Encoder {
	options := format.Options{Name: "acme.shop", Source: dialect{database: "shop"}, MaxRecordBytes: 1000}
	return format.NewEncoder(options, orders, &format.Topic{Name: "topic", Partitions: 2})
}

func order(id, note string) event.Row {
	return event.Row{{Form: event.Scalar, Text: []byte(id)}, {Form: event.Scalar, Text: []byte(note)}}
}

func update(before, after event.Row) *event.Change {
	return &event.Change{
		Table: orders, Op: event.Update, Before: before, After: after, WholeBefore: true,
		Position: replication.Position(950), Time: time.Unix(1700000001, 2003000),
		Origin: &replication.Origin{Commit: 950, Place: replication.Place{LSN: 900, Index: 3}, XID: 55, Previous: 800},
	}
}

func TestEnvelopeHasDebeziumsFieldsInItsOrder(t *testing.T) {
	streamed := update(order("7", "a"), order("7", "b"))
	read := &event.Change{
		Table: orders, Op: event.Read, After: order("7", "a"),
		Mode: event.ConsistentSnapshot, Position: streamed.Position, Serial: 3, Time: streamed.Time,
	}
	var b format.Batch
	encoder := newEncoder()
	for _, c := range []*event.Change{read, streamed} {
		if err := encoder.Append(&b, c, encodedAt); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for i, r := range b.Records {
		text := fmt.Sprintf("%s %s", b.Bytes(r.Key), b.Bytes(r.Value))
		for _, h := range b.Headers(&b.Records[i]) {
			text += fmt.Sprintf(" %s=%s", h.Name, b.Bytes(h.Value))
		}
		got = append(got, text)
	}

	const envelope = `{"id":7} {"before":%s,"after":%s,` +
		`"source":{"version":"%s","connector":"postgresql","name":"acme.shop","ts_ms":1700000001002,` +
		`"snapshot":"%t","db":"shop","sequence":"%s","ts_us":1700000001002003,"ts_ns":1700000001002003000,` +
		`"schema":"public","table":"orders","txId":%s,"lsn":%d,"xmin":null,"origin":null,"origin_lsn":null},` +
		`"transaction":null,"op":"%s",` +
		`"ts_ms":1700000002003,"ts_us":1700000002003004,"ts_ns":1700000002003004005} headgate.id=%s`
	const a, b2 = `{"id":7,"note":"a"}`, `{"id":7,"note":"b"}`
	want := []string{
		fmt.Sprintf(envelope, "null", a, build.Version, true, `[null,\"950\"]`, "null", 950, "r", "r950:16400:3:0"),
		fmt.Sprintf(envelope, a, b2, build.Version, false, `[\"800\",\"900\"]`, "55", 900, "u", "950:900:3:0"),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEncodingAChangeAllocatesNothing(t *testing.T) {
	var b format.Batch
	encoder, c := newEncoder(), update(order("1", "a"), order("2", "b"))
	allocations := testing.AllocsPerRun(100, func() {
		b.Truncate(format.Mark{})
		c.Time = c.Time.Add(time.Second) // So the source block is written anew, as for each transaction.
		_ = encoder.Append(&b, c, encodedAt)
	})
	if allocations > 0 || len(b.Records) != 3 {
		t.Errorf("%v allocations for %d records", allocations, len(b.Records))
	}
}

func TestStreamCannotReachTheEndOfAPageThatCutsARecord(t *testing.T) {
	const pageEnd = 1 << 32
	if end := readableEnd(pageEnd); end > pageEnd-100 {
		t.Errorf("the stream is expected to reach %s", end)
	}
	if end := readableEnd(pageEnd + 1); end != pageEnd+1 {
		t.Errorf("the stream is expected to reach only %s", end)
	}
}
