package schema

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// Adjustment is one of Debezium's modes for making names valid in Avro. Any other value leaves names unchanged.
type Adjustment string

// The adjustments.
const (
	Underscores Adjustment = "avro"
	Escapes     Adjustment = "avro_unicode"
)

// Name adjusts a schema's name, which may contain dots.
func (a Adjustment) Name(name string) string { return a.adjust(name, true) }

// Field adjusts a field's name.
func (a Adjustment) Field(name string) string { return a.adjust(name, false) }

func (a Adjustment) adjust(name string, dotted bool) string {
	if a != Underscores && a != Escapes {
		return name
	}
	var adjusted strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) { // Debezium goes by Java's chars.
		lower := unit | 0x20
		letter := 'a' <= lower && lower <= 'z'
		digit := '0' <= unit && unit <= '9'
		dot := dotted && unit == '.'
		switch {
		case letter, digit && i > 0, dot && i > 0:
			adjusted.WriteByte(byte(unit))
		case a == Escapes:
			fmt.Fprintf(&adjusted, "_u%04x", unit)
		case digit:
			fmt.Fprintf(&adjusted, "_%c", unit)
		default:
			adjusted.WriteByte('_')
		}
	}
	return adjusted.String()
}

// Distinct returns name, with a number appended if it is already taken, and marks the result as taken.
func Distinct(taken map[string]bool, name string) string {
	distinct := name
	for n := 2; taken[distinct]; n++ {
		distinct = fmt.Sprint(name, "_", n)
	}
	taken[distinct] = true
	return distinct
}
