// Package jsontext appends JSON byte for byte as Kafka Connect writes it, without allocating.
package jsontext

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Separate adds a comma, unless an object or array has just been opened.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// escapes holds, for each byte that a JSON string cannot, what follows its backslash.
var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	table['"'], table['\\'], table['\b'], table['\t'], table['\n'], table['\f'], table['\r'] = '"', '\\', 'b', 't', 'n', 'f', 'r'
	return table
}()

// AppendString appends UTF-8 text as a JSON string.
func AppendString(dst, text []byte) []byte {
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

// AppendJavaString also escapes what lies beyond U+FFFF, as Kafka Connect's JSON does, so that a key hashes to the same partition.
func AppendJavaString(dst, text []byte) []byte {
	start := len(dst)
	dst = AppendString(dst, text)
	first := slices.IndexFunc(dst[start:], func(c byte) bool { return c >= 0xF0 })
	if first < 0 {
		return dst
	}
	dst, rest := dst[:start+first], string(dst[start+first:])
	for _, r := range rest {
		if high, low := utf16.EncodeRune(r); r > 0xFFFF {
			dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// Quote returns a text as AppendJavaString writes it.
func Quote(text string) string { return string(AppendJavaString(nil, []byte(text))) }

// AppendJavaFloat writes as Java's Double.toString and Float.toString do.
func AppendJavaFloat(dst []byte, number float64, bits int) []byte {
	size, style := math.Abs(number), byte('E')
	switch {
	case math.IsNaN(number):
		return append(dst, `"NaN"`...)
	case math.IsInf(number, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(number, -1):
		return append(dst, `"-Infinity"`...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		style = 'f'
	}
	var buffer [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(buffer[:0], number, style, -1, bits), []byte("E"))
	if dst = append(dst, digits...); bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if scientific {
		power, _ := strconv.Atoi(string(exponent))
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}
