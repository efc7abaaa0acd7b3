package replication

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// recorder keeps the changes' positions.
type recorder struct{ positions []Origin }

func (*recorder) Begin(Transaction) error                    { return nil }
func (*recorder) Commit(pglogrepl.LSN, bool) error           { return nil }
func (*recorder) Partition(_, _ uint32) error                { return nil }
func (*recorder) Message(*event.Message) error               { return nil }
func (*recorder) Known(uint32, pglogrepl.LSN) []event.Column { return nil }
func (*recorder) Progress(pglogrepl.LSN, bool) error         { return nil }

func (r *recorder) Change(c *event.Change) error {
	r.positions = append(r.positions, *OriginOf(c))
	return nil
}

var insert = []byte("I\x00\x00\x00\x07N\x00\x01t\x00\x00\x00\x011")

// noCatalog is a server whose catalog has nothing.
type noCatalog struct{ pgdb.Querier }

func (noCatalog) QueryRow(context.Context, string, ...any) pgx.Row { return noCatalog{} }
func (noCatalog) Scan(...any) error                                { return pgx.ErrNoRows }

// openDecoder is inside a transaction that commits at 99, and knows table 7: (id int4 primary key).
func openDecoder(tb testing.TB) (*decoder, *recorder) {
	tb.Helper()
	r := &recorder{}
	d := &decoder{
		handler:   r,
		captured:  map[uint32]pgdb.Capture{7: {OID: 7}},
		types:     newTypeCatalog(nil, noCatalog{}),
		relations: map[uint32]*relation{},
		attributes: func(context.Context, uint32) ([]pgdb.Attribute, error) {
			return []pgdb.Attribute{{ID: 1, Name: "id", Sent: true}}, nil
		},
	}
	d.types.names[typeUse{oid: pgtype.Int4OID}] = "integer"
	begin := append(binary.BigEndian.AppendUint64([]byte("B"), 99), make([]byte, 12)...)
	relation := []byte("R\x00\x00\x00\x07public\x00t\x00d\x00\x01\x01id\x00")
	relation = binary.BigEndian.AppendUint32(relation, pgtype.Int4OID)
	relation = append(relation, 0, 0, 0, 0)
	for _, message := range [][]byte{begin, relation} {
		if err := d.decode(tb.Context(), 0, message); err != nil {
			tb.Fatal(err)
		}
	}
	return d, r
}

func TestChangesAtOneLSNAreNumberedWhateverIsCaptured(t *testing.T) {
	d, r := openDecoder(t)
	truncateOtherAndOurs := []byte("T\x00\x00\x00\x02\x00\x00\x00\x00\x08\x00\x00\x00\x07")
	for _, m := range []struct {
		lsn  pglogrepl.LSN
		data []byte
	}{{10, insert}, {10, insert}, {20, insert}, {30, truncateOtherAndOurs}} {
		if err := d.decode(t.Context(), m.lsn, m.data); err != nil {
			t.Fatal(err)
		}
	}
	want := []Origin{
		{Commit: 99, Place: Place{LSN: 10}},
		{Commit: 99, Place: Place{LSN: 10, Index: 1}},
		{Commit: 99, Place: Place{LSN: 20}},
		{Commit: 99, Place: Place{LSN: 30, Index: 1}},
	}
	if !slices.Equal(r.positions, want) {
		t.Errorf("got %v", r.positions)
	}
}

func TestRowCutShortIsAnErrorAndNoChange(t *testing.T) {
	d, r := openDecoder(t)
	for n := range insert {
		if err := d.decode(t.Context(), 1, insert[:n]); err == nil || len(r.positions) > 0 {
			t.Fatalf("cut to %d bytes: %v, %d changes", n, err, len(r.positions))
		}
	}
}

func TestDecodingARowAllocatesNothing(t *testing.T) {
	d, r := openDecoder(t)
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(100, func() {
		r.positions = r.positions[:0]
		_ = d.decode(ctx, 1, insert)
	}); allocations > 0 || len(r.positions) != 1 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzMessages sends two messages, so that a table can be described and then changed.
func FuzzMessages(f *testing.F) {
	relation := "R\x00\x00\x00\x07public\x00t\x00f\x00\x01\x01id\x00\x00\x00\x00\x17\x00\x00\x00\x00"
	for _, seed := range []string{
		string(insert),
		"U\x00\x00\x00\x07O\x00\x01nN\x00\x01u",
		"D\x00\x00\x00\x07K\x00\x01t\x00\x00\x00\x011",
		"T\x00\x00\x00\x01\x00\x00\x00\x00\x07",
		"M\x01\x00\x00\x00\x00\x00\x00\x00\x09p\x00\x00\x00\x00\x01x",
		"C" + strings.Repeat("\x00", 25),
		"A\x00\x00\x00\x01\x00\x00\x00\x02",
		relation[:len(relation)-3], relation[:15], "R\x00\x00\x00\x07p\x00t\x00d\xff\xff",
	} {
		f.Add([]byte(relation), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d, r := openDecoder(t)
		for _, message := range [][]byte{first, second} {
			before := len(r.positions)
			if err := d.decode(t.Context(), 1, message); err != nil && len(r.positions) > before && message[0] != 'T' {
				t.Errorf("%q gave a change and %v", message, err)
			}
		}
	})
}

func TestStrayStreamAbortIsPassedOver(t *testing.T) {
	d, r := openDecoder(t)
	abort := []byte("A\x00\x00\x00\x01\x00\x00\x00\x02")
	err := errors.Join(d.decode(t.Context(), 1, abort), d.decode(t.Context(), 2, insert))
	if err != nil || len(r.positions) != 1 {
		t.Errorf("%v, and %d changes", err, len(r.positions))
	}
}
