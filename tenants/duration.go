package tenants

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Duration is a span of time, in JSON like "90s", "7d" or "2w".
type Duration time.Duration

// Day is 24 hours.
const Day = Duration(24 * time.Hour)

var durationUnits = []struct {
	length       Duration
	symbol, name string
}{
	{Day, "d", "day"},
	{Duration(time.Hour), "h", "hour"},
	{Duration(time.Minute), "m", "minute"},
	{Duration(time.Second), "s", "second"},
}

var durationSyntax = regexp.MustCompile(`^(?:(\d{1,3})w)?(?:(\d{1,4})d)?((?:[\d.]+\pL+)*)$`)

// UnmarshalText implements encoding.TextUnmarshaler. It takes no months or years, whose lengths vary.
func (d *Duration) UnmarshalText(text []byte) error {
	errSyntax := errors.New("write it like 90s, 30m (minutes), 12h, 7d or 2w, and give months and years in days")
	parts := durationSyntax.FindStringSubmatch(string(text))
	if parts == nil || len(text) == 0 {
		return errSyntax
	}
	weeks, _ := strconv.Atoi(parts[1])
	days, _ := strconv.Atoi(parts[2])
	rest, err := time.ParseDuration(cmp.Or(parts[3], "0"))
	if err != nil {
		return errSyntax
	}
	sum := Duration(7*weeks+days)*Day + Duration(rest)
	if sum < 0 { // It has overflowed.
		return errSyntax
	}
	*d = sum
	return nil
}

// InWords spells out the units, like "6 minutes" or "1 day 12 hours".
func (d Duration) InWords() string {
	var parts []string
	for _, unit := range durationUnits {
		if d >= unit.length {
			parts = append(parts, english.Plural(int(d/unit.length), unit.name, ""))
			d %= unit.length
		}
	}
	return cmp.Or(strings.Join(parts, " "), "0 seconds")
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Roughly returns a number of seconds as people would say it, like "0.4 s" or "3 h".
func Roughly(seconds float64) string {
	switch {
	case seconds >= 2*86400:
		return fmt.Sprintf("%.0f days", seconds/86400)
	case seconds >= 2*3600:
		return fmt.Sprintf("%.0f h", seconds/3600)
	case seconds >= 120:
		return fmt.Sprintf("%.0f min", seconds/60)
	case seconds >= 10:
		return fmt.Sprintf("%.0f s", seconds)
	}
	return humanize.FtoaWithDigits(seconds, 1) + " s"
}

// String uses the largest unit that measures d exactly.
func (d Duration) String() string {
	for _, unit := range durationUnits {
		if d >= unit.length && d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.symbol)
		}
	}
	return time.Duration(d).String()
}
