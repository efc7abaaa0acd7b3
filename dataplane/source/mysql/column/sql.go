package column

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Select returns the expression by which a query must read the column for a TextReader. The session must have
// character_set_results=binary, time_zone='+00:00' and no sql_mode but ALLOW_INVALID_DATES.
// Without that mode, MySQL refuses the literal of a day such as 2024-02-31, which a column can hold.
func (c Column) Select() string {
	name := QuoteName(c.Name)
	switch c.Type {
	case Float, Double:
		// By itself a FLOAT is printed with six digits, and a DOUBLE(M,D) with D after the point.
		return name + "*1e0"
	case Bit:
		return "CAST(" + name + " AS UNSIGNED)"
	case Enum, Set:
		// The labels come with the number, since those in the catalog may have lost characters.
		return "CONCAT(CAST(" + name + " AS UNSIGNED),':',CAST(" + name + " AS BINARY))"
	default:
		return name
	}
}

var (
	rawNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	rawDate    = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:T(\d\d:\d\d:\d\d(?:\.\d{1,6})?)Z?)?$`)
	rawTime    = regexp.MustCompile(`^-?\d{2,3}:\d\d:\d\d(\.\d{1,6})?$`)
	rawAddress = regexp.MustCompile(`^[-.:\da-f]+$`)

	errNotOfType     = errors.New("the key's value is not of its column's type")
	errNotComparable = errors.New("the key's column cannot be compared in the order of its index")
)

// IsComparable reports whether a comparison with a literal agrees with the column's order in an index.
// A SET is sorted as an integer, but MySQL compares it as a double, which holds only 53 bits.
func (c Column) IsComparable() bool {
	return c.Type != JSON && c.Type != Geometry && (c.Type != Set || len(c.Labels) <= 53)
}

// AppendLiteral appends a value's Raw as an SQL literal, which compares with the column in the order of its index.
// Whatever raw holds, the result is one literal or an error.
func (c Column) AppendLiteral(dst, raw []byte) ([]byte, error) {
	if !c.IsComparable() {
		return dst, errNotComparable
	}
	switch c.Type {
	case TinyInt, SmallInt, MediumInt, Int, BigInt, Decimal, Bit, Year, Enum, Set:
		return appendIfMatches(dst, rawNumber, "%s", raw)
	case Float, Double:
		number, err := strconv.ParseFloat(string(raw), c.floatBits())
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return dst, errNotOfType
		}
		// The server compares a FLOAT as a DOUBLE, so the literal needs all of a double's digits.
		return strconv.AppendFloat(dst, number, 'e', -1, 64), nil
	case Date, DateTime, Timestamp:
		parts := rawDate.FindSubmatch(raw)
		if parts == nil {
			return dst, errNotOfType
		}
		return fmt.Appendf(dst, "'%s'", strings.TrimSpace(string(parts[1])+" "+string(parts[2]))), nil
	case Time:
		return appendIfMatches(dst, rawTime, "TIME'%s'", raw)
	case UUID, Inet6, Inet4:
		return appendIfMatches(dst, rawAddress, "'%s'", raw)
	}
	// A literal in the column's own character set takes on the column's collation.
	if c.Charset != nil {
		dst = append(dst, "_"+c.Charset.Name+" "...)
	}
	dst = hex.AppendEncode(append(dst, "X'"...), raw)
	return append(dst, '\''), nil
}

func appendIfMatches(dst []byte, pattern *regexp.Regexp, format string, raw []byte) ([]byte, error) {
	if !pattern.Match(raw) {
		return dst, errNotOfType
	}
	return fmt.Appendf(dst, format, raw), nil
}

func (c *Column) floatBits() int {
	if c.Type == Float {
		return 32
	}
	return 64
}

// QuoteName makes any text one identifier.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
