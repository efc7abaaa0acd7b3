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

func (f forms) float(single bool) form {
	s, size := schema.Double, 64
	if single {
		s, size = schema.Float, 32
	}
	if !f.isDebezium() {
		return form{s, always(appendFloat), "0", nil}
	}
	return form{s, javaFloat(size), "0.0", []byte("0")}
}

// javaFloat refuses a number that is too large for it.
func javaFloat(size int) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		number, err := strconv.ParseFloat(string(text), size)
		return jsontext.AppendJavaFloat(dst, number, size), err == nil
	}
}

func (f forms) decimal(d event.Detail) form {
	placeholder := []byte("0.0")
	if d.Subtype == event.Money {
		placeholder = nil
	}
	switch {
	case f.Decimals == "double":
		return form{schema.Double, javaFloat(64), "0.0", placeholder}
	case f.Decimals == "precise" && !d.Sized:
		s := schema.StructOf(schema.Field("scale", schema.Int32), schema.Field("value", schema.Bytes)).Debezium("data.VariableScaleDecimal").Documented("Variable scaled decimal")
		return form{s, appendVariableDecimal, `{"scale":0,"value":"AA=="}`, nil}
	case f.Decimals == "precise":
		s := schema.Bytes.Connect("Decimal").With("scale", strconv.Itoa(d.Scale))
		if d.Subtype != event.Money {
			s = s.With("connect.decimal.precision", strconv.Itoa(d.Size))
		}
		return form{s, func(dst, text []byte) ([]byte, bool) { return appendUnscaled(dst, text, d.Scale) }, `"AA=="`, placeholder}
	case f.isDebezium():
		zero := appendPadded(nil, []byte("0"), d.Scale)
		return form{schema.String, func(dst, text []byte) ([]byte, bool) { return appendDecimalText(dst, text, d.Scale), true }, string(appendQuoted(nil, zero)), placeholder}
	default:
		return form{schema.String, always(appendQuoted), `"0"`, nil}
	}
}

var specialDecimals = map[string]string{"NaN": `"NAN"`, "Infinity": `"POSITIVE_INFINITY"`, "-Infinity": `"NEGATIVE_INFINITY"`}

func appendDecimalText(dst, text []byte, scale int) []byte {
	if special, is := specialDecimals[string(text)]; is {
		return append(dst, special...)
	}
	return append(appendPadded(append(dst, '"'), text, scale), '"')
}

// appendPadded gives a number, or a time, at least that many digits after its point.
func appendPadded(dst, text []byte, digits int) []byte {
	_, fraction, pointed := bytes.Cut(text, []byte("."))
	if dst = append(dst, text...); !pointed && digits > 0 {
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
	dst, fits := appendUnscaled(append(strconv.AppendInt(append(dst, `{"scale":`...), int64(scale), 10), `,"value":`...), text, scale)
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
	return appendBase64(dst, raw[7-bits.Len64(uint64(n^n>>63))/8:]), true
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
	negative := n.Sign() < 0
	if negative {
		n.Not(&n)
	}
	raw := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := range raw {
		if negative {
			raw[i] = ^raw[i]
		}
	}
	return appendBase64(dst, raw), rest.Sign() == 0
}
