package schema

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// Adjustment is one of Debezium's ways to make names fit Avro. Any other leaves them as they are.
type Adjustment string

// The adjustments.
const (
	Underscores Adjustment = "avro"
	Escapes     Adjustment = "avro_unicode"
)

// Name adjusts a schema's name, in which dots may stand.
func (a Adjustment) Name(name string) string { return a.adjust(name, true) }

// Field adjusts a field's name.
func (a Adjustment) Field(name string) string { return a.adjust(name, false) }

func (a Adjustment) adjust(name string, dotted bool) string {
	if a != Underscores && a != Escapes {
		return name
	}
	var adjusted strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) {
		letter, digit := 'a' <= unit|0x20 && unit|0x20 <= 'z', '0' <= unit && unit <= '9'
		switch {
		case letter || i > 0 && (digit || dotted && unit == '.'):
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

// Distinct returns name, with a number added if it is among taken, and enters that.
func Distinct(taken map[string]bool, name string) string {
	distinct := name
	for n := 2; taken[distinct]; n++ {
		distinct = fmt.Sprint(name, "_", n)
	}
	taken[distinct] = true
	return distinct
}
