package charset

import "testing"

// The integration tests compare every single code with the servers. These are the texts that a server would not store.
func TestBrokenTextIsInvalid(t *testing.T) {
	for _, c := range [][2]string{
		{"utf8mb4", "a\xff"},
		{"utf8mb3", "\xed\xa0\x80"},
		{"ascii", "12345678\xe9"},
		{"ascii", "1234567\xe9"},
		{"ucs2", "\x00"},
		{"ucs2", "\xd8\x3d\xde\x00"},
		{"utf16", "\xd8\x3d"},
		{"utf16", "\xd8\x3d\x00a"},
		{"utf16le", "a"},
		{"utf32", "\x00\x11\x00\x00"},
		{"utf32", "\x00\x00a"},
		{"gbk", "a\xd6"},
		{"sjis", "\x81\x20"},
		{"ujis", "\x8f\xb0"},
		{"ujis", "\x8f"},
	} {
		if text, isValid := Named(c[0]).ToUTF8([]byte(c[1]), new([]byte)); isValid {
			t.Errorf("%s: %x became %q", c[0], c[1], text)
		}
	}
}

func TestCodesOfEveryLengthFollowEachOther(t *testing.T) {
	scratch := []byte("earlier")
	text, isValid := Named("ujis").ToUTF8([]byte("a\x8f\xb0\xa1\xa4\xa2\x8e\xb1z"), &scratch)
	if !isValid || string(text) != "a丂あｱz" || string(scratch) != "earlier"+string(text) {
		t.Errorf("got %q (%t), in the scratch %q", text, isValid, scratch)
	}
}
