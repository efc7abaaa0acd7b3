package replication

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

var errMalformed = connectors.Retry("The source sent something that PostgreSQL does not.")

// valueReader turns the server's text into values. Most point into that text; the rest point into
// scratch, and last until reset.
type valueReader struct {
	scratch               []byte
	elements, maxElements int
	// anyBytes says that the server does not check its encoding, so that its text may not be UTF-8.
	anyBytes bool
}

// newValueReader allows a change as many array elements as a record could hold, at two bytes each.
func newValueReader(maxRecordBytes int, conn *pgconn.PgConn) valueReader {
	return valueReader{maxElements: maxRecordBytes / 2, anyBytes: pgdb.SendsAnyBytes(conn)}
}

// reset begins a change.
func (r *valueReader) reset() {
	r.elements = 0
	const keep = 64 << 10
	r.scratch = r.scratch[:0]
	if cap(r.scratch) > keep {
		r.scratch = nil
	}
}

// readColumn fails only on text that no server sends. A value that no record can hold is marked Unfit instead, since
// its column may yet be left out or masked. It fills v in place, since copying a value costs as much as reading it.
func (r *valueReader) readColumn(v *event.Value, t *valueType, text []byte) (err error) {
	switch {
	case r.anyBytes && !utf8.Valid(text):
		*v = event.Value{Form: event.Unfit, Text: []byte("holds bytes that are not UTF-8")}
	case t.element == nil:
		v.Form = event.Scalar
		v.LookedUp = false
		v.Elements = nil
		v.Text, err = r.scalarText(t, text)
	default:
		elementsBefore := r.elements
		*v, err = r.readArray(t, text)
		if errors.Is(err, errTooManyElements) {
			r.elements = elementsBefore
			*v = event.Value{Form: event.Unfit, Text: []byte(errTooManyElements.Error())}
			err = nil
		}
	}
	v.Raw = text
	return err
}

func (r *valueReader) read(t *valueType, text []byte) (event.Value, error) {
	if t.element != nil {
		return r.readArray(t, text)
	}
	text, err := r.scalarText(t, text)
	return event.Value{Form: event.Scalar, Text: text}, err
}

func (r *valueReader) scalarText(t *valueType, text []byte) (_ []byte, err error) {
	if t.convert == nil {
		return text, nil
	}
	start := len(r.scratch)
	r.scratch, err = t.convert(r.scratch, text)
	if err != nil {
		return nil, errMalformed
	}
	return r.scratch[start:], nil
}

func appendBool(dst, text []byte) ([]byte, error) {
	return strconv.AppendBool(dst, string(text) == "t"), nil
}

func appendBytea(dst, text []byte) ([]byte, error) {
	return hex.AppendDecode(dst, bytes.TrimPrefix(text, []byte(`\x`)))
}

// appendISOTime takes a date or timestamp in DateStyle ISO and UTC, like "0044-03-15 12:00:00+00 BC".
func appendISOTime(dst, text []byte) ([]byte, error) {
	yearLength := bytes.IndexByte(text, '-')
	if yearLength <= 0 { // infinity or -infinity
		return append(dst, text...), nil
	}
	rest, beforeChrist := bytes.CutSuffix(text[yearLength:], []byte(" BC"))
	switch year := text[:yearLength]; {
	case beforeChrist:
		number, err := strconv.Atoi(string(year))
		if err != nil {
			return dst, err
		}
		if number > 1 { // 1 BC is ISO's year 0
			dst = append(dst, '-')
		}
		dst = fmt.Appendf(dst, "%04d", number-1)
	case len(year) > 4:
		dst = append(dst, '+')
		dst = append(dst, year...)
	default:
		dst = append(dst, year...)
	}

	rest, zoned := bytes.CutSuffix(rest, []byte("+00"))
	const monthAndDay = len("-03-15")
	dst = append(dst, rest...)
	if len(rest) > monthAndDay {
		dst[len(dst)-len(rest)+monthAndDay] = 'T'
	}
	if zoned {
		dst = append(dst, 'Z')
	}
	return dst, nil
}

// moneyConverter reads any locale's form: the digits are the amount, in units of 10^-scale.
func moneyConverter(scale int) func(dst, text []byte) ([]byte, error) {
	return func(dst, text []byte) ([]byte, error) {
		if bytes.ContainsAny(text, "-(") {
			dst = append(dst, '-')
		}
		digits := make([]byte, 0, 32)
		for _, c := range text {
			if '0' <= c && c <= '9' {
				digits = append(digits, c)
			}
		}
		if len(digits) <= scale {
			return dst, errMalformed
		}
		dst = append(dst, digits[:len(digits)-scale]...)
		if scale > 0 {
			dst = append(dst, '.')
			dst = append(dst, digits[len(digits)-scale:]...)
		}
		return dst, nil
	}
}
