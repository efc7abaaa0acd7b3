package tenants

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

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

// SizePattern is how a size is written as text.
// It has no comma, which some people use for thousands and others for decimals.
const SizePattern = `^[0-9]{1,18}(\.[0-9]{1,9})? ?([KkMmGgTtPp][Ii]?)?[Bb]?$`

var (
	sizeSyntax = regexp.MustCompile(SizePattern)
	// pointForThousands matches a number like 1.500, whose point could also stand for either.
	pointForThousands = regexp.MustCompile(`^[1-9][0-9]{0,2}\.[0-9]{3}\b`)
)

// ParseSize reads a text like "10GiB" or "1.5 GB". A size too large to hold saturates, which every limit refuses.
func ParseSize(text string) (Size, error) {
	number := strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsDigit(r) })
	if strings.Contains(number, ",") || pointForThousands.MatchString(number) {
		return 0, fmt.Errorf("%.30q could mean decimals or thousands: write it like 1.5 GiB or 1500 MiB", text)
	}
	errSyntax := errors.New("write it like 10 GiB or 500 MB, or as a whole number of bytes")
	isFractionOfByte := number == text && strings.Contains(text, ".")
	if !sizeSyntax.MatchString(text) || isFractionOfByte {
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
