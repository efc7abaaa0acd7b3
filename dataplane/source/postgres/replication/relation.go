package replication

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// relation is a captured table as the stream last described it.
type relation struct {
	shape       shape
	partitioned bool
	// before and after are reused for every change of the table.
	before event.Row
	after  event.Row
}

// decodeRelation reads the description of a table, which the server sends before the table's first change, and again
// when the table may have been altered.
func (d *decoder) decodeRelation(ctx context.Context, body []byte) error {
	oid := binary.BigEndian.Uint32(body)
	root := d.root
	d.root = 0
	capture, isCaptured := d.captured[oid]
	switch {
	case !isCaptured && root != 0:
		return d.handler.Partition(root, oid)
	case !isCaptured:
		return nil
	case capture.Partitioned:
		d.root = oid
	}
	var message pglogrepl.RelationMessage
	if !isWholeRelation(body) || message.Decode(body) != nil {
		return errMalformed
	}
	described, err := d.streamedShape(ctx, capture.OID, &message)
	if err != nil {
		return err
	}
	d.relations[capture.OID] = &relation{
		shape:       described,
		partitioned: capture.Partitioned,
		before:      make(event.Row, len(message.Columns)),
		after:       make(event.Row, len(message.Columns)),
	}
	return nil
}

// streamedShape completes the stream's description of a table with the ids, constraints and defaults in the catalog.
func (d *decoder) streamedShape(ctx context.Context, table uint32, message *pglogrepl.RelationMessage) (shape, error) {
	attributes, err := d.attributes(ctx, table)
	if err != nil {
		return shape{}, err
	}
	d.types.refresh(attributes)
	s := newShape(table, connectors.TableName{Schema: message.Namespace, Name: message.RelationName})
	for _, c := range message.Columns {
		const fullIdentity, inIdentity = 'f', 1
		use := typeUse{oid: c.DataType, modifier: c.TypeModifier}
		typeName, err := d.types.name(ctx, use)
		if err != nil {
			return shape{}, err
		}
		logged := message.ReplicaIdentity == fullIdentity || c.Flags&inIdentity != 0
		if err := s.add(ctx, d.types, event.Column{Name: c.Name, Type: typeName, Logged: logged}, use); err != nil {
			return shape{}, err
		}
	}
	identify(s.table.Columns, attributes, d.handler.Known(table, d.origin.Commit), d.origin.XID)

	compareID := func(a pgdb.Attribute, id int16) int { return cmp.Compare(a.ID, id) }
	for i, column := range s.table.Columns {
		at, found := slices.BinarySearchFunc(attributes, column.ID, compareID)
		if !found {
			continue
		}
		if err := s.constrain(ctx, d.types, i, attributes[at]); err != nil {
			return shape{}, err
		}
	}
	return s, nil
}

// isWholeRelation reports whether a message has all the columns that it announces.
// pglogrepl panics on one that is cut short.
func isWholeRelation(body []byte) bool {
	const oid, identityAndCount, flags, typeAndModifier = 4, 3, 1, 8
	rest := skipString(body[oid:]) // the schema
	rest = skipString(rest)        // the table
	if len(rest) < identityAndCount {
		return false
	}
	columns := binary.BigEndian.Uint16(rest[1:])
	rest = rest[identityAndCount:]
	for range columns {
		rest = skipString(rest[min(flags, len(rest)):]) // the column's flags and name
		if len(rest) < typeAndModifier {
			return false
		}
		rest = rest[typeAndModifier:]
	}
	return true
}

// skipString returns what follows the first zero byte, or nothing if there is none.
func skipString(data []byte) []byte {
	_, rest, _ := bytes.Cut(data, []byte{0})
	return rest
}

// forgetFalseNulls marks an old row's nulls as not sent where they cannot be trusted, since the server sends null for
// what it did not log. A partition may log less than its root announces, so that is always so for a partitioned table.
func (r *relation) forgetFalseNulls(old event.Row, whole bool) {
	for i := range old {
		if old[i].Form == event.Null && (!whole || r.partitioned) {
			old[i].Form = event.NotSent
		}
	}
}
