// Package event is the vocabulary between a source and a format: tables, values and changes.
// It knows no database's wire protocol.
package event

import "github.com/headgate-cdc/headgate/connectors"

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
	// TypeID stays the same when the type is only renamed. It is empty for a type that cannot be renamed.
	TypeID string
	// ID stays the same through renames. It is 0 if the source cannot tell, and MayBe then lists what it might be.
	ID    int16
	MayBe []int16
	// Logged says that the source sends its old value whenever that matters to a key.
	Logged bool
	Detail
}

// TableID names a table within its source. It stays the same through changes of shape.
type TableID = connectors.TableID

// Table is one shape of a table. It is immutable: a source makes a new one when the shape may have
// changed, so the pointer can key whatever is derived from it.
type Table struct {
	ID           TableID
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
	// LookedUp says that the source left the value out of this change, and that it was taken from the table or from
	// an earlier change.
	LookedUp bool
	Text     []byte  // of a Scalar
	Elements []Value // of an Array
	// Raw is the value as the source wrote it, by which its row can be found there again.
	Raw []byte
}

// Row has one value for each column of its table.
type Row []Value

// Op is what happened, by Debezium's letter.
type Op byte

// The operations.
const (
	Read     Op = 'r' // a row of a snapshot
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
)
