package replication

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// Transaction identifies a committed transaction.
type Transaction struct {
	Commit pglogrepl.LSN // where its commit record begins
	XID    uint32
	Time   time.Time
}

// Handler takes a stream's contents, in commit order.
type Handler interface {
	Begin(Transaction) error
	// Change is called for the captured tables only.
	Change(*event.Change) error
	// Message is called within a transaction, or between two for one that is not transactional.
	Message(*event.Message) error
	// Commit gives the position just past the commit record, and whether the transaction changed any published table.
	Commit(end pglogrepl.LSN, changed bool) error
	// Progress says, between transactions, that every one that commits before position has been
	// sent. If urgent, the server is waiting for us to confirm that.
	Progress(position pglogrepl.LSN, urgent bool) error
	// Partition says that the next change is to a partition of a captured table. It is called before the first one of
	// each stream, and again after the partition was altered or truncated.
	Partition(table, partition uint32) error
	// Known returns a table's columns as they were at some time before a transaction, or nil.
	Known(table uint32, commit pglogrepl.LSN) []event.Column
}

// decoder reads pgoutput's protocol 1, which sends committed transactions only. Rows are sliced
// in place; the rare messages are left to pglogrepl.
type decoder struct {
	handler    Handler
	captured   map[uint32]pgdb.Capture
	types      *typeCatalog
	attributes func(ctx context.Context, table uint32) ([]pgdb.Attribute, error)
	relations  map[uint32]*relation
	values     valueReader

	// root is a partitioned table that has just been described. A description of the partition follows it.
	root uint32

	inTransaction, changed bool
	change                 event.Change
	origin                 Origin
}

// decode handles one message, whose change is at lsn.
func (d *decoder) decode(ctx context.Context, lsn pglogrepl.LSN, data []byte) error {
	if len(data) < 5 {
		return errMalformed
	}
	kind, body := pglogrepl.MessageType(data[0]), data[1:]
	switch kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return d.decodeRow(lsn, kind, body)
	case pglogrepl.MessageTypeBegin:
		var begin pglogrepl.BeginMessage
		if d.inTransaction || begin.Decode(body) != nil {
			return errMalformed
		}
		d.inTransaction = true
		d.changed = false
		d.origin = Origin{Commit: begin.FinalLSN, XID: begin.Xid}
		d.change = event.Change{Position: Position(begin.FinalLSN), Origin: &d.origin, Time: begin.CommitTime}
		return d.handler.Begin(Transaction{begin.FinalLSN, begin.Xid, begin.CommitTime})
	case pglogrepl.MessageTypeCommit:
		var commit pglogrepl.CommitMessage
		if !d.inTransaction || commit.Decode(body) != nil {
			return errMalformed
		}
		d.inTransaction = false
		return d.handler.Commit(commit.TransactionEndLSN, d.changed)
	case pglogrepl.MessageTypeRelation:
		return d.decodeRelation(ctx, body)
	case pglogrepl.MessageTypeTruncate:
		return d.decodeTruncate(lsn, body)
	case pglogrepl.MessageTypeMessage:
		return d.decodeMessage(body)
	case pglogrepl.MessageTypeOrigin:
		return d.decodeOrigin(body)
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeStreamAbort: // PostgreSQL 18 can send a stray abort.
		return nil
	default:
		return errMalformed
	}
}

// decodeOrigin reads the message that follows the beginning of a transaction that was replicated into the source.
func (d *decoder) decodeOrigin(body []byte) error {
	var origin pglogrepl.OriginMessage
	if !d.inTransaction || origin.Decode(body) != nil {
		return errMalformed
	}
	d.origin.Upstream = &Upstream{Name: strings.ToValidUTF8(origin.Name, "\uFFFD"), LSN: origin.CommitLSN}
	return nil
}

func (d *decoder) decodeMessage(body []byte) error {
	const header = 1 + 8 // whether it is transactional, and where it ends
	if len(body) < header {
		return errMalformed
	}
	prefix, content, _ := bytes.Cut(body[header:], []byte{0})
	if len(content) < 4 || int(binary.BigEndian.Uint32(content)) != len(content)-4 {
		return errMalformed
	}
	transactional := body[0] == 1
	if transactional != d.inTransaction {
		return errMalformed
	}
	end := pglogrepl.LSN(binary.BigEndian.Uint64(body[1:]))
	origin := Origin{Commit: end, Place: Place{LSN: end}}
	at := time.Now()
	if d.inTransaction {
		// A message's LSN is its end, which may also be the LSN of the next change. One byte earlier, its place is
		// unique and still in order.
		origin = d.origin
		at = d.change.Time
		origin.Place = Place{LSN: end - 1}
	}
	message := event.Message{
		Change:        event.Change{Position: Position(origin.Commit), Origin: &origin, Time: at},
		Transactional: d.inTransaction,
		Prefix:        string(prefix),
		Content:       content[4:],
	}
	return d.handler.Message(&message)
}

