// Package event is the vocabulary between a source and a format: tables, values and changes.
// It knows no database's wire protocol.
package event

import "time"

// Kind is a value's type, and fixes the form of its Text.
type Kind uint8

// The kinds. Dates and timestamps may also be "infinity" or "-infinity", and write a year outside
// 0000-9999 with a sign, as ISO 8601 does.
const (
	Text        Kind = iota // UTF-8
	Bool                    // true or false
	Integer                 // -12
	Float                   // a JSON number, NaN, Infinity or -Infinity
	Decimal                 // 12.50, NaN, Infinity or -Infinity
	Date                    // 2024-03-04
	Time                    // 05:06:07.5
	Timestamp               // 2024-03-04T05:06:07.5
	TimestampTZ             // 2024-03-04T05:06:07.5Z
	Interval                // P1DT2H
	JSON                    // a document
	Bytes                   // the bytes themselves
)

// Column describes one column. An array has the kind of its innermost elements.
type Column struct {
	Name string
	Kind Kind
	// Type is its name in the source.
	Type string
	// TypeID stays the same when the type is only renamed. It is empty for a type that cannot be.
	TypeID string
	// ID stays the same through renames. It is 0 if the source cannot tell, and MayBe then lists what it might be.
	ID    int16
	MayBe []int16
	// Logged says that the source sends its old value whenever that matters to a key.
	Logged bool
	Detail
}

// Table is one shape of a table. It is immutable: a source makes a new one when the shape may have
// changed, so the pointer can key whatever is derived from it.
type Table struct {
	// ID stays the same through renames and changes of shape.
	ID           uint32
	Schema, Name string
	Columns      []Column
	// Key indexes Columns, in the key's order. It is empty as it comes from a source, and for a table without a key.
	Key []int
}

// Form says what a Value holds.
type Form uint8

// The forms.
const (
	NotSent Form = iota // the source did not say; this is never the same as null
	Null
	Scalar
	Array
	Unfit   // no record can hold it, and Text says why
	Encoded // it comes from an earlier record, and Text is its JSON there
)

// Value is one column of one row.
type Value struct {
	Form Form
	// LookedUp says that the value came from the table or from an earlier change, since the source left it out of this one.
	LookedUp bool
	Text     []byte  // of a Scalar
	Elements []Value // of an Array
	// Raw is a column's value in the source's own words, by which its row can be found again.
	Raw []byte
}

// Row has one value for each column of its table.
type Row []Value

// Op is what happened, by Debezium's letter.
type Op byte

// The operations.
const (
	Read     Op = 'r' // a row of a copy
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
)

// Position names a change, the same on every replay. A count within the transaction would not be.
type Position struct {
	Commit uint64 // where in the log its transaction commits, or its copy's snapshot stands
	LSN    uint64 // where in the log the change is
	Index  uint64 // among the changes at LSN, or among all that the connector has copied
}

// Origin says where a change comes from.
type Origin uint8

// The origins. What is copied belongs to no transaction.
const (
	Streamed Origin = iota
	Copied
	CopiedIncrementally
)

// Place says where a row stands in a consistent copy, if anybody asked.
type Place uint8

// The places.
const (
	Within Place = iota
	First
	FirstOfTable
	LastOfTable
	Last
)

// Change is one change to one table. It borrows the source's buffers, and is valid only until the source reads on.
type Change struct {
	Table *Table
	Op    Op
	// Before is nil if the source sent no old row. Unless WholeBefore, it holds little but the key.
	Before, After Row
	WholeBefore   bool

	Position Position
	Origin   Origin
	Place    Place
	TxID     uint32
	// Sequence and TableOrder count a transaction's events from 1, if anybody asked.
	Sequence, TableSequence int64
	// Previous is the stream's position when the transaction began to arrive.
	Previous uint64
	// Time is when the transaction committed, or the snapshot was taken.
	Time time.Time
	// Upstream is nil unless the transaction was replicated into the source from another server.
	Upstream *Upstream
}

// Upstream says where a replicated transaction was first committed.
type Upstream struct {
	// Name is the replication origin's, and LSN is the commit's position on that server.
	Name string
	LSN  uint64
}

// Message is what an application has written to the log for its readers. Of Change, it has only the position and transaction.
type Message struct {
	Change
	Prefix  string
	Content []byte
}
