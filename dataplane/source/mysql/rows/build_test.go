package rows

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

const (
	writeRowsEvent     = 30
	partialUpdateEvent = 39
	utf8mb4Collation   = 45
)

var testCharsets = map[uint64]string{
	8: "latin1", 11: "ascii", 28: "gbk", 33: "utf8mb3", 35: "ucs2", 45: "utf8mb4", 46: "utf8mb4", 51: "cp1251",
	54: "utf16", 56: "utf16le", 60: "utf32", 63: "binary", 95: "cp932", 255: "utf8mb4",
}

// short puts a length of one byte before some bytes.
func short(content ...byte) []byte { return append([]byte{byte(len(content))}, content...) }

// long puts a length of four bytes before some bytes.
func long(content []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(content))), content...)
}

// newTestDecoder makes the decoder of a table of at most eight columns, whose numbers are signed and whose texts are
// in utf8mb4.
func newTestDecoder(tb testing.TB, codes, metadata []byte) *Decoder {
	tb.Helper()
	var names []byte
	for i := range codes {
		names = append(names, short('a'+byte(i))...)
	}
	body := slices.Concat(make([]byte, tableIDBytes+flagBytes), []byte("\x04shop\x00\x01t\x00"),
		short(codes...), short(metadata...), []byte{0xff},
		[]byte{fieldNames}, short(names...), []byte{fieldDefaultCharset}, short(utf8mb4Collation))
	if slices.Contains(codes, codeLongLong) {
		body = append(body, fieldSigns, 1, 0)
	}
	m, err := ParseTableMap(body, Server{Charsets: testCharsets})
	if err != nil {
		tb.Fatal(err)
	}
	columns, err := m.Columns(func(string) string { return "" })
	if err != nil {
		tb.Fatal(err)
	}
	return NewDecoder(m, columns)
}

// rowsEvent returns the body of a row event with full images.
func rowsEvent(eventType byte, width int, rows ...[]byte) []byte {
	body := append(make([]byte, tableIDBytes+flagBytes), 2, 0, byte(width), 0xff)
	if layouts[eventType].op == event.Update {
		body = append(body, 0xff)
	}
	return append(body, slices.Concat(rows...)...)
}

func decodeBody(d *Decoder, eventType byte, body []byte, emit func(before, after event.Row) error) error {
	e, err := ParseEvent(eventType, body)
	if err != nil {
		return err
	}
	return d.Decode(e, emit)
}

// lastRow returns the new row of an event's last change.
func lastRow(d *Decoder, eventType byte, rows ...[]byte) (row event.Row, err error) {
	err = decodeBody(d, eventType, rowsEvent(eventType, len(d.fields), rows...), func(_, after event.Row) error {
		row, _ = after.Clone()
		return nil
	})
	return row, err
}