// locate numbers the next change, and returns its table if that is captured.
func (d *decoder) locate(lsn pglogrepl.LSN, oid uint32) (*relation, error) {
	if d.origin.Place.LSN == lsn {
		d.origin.Place.Index++
	} else {
		d.origin.Place = Place{LSN: lsn}
	}
	d.changed = true
	d.root = 0
	rel := d.relations[oid]
	if rel == nil {
		if _, captured := d.captured[oid]; !captured {
			return nil, nil
		}
	}
	if rel == nil || !d.inTransaction {
		return nil, errMalformed
	}
	d.change.Table = rel.shape.table
	d.change.Before = nil
	d.change.After = nil
	d.change.WholeBefore = false
	return rel, nil
}

func (d *decoder) decodeTruncate(lsn pglogrepl.LSN, body []byte) error {
	const header = 5 // the count of tables, and the options
	if len(body) < header || int(binary.BigEndian.Uint32(body))*4 != len(body)-header {
		return errMalformed
	}
	for oid := range slices.Chunk(body[header:], 4) {
		rel, err := d.locate(lsn, binary.BigEndian.Uint32(oid))
		if err != nil {
			return err
		}
		if rel == nil {
			continue
		}
		d.change.Op = event.Truncate
		if err := d.handler.Change(&d.change); err != nil {
			return err
		}
	}
	return nil
}

// The bytes that begin a tuple, and those that begin each of its values.
const (
	oldKeyTuple = 'K'
	oldRowTuple = 'O'
	newRowTuple = 'N'

	textValue      = 't'
	nullValue      = 'n'
	unchangedValue = 'u'
)

func startsWith(data []byte, tag byte) bool { return len(data) > 0 && data[0] == tag }

func (d *decoder) decodeRow(lsn pglogrepl.LSN, kind pglogrepl.MessageType, body []byte) error {
	rel, err := d.locate(lsn, binary.BigEndian.Uint32(body))
	if err != nil || rel == nil {
		return err
	}
	c := &d.change
	body = body[4:]
	d.values.reset()
	if startsWith(body, oldKeyTuple) || startsWith(body, oldRowTuple) {
		c.Before = rel.before
		c.WholeBefore = body[0] == oldRowTuple
		body, err = d.decodeTuple(rel, c.Before, body[1:])
		if err != nil {
			return err
		}
		rel.forgetFalseNulls(c.Before, c.WholeBefore)
	}
	if startsWith(body, newRowTuple) {
		c.After = rel.after
		body, err = d.decodeTuple(rel, c.After, body[1:])
		if err != nil {
			return err
		}
		for i := range c.Before {
			if c.After[i].Form == event.NotSent { // an unchanged TOAST value
				c.After[i] = c.Before[i]
			}
		}
	}

	switch {
	case len(body) > 0:
		return errMalformed
	case kind == pglogrepl.MessageTypeInsert && c.After != nil:
		c.Op = event.Create
	case kind == pglogrepl.MessageTypeUpdate && c.After != nil:
		c.Op = event.Update
	case kind == pglogrepl.MessageTypeDelete && c.Before != nil:
		c.Op = event.Delete
	default:
		return errMalformed
	}
	return d.handler.Change(c)
}

func (d *decoder) decodeTuple(rel *relation, row event.Row, data []byte) (rest []byte, err error) {
	if len(data) < 2 || int(binary.BigEndian.Uint16(data)) != len(row) {
		return nil, errMalformed
	}
	data = data[2:]
	for i := range row {
		switch {
		case len(data) >= 5 && data[0] == textValue:
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			if end > len(data) {
				return nil, errMalformed
			}
			if err := d.values.readColumn(&row[i], rel.shape.types[i], data[5:end]); err != nil {
				return nil, err
			}
			data = data[end:]
		case startsWith(data, nullValue):
			row[i] = event.Value{Form: event.Null}
			data = data[1:]
		case startsWith(data, unchangedValue):
			row[i] = event.Value{Form: event.NotSent}
			data = data[1:]
		default:
			return nil, errMalformed
		}
	}
	return data, nil
}
