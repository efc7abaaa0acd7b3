package rows

import (
	"math"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// Decoder decodes the row events of one table map. It is not safe for concurrent use.
type Decoder struct {
	// fields has the visible columns, and then the hidden ones.
	fields              []field
	visible, jsonFields int
	before, after       event.Row

	in      cursor
	scratch column.Scratch
	// inflated counts the bytes that the compressed values of the current change have grown to.
	inflated int
}

// field is a column, with the way in which its values are logged.
type field struct {
	column.Column
	// size is as loggedColumn.size returns it.
	size int
	// paddedBytes is the length of a BINARY, and of the types that are logged as one.
	paddedBytes  int
	isCompressed bool
}

// NewDecoder returns a decoder. columns must be what m.Columns returned, with or without their defaults.
func NewDecoder(m *TableMap, columns []column.Column) *Decoder {
	d := &Decoder{
		fields:  make([]field, len(m.columns)),
		visible: len(columns),
		before:  make(event.Row, len(m.columns)),
		after:   make(event.Row, len(m.columns)),
	}
	for i := range m.columns {
		logged, f := &m.columns[i], &d.fields[i]
		if logged.isHidden {
			f.Column, _ = logged.describe() // Columns has checked it.
		} else {
			f.Column = columns[i]
		}
		f.size = logged.size()
		f.isCompressed = logged.code == codeCompressedBlob || logged.code == codeCompressedVarChar
		if logged.realCode() == codeString {
			f.paddedBytes = logged.maxBytes()
		}
		if f.Type == column.JSON {
			d.jsonFields++
		}
	}
	return d
}

// Decode calls emit for each change of an event. before is nil for an insert, and after is nil for a delete.
// The rows borrow the event and the decoder, and are valid until the next change is decoded.
// emit must not change them.
// ErrPartialImage comes before any change, while ErrMalformed may follow some.
func (d *Decoder) Decode(e Event, emit func(before, after event.Row) error) error {
	if e.Width != len(d.fields) {
		return ErrMalformed
	}
	if !isFull(e.Present, e.Width) || e.Op == event.Update && !isFull(e.PresentAfter, e.Width) {
		return ErrPartialImage
	}
	d.in = cursor{rest: e.Rows}
	defer d.release(len(e.Rows))
	for len(d.in.rest) > 0 {
		d.scratch.Reset()
		d.inflated = 0
		var before, after event.Row
		if e.Op != event.Create {
			before = d.readRow(d.before, nil)
		}
		if e.Op != event.Delete {
			after = d.readRow(d.after, d.readPartialBitmap(e.IsPartialJSON))
		}
		if d.in.failed {
			return ErrMalformed
		}
		if err := emit(before, after); err != nil {
			return err
		}
	}
	return nil
}

// release lets go of a large event, which the decoder of a table that is seldom written would otherwise keep alive.
func (d *Decoder) release(eventBytes int) {
	const mostBytes = 256 << 10
	d.in = cursor{}
	if eventBytes > mostBytes || cap(d.scratch) > mostBytes {
		d.before = make(event.Row, len(d.fields))
		d.after = make(event.Row, len(d.fields))
		d.scratch = nil
	}
}

func isFull(bitmap []byte, bits int) bool {
	for bit := 0; bit < bits; bit += 8 {
		wanted := byte(1<<min(bits-bit, 8) - 1)
		if bitmap[bit/8]&wanted != wanted {
			return false
		}
	}
	return true
}

// readPartialBitmap returns a bit for each JSON column, which is set if the new row holds changes in place of the
// value. It returns nil if no column does.
func (d *Decoder) readPartialBitmap(isPartialEvent bool) []byte {
	const partialJSON = 1
	if !isPartialEvent {
		return nil
	}
	options := d.in.packed()
	d.in.require(options <= partialJSON)
	if options == 0 {
		return nil
	}
	return d.in.bitmap(d.jsonFields)
}

func (d *Decoder) readRow(row event.Row, partial []byte) event.Row {
	nulls := d.in.bitmap(len(d.fields))
	if d.in.failed {
		return nil
	}
	jsonIndex := 0
	for i := range d.fields {
		f, v := &d.fields[i], &row[i]
		isPartial := false
		if partial != nil && f.Type == column.JSON {
			isPartial = isSet(partial, jsonIndex)
			jsonIndex++
		}
		switch {
		case isSet(nulls, i):
			column.SetNull(v)
		case isPartial:
			d.readJSONChanges(v, d.before[i].Raw, d.in.prefixed(f.size))
		default:
			d.readValue(v, f)
		}
	}
	return row[:d.visible]
}

func (d *Decoder) readValue(v *event.Value, f *field) {
	in, text := &d.in, []byte(d.scratch)
	switch f.Type {
	case column.TinyInt, column.SmallInt, column.MediumInt, column.Int, column.BigInt:
		text = appendInteger(text, in.littleEndian(f.size), f.size, f.Unsigned)
	case column.Decimal:
		text = appendDecimal(text, in, f.Length, f.Scale)
	case column.Float:
		text = f.AppendNumber(text, float64(math.Float32frombits(uint32(in.littleEndian(4)))))
	case column.Double:
		text = f.AppendNumber(text, math.Float64frombits(in.littleEndian(8)))
	case column.Bit:
		text = strconv.AppendUint(text, in.bigEndian(f.size), 10)
	case column.Year:
		text = appendYear(text, in)
	case column.Date:
		text = appendDate(text, in)
	case column.Time:
		text = appendTime(text, in, f.Scale)
	case column.DateTime:
		text = appendDateTime(text, in, f.Scale)
	case column.Timestamp:
		text = appendTimestamp(text, in, f.Scale)
	case column.Enum, column.Set:
		d.readLabels(v, f)
		return
	default:
		d.readString(v, f)
		return
	}
	column.SetScalar(v, d.scratch.Keep(text))
}

// readLabels reads an ENUM, which counts its labels from 1, or a SET, which has a bit for each.
func (d *Decoder) readLabels(v *event.Value, f *field) {
	number := d.in.littleEndian(f.size)
	text := []byte(d.scratch)
	if f.Type == column.Set {
		text = appendSet(text, number, f.Labels)
	} else if 0 < number && number <= uint64(len(f.Labels)) {
		text = append(text, f.Labels[number-1]...)
	}
	d.scratch.SetText(v, d.scratch.Keep(text), charset.UTF8MB4)
	v.Raw = d.scratch.Keep(strconv.AppendUint(d.scratch, number, 10))
}

func appendSet(dst []byte, bits uint64, labels []string) []byte {
	start := len(dst)
	for i := 0; i < len(labels) && bits>>i != 0; i++ {
		if bits>>i&1 == 0 {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, labels[i]...)
	}
	return dst
}
