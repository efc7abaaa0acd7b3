package gtid

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

var (
	errMalformed = errors.New("malformed GTID set")

	mariaDBID = regexp.MustCompile(`^(\d+)-(\d+)-(\d+)$`)
	interval  = regexp.MustCompile(`^(\d+)(?:-(\d+))?$`)
	tag       = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)
)

// A set of a thousand former primaries is well within these.
const (
	maxTextBytes = 512 << 10
	maxSpans     = 4096
)

// ErrTooLarge says that a set has too many parts to be a checkpoint's position.
var ErrTooLarge = errors.New("a set of GTIDs has too many parts")

// IsTooLarge reports whether the set has grown so far that Parse might not read it back.
func (s *Set) IsTooLarge() bool { return len(s.others) >= maxSpans }

// IsTag reports whether a text can be the tag of an Origin.
func IsTag(text string) bool { return tag.MatchString(text) }

// Parse reads a set as MySQL or MariaDB writes it.
func Parse(text string) (Set, error) {
	if len(text) > maxTextBytes {
		return Set{}, ErrTooLarge
	}
	var spans []span
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		part = strings.TrimSpace(part)
		if part == "" {
			continue
		}
		parsePart := parseIntervals
		if !strings.Contains(part, ":") {
			parsePart = parseDomain
		}
		more, err := parsePart(part)
		if err != nil {
			return Set{}, fmt.Errorf("read %.100q: %w", part, err)
		}
		spans = append(spans, more...)
	}
	return setOf(spans, ID{}), nil
}

func parseDomain(text string) ([]span, error) {
	parts := mariaDBID.FindStringSubmatch(text)
	if parts == nil {
		return nil, errMalformed
	}
	domain, errDomain := strconv.ParseUint(parts[1], 10, 32)
	server, errServer := strconv.ParseUint(parts[2], 10, 32)
	number, errNumber := strconv.ParseUint(parts[3], 10, 63)
	id := ID{Origin: Origin{IsDomain: true, Domain: uint32(domain)}, Number: number, Server: uint32(server)}
	return []span{spanOf(id)}, errors.Join(errDomain, errServer, errNumber)
}

// parseIntervals reads a UUID and its intervals. A tag among them holds for those that follow it.
func parseIntervals(text string) ([]span, error) {
	items := strings.Split(text, ":")
	server, err := uuid.Parse(items[0])
	if err != nil {
		return nil, err
	}
	origin := Origin{UUID: server}
	var spans []span
	for _, item := range items[1:] {
		if IsTag(item) {
			origin.Tag = item
			continue
		}
		bounds := interval.FindStringSubmatch(item)
		if bounds == nil {
			return nil, errMalformed
		}
		if bounds[2] == "" {
			bounds[2] = bounds[1]
		}
		first, errFirst := strconv.ParseUint(bounds[1], 10, 63)
		last, errLast := strconv.ParseUint(bounds[2], 10, 63)
		if errFirst != nil || errLast != nil || first == 0 {
			return nil, errMalformed
		}
		spans = append(spans, span{origin: origin, first: first, last: last})
	}
	return spans, nil
}

// String returns the set as the server writes it, but on one line.
func (s Set) String() string {
	var text []byte
	var previous Origin
	for i, one := range s.spans() {
		beginsPart := i == 0 || one.origin.IsDomain || one.origin.UUID != previous.UUID
		if beginsPart && i > 0 {
			text = append(text, ',')
		}
		if one.origin.IsDomain {
			text = one.end().Append(text)
			continue
		}
		if beginsPart {
			text = appendUUID(text, one.origin.UUID)
		}
		if one.origin.Tag != "" && one.origin != previous {
			text = append(append(text, ':'), one.origin.Tag...)
		}
		text = strconv.AppendUint(append(text, ':'), one.first, 10)
		if one.last > one.first {
			text = strconv.AppendUint(append(text, '-'), one.last, 10)
		}
		previous = one.origin
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
