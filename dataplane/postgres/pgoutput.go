package postgres

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/source"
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
	// Commit gives the position just past the commit record.
	Commit(end pglogrepl.LSN) error
	// Progress says, between transactions, that every one that commits before position has been
	// sent. If urgent, the server is waiting for us to confirm that.
	Progress(position pglogrepl.LSN, urgent bool) error
}

// relation is a captured table as the stream last described it.
type relation struct {
	shape
	partitioned bool
	keyIsLogged bool
	before      event.Row
	after       event.Row
}

// decoder reads pgoutput's protocol 1, which sends committed transactions only. Rows are sliced
// in place; the rare messages are left to pglogrepl.
type decoder struct {
	handler   Handler
	captured  map[uint32]source.Capture
	types     *typeCatalog
	relations map[uint32]*relation
	values    valueReader

	inTransaction bool
	change        event.Change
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
		d.change = event.Change{Position: event.Position{Commit: uint64(begin.FinalLSN)}, TxID: begin.Xid, Time: begin.CommitTime}
		return d.handler.Begin(Transaction{begin.FinalLSN, begin.Xid, begin.CommitTime})
	case pglogrepl.MessageTypeCommit:
		var commit pglogrepl.CommitMessage
		if !d.inTransaction || commit.Decode(body) != nil {
			return errMalformed
		}
		d.inTransaction = false
		return d.handler.Commit(commit.TransactionEndLSN)
	case pglogrepl.MessageTypeRelation:
		return d.decodeRelation(ctx, body)
	case pglogrepl.MessageTypeTruncate:
		return d.decodeTruncate(lsn, body)
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeOrigin, pglogrepl.MessageTypeStreamAbort: // 18 can send a stray abort
		return nil
	default:
		return errMalformed
	}
}

func (d *decoder) decodeRelation(ctx context.Context, body []byte) error {
	capture, ok := d.captured[binary.BigEndian.Uint32(body)]
	if !ok {
		return nil
	}
	var message pglogrepl.RelationMessage
	if message.Decode(body) != nil {
		return errMalformed
	}
	rel := &relation{partitioned: capture.Partitioned, before: make(event.Row, len(message.Columns)), after: make(event.Row, len(message.Columns))}
	columns := make([]columnDefinition, len(message.Columns))
	for i, column := range message.Columns {
		columns[i] = columnDefinition{column.Name, column.DataType}
	}
	capture.Name = connectors.TableName{Schema: message.Namespace, Name: message.RelationName}
	var err error
	if rel.shape, err = newShape(ctx, d.types, capture, columns); err != nil {
		return err
	}
	const inIdentity = 1
	rel.keyIsLogged = message.ReplicaIdentity == 'f' ||
		len(rel.table.Key) > 0 && !slices.ContainsFunc(rel.table.Key, func(i int) bool { return message.Columns[i].Flags&inIdentity == 0 })
	d.relations[capture.OID] = rel
	return nil
}

// locate numbers the next change, and returns its table if that is captured.
func (d *decoder) locate(lsn pglogrepl.LSN, oid uint32) (*relation, error) {
	if position := &d.change.Position; position.LSN == uint64(lsn) {
		position.Index++
	} else {
		position.LSN, position.Index = uint64(lsn), 0
	}
	rel := d.relations[oid]
	if rel == nil {
		if _, captured := d.captured[oid]; !captured {
			return nil, nil
		}
	}
	if rel == nil || !d.inTransaction {
		return nil, errMalformed
	}
	d.change.Table, d.change.Before, d.change.After, d.change.WholeBefore = rel.table, nil, nil, false
	return rel, nil
}

func (d *decoder) decodeTruncate(lsn pglogrepl.LSN, body []byte) error {
	const header = 5 // the count of tables, and the options
	if len(body) < header || int(binary.BigEndian.Uint32(body))*4 != len(body)-header {
		return errMalformed
	}
	for oid := range slices.Chunk(body[header:], 4) {
		rel, err := d.locate(lsn, binary.BigEndian.Uint32(oid))
		if rel != nil {
			d.change.Op = event.Truncate
			err = d.handler.Change(&d.change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeRow(lsn pglogrepl.LSN, kind pglogrepl.MessageType, body []byte) error {
	rel, err := d.locate(lsn, binary.BigEndian.Uint32(body))
	if rel == nil {
		return err
	}
	c, body := &d.change, body[4:]
	d.values.reset(rel.table)
	if len(body) > 0 && (body[0] == 'K' || body[0] == 'O') {
		c.Before, c.WholeBefore = rel.before, body[0] == 'O'
		if body, err = d.decodeTuple(rel, c.Before, body[1:]); err != nil {
			return err
		}
		rel.forgetFalseNulls(c.Before, c.WholeBefore)
	}
	if len(body) > 0 && body[0] == 'N' {
		c.After = rel.after
		if body, err = d.decodeTuple(rel, c.After, body[1:]); err != nil {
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
	case !rel.keyIsLogged:
		name := connectors.TableName{Schema: rel.table.Schema, Name: rel.table.Name}
		return connectors.Gap("The replica identity of %s no longer holds its key, so its updates and deletes cannot be matched to rows.", name)
	case kind == pglogrepl.MessageTypeUpdate && c.After != nil:
		c.Op = event.Update
	case kind == pglogrepl.MessageTypeDelete && c.Before != nil:
		c.Op = event.Delete
	default:
		return errMalformed
	}
	return d.handler.Change(c)
}

// forgetFalseNulls undoes the server's habit of sending null for what it did not log. A partition
// may log less than its root announces, so a partitioned table's old nulls are never believed.
func (r *relation) forgetFalseNulls(old event.Row, whole bool) {
	for i := range old {
		if old[i].Form == event.Null && (!whole || r.partitioned) {
			old[i].Form = event.NotSent
		}
	}
}

func (d *decoder) decodeTuple(rel *relation, row event.Row, data []byte) (rest []byte, err error) {
	if len(data) < 2 || int(binary.BigEndian.Uint16(data)) != len(row) {
		return nil, errMalformed
	}
	data = data[2:]
	for i := range row {
		switch {
		case len(data) >= 5 && data[0] == 't':
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			if end > len(data) {
				return nil, errMalformed
			}
			if row[i], err = d.values.read(rel.types[i], data[5:end]); err != nil {
				return nil, err
			}
			data = data[end:]
		case len(data) > 0 && data[0] == 'n':
			row[i], data = event.Value{Form: event.Null}, data[1:]
		case len(data) > 0 && data[0] == 'u':
			row[i], data = event.Value{Form: event.NotSent}, data[1:]
		default:
			return nil, errMalformed
		}
	}
	return data, nil
}
