package rows

import (
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

func appendInteger(dst []byte, n uint64, size int, unsigned bool) []byte {
	if unsigned {
		return strconv.AppendUint(dst, n, 10)
	}
	unused := 64 - 8*uint(size)
	return strconv.AppendInt(dst, int64(n<<unused)>>unused, 10)
}

// appendDigits appends the last digits of a number, with zeros in front if it has fewer.
func appendDigits(dst []byte, n uint64, digits int) []byte {
	start := len(dst)
	dst = slices.Grow(dst, digits)[:start+digits]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

func isValidDecimal(precision, scale int) bool {
	return 0 < precision && precision <= column.MaxDecimalDigits && scale <= precision
}

// A decimal is stored in groups of nine digits, with a shorter group at either end.
const groupDigits = 9

// groupBytes has the bytes that a group takes, by its number of digits.
var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

// decimalGroups reads the groups of a decimal. The first bit of the first is set unless the number is negative,
// and a negative number has all its other bits inverted.
type decimalGroups struct {
	in                  *cursor
	isNegative, isFirst bool
}

func (g *decimalGroups) next(digits int) uint64 {
	bits := 8 * uint(groupBytes[digits])
	n := g.in.bigEndian(groupBytes[digits])
	if g.isFirst {
		n ^= 1 << (bits - 1)
		g.isFirst = false
	}
	if g.isNegative {
		n ^= 1<<bits - 1
	}
	g.in.require(n < powersOfTen[digits])
	return n
}

func appendDecimal(dst []byte, in *cursor, precision, scale int) []byte {
	groups := decimalGroups{in: in, isNegative: len(in.rest) > 0 && in.rest[0]&0x80 == 0, isFirst: true}
	if groups.isNegative {
		dst = append(dst, '-')
	}
	start := len(dst)
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		left -= digits
		if n := groups.next(digits); len(dst) > start {
			dst = appendDigits(dst, n, digits)
		} else if n > 0 {
			dst = strconv.AppendUint(dst, n, 10)
		}
	}
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		digits := min(left, groupDigits)
		dst = appendDigits(dst, groups.next(digits), digits)
	}
	return dst
}
