package replication

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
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

// relation is a captured table as the stream last described it.
type relation struct {
	shape
	partitioned bool
	before      event.Row
	after       event.Row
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
		d.inTransaction, d.changed = true, false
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
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeStreamAbort: // 18 can send a stray abort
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

func (d *decoder) decodeRelation(ctx context.Context, body []byte) error {
	oid, root := binary.BigEndian.Uint32(body), d.root
	capture, ok := d.captured[oid]
	switch d.root = 0; {
	case !ok && root != 0:
		return d.handler.Partition(root, oid)
	case !ok:
		return nil
	case capture.Partitioned:
		d.root = oid
	}
	var message pglogrepl.RelationMessage
	if !isWholeRelation(body) || message.Decode(body) != nil {
		return errMalformed
	}
	rel := &relation{partitioned: capture.Partitioned, before: make(event.Row, len(message.Columns)), after: make(event.Row, len(message.Columns))}
	attributes, err := d.attributes(ctx, capture.OID)
	if err != nil {
		return err
	}
	d.types.refresh(attributes)
	rel.shape = newShape(capture.OID, connectors.TableName{Schema: message.Namespace, Name: message.RelationName})
	for _, c := range message.Columns {
		const inIdentity = 1
		column := event.Column{Name: c.Name, Logged: message.ReplicaIdentity == 'f' || c.Flags&inIdentity != 0}
		if column.Type, err = d.types.name(ctx, typeUse{c.DataType, c.TypeModifier}); err == nil {
			err = rel.add(ctx, d.types, column, typeUse{c.DataType, c.TypeModifier})
		}
		if err != nil {
			return err
		}
	}
	identify(rel.table.Columns, attributes, d.handler.Known(capture.OID, d.origin.Commit), d.origin.XID)
	for i, column := range rel.table.Columns {
		if at, found := slices.BinarySearchFunc(attributes, column.ID, func(a pgdb.Attribute, id int16) int { return cmp.Compare(a.ID, id) }); found {
			if err := rel.constrain(ctx, d.types, i, attributes[at]); err != nil {
				return err
			}
		}
	}
	d.relations[capture.OID] = rel
	return nil
}

// isWholeRelation reports whether a message has all the columns that it announces. pglogrepl panics on one that is cut short.
func isWholeRelation(body []byte) bool {
	const oid, identityAndCount, flags, typeAndModifier = 4, 3, 1, 8
	_, rest, _ := bytes.Cut(body[oid:], []byte{0})
	if _, rest, _ = bytes.Cut(rest, []byte{0}); len(rest) < identityAndCount {
		return false
	}
	columns, rest := binary.BigEndian.Uint16(rest[1:]), rest[identityAndCount:]
	for range columns {
		if _, rest, _ = bytes.Cut(rest[min(flags, len(rest)):], []byte{0}); len(rest) < typeAndModifier {
			return false
		}
		rest = rest[typeAndModifier:]
	}
	return true
}

func (d *decoder) decodeMessage(body []byte) error {
	const header = 1 + 8 // whether it is transactional, and where it ends
	if len(body) < header {
		return errMalformed
	}
	prefix, content, _ := bytes.Cut(body[header:], []byte{0})
	if len(content) < 4 || int(binary.BigEndian.Uint32(content)) != len(content)-4 || (body[0] == 1) != d.inTransaction {
		return errMalformed
	}
	end := pglogrepl.LSN(binary.BigEndian.Uint64(body[1:]))
	origin, at := Origin{Commit: end, Place: Place{LSN: end}}, time.Now()
	if d.inTransaction {
		// A message is known by its end, where the next change may begin. One byte back, it is alone and in order.
		origin, at = d.origin, d.change.Time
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
	d.changed, d.root = true, 0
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
	d.values.reset()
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
			if err := d.values.readColumn(&row[i], rel.types[i], data[5:end]); err != nil {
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
