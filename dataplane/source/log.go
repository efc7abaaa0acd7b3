package source

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// State is the adapter's own part of a checkpoint: whatever it needs, beside the position, to resume exactly and to
// tell that it is still reading the same history. It is immutable, and is stored as JSON with every commit.
type State interface {
	// SentUpTo takes the checkpoint's position. It returns one that covers the Position of every change that has been
	// sent, even of a transaction that has been sent only in part.
	SentUpTo(position event.Position) event.Position
}

// Offset is where a stream resumes.
type Offset struct {
	// Position is preceded by all the transactions that have been dealt with whole.
	Position event.Position
	State    State
}

// Log is a database's log of changes.
// Measure, Inspect, CheckCapture and Tidy are called from other goroutines, while a stream is being read.
type Log interface {
	// Start returns the offset for the first checkpoint of an epoch.
	Start(ctx context.Context) (Offset, error)
	// Resume begins each attempt. It ends whatever an earlier worker has left running on the source.
	// It returns a new state if the source may have left changes of any table out of the log for a while, and if
	// the spec allows that to be healed table by table. Otherwise it returns nil.
	Resume(ctx context.Context, from Offset) (lapsed State, err error)
	// CheckPosition returns a gap if the log can no longer be read from an offset, or is not the log that was read.
	CheckPosition(ctx context.Context, from Offset) error
	// CheckCapture returns an error if the source may have left changes of any table out of the log.
	CheckCapture(ctx context.Context, state State) error
	// Measure says how much of the log is unread.
	Measure(ctx context.Context) (Backlog, error)
	// Inspect is called every few seconds. It returns an error if streaming has come to harm the source or its
	// guarantees, and undoes what harm it can.
	Inspect(ctx context.Context) error
	// Tidy is called about once a minute while the connector is streaming, for work that can wait and may fail.
	Tidy(ctx context.Context)
	// Open connects to the log. CheckPosition has just passed.
	Open(ctx context.Context, request StreamRequest) (Stream, error)
}

// Backlog is one measurement of a log.
type Backlog struct {
	// Reading is what the connector's status shows.
	Reading connectors.SlotReading
	// End is where the log ended. A stream that has nothing left to read covers it.
	End event.Position
}

// StreamRequest says what part of a log to read.
type StreamRequest struct {
	From   Offset
	Tables []*Table
	// Until, unless it is zero, is where the reader will stop. Reached must be called with a position that covers it
	// before any change that does not precede it.
	Until event.Position
	// Epoch counts how often the connector has begun anew. An offset that was taken over counts only in epoch 0.
	Epoch int64
}

// Stream is an open connection to a log.
type Stream interface {
	// Read gives the handler's Change every change that follows the request's offset, and no other, until either side
	// fails or ctx ends.
	// It is called once. It makes all of its calls to the consumer from the caller's goroutine.
	Read(ctx context.Context, consumer Consumer) error
	// Split is called by the handler, within a transaction. It takes the checkpoint's state, and returns one
	// that resumes in the middle of that transaction.
	Split(state State, cut Cut) State

	// The rest may be called from any goroutine, and do not block.

	// Confirm lets the source forget the transactions that precede a position.
	Confirm(position event.Position)
	// Nudge has the handler's Reached called soon, even if the source is idle.
	Nudge()
	// ReadUpTo returns a position before which the stream has read every transaction.
	ReadUpTo() event.Position

	// Close disconnects. Read must have returned.
	Close()
}

// Cut is a place beside the change, or the message, that the handler has been called with.
type Cut int

// The cuts.
const (
	BeforeChange Cut = iota
	AfterChange
)

// Consumer is the pipeline as a stream sees it.
type Consumer struct {
	Handler    Handler
	Checkpoint Checkpoint
	// Memory is the budget for any rows that the adapter holds back.
	Memory Memory
	// IsLogAtRisk reports whether the stream has waited for as long as the connector's limits allow.
	IsLogAtRisk func() bool
	// ReportWait shows the tenant why the stream is not advancing.
	ReportWait func(reason string)
}

// Handler takes a stream's contents, in commit order. The stream must end at its first error, and return that.
type Handler interface {
	// Change takes a change to a captured table or to the signal table.
	Change(change *event.Change) error
	// Repeat takes a change that has been sent already, of a transaction that has been sent only in part.
	// It is only counted, so that the numbers of the transaction's events stay right.
	Repeat(change *event.Change)
	Message(message *event.Message) error
	// Altered says that a statement in the log has changed a captured table's definition. Whatever is being read of the
	// table beside the stream is read again, and the catalog is polled soon.
	Altered(table event.TableID)
	// Doubt says that a captured table's rows may have changed here without events.
	Doubt(table event.TableID, finding Finding)
	// Commit ends a transaction. Reached follows.
	Commit()
	// Reached says, between two transactions, that all which precede a position have been passed on.
	// The checkpoint's state must be true of that position by then, since the two may now be committed together.
	Reached(position event.Position, pace Pace) error
}

// Pace says what the source is doing at a position, which decides how soon that is committed.
type Pace int

// The paces.
const (
	// Busy means that more may follow at once.
	Busy Pace = iota
	// Idle means that the source has nothing more for now.
	Idle
	// Waiting means that the source is waiting for the position to be confirmed, as before it shuts down.
	Waiting
)

// Checkpoint is the one that will be true once all that the handler has been given is committed.
type Checkpoint interface {
	Offset() Offset
	SetState(state State)
	// Table returns nil for a table that has no topic.
	Table(id event.TableID) *Table
	SetTableState(id event.TableID, state TableState)
	// Sends reports whether a table's changes at a position are sent. If not, they need not be complete.
	Sends(id event.TableID, position event.Position) bool
}
