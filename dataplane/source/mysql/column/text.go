package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

// ErrMalformedRow is the error for a row of a result that no server sends.
var ErrMalformedRow = errors.New("malformed row in a query's result")

// TextReader reads the rows of a query in the text protocol.
type TextReader struct {
	columns []Column
	// needed indexes the columns that the query selects.
	needed []int
	// The two buffers take turns, and turn indexes the one last used.
	buffers [2]rowBuffer
	turn    int
}

type rowBuffer struct {
	row     event.Row
	scratch Scratch
}

// NewTextReader returns a reader for a query that has the Select of each needed column, in order.
// If needs is nil, all are needed.
func NewTextReader(columns []Column, needs func(i int) bool) *TextReader {
	r := &TextReader{columns: columns}
	for i := range columns {
		if needs == nil || needs(i) {
			r.needed = append(r.needed, i)
		}
	}
	for i := range r.buffers {
		r.buffers[i].row = make(event.Row, len(columns))
		for j := range columns {
			SetNull(&r.buffers[i].row[j])
		}
	}
	return r
}

// Row reads the payload of a row's packet. The columns that are not needed are null, and any fields after the needed
// ones are ignored. The last two rows returned are valid, and do not borrow their packets.
func (r *TextReader) Row(packet []byte) (event.Row, error) {
	const nullField = 0xfb
	r.turn ^= 1
	b := &r.buffers[r.turn]
	b.scratch.Reset()
	rest := b.scratch.Keep(append(b.scratch, packet...))
	for _, i := range r.needed {
		if len(rest) > 0 && rest[0] == nullField {
			SetNull(&b.row[i])
			rest = rest[1:]
			continue
		}
		length, size := PackedInteger(rest)
		if size == 0 || length > uint64(len(rest)-size) {
			return nil, ErrMalformedRow
		}
		end := size + int(length)
		if !r.columns[i].readField(&b.row[i], rest[size:end:end], &b.scratch) {
			return nil, ErrMalformedRow
		}
		rest = rest[end:]
	}
	return b.row, nil
}

// PackedInteger reads the protocol's length-encoded integer. size is how many bytes it takes, or 0 if data does not
// begin with one.
func PackedInteger(data []byte) (n uint64, size int) {
	switch {
	case len(data) == 0:
		return 0, 0
	case data[0] < 0xfb:
		return uint64(data[0]), 1
	case data[0] == 0xfc && len(data) >= 3:
		return uint64(binary.LittleEndian.Uint16(data[1:])), 3
	case data[0] == 0xfd && len(data) >= 4:
		return uint64(binary.LittleEndian.Uint32(data) >> 8), 4
	case data[0] == 0xfe && len(data) >= 9:
		return binary.LittleEndian.Uint64(data[1:]), 9
	default:
		return 0, 0
	}
}

// readField reads the server's text of a value, which it may overwrite. Numbers and times go into records
// unescaped, so it reports whether they are well formed.
func (c *Column) readField(v *event.Value, field []byte, scratch *Scratch) (isValid bool) {
	switch c.Type {
	case TinyInt, SmallInt, MediumInt, Int, BigInt, Bit, Year:
		SetScalar(v, trimZerofill(field))
		return isDigits(bytes.TrimPrefix(v.Text, []byte("-")))
	case Decimal:
		SetScalar(v, trimZerofill(field))
		whole, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(v.Text, []byte("-")), []byte("."))
		return isDigits(whole) && (!hasPoint || isDigits(fraction))
	case Float, Double:
		number, err := strconv.ParseFloat(string(field), 64)
		if c.Type == Float {
			number = float64(float32(number))
		}
		SetScalar(v, scratch.Keep(c.AppendNumber(*scratch, number)))
		return err == nil
	case Date, Time, DateTime, Timestamp:
		return c.readTime(v, field, scratch)
	case Char, VarChar, Text:
		scratch.SetText(v, field, c.Charset)
	case JSON, UUID, Inet6, Inet4:
		scratch.SetText(v, field, charset.UTF8MB4)
	case Enum, Set:
		number, labels, _ := bytes.Cut(field, []byte(":"))
		scratch.SetText(v, labels, c.Charset)
		v.Raw = number
		return isDigits(number)
	case Vector:
		scratch.SetVector(v, field)
	default:
		SetScalar(v, field)
	}
	return true
}

func (c *Column) readTime(v *event.Value, field []byte, scratch *Scratch) (isValid bool) {
	whole, fraction, hasPoint := bytes.Cut(field, []byte("."))
	if hasPoint && (!isDigits(fraction) || c.Type == Date) {
		return false
	}
	text := whole
	if significant := len(bytes.TrimRight(fraction, "0")); significant > 0 {
		text = field[:len(whole)+1+significant]
	}
	switch c.Type {
	case Date:
		isValid = hasLayout(whole, "0000-00-00")
	case Time:
		clock := bytes.TrimPrefix(whole, []byte("-"))
		isValid = hasLayout(clock, "00:00:00") || hasLayout(clock, "000:00:00")
	default:
		isValid = hasLayout(whole, "0000-00-00 00:00:00")
		if isValid {
			text[len("0000-00-00")] = 'T'
		}
	}
	if c.Type == Timestamp {
		text = scratch.Keep(append(append(*scratch, text...), 'Z'))
	}
	SetScalar(v, text)
	return isValid
}

// hasLayout reports whether a text has a digit wherever a layout has 0, and is otherwise the same.
func hasLayout(text []byte, layout string) bool {
	if len(text) != len(layout) {
		return false
	}
	for i, b := range text {
		if b != layout[i] && (layout[i] != '0' || !isDigit(b)) {
			return false
		}
	}
	return true
}

func trimZerofill(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && number[1] != '.' {
		number = number[1:]
	}
	return number
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isDigits(text []byte) bool {
	for _, b := range text {
		if !isDigit(b) {
			return false
		}
	}
	return len(text) > 0
}
