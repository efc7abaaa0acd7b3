package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

// Scratch holds the texts of a row that are not in the server's packet. When it grows, earlier values stay valid,
// since they keep the memory that it had before.
type Scratch []byte

// Reset invalidates all the texts. It lets go of the memory of a very large row.
func (s *Scratch) Reset() {
	const mostBytes = 4 << 20
	*s = (*s)[:0]
	if cap(*s) > mostBytes {
		*s = nil
	}
}

// Keep takes the result of appending to the scratch, and returns the part that was appended.
func (s *Scratch) Keep(extended []byte) []byte {
	start := len(*s)
	*s = extended
	return extended[start:len(extended):len(extended)]
}

// The reasons why a value is event.Unfit.
var (
	invalidText   = []byte("holds bytes that are not valid in its character set, or that Unicode lacks")
	invalidVector = []byte("holds a vector whose length is no multiple of four bytes")
)

// SetScalar makes v a value whose Text is also its Raw. Like the other setters it works in place, since copying a
// value costs as much as reading it.
func SetScalar(v *event.Value, text []byte) {
	v.Form = event.Scalar
	v.Text, v.Raw = text, text
}

// SetNull makes v null.
func SetNull(v *event.Value) {
	v.Form = event.Null
	v.Text, v.Raw = nil, nil
}

// SetText makes v the text that stored holds in a character set.
func (s *Scratch) SetText(v *event.Value, stored []byte, in *charset.Charset) {
	text, isValid := in.ToUTF8(stored, (*[]byte)(s))
	v.Form = event.Scalar
	v.Text, v.Raw = text, stored
	if !isValid {
		v.Form = event.Unfit
		v.Text = invalidText
	}
}

// SetVector makes v the vector that stored holds, as floats of four bytes each.
func (s *Scratch) SetVector(v *event.Value, stored []byte) {
	if len(stored)%4 != 0 {
		*v = event.Value{Form: event.Unfit, Text: invalidVector, Raw: stored}
		return
	}
	text := append(*s, '[')
	for at := 0; at < len(stored); at += 4 {
		if at > 0 {
			text = append(text, ',')
		}
		text = AppendFloat(text, float64(math.Float32frombits(binary.LittleEndian.Uint32(stored[at:]))), 32)
	}
	v.Form = event.Scalar
	v.Text, v.Raw = s.Keep(append(text, ']')), stored
}

// AppendNumber appends a value of a Float or a Double. Zero has no sign, since a query on MariaDB shows none.
func (c *Column) AppendNumber(dst []byte, number float64) []byte {
	if number == 0 {
		return append(dst, '0')
	}
	return AppendFloat(dst, number, c.floatBits())
}

// AppendFloat appends the fewest digits that identify a float of that many bits, in the notation that the server
// chooses for a DOUBLE.
func AppendFloat(dst []byte, number float64, bits int) []byte {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, "NaN"...)
	case math.IsInf(number, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(number, -1):
		return append(dst, "-Infinity"...)
	case size == 0, 1e-15 <= size && size < 1e15, size >= 1e15 && size != math.Trunc(size):
		return strconv.AppendFloat(dst, number, 'f', -1, bits)
	}
	// The server's exponent has no plus sign.
	dst = strconv.AppendFloat(dst, number, 'e', -1, bits)
	if sign := bytes.LastIndexByte(dst, 'e') + 1; dst[sign] == '+' {
		dst = append(dst[:sign], dst[sign+1:]...)
	}
	return dst
}
