package format

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// hasDebeziumTimes reports whether times are written in one of Debezium's modes, and not as plain ISO 8601.
func (f forms) hasDebeziumTimes() bool { return f.Times != "" && f.Times != "iso" }

var epochs = map[event.Kind]string{
	event.Date:        "1970-01-01",
	event.Time:        "00:00:00",
	event.Timestamp:   "1970-01-01T00:00:00",
	event.TimestampTZ: "1970-01-01T00:00:00Z",
}

// timeTypeNames has the word by which the names of Debezium's and Kafka Connect's schemas tell the kinds apart.
var timeTypeNames = map[event.Kind]string{event.Date: "Date", event.Time: "Time", event.Timestamp: "Timestamp"}

func (f forms) time(c event.Column) form {
	digits := 6
	if c.Sized {
		digits = min(c.Size, 6)
	}
	epoch := epochs[c.Kind]
	result := form{zero: jsontext.Quote(epoch), placeholder: []byte(epoch)}
	switch {
	case !f.hasDebeziumTimes():
		result.Schema = schema.String
		result.write = always(appendQuoted)
		return result
	case c.Kind == event.TimestampTZ:
		result.Schema = schema.String.Debezium("time.ZonedTimestamp")
		result.write = always(func(dst, text []byte) []byte { return appendInUTC(dst, text, digits) })
	case f.Times == "isostring":
		result.Schema = schema.String.Debezium("time.Iso" + timeTypeNames[c.Kind])
		result.write = always(func(dst, text []byte) []byte {
			if isInfinite(text) {
				text = []byte(isoInfinities[c.Kind][signIndex(text)])
			}
			return appendInUTC(dst, text, 0)
		})
		result.zero = jsontext.Quote(epoch + "Z")
	default:
		s, unit := f.timeAsCount(c, digits)
		result.Schema = s
		result.write = func(dst, text []byte) ([]byte, bool) { return appendCount(dst, text, c.Kind, unit) }
		result.zero = "0"
	}
	switch {
	case c.Subtype == event.LaxDate:
		return f.withLaxDates(result, c.Required)
	case c.Subtype == event.Elapsed && (f.Times == "isostring" || f.Times == "connect"):
		result.write = onlyTimesOfDay(result.write)
	}
	return result
}

// timeAsCount returns the schema and the unit of a time that is written as a number.
// digits is how many the column has after the seconds' point.
func (f forms) timeAsCount(c event.Column, digits int) (schema.Schema, time.Duration) {
	kind := c.Kind
	adaptiveTimestamp := f.Times == "adaptive_time_microseconds" && kind == event.Timestamp
	adaptive := f.Times == "adaptive" || adaptiveTimestamp
	// Debezium's time in milliseconds has 32 bits, which are too few for an elapsed time.
	adaptsToMillis := adaptive && digits <= 3 && c.Subtype != event.Elapsed

	s := schema.Int64
	var unit time.Duration
	var prefix string
	switch {
	case kind == event.Date:
		s = schema.Int32
		unit = 24 * time.Hour
	case f.Times == "nanoseconds":
		unit = time.Nanosecond
		prefix = "Nano"
	case f.Times == "connect" || adaptsToMillis:
		unit = time.Millisecond
		if kind == event.Time {
			s = schema.Int32
		}
	default:
		unit = time.Microsecond
		prefix = "Micro"
	}
	s = s.Debezium("time." + prefix + timeTypeNames[kind])
	if f.Times == "connect" {
		s = s.Connect(timeTypeNames[kind])
	}
	return s, unit
}

func isInfinite(text []byte) bool { return bytes.HasSuffix(text, []byte("infinity")) }

func appendInUTC(dst, text []byte, digits int) []byte {
	if isInfinite(text) {
		return appendQuoted(dst, text)
	}
	dst = append(dst, '"')
	dst = appendPadded(dst, bytes.TrimSuffix(text, []byte("Z")), digits)
	return append(dst, `Z"`...)
}

// infinities has Debezium's counts for infinity and -infinity, by unit.
var infinities = map[time.Duration][2]int64{
	24 * time.Hour:   {2146033979, -2147472691},
	time.Millisecond: {9223372036825200000, -9223372036832400000},
	time.Microsecond: {math.MaxInt64, math.MinInt64},
	time.Nanosecond:  {math.MaxInt64, math.MinInt64},
}

// isoInfinities has the times that Debezium's isostring mode gives for infinity and -infinity.
var isoInfinities = map[event.Kind][2]string{
	event.Date:      {"+5877611-06-21", "-5877611-06-22"},
	event.Timestamp: {"+292278994-08-16T23:00:00", "-292275055-05-16T23:00:00"},
}

// signIndex is 0 for infinity and 1 for -infinity.
func signIndex(text []byte) int { return bytes.Count(text[:1], []byte("-")) }

// appendCount writes how many units a time is from midnight, or a date or timestamp from 1970.
func appendCount(dst, text []byte, kind event.Kind, unit time.Duration) ([]byte, bool) {
	if isInfinite(text) {
		return strconv.AppendInt(dst, infinities[unit][signIndex(text)], 10), true
	}
	date, clock := []byte("1970-01-01"), text
	if kind != event.Time {
		date, clock, _ = bytes.Cut(text, []byte("T"))
	}
	clock, isNegative := bytes.CutPrefix(clock, []byte("-"))
	const monthAndDay = len("-01-01")
	if len(date) <= monthAndDay {
		return dst, false
	}
	year, day := date[:len(date)-monthAndDay], date[len(date)-monthAndDay:]
	sinceMidnight := clockTime(clock)
	if isNegative {
		sinceMidnight = -sinceMidnight
	}
	midnight := time.Date(number(year), time.Month(number(day[1:3])), number(day[4:]), 0, 0, 0, 0, time.UTC)
	seconds := midnight.Unix() + int64(sinceMidnight/time.Second)
	if unit > time.Second {
		return strconv.AppendInt(dst, seconds/int64(unit/time.Second), 10), true
	}
	perSecond := int64(time.Second / unit)
	count := seconds*perSecond + int64(sinceMidnight%time.Second/unit)
	fits := max(seconds, -seconds) < math.MaxInt64/perSecond
	return strconv.AppendInt(dst, count, 10), fits
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

// clockTime reads a time such as 05:06:07.5. The later parts may be missing, as they are in the offset 05:30.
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
	if offset == 0 { // Formatting would turn 24:00:00 into 00:00:00.
		return appendInUTC(dst, text[:sign], 0), true
	}
	utc := time.Unix(0, int64(clockTime(text[:sign])-offset)).UTC()
	return utc.AppendFormat(dst, `"15:04:05.999999Z"`), true
}
