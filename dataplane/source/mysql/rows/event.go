// Package rows decodes the table maps and row events of a MySQL or MariaDB binlog. It does no I/O, allocates nothing
// for a row once its buffers have grown, and trusts none of its input.
//
// An event's body is what follows its 19-byte header, without the checksum.
package rows

import (
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

var (
	// ErrMalformed is the error for bytes that no server writes.
	ErrMalformed = errors.New("malformed table map or row event")
	// ErrNoMetadata is the error for a table map that was not logged with binlog_row_metadata=FULL.
	ErrNoMetadata = errors.New("the table map has no column names")
	// ErrPartialImage is the error for rows that were not logged with binlog_row_image=FULL.
	ErrPartialImage = errors.New("the row event lacks columns")
)

// maxColumns is the most that either server allows in a table.
const maxColumns = 4096

const (
	tableIDBytes = 6
	flagBytes    = 2
)

// Event is a row event. It borrows the event's body.
type Event struct {
	TableID uint64
	Op      event.Op
	// IsPartialJSON says that an updated row may hold the changes to a JSON value in place of the value.
	IsPartialJSON bool
	// Width is the number of the table's columns, hidden ones included.
	Width int
	// Present has a bit for each column that the rows hold. For an update that is of the old rows, and PresentAfter
	// is of the new ones.
	Present, PresentAfter []byte
	// Rows is still compressed if the event's type is one of MariaDB's compressed ones.
	Rows []byte
}

type eventLayout struct {
	op                        event.Op
	hasExtraData, isPartially bool
}

// layouts describes the types of row event. Those from 166 on are MariaDB's compressed ones.
var layouts = [256]eventLayout{
	23:  {op: event.Create},
	24:  {op: event.Update},
	25:  {op: event.Delete},
	30:  {op: event.Create, hasExtraData: true},
	31:  {op: event.Update, hasExtraData: true},
	32:  {op: event.Delete, hasExtraData: true},
	39:  {op: event.Update, hasExtraData: true, isPartially: true},
	166: {op: event.Create},
	167: {op: event.Update},
	168: {op: event.Delete},
	169: {op: event.Create, hasExtraData: true},
	170: {op: event.Update, hasExtraData: true},
	171: {op: event.Delete, hasExtraData: true},
}

// IsRowsEvent reports whether ParseEvent takes a type of event.
func IsRowsEvent(eventType byte) bool { return layouts[eventType].op != 0 }

// ParseEvent reads what precedes the rows of a row event.
func ParseEvent(eventType byte, body []byte) (Event, error) {
	layout := layouts[eventType]
	in := cursor{rest: body}
	e := Event{TableID: in.littleEndian(tableIDBytes), Op: layout.op, IsPartialJSON: layout.isPartially}
	in.take(flagBytes)
	if layout.hasExtraData {
		const lengthBytes = 2 // The length counts itself.
		in.take(int(in.littleEndian(lengthBytes)) - lengthBytes)
	}
	width := in.packed()
	in.require(width <= maxColumns)
	e.Width = int(width)
	e.Present = in.bitmap(e.Width)
	if e.Op == event.Update {
		e.PresentAfter = in.bitmap(e.Width)
	}
	e.Rows = in.rest
	if in.failed || e.Op == 0 {
		return Event{}, ErrMalformed
	}
	return e, nil
}
