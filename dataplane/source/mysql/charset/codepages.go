package charset

import (
	"bytes"
	"encoding/binary"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// codePage is a character set that extends ASCII, given as an encoding and the ways in which the servers differ from
// it. An integration test compares every code of each with the servers' own conversion.
type codePage struct {
	name     string
	maxBytes int
	base     encoding.Encoding
	changes  []change
}

// change gives the codes from first to last consecutive characters, or none. A code is a character's bytes, read as
// one number. A longer code counts only if its last byte is between those of first and last.
type change struct {
	first, last uint32
	to          rune
}

// none stands for the character of a code that has none.
const none = 0

func one(code uint32, to rune) change { return change{code, code, to} }

var controls = change{0x80, 0x9f, 0x80}

var codePages = []codePage{
	{"latin1", 1, charmap.Windows1252, []change{one(0x81, 0x81), one(0x8d, 0x8d), {0x8f, 0x90, 0x8f}, one(0x9d, 0x9d)}},
	{"latin2", 1, charmap.ISO8859_2, []change{controls}},
	{"latin5", 1, charmap.ISO8859_9, nil},
	{"latin7", 1, charmap.ISO8859_13, []change{controls}},
	{"greek", 1, charmap.ISO8859_7, []change{
		controls, one(0xa1, 0x2bd), one(0xa2, 0x2bc), {0xa4, 0xa5, none}, one(0xaa, none),
	}},
	{"hebrew", 1, charmap.ISO8859_8, []change{controls, one(0xaf, 0x203e)}},
	{"tis620", 1, charmap.Windows874, []change{controls, one(0xa0, none)}},
	{"cp1250", 1, charmap.Windows1250, nil},
	{"cp1251", 1, charmap.Windows1251, nil},
	{"cp1256", 1, charmap.Windows1256, []change{
		one(0x8a, none), one(0x8f, none), one(0x98, none), one(0x9a, none),
		one(0x9f, none), one(0xaa, none), one(0xc0, none), one(0xff, none),
	}},
	{"cp1257", 1, charmap.Windows1257, nil},
	{"cp850", 1, charmap.CodePage850, nil},
	{"cp852", 1, charmap.CodePage852, nil},
	{"cp866", 1, charmap.CodePage866, []change{one(0xfc, 0x207f), one(0xfd, 0xb2)}},
	{"koi8r", 1, charmap.KOI8R, nil},
	{"koi8u", 1, charmap.KOI8U, []change{one(0x95, 0x2022), one(0xae, 0x255d), one(0xbe, 0x256c)}},
	{"macroman", 1, charmap.Macintosh, nil},
	{"euckr", 2, korean.EUCKR, nil},
	{"gbk", 2, simplifiedchinese.GBK, []change{
		one(0x80, none), one(0xa2e3, none), one(0xa3a0, none), one(0xa8bf, none),
		{0xa989, 0xa995, none},
		{0xfe50, 0xfea0, none},
	}},
	{"gb2312", 2, simplifiedchinese.GBK, []change{
		one(0x80, none),
		{0x8140, 0xa0fe, none},
		{0xa140, 0xf7a0, none},
		{0xf840, 0xfefe, none},
		one(0xa1a4, 0x30fb), one(0xa1aa, 0x2015),
		{0xa2a1, 0xa2aa, none},
		one(0xa2e3, none),
		{0xa6e0, 0xa6f5, none},
		{0xa8bb, 0xa8c0, none},
	}},
	{"cp932", 2, japanese.ShiftJIS, append(shiftJISUserDefined(), one(0x80, none))},
	{"sjis", 2, japanese.ShiftJIS, []change{
		one(0x80, none), one(0x815f, '\\'), one(0x8160, 0x301c), one(0x8161, 0x2016), one(0x817c, 0x2212),
		one(0x8191, 0xa2), one(0x8192, 0xa3), one(0x81ca, 0xac),
		{0x8740, 0x879c, none},
		{0xed40, 0xfcfc, none},
	}},
	{"ujis", 3, japanese.EUCJP, []change{
		one(0xa1c0, '\\'), one(0xa1c1, 0x301c), one(0xa1c2, 0x2016), one(0xa1dd, 0x2212), one(0xa1f1, 0xa2),
		one(0xa1f2, 0xa3), one(0xa2cc, 0xac),
		{0xada1, 0xadfc, none},
		one(0x8fa2b7, '~'),
		{0xf5a1, 0xfefe, 0xe000},
		{0x8ff5a1, 0x8ffefe, 0xe3ac},
	}},
}

// shiftJISUserDefined maps ten rows to Unicode's private use area. No code ends in 0x7f.
func shiftJISUserDefined() (changes []change) {
	const beforeGap, perRow = 63, 188
	for row := range uint32(10) {
		lead, to := (0xf0+row)<<8, rune(0xe000+row*perRow)
		changes = append(changes, change{lead | 0x40, lead | 0x7e, to}, change{lead | 0x80, lead | 0xfc, to + beforeGap})
	}
	return changes
}

// threeByteLead begins every code of three bytes. Only EUC-JP has those.
const threeByteLead = 0x8f

// codeTable has the character of each code beyond ASCII. None of them is beyond U+FFFF.
type codeTable []uint16

// slotOf returns a code's index in a codeTable. Of threeByteLead it keeps only the lowest bit.
func slotOf(code uint32) uint32 { return code & 0x1ffff }

// charset makes the page's table when it is first needed.
func (p codePage) charset() *Charset {
	table := sync.OnceValue(p.table)
	convert := func(dst, text []byte) ([]byte, bool) { return table().appendUTF8(dst, text, p.maxBytes) }
	return &Charset{Name: p.name, MaxBytes: p.maxBytes, convert: convert}
}

func (p codePage) table() codeTable {
	codeRanges := [][2]uint32{{0x80, 0xff}, {0x8000, 0xffff}, {threeByteLead << 16, threeByteLead<<16 | 0xffff}}
	table := make(codeTable, slotOf(codeRanges[p.maxBytes-1][1])+1)
	decoder := p.base.NewDecoder()
	for _, codes := range codeRanges[:p.maxBytes] {
		for code := codes[0]; code <= codes[1]; code++ {
			var text [16]byte
			length, _, _ := decoder.Transform(text[:], bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, code), "\x00"), true)
			if r, size := utf8.DecodeRune(text[:length]); size == length && r != utf8.RuneError {
				table[slotOf(code)] = uint16(r)
			}
		}
	}
	for _, c := range p.changes {
		table.apply(c)
	}
	return table
}

func (t codeTable) apply(c change) {
	to := c.to
	for code := c.first; code <= c.last; code++ {
		if byte(code) < byte(c.first) || byte(code) > byte(c.last) {
			continue
		}
		t[slotOf(code)] = uint16(to)
		if to != none {
			to++
		}
	}
}

func (t codeTable) appendUTF8(dst, text []byte, maxBytes int) (_ []byte, isValid bool) {
	for i := 0; i < len(text); i++ {
		code := uint32(text[i])
		if code < utf8.RuneSelf {
			dst = append(dst, text[i])
			continue
		}
		switch {
		case maxBytes == 1 || t[code] != none:
		case maxBytes == 3 && code == threeByteLead && i+2 < len(text):
			code = code<<16 | uint32(binary.BigEndian.Uint16(text[i+1:]))
			i += 2
		case i+1 < len(text):
			code = code<<8 | uint32(text[i+1])
			i++
		}
		r := t[slotOf(code)]
		if r == none {
			return dst, false
		}
		dst = utf8.AppendRune(dst, rune(r))
	}
	return dst, true
}
