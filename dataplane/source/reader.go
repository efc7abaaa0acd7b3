package source

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// The errors by which a read says that it did not happen, though nothing is wrong with the source.
var (
	// ErrDropped says that the table does not exist.
	ErrDropped = errors.New("the table was dropped")
	// ErrContended says that somebody else has, or wants, a lock on the table. A read never makes the application wait.
	ErrContended = errors.New("a table is being altered")
	// ErrAltered says that the table is no longer as the request has it. The next poll of the catalog will tell how.
	ErrAltered = errors.New("the table has been altered")
	// ErrNotVisible says that a transaction has been streamed which a read cannot see yet.
	ErrNotVisible = errors.New("a streamed transaction is not visible yet")
)

// ConditionError says that the source refuses a Selection's Where.
type ConditionError struct {
	// Advice completes the sentence "the source refuses its condition". It quotes nothing that the source has said,
	// since that can show a row.
	Advice string
	Cause  error
}

func (e *ConditionError) Error() string { return "apply condition: " + e.Cause.Error() }

func (e *ConditionError) Unwrap() error { return e.Cause }

// Reader reads tables beside the stream, each for a short while. It may be used from any goroutine.
type Reader interface {
	// Position returns one that covers all that a read would see now.
	Position(ctx context.Context) (event.Position, error)
	// View passes to read a table as of one moment. Unless streamed is nil, the view sees every transaction that had
	// been streamed as of that state, or fails with ErrNotVisible.
	View(ctx context.Context, table *Table, streamed State, read func(context.Context, View) error) error
}

// Snapshotter takes consistent snapshots, which see exactly the transactions that precede their position.
type Snapshotter interface {
	// IsPreferred reports whether a connector's first snapshot is to be consistent. If not, a consistent one is taken
	// only where chunks will not do, as for a table without a key.
	IsPreferred() bool
	// Snapshot calls waiting if the source keeps it waiting, with a reason for the tenant. If it fails with
	// ErrNotVisible, the stream goes on for a while before it is called again.
	Snapshot(ctx context.Context, waiting func(reason string)) (Snapshot, error)
}

// Snapshot is one state of the whole database.
type Snapshot interface {
	Position() event.Position
	// Hold keeps some tables as they are in the snapshot while read runs. If that comes to hold up the application,
	// it cancels read and fails with ErrContended. It is called once.
	Hold(ctx context.Context, tables []*Table, read func(context.Context) error) error
	// View may be called within Hold, for one of its tables.
	View(ctx context.Context, table *Table) (View, error)
	Close()
}

// View is one table at one moment. It is not safe for concurrent use.
type View interface {
	// Shape returns the table's shape at that moment.
	Shape() *event.Table
	// Position covers all that the view sees. It may also cover transactions that the view does not see.
	Position() event.Position
	// NewChange returns a change of the table as of the view, which has no row yet.
	NewChange(op event.Op) *event.Change
	// Precedes returns a function that reports whether a record is of a change that the view does not see.
	// txID is as format.Source gives it. The function outlasts the view.
	Precedes() func(id format.RecordID, txID string) bool

	// Read passes each selected row to emit, whose error it returns as it is. After an error the view is of no use.
	Read(ctx context.Context, selection Selection, emit func(*event.Change) error) error
	// IsOrdered reports whether the table still has its identity, by which it can be read in chunks.
	IsOrdered() bool
	// Accepts reports whether a cursor is a place in the table's order as that is now. It is false of nil.
	Accepts(cursor *Cursor) bool
	// Last returns the place of the last row, or nil if the table is empty.
	Last(ctx context.Context) (*Cursor, error)
	// CursorOf returns the place of a row of which raw gives the columns' Raw values, or nil if the rows were not read
	// in order. The row is one of the last two that Read has passed, or under a Limit, any. It outlasts the view.
	CursorOf(raw func(column int) []byte) *Cursor
}

// Cursor is a place in the order of a table's identity. Only the adapter understands it.
type Cursor struct {
	// Order names what the order depends on, such as types and collations. It is stored as it is.
	Order string
	// Key has the row's values, which may be any bytes. It is stored encrypted if the spec hides them.
	Key []string
}

// Selection says what to read of a table. The spec's own row filter applies in any case.
type Selection struct {
	// Needs chooses columns. The others need not be read, and may come as null.
	Needs func(column int) bool
	// Where is a condition in the source's language that has passed Syntax.CheckCondition, or is empty.
	Where string
	// After and UpTo bound the rows. Each is nil, or one that the view Accepts.
	After, UpTo *Cursor
	// Limit, unless it is 0, asks for that many rows, in order.
	Limit int
	// AnyOrder asks for the fastest scan, even where one in order would do.
	AnyOrder bool
	// KeyOrder asks for a scan in order however slow it is, since only that can go on after an interruption.
	KeyOrder bool
}
