package format

import (
	"encoding/base64"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// appendScalar appends the JSON form of a scalar's text.
type appendScalar func(dst, text []byte) []byte

func scalarAppender(kind event.Kind) appendScalar {
	switch kind {
	case event.Bool, event.Integer:
		return func(dst, text []byte) []byte { return append(dst, text...) }
	case event.Float:
		return appendFloat
	case event.Bytes:
		return func(dst, raw []byte) []byte {
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
		}
	case event.Decimal, event.Date, event.Time, event.Timestamp, event.TimestampTZ, event.Interval:
		return appendQuoted
	default:
		return appendString
	}
}

func appendValue(dst []byte, scalar appendScalar, v *event.Value) []byte {
	switch v.Form {
	case event.Scalar:
		return scalar(dst, v.Text)
	case event.Array:
		dst = append(dst, '[')
		for i := range v.Elements {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, scalar, &v.Elements[i])
		}
		return append(dst, ']')
	default:
		return append(dst, "null"...)
	}
}

// appendFloat quotes NaN and the infinities, for which JSON has no number.
func appendFloat(dst, text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] > '9' {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
}

// appendQuoted is for text that never needs escaping.
func appendQuoted(dst, text []byte) []byte { return append(append(append(dst, '"'), text...), '"') }

// escapes holds, for each byte that a JSON string cannot, what follows its backslash.
var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	table['"'], table['\\'], table['\b'], table['\t'], table['\n'], table['\f'], table['\r'] = '"', '\\', 'b', 't', 'n', 'f', 'r'
	return table
}()

// appendString escapes as Kafka Connect's JSON does, so that a key hashes to the same partition.
func appendString(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	start := 0
	for i, c := range text {
		escape := escapes[c]
		if escape == 0 {
			continue
		}
		dst = append(append(dst, text[start:i]...), '\\', escape)
		if escape == 'u' {
			dst = append(dst, '0', '0', hex[c>>4], hex[c&0xF])
		}
		start = i + 1
	}
	return append(append(dst, text[start:]...), '"')
}

func quote(text string) string { return string(appendString(nil, []byte(text))) }
