package format

import (
	"encoding/base64"
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// separate adds a comma, unless an object or array has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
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

// appendJavaString also escapes what lies beyond U+FFFF, as Kafka Connect's JSON does, so that a key hashes to the same partition.
func appendJavaString(dst, text []byte) []byte {
	start := len(dst)
	dst = appendString(dst, text)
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

func quote(text string) string { return string(appendJavaString(nil, []byte(text))) }
