package tenants

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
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

// UnmarshalJSON implements json.Unmarshaler. A size too large to hold saturates, which every limit refuses.
func (s *Size) UnmarshalJSON(data []byte) error {
	var number float64
	if json.Unmarshal(data, &number) == nil {
		*s = Size(min(number, 1<<62))
		return nil
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	bytes, err := humanize.ParseBigBytes(text)
	if err != nil {
		return errors.New(`write a size as a number of bytes, or like "10GiB"`)
	}
	*s = math.MaxInt64
	if bytes.IsInt64() {
		*s = Size(bytes.Int64())
	}
	return nil
}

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

// Duration is a span of time, in JSON like "90s" or "7d".
type Duration time.Duration

// Day is 24 hours.
const Day = Duration(24 * time.Hour)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	var days uint64
	var rest time.Duration
	var err error
	dayCount, clock, hasDays := strings.Cut(string(text), "d")
	if hasDays {
		days, err = strconv.ParseUint(dayCount, 10, 16)
	} else {
		clock = dayCount
	}
	if err == nil && (clock != "" || !hasDays) {
		rest, err = time.ParseDuration(clock)
	}
	if err != nil {
		return errors.New(`write a duration like "90s", "12h" or "7d"`)
	}
	*d = Duration(days)*Day + Duration(rest)
	return nil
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
