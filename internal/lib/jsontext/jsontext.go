// Package jsontext appends JSON byte for byte as Kafka Connect writes it.
package jsontext

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Separate adds a comma, unless an object or array has just been opened.
func Separate(dst []byte) []byte {
	last := dst[len(dst)-1]
	if last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// escapes gives the character that follows the backslash for each byte that must be escaped, and 0 for the others.
var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	table['"'] = '"'
	table['\\'] = '\\'
	table['\b'] = 'b'
	table['\t'] = 't'
	table['\n'] = 'n'
	table['\f'] = 'f'
	table['\r'] = 'r'
	return table
}()

// AppendString appends UTF-8 text as a JSON string.
func AppendString(dst, text []byte) []byte { return appendString(dst, text, false) }

// AppendJavaString is AppendString that also escapes characters beyond U+FFFF, as Kafka Connect does.
// A key must have the same bytes as Debezium's in order to go to the same partition.
func AppendJavaString(dst, text []byte) []byte { return appendString(dst, text, true) }

func appendString(dst, text []byte, java bool) []byte {
	const (
		hex          = "0123456789ABCDEF"
		fourByteLead = 0xF0 // In UTF-8, a character beyond U+FFFF begins with this byte or a higher one.
	)
	dst = append(dst, '"')
	copied := 0
	for i := plainPrefix(text); i < len(text); i++ {
		c := text[i]
		switch {
		case escapes[c] != 0:
			dst = append(dst, text[copied:i]...)
			dst = append(dst, '\\', escapes[c])
			if escapes[c] == 'u' {
				dst = append(dst, '0', '0', hex[c>>4], hex[c&0xF])
			}
			copied = i + 1
		case java && c >= fourByteLead:
			r, size := utf8.DecodeRune(text[i:])
			if r > 0xFFFF {
				high, low := utf16.EncodeRune(r)
				dst = append(dst, text[copied:i]...)
				dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
				copied = i + size
			}
		}
	}
	dst = append(dst, text[copied:]...)
	return append(dst, '"')
}

// plainPrefix returns the length of a prefix of text that is ASCII and needs no escaping.
// It tests eight bytes at a time, so the prefix may not be the longest.
func plainPrefix(text []byte) (length int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; length+8 <= len(text); length += 8 {
		// Each subtraction sets the high bit of a byte that is a control character, a quote or a backslash.
		word := binary.LittleEndian.Uint64(text[length:])
		if (word|(word-' '*ones)|((word^'"'*ones)-ones)|((word^'\\'*ones)-ones))&highBits != 0 {
			break
		}
	}
	return length
}

// Quote returns a text as AppendJavaString writes it.
func Quote(text string) string { return string(AppendJavaString(nil, []byte(text))) }

// AppendJavaFloat appends a number as Java's Double.toString or Float.toString writes it, for 64 or 32 bits.
// NaN and the infinities become strings.
func AppendJavaFloat(dst []byte, number float64, bits int) []byte {
	switch {
	case math.IsNaN(number):
		return append(dst, `"NaN"`...)
	case math.IsInf(number, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(number, -1):
		return append(dst, `"-Infinity"`...)
	}
	size := math.Abs(number)
	inPlainRange := size >= 1e-3 && size < 1e7
	style := byte('E')
	if size == 0 || inPlainRange {
		style = 'f'
	}
	var buffer [32]byte
	formatted := strconv.AppendFloat(buffer[:0], number, style, -1, bits)
	digits, exponent, scientific := bytes.Cut(formatted, []byte("E"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if scientific { // Java writes E7 where Go writes E+07.
		power, _ := strconv.Atoi(string(exponent))
		dst = append(dst, 'E')
		dst = strconv.AppendInt(dst, int64(power), 10)
	}
	return dst
}
