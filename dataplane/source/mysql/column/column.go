// Package column describes the columns of MySQL and MariaDB tables, and reads their values from a query's result.
// Package rows reads the same values from the binlog, and both give the same Text and Raw for a value. It does no I/O.
//
// A value's Raw is its Text, except that it is the stored bytes for a string or a vector, and the number for an ENUM
// or a SET. So Raw may hold any bytes, and must be encoded before it is stored in JSON.
package column

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

// Type is a family of column types.
type Type uint8

// The types. The last three are MariaDB's. Its JSON is Text.
const (
	TinyInt Type = iota
	SmallInt
	MediumInt
	Int
	BigInt
	Decimal
	Float
	Double
	Bit
	Year
	Date
	Time
	DateTime
	Timestamp
	Char
	VarChar
	Text
	Binary
	VarBinary
	Blob
	Enum
	Set
	JSON
	Geometry
	Vector
	UUID
	Inet6
	Inet4
)

// Column is what both the catalog and a table map can tell of a column.
type Column struct {
	Name     string
	Nullable bool
	Type     Type
	// Unsigned is set only for an integer.
	Unsigned bool
	// Length counts the characters of a Char or a VarChar, the bytes of a Binary or a VarBinary, the digits of a
	// Decimal, the bits of a Bit, and the dimensions of a Vector. For Text and Blob it is how many bytes hold a
	// value's length, and for Geometry it is the number that WKB gives the shape, or 0 for any shape.
	Length int
	// Scale counts the digits after the point of a Decimal, or of a time's seconds.
	Scale int
	// Charset is nil unless the values are text.
	Charset *charset.Charset
	// CollationID is the server's number for the collation of a text. Only a table map knows it.
	CollationID uint64
	// Labels are those of an Enum or a Set. The catalog has a question mark for each character beyond U+FFFF.
	Labels []string

	// Only the catalog knows the rest.
	collation        string
	defaultText      []byte
	isComputed       bool
	isLoggedBytes    bool
	hasDeclaredScale bool
}

// typeNames has the names of each type. Where there are several, Length chooses among them.
var typeNames = [...][]string{
	TinyInt: {"tinyint"}, SmallInt: {"smallint"}, MediumInt: {"mediumint"}, Int: {"int"}, BigInt: {"bigint"},
	Decimal: {"decimal"}, Float: {"float"}, Double: {"double"}, Bit: {"bit"},
	Year: {"year"}, Date: {"date"}, Time: {"time"}, DateTime: {"datetime"}, Timestamp: {"timestamp"},
	Char: {"char"}, VarChar: {"varchar"}, Binary: {"binary"}, VarBinary: {"varbinary"},
	Text: {1: "tinytext", "text", "mediumtext", "longtext"},
	Blob: {1: "tinyblob", "blob", "mediumblob", "longblob"},
	Enum: {"enum"}, Set: {"set"}, JSON: {"json"}, Vector: {"vector"},
	Geometry: {
		"geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection",
	},
	UUID: {"uuid"}, Inet6: {"inet6"}, Inet4: {"inet4"},
}

// ofTypeName returns a column that has only the Type, and the Length, that a type's bare name implies.
func ofTypeName(name string) (_ Column, isKnown bool) {
	if name == "geomcollection" {
		name = "geometrycollection"
	}
	for t, names := range typeNames {
		if length := slices.Index(names, name); length >= 0 && name != "" {
			return Column{Type: Type(t), Length: length}, true
		}
	}
	return Column{}, false
}

func (c Column) typeName() string {
	names := typeNames[c.Type]
	if len(names) == 1 {
		return names[0]
	}
	return names[c.Length]
}

func (t Type) isInteger() bool { return t <= BigInt }

// integerBits has the width of each integer type.
var integerBits = [...]int{TinyInt: 8, SmallInt: 16, MediumInt: 24, Int: 32, BigInt: 64}

const (
	unsignedSuffix = " unsigned"
	charsetPrefix  = " character set "
)

// typeText writes the type as SQL does, but without what a table map lacks, such as a display width.
func (c Column) typeText() string {
	text := c.typeName()
	switch c.Type {
	case Decimal:
		text += fmt.Sprintf("(%d,%d)", c.Length, c.Scale)
	case Bit, Char, VarChar, Binary, VarBinary, Vector:
		text += "(" + strconv.Itoa(c.Length) + ")"
	case Time, DateTime, Timestamp:
		if c.Scale > 0 {
			text += "(" + strconv.Itoa(c.Scale) + ")"
		}
	case Enum, Set:
		text += "(" + quoteLabels(c.catalogLabels()) + ")"
	}
	if c.Unsigned {
		text += unsignedSuffix
	}
	if c.Charset != nil {
		text += charsetPrefix + c.Charset.Name
	}
	return text
}

// catalogLabels returns the labels as the catalog shows them, so that a table map describes the column alike.
func (c Column) catalogLabels() []string {
	labels := make([]string, len(c.Labels))
	for i, label := range c.Labels {
		labels[i] = strings.Map(func(r rune) rune {
			if r > 0xffff || r == utf8.RuneError {
				return '?'
			}
			return r
		}, label)
	}
	return labels
}

// Declared returns the name of a type that MariaDB logs as mere bytes, such as "uuid", and "" for any other type.
// The caller remembers it, and gives it to AsDeclared.
func (c Column) Declared() string {
	if c.isLoggedBytes {
		return c.typeName()
	}
	return ""
}

// AsDeclared gives a column of a table map the type that Declared named. A column that cannot have been declared
// so is returned as it is.
func (c Column) AsDeclared(declared string) Column {
	as, _ := ofTypeName(declared)
	isBinary := func(length int) bool { return c.Type == Binary && c.Length == length }
	switch {
	case (as.Type == UUID || as.Type == Inet6) && isBinary(16), as.Type == Inet4 && isBinary(4):
		c.Length = 0
	case as.Type == Vector && c.Type == VarBinary && c.Length%4 == 0:
		c.Length /= 4
	default:
		return c
	}
	c.Type = as.Type
	c.isLoggedBytes = true
	return c
}

// Order names all that decides the column's order in an index. The column must come from the catalog.
func (c Column) Order() string {
	if c.collation == "" {
		return c.typeText()
	}
	return c.typeText() + " collate " + c.collation
}
