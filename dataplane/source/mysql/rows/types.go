package rows

import (
	"fmt"
	"math"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// The numbers of the types in the binlog.
const (
	codeTiny              = 1
	codeShort             = 2
	codeLong              = 3
	codeFloat             = 4
	codeDouble            = 5
	codeOldTimestamp      = 7
	codeLongLong          = 8
	codeInt24             = 9
	codeDate              = 10
	codeOldTime           = 11
	codeOldDateTime       = 12
	codeYear              = 13
	codeVarChar           = 15
	codeBit               = 16
	codeTimestamp         = 17
	codeDateTime          = 18
	codeTime              = 19
	codeCompressedBlob    = 140
	codeCompressedVarChar = 141
	codeVector            = 242
	codeJSON              = 245
	codeDecimal           = 246
	codeEnum              = 247
	codeSet               = 248
	codeBlob              = 252
	codeString            = 254
	codeGeometry          = 255
)

// metadataBytes has the length of the metadata of each type that a table map can name.
var metadataBytes = map[byte]int{
	codeTiny: 0, codeShort: 0, codeInt24: 0, codeLong: 0, codeLongLong: 0, codeYear: 0, codeDate: 0,
	codeOldTimestamp: 0, codeOldTime: 0, codeOldDateTime: 0,
	codeFloat: 1, codeDouble: 1, codeTimestamp: 1, codeDateTime: 1, codeTime: 1,
	codeBlob: 1, codeCompressedBlob: 1, codeVector: 1, codeJSON: 1, codeGeometry: 1,
	codeVarChar: 2, codeCompressedVarChar: 2, codeBit: 2, codeDecimal: 2, codeString: 2,
}

var typeOfCode = map[byte]column.Type{
	codeTiny: column.TinyInt, codeShort: column.SmallInt, codeInt24: column.MediumInt, codeLong: column.Int,
	codeLongLong: column.BigInt, codeDecimal: column.Decimal, codeFloat: column.Float, codeDouble: column.Double,
	codeBit: column.Bit, codeYear: column.Year, codeDate: column.Date,
	codeTime: column.Time, codeDateTime: column.DateTime, codeTimestamp: column.Timestamp,
	codeString: column.Char, codeVarChar: column.VarChar, codeCompressedVarChar: column.VarChar,
	codeBlob: column.Text, codeCompressedBlob: column.Text, codeEnum: column.Enum, codeSet: column.Set,
	codeJSON: column.JSON, codeGeometry: column.Geometry, codeVector: column.Vector,
}

// binaryTypes has the type that each type of text is when its character set is binary.
var binaryTypes = map[column.Type]column.Type{
	column.Char: column.Binary, column.VarChar: column.VarBinary, column.Text: column.Blob,
}

var oldTimeNames = map[byte]string{codeOldTimestamp: "timestamp", codeOldTime: "time", codeOldDateTime: "datetime"}

func (s Server) charsetOf(collation uint64) string {
	if name, isKnown := s.Charsets[collation]; isKnown {
		return name
	}
	return fmt.Sprintf("of collation %d", collation)
}

// realCode tells apart CHAR, ENUM and SET, which share a code.
func (c *loggedColumn) realCode() byte {
	if c.code == codeString && (c.metadata[0] == codeEnum || c.metadata[0] == codeSet) {
		return c.metadata[0]
	}
	return c.code
}

// maxBytes returns the declared length of a CHAR or a VARCHAR, in bytes.
func (c *loggedColumn) maxBytes() int {
	if c.code == codeString {
		// Two bits of the first byte hold the length's ninth and tenth bits, inverted.
		return int(^c.metadata[0]&0x30)<<4 | int(c.metadata[1])
	}
	return int(c.metadata[1])<<8 | int(c.metadata[0])
}

// size returns how many bytes a value takes, or, if that varies, how many its length takes.
// It is 0 for the types whose decoders know it by themselves.
func (c *loggedColumn) size() int {
	switch c.realCode() {
	case codeTiny:
		return 1
	case codeShort:
		return 2
	case codeInt24:
		return 3
	case codeLong:
		return 4
	case codeLongLong:
		return 8
	case codeBit:
		return int(c.metadata[1]) + min(int(c.metadata[0]), 1)
	case codeEnum, codeSet:
		return int(c.metadata[1])
	case codeString, codeVarChar, codeCompressedVarChar:
		if c.maxBytes() > math.MaxUint8 {
			return 2
		}
		return 1
	case codeBlob, codeCompressedBlob, codeJSON, codeGeometry, codeVector:
		return int(c.metadata[0])
	default:
		return 0
	}
}

func (c *loggedColumn) unsupported() error {
	return column.UnsupportedType(fmt.Sprintf("number %d (%d, %d)", c.code, c.metadata[0], c.metadata[1]))
}

// describe returns the column as the catalog would. The decoder relies on the limits that it checks.
func (c *loggedColumn) describe() (column.Column, error) {
	if name, isOld := oldTimeNames[c.code]; isOld {
		return column.Column{}, column.OldTimeFormat(name)
	}
	t, isValid := typeOfCode[c.realCode()]
	described := column.Column{Name: c.name, Nullable: c.nullable, Type: t}
	first, second := int(c.metadata[0]), int(c.metadata[1])
	hasLengthPrefix := 1 <= c.size() && c.size() <= 4
	switch t {
	case column.TinyInt, column.SmallInt, column.MediumInt, column.Int, column.BigInt:
		described.Unsigned = c.unsigned
	case column.Decimal:
		described.Length, described.Scale = first, second
		isValid = isValidDecimal(first, second)
	case column.Bit:
		described.Length = 8*second + first
		isValid = first < 8 && described.Length <= 64
	case column.Time, column.DateTime, column.Timestamp:
		described.Scale = first
		isValid = first <= 6
	case column.Enum, column.Set:
		isValid = c.size() <= 8
	case column.Text, column.JSON:
		isValid = hasLengthPrefix
	case column.Geometry:
		const lastShape = 7
		described.Length = int(c.detail)
		isValid = hasLengthPrefix && c.detail <= lastShape
	case column.Vector:
		described.Length = int(c.detail)
		isValid = hasLengthPrefix
	}
	if !isValid {
		return column.Column{}, c.unsupported()
	}
	switch t {
	case column.Char, column.VarChar, column.Text, column.Enum, column.Set:
		return c.describeText(described)
	default:
		return described, nil
	}
}

// describeText adds what depends on the character set.
func (c *loggedColumn) describeText(described column.Column) (column.Column, error) {
	set := charset.Named(c.charset)
	if set == nil {
		return column.Column{}, column.UnsupportedCharset(c.charset)
	}
	described.Charset = set
	described.CollationID = c.collation
	switch c.realCode() {
	case codeString, codeVarChar:
		described.Length = c.maxBytes() / set.MaxBytes
	case codeCompressedVarChar: // One byte is for the header.
		described.Length = max(c.maxBytes()-1, 0) / set.MaxBytes
	case codeBlob, codeCompressedBlob:
		described.Length = c.size()
	}
	for _, label := range c.labels {
		text, isValid := set.ToUTF8([]byte(label), new([]byte))
		if !isValid && set != charset.Binary {
			text = []byte{0xff} // This is not UTF-8 either, so a value that has the label is unfit.
		}
		described.Labels = append(described.Labels, string(text))
	}
	if binary, hasBinary := binaryTypes[described.Type]; hasBinary && set == charset.Binary {
		described.Type = binary
		described.Charset = nil
	}
	return described, nil
}
