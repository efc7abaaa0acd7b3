package filter

import (
	"bytes"
	"cmp"
	"strconv"
)

// decimal is an exact number, without the zeros that do not change its value. It borrows its digits.
type decimal struct {
	negative        bool
	whole, fraction []byte
}

func parseDecimal(text []byte) decimal {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	whole = bytes.TrimLeft(whole, "0")
	fraction = bytes.TrimRight(fraction, "0")
	return decimal{negative: negative && len(whole)+len(fraction) > 0, whole: whole, fraction: fraction}
}

// compareDecimals orders two numbers of any length that are written without an exponent.
func compareDecimals(left, right []byte) int {
	a, b := parseDecimal(left), parseDecimal(right)
	sign := 1
	if a.negative {
		sign = -1
	}
	if a.negative != b.negative {
		return sign
	}
	return sign * cmp.Or(
		cmp.Compare(len(a.whole), len(b.whole)), bytes.Compare(a.whole, b.whole), bytes.Compare(a.fraction, b.fraction),
	)
}

// appendRemainder appends integer % modulus, which in MySQL has the integer's sign.
func appendRemainder(dst, integer []byte, modulus uint64) []byte {
	number := parseDecimal(integer)
	var magnitude uint64
	for _, digit := range number.whole {
		magnitude = magnitude*10 + uint64(digit-'0')
	}
	if number.negative {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, magnitude%modulus, 10)
}

// compareDoubles orders two numbers as the server does if either is approximate.
func compareDoubles(left, right []byte) int {
	a, _ := strconv.ParseFloat(string(left), 64)
	b, _ := strconv.ParseFloat(string(right), 64)
	return cmp.Compare(a, b)
}

// appendWidened appends a FLOAT as the DOUBLE that the server compares: 0.1 becomes 0.10000000149011612.
func appendWidened(dst, float []byte) []byte {
	value, _ := strconv.ParseFloat(string(float), 32)
	return strconv.AppendFloat(dst, value, 'g', -1, 64)
}

// compareTimes orders two dates, two dates with times, or two values of TIME.
func compareTimes(left, right []byte) int { return cmp.Compare(timeOrdinal(left), timeOrdinal(right)) }

// timeOrdinal returns a number that orders values of one form, including dates with zero parts. It takes the parts as
// digits in base 60, which no part but the first can reach. The year 9999 in microseconds then still fits an int64.
func timeOrdinal(text []byte) int64 {
	const base, microsecondDigits = 60, 6
	text, negative := bytes.CutPrefix(bytes.TrimSuffix(text, []byte("Z")), []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	var ordinal, part int64
	for _, character := range whole {
		if '0' <= character && character <= '9' {
			part = part*10 + int64(character-'0')
			continue
		}
		ordinal = (ordinal + part) * base
		part = 0
	}
	ordinal += part
	for i := range microsecondDigits {
		ordinal *= 10
		if i < len(fraction) {
			ordinal += int64(fraction[i] - '0')
		}
	}
	if negative {
		return -ordinal
	}
	return ordinal
}
