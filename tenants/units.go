package tenants

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Size is a number of bytes. In JSON it is written as a number, and also read from text like "10GiB".
type Size int64

// Binary multiples of a byte.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

// SizePattern is how a size is written as text. It has no comma, which some use for thousands and others for decimals.
const SizePattern = `^[0-9]{1,18}(\.[0-9]{1,9})? ?([KkMmGgTtPp][Ii]?)?[Bb]?$`

var (
	sizeSyntax = regexp.MustCompile(SizePattern)
	// In 1.500, the point may likewise stand for either.
	pointForThousands = regexp.MustCompile(`^[1-9][0-9]{0,2}\.[0-9]{3}\b`)
)

// ParseSize reads a text like "10GiB" or "1.5 GB". A size too large to hold saturates, which every limit refuses.
func ParseSize(text string) (Size, error) {
	number := strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsDigit(r) })
	if strings.Contains(number, ",") || pointForThousands.MatchString(number) {
		return 0, fmt.Errorf("%.30q could mean decimals or thousands: write it like 1.5 GiB or 1500 MiB", text)
	}
	errSyntax := errors.New("write it like 10 GiB or 500 MB, or as a whole number of bytes")
	if !sizeSyntax.MatchString(text) || number == text && strings.Contains(text, ".") {
		return 0, errSyntax
	}
	bytes, err := humanize.ParseBigBytes(text)
	if err != nil {
		return 0, errSyntax
	}
	if !bytes.IsInt64() {
		return math.MaxInt64, nil
	}
	return Size(bytes.Int64()), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Size) UnmarshalJSON(data []byte) (err error) {
	var number float64
	if json.Unmarshal(data, &number) == nil {
		*s = Size(min(number, 1<<62))
		return nil
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*s, err = ParseSize(text)
	return err
}

// InWords gives the size rounded and in full, like "1.5 GiB (1,610,612,736 bytes)".
func (s Size) InWords() string { return fmt.Sprintf("%s (%s bytes)", s, humanize.Comma(int64(s))) }

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }

// Exact uses the largest unit that measures s exactly.
func (s Size) Exact() string {
	for _, unit := range []struct {
		size   Size
		symbol string
	}{{TiB, "TiB"}, {1e12, "TB"}, {GiB, "GiB"}, {1e9, "GB"}, {MiB, "MiB"}, {1e6, "MB"}, {KiB, "KiB"}} {
		if s >= unit.size && s%unit.size == 0 {
			return fmt.Sprintf("%d %s", s/unit.size, unit.symbol)
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

// Duration is a span of time, in JSON like "90s", "7d" or "2w".
type Duration time.Duration

// Day is 24 hours.
const Day = Duration(24 * time.Hour)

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
	sum := Duration(7*weeks+days)*Day + Duration(rest)
	if err != nil || sum < 0 {
		return errSyntax
	}
	*d = sum
	return nil
}

// InWords spells out the units, like "6 minutes" or "1 day 12 hours".
func (d Duration) InWords() string {
	var parts []string
	for _, unit := range []struct {
		length Duration
		name   string
	}{{Day, "day"}, {Duration(time.Hour), "hour"}, {Duration(time.Minute), "minute"}, {Duration(time.Second), "second"}} {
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
	for _, unit := range []struct {
		length Duration
		symbol string
	}{{Day, "d"}, {Duration(time.Hour), "h"}, {Duration(time.Minute), "m"}, {Duration(time.Second), "s"}} {
		if d >= unit.length && d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.symbol)
		}
	}
	return time.Duration(d).String()
}
