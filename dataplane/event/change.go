package event

import (
	"bytes"
	"encoding/binary"
	"time"
)

// Mode says how a change was read.
type Mode uint8

// The modes. Only a streamed change belongs to a transaction.
const (
	Streamed Mode = iota
	ConsistentSnapshot
	IncrementalSnapshot
)

// Place says where a row stands in a consistent snapshot. It is set only for Debezium's dialect.
type Place uint8

// The places.
const (
	Within Place = iota
	First
	FirstOfTable
	LastOfTable
	Last
)

// Origin is what an adapter knows of a streamed change's place in the log and of its transaction.
// Only that adapter looks inside, when it writes the record's id and source block.
type Origin interface {
	// At returns where the change itself stands in the log, which may be well before its transaction's commit.
	At() Position
}

// Change is one change to one table. It borrows the source's buffers, and is valid only until the source reads on.
type Change struct {
	Table *Table
	Op    Op
	// Before is nil if the source sent no old row. Unless WholeBefore, it holds little but the key.
	Before, After Row
	WholeBefore   bool

	Mode  Mode
	Place Place
	// Position is just before the commit of a streamed change's transaction: it covers all earlier transactions,
	// and not this one. For any other change it is the position as of which the row is true.
	Position Position
	// Origin is nil unless the change is streamed.
	Origin Origin
	// Serial numbers a change that is not streamed, among all such records of its connector.
	Serial uint64
	// Sequence and TableSequence count a transaction's events from 1. They are 0 unless the spec asks for transactions.
	// A change of key is two events, and these are the numbers of the first.
	Sequence, TableSequence int64
	// Time is when the transaction committed, or the snapshot was taken.
	Time time.Time

	// CompleteBy is zero unless After lacks a value that the source left out and that the adapter could not recover.
	// If no later change of the row has come by this position, the row must be sent again.
	CompleteBy Position
}

// At returns where the change itself stands in the log.
func (c *Change) At() Position {
	if c.Origin == nil {
		return c.Position
	}
	return c.Origin.At()
}

// ChangesAny reports whether the change is an update that is known to give one of some columns another value.
func (c *Change) ChangesAny(isAmong func(column string) bool) bool {
	if c.Op != Update {
		return false
	}
	for i, old := range c.Before {
		if !bytes.Equal(old.Raw, c.After[i].Raw) && isAmong(c.Table.Columns[i].Name) {
			return true
		}
	}
	return false
}

// Message is what an application has written to the log for its readers.
type Message struct {
	// Change has only the position, the origin and the time.
	Change Change
	// Transactional says that it is part of a transaction. Any other message stands between two.
	Transactional bool
	Prefix        string
	Content       []byte
}

// AppendIdentity appends the raw values of some columns, in a form that is equal only for equal values.
func (r Row) AppendIdentity(dst []byte, columns []int) []byte {
	start := len(dst)
	for _, i := range columns {
		dst = append(dst, r[i].Raw...)
		dst = append(dst, 0)
	}
	// If a value holds the separator, only the lengths tell where each value ends.
	if len(columns) > 1 && bytes.Count(dst[start:], []byte{0}) > len(columns) {
		for _, i := range columns {
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(r[i].Raw)))
		}
	}
	return dst
}

// LogsEveryColumn reports whether the source sends whole old rows of the table.
func (t *Table) LogsEveryColumn() bool {
	for i := range t.Columns {
		if !t.Columns[i].Logged {
			return false
		}
	}
	return true
}
