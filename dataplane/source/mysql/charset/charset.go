// Package charset converts text in the character sets of MySQL and MariaDB to UTF-8, exactly as the servers do.
package charset

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// Charset is one character set. There is one value for each, so pointers to them can be compared.
type Charset struct {
	// Name is the server's.
	Name string
	// MaxBytes is the length of its longest character, by which the server turns a column's length into bytes.
	MaxBytes int

	// convert appends text as UTF-8. It is nil if valid text is UTF-8 already.
	convert func(dst, text []byte) (_ []byte, isValid bool)
	// wideSpace is the space of a character set that does not extend ASCII, and is nil for any other.
	wideSpace []byte
}

// The character sets that other packages tell apart. Text in Binary is taken to be UTF-8.
var (
	Binary  = &Charset{Name: "binary", MaxBytes: 1}
	UTF8MB3 = &Charset{Name: "utf8mb3", MaxBytes: 3}
	UTF8MB4 = &Charset{Name: "utf8mb4", MaxBytes: 4}
)

var byName = index(
	Binary, UTF8MB3, UTF8MB4,
	&Charset{Name: "ascii", MaxBytes: 1, convert: func(dst, _ []byte) ([]byte, bool) { return dst, false }},
	&Charset{Name: "ucs2", MaxBytes: 2, convert: appendUCS2, wideSpace: []byte{0, ' '}},
	&Charset{Name: "utf16", MaxBytes: 4, convert: fromUTF16(binary.BigEndian), wideSpace: []byte{0, ' '}},
	&Charset{Name: "utf16le", MaxBytes: 4, convert: fromUTF16(binary.LittleEndian), wideSpace: []byte{' ', 0}},
	&Charset{Name: "utf32", MaxBytes: 4, convert: appendUTF32, wideSpace: []byte{0, 0, 0, ' '}},
)

// index returns some character sets, and those of the code pages, by name.
func index(all ...*Charset) map[string]*Charset {
	for _, page := range codePages {
		all = append(all, page.charset())
	}
	named := map[string]*Charset{}
	for _, c := range all {
		named[c.Name] = c
	}
	return named
}

// Named returns the character set of that name, or nil if it is not supported.
func Named(name string) *Charset {
	if name == "utf8" { // Servers before MySQL 8.0.30 use this name.
		return UTF8MB3
	}
	return byName[name]
}

// Names lists the supported character sets.
func Names() []string { return slices.Sorted(maps.Keys(byName)) }

// ToUTF8 returns text as UTF-8. The result is text itself if that needs no change, and is otherwise appended to
// scratch. isValid is false if some bytes stand for no character of Unicode.
func (c *Charset) ToUTF8(text []byte, scratch *[]byte) (converted []byte, isValid bool) {
	if c.convert == nil {
		return text, utf8.Valid(text)
	}
	if c.wideSpace == nil && isASCII(text) {
		return text, true
	}
	start := len(*scratch)
	*scratch, isValid = c.convert(*scratch, text)
	return (*scratch)[start:], isValid
}

// TrimPadding removes the spaces at the end of a text.
func (c *Charset) TrimPadding(text []byte) []byte {
	if c.wideSpace == nil {
		return bytes.TrimRight(text, " ")
	}
	for bytes.HasSuffix(text, c.wideSpace) {
		text = text[:len(text)-len(c.wideSpace)]
	}
	return text
}

func isASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		seen |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

func appendUCS2(dst, text []byte) ([]byte, bool) {
	for ; len(text) >= 2; text = text[2:] {
		r := rune(binary.BigEndian.Uint16(text))
		if utf16.IsSurrogate(r) {
			return dst, false
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, len(text) == 0
}

func fromUTF16(order binary.ByteOrder) func(dst, text []byte) ([]byte, bool) {
	return func(dst, text []byte) ([]byte, bool) {
		for ; len(text) >= 2; text = text[2:] {
			r := rune(order.Uint16(text))
			if utf16.IsSurrogate(r) {
				if len(text) < 4 {
					return dst, false
				}
				text = text[2:]
				r = utf16.DecodeRune(r, rune(order.Uint16(text)))
				if r == utf8.RuneError {
					return dst, false
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
		return dst, len(text) == 0
	}
}

func appendUTF32(dst, text []byte) ([]byte, bool) {
	for ; len(text) >= 4; text = text[4:] {
		r := rune(binary.BigEndian.Uint32(text))
		if !utf8.ValidRune(r) {
			return dst, false
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, len(text) == 0
}
