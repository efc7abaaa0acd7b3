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
func AppendString(dst, text []byte) []byte { return appendString(dst, text, false) }

// AppendJavaString also escapes what lies beyond U+FFFF, as Kafka Connect's JSON does, so that a key hashes to the same partition.
func AppendJavaString(dst, text []byte) []byte { return appendString(dst, text, true) }

func appendString(dst, text []byte, java bool) []byte {
	const hex, beyondFFFF = "0123456789ABCDEF", 0xF0
	dst = append(dst, '"')
	start := 0
	for i := plainPrefix(text); i < len(text); i++ {
		switch c := text[i]; {
		case escapes[c] != 0:
			if dst = append(append(dst, text[start:i]...), '\\', escapes[c]); escapes[c] == 'u' {
				dst = append(dst, '0', '0', hex[c>>4], hex[c&0xF])
			}
			start = i + 1
		case java && c >= beyondFFFF:
			if r, size := utf8.DecodeRune(text[i:]); r > 0xFFFF {
				high, low := utf16.EncodeRune(r)
				dst, start = fmt.Appendf(append(dst, text[start:i]...), `\u%04X\u%04X`, high, low), i+size
			}
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// plainPrefix returns the length of some start of text that is ASCII and needs no escape. It tests eight bytes at a time.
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
