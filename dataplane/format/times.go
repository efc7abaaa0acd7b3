package format

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// countsTimes reports whether the times are in one of Debezium's modes.
func (f forms) countsTimes() bool { return f.Times != "" && f.Times != "iso" }

func (f forms) time(c event.Column) form {
	digits := 6
	if c.Sized {
		digits = min(c.Size, 6)
	}
	epoch := []byte(map[event.Kind]string{event.Date: "1970-01-01", event.Time: "00:00:00", event.Timestamp: "1970-01-01T00:00:00", event.TimestampTZ: "1970-01-01T00:00:00Z"}[c.Kind])
	word := map[event.Kind]string{event.Date: "Date", event.Time: "Time", event.Timestamp: "Timestamp"}[c.Kind]
	switch {
	case !f.countsTimes():
		return form{schema.String, always(appendQuoted), jsontext.Quote(string(epoch)), epoch}
	case c.Kind == event.TimestampTZ:
		return form{schema.String.Debezium("time.ZonedTimestamp"), always(func(dst, text []byte) []byte { return appendInUTC(dst, text, digits) }), jsontext.Quote(string(epoch)), epoch}
	case f.Times == "isostring":
		return form{schema.String.Debezium("time.Iso" + word), always(func(dst, text []byte) []byte {
			if isInfinite(text) {
				text = []byte(farthest[c.Kind][minusSigns(text)])
			}
			return appendInUTC(dst, text, 0)
		}), jsontext.Quote(string(epoch) + "Z"), epoch}
	}

	s, unit, prefix := schema.Int64, time.Microsecond, "Micro"
	switch adaptive := f.Times == "adaptive" || f.Times == "adaptive_time_microseconds" && c.Kind == event.Timestamp; {
	case c.Kind == event.Date:
		s, unit, prefix = schema.Int32, 24*time.Hour, ""
	case f.Times == "nanoseconds":
		unit, prefix = time.Nanosecond, "Nano"
	case f.Times == "connect" || adaptive && digits <= 3:
		if unit, prefix = time.Millisecond, ""; c.Kind == event.Time {
			s = schema.Int32
		}
	}
	if s = s.Debezium("time." + prefix + word); f.Times == "connect" {
		s = s.Connect(word)
	}
	return form{s, func(dst, text []byte) ([]byte, bool) { return appendCount(dst, text, c.Kind, unit) }, "0", epoch}
}

func isInfinite(text []byte) bool { return bytes.HasSuffix(text, []byte("infinity")) }

func appendInUTC(dst, text []byte, digits int) []byte {
	if isInfinite(text) {
		return appendQuoted(dst, text)
	}
	return append(appendPadded(append(dst, '"'), bytes.TrimSuffix(text, []byte("Z")), digits), `Z"`...)
}

// infinities has Debezium's counts for infinity and -infinity, by unit.
var infinities = map[time.Duration][2]int64{
	24 * time.Hour:   {2146033979, -2147472691},
	time.Millisecond: {9223372036825200000, -9223372036832400000},
	time.Microsecond: {math.MaxInt64, math.MinInt64},
	time.Nanosecond:  {math.MaxInt64, math.MinInt64},
}

// farthest has the times that Debezium's isostring gives for the same.
var farthest = map[event.Kind][2]string{
	event.Date:      {"+5877611-06-21", "-5877611-06-22"},
	event.Timestamp: {"+292278994-08-16T23:00:00", "-292275055-05-16T23:00:00"},
}

func minusSigns(text []byte) int { return bytes.Count(text[:1], []byte("-")) }

// appendCount writes how many units a time is from midnight, or a date or timestamp from 1970.
func appendCount(dst, text []byte, kind event.Kind, unit time.Duration) ([]byte, bool) {
	if isInfinite(text) {
		return strconv.AppendInt(dst, infinities[unit][minusSigns(text)], 10), true
	}
	date, clock := []byte("1970-01-01"), text
	if kind != event.Time {
		date, clock, _ = bytes.Cut(text, []byte("T"))
	}
	const monthAndDay = len("-01-01")
	if len(date) <= monthAndDay {
		return dst, false
	}
	year, day := date[:len(date)-monthAndDay], date[len(date)-monthAndDay:]
	sinceMidnight := clockTime(clock)
	seconds := time.Date(number(year), time.Month(number(day[1:3])), number(day[4:]), 0, 0, 0, 0, time.UTC).Unix() + int64(sinceMidnight/time.Second)
	if unit > time.Second {
		return strconv.AppendInt(dst, seconds/int64(unit/time.Second), 10), true
	}
	perSecond := int64(time.Second / unit)
	return strconv.AppendInt(dst, seconds*perSecond+int64(sinceMidnight%time.Second/unit), 10), max(seconds, -seconds) < math.MaxInt64/perSecond
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

// clockTime reads as much of 05:06:07.5 as there is.
func clockTime(text []byte) (d time.Duration) {
	text, fraction, _ := bytes.Cut(text, []byte("."))
	for _, unit := range [...]time.Duration{time.Hour, time.Minute, time.Second} {
		var part []byte
		part, text, _ = bytes.Cut(text, []byte(":"))
		d += time.Duration(number(part)) * unit
	}
	return d + time.Duration(number(fraction))*time.Duration(math.Pow10(9-len(fraction)))
}

func appendZonedTime(dst, text []byte) ([]byte, bool) {
	sign := bytes.IndexAny(text, "+-")
	if sign < 0 {
		return dst, false
	}
	offset := clockTime(text[sign+1:])
	if text[sign] == '-' {
		offset = -offset
	}
	if offset == 0 { // which keeps 24:00:00
		return appendInUTC(dst, text[:sign], 0), true
	}
	return time.Unix(0, int64(clockTime(text[:sign])-offset)).UTC().AppendFormat(dst, `"15:04:05.999999Z"`), true
}

var intervalParts = regexp.MustCompile(`^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$`)

func (f forms) interval() form {
	switch f.Intervals {
	case "numeric":
		return form{schema.Int64.Debezium("time.MicroDuration"), appendIntervalMicros, "0", []byte("PT0S")}
	case "string":
		return form{schema.String.Debezium("time.Interval"), appendIntervalParts, `"P0Y0M0DT0H0M0S"`, []byte("PT0S")}
	default:
		return form{schema.String, always(appendQuoted), `"PT0S"`, []byte("PT0S")}
	}
}

func appendIntervalParts(dst, text []byte) ([]byte, bool) {
	parts := intervalParts.FindStringSubmatch(string(text))
	if parts == nil {
		return appendQuoted(dst, text), isInfinite(text)
	}
	dst = append(dst, `"P`...)
	for i, unit := range [...]string{"Y", "M", "DT", "H", "M", `S"`} {
		dst = append(append(dst, cmp.Or(parts[i+1], "0")...), unit...)
	}
	return dst, true
}

// appendIntervalMicros follows Debezium's arithmetic, with its mean month. The conversions keep each product from being fused with its sum.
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
