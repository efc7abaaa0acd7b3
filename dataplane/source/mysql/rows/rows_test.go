package rows

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// The integration tests compare every type with real servers. These tests are of what no server sends, and of cost.

var noNulls = []byte{0}

// nestedArrays returns a binary array that is depth levels deep. Each level has copies entries, which all point to
// the one array below it.
func nestedArrays(depth, copies int) []byte {
	array := []byte{0, 0, 4, 0}
	for range depth - 1 {
		headerBytes := 4 + 3*copies
		outer := binary.LittleEndian.AppendUint16([]byte{byte(copies), 0}, uint16(headerBytes+len(array)))
		outer = append(outer, bytes.Repeat([]byte{jsonSmallArray, byte(headerBytes), 0}, copies)...)
		array = append(outer, array...)
	}
	return append([]byte{jsonSmallArray}, array...)
}

func TestForgedJSONIsBounded(t *testing.T) {
	d := newTestDecoder(t, []byte{codeJSON}, []byte{4})
	row, err := lastRow(d, writeRowsEvent, noNulls, long(nestedArrays(100, 1)))
	if want := strings.Repeat("[", 100) + strings.Repeat("]", 100); err != nil || string(row[0].Text) != want {
		t.Errorf("the deepest document that MySQL allows gives %v, %v", row, err)
	}
	for name, document := range map[string][]byte{
		"too deep":              nestedArrays(1000, 1),
		"uses values twice":     nestedArrays(60, 2),
		"contains itself":       {jsonSmallArray, 1, 0, 7, 0, jsonSmallArray, 0, 0},
		"has billions of items": {jsonLargeArray, 0xff, 0xff, 0xff, 0xff, 8, 0, 0, 0},
	} {
		if _, err := lastRow(d, writeRowsEvent, noNulls, long(document)); !errors.Is(err, ErrMalformed) {
			t.Errorf("a document that %s gives %v", name, err)
		}
	}
}

// compressed returns a value of a COMPRESSED column that claims some length.
func compressed(text string, length int) []byte {
	out := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte{0x8c}, uint32(length)))
	w, _ := flate.NewWriter(out, flate.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return long(out.Bytes())
}

func TestCompressedValuesAreBounded(t *testing.T) {
	d := newTestDecoder(t, []byte{codeCompressedBlob, codeCompressedBlob}, []byte{4, 4})
	row, err := lastRow(d, writeRowsEvent, noNulls, compressed("abc", 3), compressed("", maxValueBytes-2))
	if err != nil || string(row[0].Text) != "abc" || row[1].Form != event.Unfit {
		t.Errorf("values that pass the bound together give %v, %v", row, err)
	}
	const headerBytes = 4 + 1 + 4
	lie := compressed("abc", maxValueBytes)[headerBytes:]
	if inflated, err := appendInflated(nil, lie, maxValueBytes); err == nil || cap(inflated) > 1<<20 {
		t.Errorf("a false length gives %v, and takes %d bytes", err, cap(inflated))
	}
}

func jsonChange(operation byte, path string, value ...byte) []byte {
	change := append([]byte{operation}, short([]byte(path)...)...)
	if operation == jsonRemove {
		return change
	}
	return append(change, short(value...)...)
}

// partialUpdate returns the rows of an update that makes changes to the JSON value [[]].
func partialUpdate(changes ...[]byte) []byte {
	return slices.Concat(noNulls, long(nestedArrays(2, 1)), []byte{1, 1}, noNulls, long(slices.Concat(changes...)))
}

var manyChanges = partialUpdate(
	jsonChange(jsonInsert, "$[1]", jsonSmallObject, 0, 0, 4, 0),
	jsonChange(jsonInsert, "$[last].bb", jsonInt16, 2, 0),
	jsonChange(jsonInsert, `$[1]."\n"`, jsonLiteral, 1),
	jsonChange(jsonReplace, "$[1].bb", jsonString, 1, ','),
	jsonChange(jsonRemove, "$[last-1]"),
)

func TestPartialJSON(t *testing.T) {
	d := newTestDecoder(t, []byte{codeJSON}, []byte{4})
	row, err := lastRow(d, partialUpdateEvent, manyChanges)
	if err != nil || string(row[0].Text) != `[{"\n": true, "bb": ","}]` {
		t.Fatalf("got %v, %v", row, err)
	}
	for _, change := range [][]byte{
		jsonChange(jsonRemove, "$"), jsonChange(jsonRemove, "$[1]"), jsonChange(jsonReplace, "$.a", jsonLiteral, 0),
		jsonChange(jsonInsert, "$[2][0]", jsonLiteral, 0), jsonChange(3, "$[0]", jsonLiteral, 0),
	} {
		if _, err := lastRow(d, partialUpdateEvent, partialUpdate(change)); !errors.Is(err, ErrMalformed) {
			t.Errorf("the change %q, which does not fit, gives %v", change, err)
		}
	}
}

