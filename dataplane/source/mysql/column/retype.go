package column

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

// KeepsText reports whether every value keeps its text when a column's type changes. Both types are as Event gives
// them. Only a wider type can, since a server that is not in strict mode cuts values to fit a narrower one.
func KeepsText(oldType, newType string) bool {
	old, isOldKnown := parseType(oldType)
	now, isNewKnown := parseType(newType)
	switch {
	case oldType == newType:
		return true
	case !isOldKnown || !isNewKnown:
		return false
	case old.Type.isInteger() && now.Type.isInteger():
		return now.Type > old.Type && (old.Unsigned || !now.Unsigned)
	case old.Type == Decimal && now.Type == Decimal:
		return now.Scale == old.Scale && now.Length >= old.Length
	case old.Type == VarBinary || old.Type == Blob || old.Type == Binary:
		return (now.Type == VarBinary || now.Type == Blob) && now.maxBytes() >= old.maxBytes()
	case old.Charset != nil && now.Charset != nil:
		return keepsCharacters(old, now)
	default:
		return false
	}
}

func keepsCharacters(old, now Column) bool {
	switch {
	case now.Charset != old.Charset && (now.Charset != charset.UTF8MB4 || old.Charset == charset.Binary):
		return false
	case old.Labels != nil || now.Labels != nil:
		isExtended := len(now.Labels) >= len(old.Labels) && slices.Equal(now.Labels[:len(old.Labels)], old.Labels)
		return old.Type == now.Type && isExtended
	case now.Type == Char: // It drops the spaces at a value's end.
		return old.Type == Char && now.Length >= old.Length
	case old.Type == Text && now.Type == Text && (old.Charset == now.Charset || old.Charset == charset.UTF8MB3):
		return now.Length >= old.Length
	default:
		return now.capacity(now.Charset) >= old.capacity(charset.Binary)
	}
}

// maxBytes returns the length of the longest value of a type that is declared in bytes.
func (c Column) maxBytes() int64 {
	if c.Type == Text || c.Type == Blob {
		return 1<<(8*c.Length) - 1
	}
	return int64(c.Length)
}

// capacity returns how many characters a text type holds, if each is as long as the longest of a character set.
func (c Column) capacity(of *charset.Charset) int64 {
	if c.Type == Text {
		return c.maxBytes() / int64(of.MaxBytes)
	}
	return int64(c.Length)
}

// parseType reads what typeText wrote.
func parseType(text string) (_ Column, isKnown bool) {
	name, _, _ := strings.Cut(strings.Replace(text, "(", " ", 1), " ")
	c, isKnown := ofTypeName(name)
	c.Unsigned = c.Type.isInteger() && strings.HasSuffix(text, unsignedSuffix)
	if at := strings.LastIndex(text, charsetPrefix); at >= 0 {
		c.Charset = charset.Named(text[at+len(charsetPrefix):])
	}
	switch c.Type {
	case Decimal:
		_, _ = fmt.Sscanf(text, "decimal(%d,%d)", &c.Length, &c.Scale)
	case Bit, Char, VarChar, Binary, VarBinary, Vector:
		c.Length = lengthIn(text)
	case Enum, Set:
		c.Labels, isKnown = labelsIn(text)
	}
	return c, isKnown
}
