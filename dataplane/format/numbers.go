package format

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

func (f forms) float(subtype event.Subtype) form {
	if subtype == event.FixedFloat32 && f.isDebezium() {
		return form{Schema: schema.Double, write: appendWidenedFloat, zero: "0.0", placeholder: []byte("0")}
	}
	s, size := schema.Double, 64
	if subtype == event.Float32 || subtype == event.FixedFloat32 {
		s, size = schema.Float, 32
	}
	if !f.isDebezium() {
		return form{Schema: s, write: always(appendFloat), zero: "0"}
	}
	return form{Schema: s, write: javaFloat(size), zero: "0.0", placeholder: []byte("0")}
}

// javaFloat writes a float of that many bits as Java does. A number that is too large for those does not fit.
func javaFloat(size int) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		number, err := strconv.ParseFloat(string(text), size)
		return jsontext.AppendJavaFloat(dst, number, size), err == nil
	}
}

// appendWidenedFloat writes a float of 32 bits as the double that is equal to it: 1.1 becomes 1.100000023841858.
func appendWidenedFloat(dst, text []byte) ([]byte, bool) {
	number, err := strconv.ParseFloat(string(text), 32)
	return jsontext.AppendJavaFloat(dst, number, 64), err == nil
}

func (f forms) decimal(d event.Detail) form {
	placeholder := []byte("0.0")
	if d.Subtype == event.Money {
		placeholder = nil
	}
	switch {
	case f.Decimals == "double":
		return form{Schema: schema.Double, write: javaFloat(64), zero: "0.0", placeholder: placeholder}
	case f.Decimals == "precise" && !d.Sized:
		s := schema.StructOf(
			schema.Field("scale", schema.Int32),
			schema.Field("value", schema.Bytes),
		).Debezium("data.VariableScaleDecimal").Documented("Variable scaled decimal")
		return form{Schema: s, write: appendVariableDecimal, zero: `{"scale":0,"value":"AA=="}`}
	case f.Decimals == "precise":
		s := schema.Bytes.Connect("Decimal").With("scale", strconv.Itoa(d.Scale))
		if d.Subtype != event.Money {
			s = s.With("connect.decimal.precision", strconv.Itoa(d.Size))
		}
		write := func(dst, text []byte) ([]byte, bool) { return appendUnscaled(dst, text, d.Scale) }
		return form{Schema: s, write: write, zero: `"AA=="`, placeholder: placeholder}
	case f.isDebezium():
		write := func(dst, text []byte) ([]byte, bool) { return appendDecimalText(dst, text, d.Scale), true }
		zero := appendDecimalText(nil, []byte("0"), d.Scale)
		return form{Schema: schema.String, write: write, zero: string(zero), placeholder: placeholder}
	default:
		return form{Schema: schema.String, write: always(appendQuoted), zero: `"0"`}
	}
}

var specialDecimals = map[string]string{
	"NaN":       `"NAN"`,
	"Infinity":  `"POSITIVE_INFINITY"`,
	"-Infinity": `"NEGATIVE_INFINITY"`,
}

func appendDecimalText(dst, text []byte, scale int) []byte {
	if special, is := specialDecimals[string(text)]; is {
		return append(dst, special...)
	}
	dst = append(dst, '"')
	dst = appendPadded(dst, text, scale)
	return append(dst, '"')
}

// appendPadded gives a number, or a time, at least that many digits after its point.
func appendPadded(dst, text []byte, digits int) []byte {
	_, fraction, hasPoint := bytes.Cut(text, []byte("."))
	dst = append(dst, text...)
	if !hasPoint && digits > 0 {
		dst = append(dst, '.')
	}
	for range digits - len(fraction) {
		dst = append(dst, '0')
	}
	return dst
}

func significantFraction(text []byte) []byte {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return bytes.TrimRight(fraction, "0")
}

func appendVariableDecimal(dst, text []byte) ([]byte, bool) {
	scale := len(significantFraction(text))
	dst = append(dst, `{"scale":`...)
	dst = strconv.AppendInt(dst, int64(scale), 10)
	dst = append(dst, `,"value":`...)
	dst, fits := appendUnscaled(dst, text, scale)
	return append(dst, '}'), fits
}

// appendUnscaled writes a number times 10^scale as Java's BigInteger.toByteArray has it. It never rounds.
func appendUnscaled(dst, text []byte, scale int) ([]byte, bool) {
	n, small := smallUnscaled(text, scale)
	if !small {
		return appendBigUnscaled(dst, text, scale)
	}
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(n))
	// Java writes the fewest bytes of two's complement that leave room for the sign bit.
	magnitudeBits := bits.Len64(uint64(n ^ n>>63))
	return appendBase64(dst, raw[7-magnitudeBits/8:]), true
}

// smallUnscaled returns a number times 10^scale, if that is whole and has at most 18 digits.
func smallUnscaled(text []byte, scale int) (n int64, ok bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole) == 0 || len(fraction) > scale || len(whole)+scale > 18 {
		return 0, false
	}
	for i, c := range digits {
		if '0' <= c && c <= '9' {
			n = 10*n + int64(c-'0')
		} else if i != len(whole) {
			return 0, false
		}
	}
	for range scale - len(fraction) {
		n *= 10
	}
	if negative {
		n = -n
	}
	return n, true
}

func appendBigUnscaled(dst, text []byte, scale int) ([]byte, bool) {
	whole, _, _ := bytes.Cut(text, []byte("."))
	fraction := significantFraction(text)
	var n, rest big.Int
	if _, isNumber := n.SetString(string(whole)+string(fraction), 10); !isNumber {
		return dst, false
	}
	power := func(exponent int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil) }
	if shift := scale - len(fraction); shift > 0 {
		n.Mul(&n, power(shift))
	} else if shift < 0 {
		n.QuoRem(&n, power(-shift), &rest)
	}
	return appendBase64(dst, schema.DecimalBytes(&n)), rest.Sign() == 0
}
