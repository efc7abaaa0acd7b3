// Package gtid has the global transaction ids of MySQL and MariaDB, and sets of them.
//
// A stream makes a new set for each transaction, and compares sets for each row. So a Set is an immutable value that
// grows and compares without allocating, which the sets of the client library do not.
package gtid

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Origin is a series of transaction numbers: MySQL's server UUID and tag, or MariaDB's replication domain.
type Origin struct {
	UUID uuid.UUID
	Tag  string

	IsDomain bool
	Domain   uint32
}

func (o Origin) compare(other Origin) int {
	return cmp.Or(
		cmp.Compare(o.Domain, other.Domain), bytes.Compare(o.UUID[:], other.UUID[:]), strings.Compare(o.Tag, other.Tag))
}

// ID is the id of one transaction. The zero ID is none.
type ID struct {
	Origin
	Number uint64
	// Server is part of MariaDB's ids only.
	Server uint32
}

// IsZero reports whether id is none.
func (id ID) IsZero() bool { return id.Number == 0 }

// Append appends the id as the server writes it.
func (id ID) Append(dst []byte) []byte {
	if id.IsDomain {
		dst = append(strconv.AppendUint(dst, uint64(id.Domain), 10), '-')
		dst = append(strconv.AppendUint(dst, uint64(id.Server), 10), '-')
		return strconv.AppendUint(dst, id.Number, 10)
	}
	dst = appendUUID(dst, id.UUID)
	if id.Tag != "" {
		dst = append(append(dst, ':'), id.Tag...)
	}
	return strconv.AppendUint(append(dst, ':'), id.Number, 10)
}

// appendUUID is uuid.String without its allocation.
func appendUUID(dst []byte, id uuid.UUID) []byte {
	const digits = "0123456789abcdef"
	for i, b := range id {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = append(dst, digits[b>>4], digits[b&0xf])
	}
	return dst
}

func (id ID) String() string { return string(id.Append(nil)) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return id.Append(nil), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	set, err := Parse(string(text))
	*id = set.newest.end()
	return err
}
