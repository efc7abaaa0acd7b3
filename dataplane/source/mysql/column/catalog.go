package column

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

// CatalogRow is one row of information_schema.COLUMNS, read as UTF-8 in the time zone +00:00.
// A number or a name that is null there is zero here.
type CatalogRow struct {
	Name, DataType, ColumnType, Charset, Collation, Extra    string
	Nullable                                                 bool
	Default                                                  *string
	OctetLength, CharLength, Precision, Scale, TimePrecision int64
}

// FromCatalog describes a column. Its error says why the column is not supported, in words that can follow its name,
// like "has the character set dec8, which is not supported".
func FromCatalog(row CatalogRow, isMariaDB bool) (Column, error) {
	c, isKnown := ofTypeName(strings.ToLower(row.DataType))
	if !isKnown || row.ColumnType == "year(2)" {
		return Column{}, UnsupportedType(row.ColumnType)
	}
	c.Name = row.Name
	c.Nullable = row.Nullable
	c.Unsigned = c.Type.isInteger() && strings.Contains(row.ColumnType, unsignedSuffix)
	c.isLoggedBytes = isMariaDB && c.Type >= Vector
	if err := c.readSize(row); err != nil {
		return Column{}, err
	}
	switch c.Type {
	case Char, VarChar, Text, Enum, Set:
		name := cmp.Or(row.Charset, charset.Binary.Name)
		c.collation = row.Collation
		c.Charset = charset.Named(name)
		if c.Charset == nil {
			return Column{}, UnsupportedCharset(name)
		}
	}
	if isMariaDB && c.IsRowHash() {
		return Column{}, errNamedAsRowHash
	}
	c.readDefault(row, isMariaDB)
	return c, nil
}

// readSize reads what a type has in parentheses.
func (c *Column) readSize(row CatalogRow) error {
	switch c.Type {
	case Decimal, Bit:
		c.Length, c.Scale = int(row.Precision), int(row.Scale)
		if c.Scale < 0 || c.Scale > c.Length || c.Length > MaxDecimalDigits {
			return UnsupportedType(row.ColumnType)
		}
	case Float, Double:
		c.hasDeclaredScale = strings.Contains(row.ColumnType, ",")
	case Char, VarChar, Binary, VarBinary, Vector:
		c.Length = lengthIn(row.ColumnType)
	case Time, DateTime, Timestamp:
		c.Scale = int(row.TimePrecision)
		if strings.Contains(row.ColumnType, "/*") { // A comment marks the old formats.
			return OldTimeFormat(c.typeName())
		}
	case Enum, Set:
		var isValid bool
		c.Labels, isValid = labelsIn(row.ColumnType)
		if !isValid {
			return UnsupportedType(row.ColumnType)
		}
	}
	return nil
}

// MaxDecimalDigits is the greatest precision of a DECIMAL.
const MaxDecimalDigits = 65

// lengthIn returns the first number in a type's parentheses, or 0.
func lengthIn(typeText string) (length int) {
	_, inside, _ := strings.Cut(typeText, "(")
	_, _ = fmt.Sscanf(inside, "%d", &length)
	return length
}

var (
	// MySQL writes a label in hex if it is binary and not UTF-8.
	leadingLabel = regexp.MustCompile(`(?s)^(?:'((?:[^'\\]|''|\\.)*)'|x'([[:xdigit:]]*)')([,)])`)
	unescape     = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a", `\'`, `'`)
	escape       = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)
)

// labelsIn returns the labels of a type such as enum('a','b').
func labelsIn(typeText string) (labels []string, isValid bool) {
	_, rest, _ := strings.Cut(typeText, "(")
	for {
		match := leadingLabel.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		fromHex, _ := hex.DecodeString(match[2])
		labels = append(labels, unescape.Replace(match[1])+string(fromHex))
		if match[3] == ")" {
			return labels, true
		}
		rest = rest[len(match[0]):]
	}
}

func quoteLabels(labels []string) string {
	quoted := make([]string, len(labels))
	for i, label := range labels {
		quoted[i] = "'" + escape.Replace(label) + "'"
	}
	return strings.Join(quoted, ",")
}

var rowHashName = regexp.MustCompile(`^DB_ROW_HASH_\d+$`)

// IsRowHash reports whether the column looks like the hidden one that MariaDB adds for a long unique key.
func (c Column) IsRowHash() bool {
	return c.Type == BigInt && c.Unsigned && rowHashName.MatchString(c.Name)
}