// orders returns the decoder of a table with a BIGINT, a VARCHAR(60), a DECIMAL(10,2), a DATETIME(6) and a TIMESTAMP,
// and one of its rows.
func orders(tb testing.TB) (*Decoder, []byte) {
	d := newTestDecoder(tb,
		[]byte{codeLongLong, codeVarChar, codeDecimal, codeDateTime, codeTimestamp}, []byte{240, 0, 10, 2, 6, 0})
	return d, slices.Concat(noNulls, binary.LittleEndian.AppendUint64(nil, 1234567),
		short([]byte("a note of about forty bytes, like this.")...), []byte{0x80, 0, 0x04, 0xd2, 50},
		[]byte{0x99, 0xb2, 0xc8, 0x51, 0x87, 0x07, 0xa1, 0x20}, binary.BigEndian.AppendUint32(nil, 1709528767))
}

func TestEveryPrefixOfARowIsMalformed(t *testing.T) {
	d, whole := orders(t)
	row, err := lastRow(d, writeRowsEvent, whole)
	if err != nil || string(row[2].Text) != "1234.50" || string(row[3].Text) != "2024-03-04T05:06:07.5" {
		t.Fatalf("got %v, %v", row, err)
	}
	for length := 1; length < len(whole); length++ {
		if row, err := lastRow(d, writeRowsEvent, whole[:length]); !errors.Is(err, ErrMalformed) || row != nil {
			t.Errorf("the first %d bytes give %v, %v", length, row, err)
		}
	}
}

func ignoreRows(_, _ event.Row) error { return nil }

func TestDecodingAllocatesNothing(t *testing.T) {
	plain, row := orders(t)
	documents := newTestDecoder(t, []byte{codeJSON}, []byte{4})
	insert, update := rowsEvent(writeRowsEvent, 5, row, row), rowsEvent(partialUpdateEvent, 1, manyChanges)
	allocations := testing.AllocsPerRun(100, func() {
		err := errors.Join(decodeBody(plain, writeRowsEvent, insert, ignoreRows),
			decodeBody(documents, partialUpdateEvent, update, ignoreRows))
		if err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkDecode(b *testing.B) {
	const rowsPerEvent = 100
	d, row := orders(b)
	body := rowsEvent(writeRowsEvent, 5, bytes.Repeat(row, rowsPerEvent))
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if err := decodeBody(d, writeRowsEvent, body, ignoreRows); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rowsPerEvent), "ns/row")
}

// FuzzEvents takes a table map and a row event. Its seeds in testdata are from the binlogs of real servers.
func FuzzEvents(f *testing.F) {
	f.Fuzz(func(t *testing.T, isMariaDB bool, tableMap []byte, eventType byte, body []byte) {
		m, err := ParseTableMap(tableMap, Server{IsMariaDB: isMariaDB, Charsets: testCharsets})
		if err != nil {
			return
		}
		for _, declared := range []string{"", "uuid", "inet6", "inet4", "vector"} {
			columns, err := m.Columns(func(string) string { return declared })
			if err != nil {
				return
			}
			described := make([]event.Column, len(columns))
			for i, c := range columns {
				described[i] = c.Event()
			}
			_ = decodeBody(NewDecoder(m, columns), eventType, body, func(before, after event.Row) error {
				for _, row := range []event.Row{before, after} {
					for i, v := range row {
						if described[i].Kind != event.Bytes && !utf8.Valid(v.Text) {
							t.Errorf("%s: %q is not UTF-8", described[i].Type, v.Text)
						}
					}
				}
				return nil
			})
		}
	})
}

// FuzzJSON takes a binary document and changes to it.
func FuzzJSON(f *testing.F) {
	f.Add(nestedArrays(2, 1), manyChanges[len(partialUpdate()):])
	f.Fuzz(func(t *testing.T, document, changes []byte) {
		d := newTestDecoder(t, []byte{codeJSON}, []byte{4})
		_, _ = lastRow(d, partialUpdateEvent, noNulls, long(document), []byte{1, 1}, noNulls, long(changes))
	})
}
