package format

import (
	"cmp"
	"math"
	"regexp"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// intervalParts finds the years, months, days, hours, minutes and seconds of an ISO 8601 duration.
var intervalParts = regexp.MustCompile(
	`^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$`,
)

func (f forms) interval() form {
	zero := []byte("PT0S")
	switch f.Intervals {
	case "numeric":
		s := schema.Int64.Debezium("time.MicroDuration")
		return form{Schema: s, write: appendIntervalMicros, zero: "0", placeholder: zero}
	case "string":
		s := schema.String.Debezium("time.Interval")
		return form{Schema: s, write: appendIntervalParts, zero: `"P0Y0M0DT0H0M0S"`, placeholder: zero}
	default:
		return form{Schema: schema.String, write: always(appendQuoted), zero: `"PT0S"`, placeholder: zero}
	}
}

func appendIntervalParts(dst, text []byte) ([]byte, bool) {
	parts := intervalParts.FindStringSubmatch(string(text))
	if parts == nil {
		return appendQuoted(dst, text), isInfinite(text)
	}
	dst = append(dst, `"P`...)
	for i, unit := range [...]string{"Y", "M", "DT", "H", "M", `S"`} {
		dst = append(dst, cmp.Or(parts[i+1], "0")...)
		dst = append(dst, unit...)
	}
	return dst, true
}

// appendIntervalMicros follows Debezium's arithmetic, in which a month has 30.4375 days. The conversion to float64
// stops the compiler from fusing a product with the next sum, which would round differently.
func appendIntervalMicros(dst, text []byte) ([]byte, bool) {
	parts := intervalParts.FindStringSubmatch(string(text))
	if parts == nil {
		return dst, false
	}
	var sum float64
	for i, factor := range [...]float64{12, 30.4375, 24, 60, 60, 1e6} {
		part, _ := strconv.ParseFloat(cmp.Or(parts[i+1], "0"), 64)
		sum = float64((sum + part) * factor)
	}
	return strconv.AppendInt(dst, int64(sum), 10), math.Abs(sum) < math.MaxInt64
}
