package column

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
)

var (
	// numberLiteral matches what SQL could read as a number.
	numberLiteral  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	plainNumber    = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	decimalLiteral = regexp.MustCompile(`^(-?)0*(\d+)(?:\.(\d*?)0*)?$`)
	stringLiteral  = regexp.MustCompile(`(?s)^'((?:[^'\\]|''|\\.)*)'$`)
	bitLiteral     = regexp.MustCompile(`^b'([01]+)'$`)
)

// readDefault takes a column's default from the catalog. MySQL shows a constant bare, and marks an expression in
// Extra. MariaDB shows either as SQL.
func (c *Column) readDefault(row CatalogRow, isMariaDB bool) {
	if row.Default == nil || isMariaDB && *row.Default == "NULL" {
		return
	}
	text := *row.Default
	quoted := stringLiteral.FindStringSubmatch(text)
	switch {
	case !isMariaDB:
		c.isComputed = strings.Contains(row.Extra, "DEFAULT_GENERATED")
	case quoted != nil:
		text = unescape.Replace(quoted[1])
	default:
		c.isComputed = !numberLiteral.MatchString(text) && !bitLiteral.MatchString(text)
	}
	if !c.isComputed {
		c.defaultText = c.textOfDefault(text)
	}
}

// textOfDefault returns the Text of a constant that the catalog shows, or nil if the catalog may have changed it.
func (c *Column) textOfDefault(shown string) []byte {
	switch c.Type {
	case Binary, VarBinary, Blob, JSON, Geometry, Vector:
		return nil
	case Char, VarChar, Text, Enum, Set:
		mayBeReplaced := c.Charset.MaxBytes == 4 && strings.Contains(shown, "?")
		if mayBeReplaced || !utf8.ValidString(shown) {
			return nil
		}
		return []byte(shown)
	case Bit:
		bits, err := strconv.ParseUint(strings.Trim(shown, "b'"), 2, 64)
		if err != nil {
			return nil
		}
		return strconv.AppendUint(nil, bits, 10)
	}
	var value event.Value
	if !c.readField(&value, []byte(shown), new(Scratch)) {
		return nil
	}
	return value.Text
}

// WithDefaultOf gives a column of a table map the default that the catalog has, and a FLOAT's declared scale, if
// both are of the same type.
func (c Column) WithDefaultOf(catalog Column) Column {
	if c.typeText() == catalog.typeText() {
		c.defaultText = catalog.defaultText
		c.isComputed = catalog.isComputed
		c.hasDeclaredScale = catalog.hasDeclaredScale
	}
	return c
}

// Backfill returns the value that existing rows got when the column was added with a default, given as the unquoted
// text of a number or a string. It returns nil wherever the server might have rounded, cut or converted the default.
func (c Column) Backfill(literal string) *event.Value {
	var text string
	var isCertain bool
	switch c.Type {
	case TinyInt, SmallInt, MediumInt, Int, BigInt:
		text, isCertain = c.storedInteger(literal)
	case Decimal:
		text, isCertain = c.storedDecimal(literal)
	case Char, VarChar, Text:
		text, isCertain = c.storedText(literal)
	case Enum:
		// A number would choose a label by its position.
		index := slices.Index(c.Labels, literal)
		if index < 0 || numberLiteral.MatchString(literal) || !isASCII(literal) {
			return nil
		}
		return &event.Value{Form: event.Scalar, Text: []byte(literal), Raw: []byte(strconv.Itoa(index + 1))}
	}
	if !isCertain {
		return nil
	}
	return &event.Value{Form: event.Scalar, Text: []byte(text), Raw: []byte(text)}
}

func (c Column) storedInteger(literal string) (text string, isCertain bool) {
	if c.Unsigned {
		n, err := strconv.ParseUint(literal, 10, integerBits[c.Type])
		return strconv.FormatUint(n, 10), err == nil
	}
	n, err := strconv.ParseInt(literal, 10, integerBits[c.Type])
	return strconv.FormatInt(n, 10), err == nil
}

func (c Column) storedDecimal(literal string) (text string, isCertain bool) {
	match := decimalLiteral.FindStringSubmatch(literal)
	if match == nil {
		return "", false
	}
	whole, fraction := match[2], match[3]
	if len(fraction) > c.Scale || whole != "0" && len(whole) > c.Length-c.Scale {
		return "", false
	}
	text = whole
	if whole != "0" || fraction != "" {
		text = match[1] + whole
	}
	if c.Scale > 0 {
		text += "." + fraction + strings.Repeat("0", c.Scale-len(fraction))
	}
	return text, true
}

// storedText is certain only of ASCII, which is the same in whichever character set the statement was written.
func (c Column) storedText(literal string) (text string, isCertain bool) {
	// Unless it was quoted, the server stores a number such as 007 in its own notation.
	mayBeRewritten := numberLiteral.MatchString(literal) && !plainNumber.MatchString(literal)
	if c.Type == Char {
		literal = strings.TrimRight(literal, " ")
	}
	converted, _ := c.Charset.ToUTF8([]byte(literal), new([]byte))
	isStoredAsIs := isASCII(literal) && bytes.Equal(converted, []byte(literal))
	return literal, isStoredAsIs && !mayBeRewritten && int64(len(literal)) <= c.capacity(charset.Binary)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
