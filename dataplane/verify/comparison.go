// Package verify compares a table with what its topic's records add up to, while writes go on.
//
// The table is read first, under one snapshot or in chunks under several. The first snapshot is the point of
// comparison. The topic is read afterwards, and holds changes from after the point. Those are told apart by their
// transactions. A key that has one is never called wrong: the stream has sent it again since.
package verify

import (
	"encoding/binary"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

// Point is where a snapshot stands in the stream. The zero Point is after every record.
type Point struct {
	// Position is beyond every transaction that the snapshot sees.
	Position uint64
	// Epoch is the one in whose log Position is.
	Epoch int64
	// Misses reports whether a recent transaction is hidden from the snapshot.
	Misses func(xid uint32) bool
}

// precedes reports whether a record is from after the point. One that Headgate did not write, or wrote in an earlier epoch, is not.
func (p Point) precedes(id []byte, xid uint32) bool {
	position, copied, ours := format.ParseID(id, p.Epoch)
	if !ours || p.Misses == nil {
		return false
	}
	return position > p.Position || !copied && position == p.Position || xid != 0 && p.Misses(xid)
}

// Retention says which whole rows a comparison keeps on disk, so that corrections can be made of them. The zero Retention keeps none.
type Retention struct {
	// Keys is nil for all.
	Keys  *KeySet
	Bytes int64
}

// Comparison takes all of a table's rows, then all of its topic's records in order, and then gives their Differences.
// If the table is not Keyed, whole rows stand for keys, and all must be read under the snapshot of the Point.
type Comparison struct {
	Point     Point
	Columns   *Columns
	Keyed     bool
	Retention Retention

	spool    spool
	retained spill.File
	scratch  []byte
	rows     int64
	// truncated gives the offset of each partition's last truncate before the point.
	truncated      map[int32]int64
	truncatedLater bool
}

// Close frees the disk that it has taken.
func (c *Comparison) Close() {
	c.spool.file.Close()
	c.retained.Close()
}

// AddRow takes a row, with its key and its "after" as a record would have them.
func (c *Comparison) AddRow(key, after []byte, row event.Row) error {
	c.rows++
	e := entry{kind: inTable, digest: c.Columns.digest(gjson.ParseBytes(after)), key: key, row: spill.Span{At: notRetained, Size: int64(len(after))}}
	if !c.retains(key) {
		return c.add(e)
	}
	c.scratch = event.AppendRow(c.scratch[:0], row)
	return c.addWith(e, c.scratch)
}

func (c *Comparison) retains(key []byte) bool {
	keys := c.Retention.Keys
	return c.retained.Size() < c.Retention.Bytes && (keys == nil || keys.MayHave(key))
}

func (c *Comparison) addWith(e entry, row []byte) (err error) {
	e.row, err = c.retained.Append(row)
	if err != nil {
		return err
	}
	return c.add(e)
}

func (c *Comparison) add(e entry) error {
	if !c.Keyed {
		e.key = binary.LittleEndian.AppendUint64(nil, e.digest)
	}
	return c.spool.add(e)
}

// AddRecord takes a record.
func (c *Comparison) AddRecord(r Record) error {
	says := r.content()
	isLater := c.Point.precedes(r.ID, says.xid)
	e := entry{kind: removed, partition: r.Partition, offset: r.Offset, key: r.Key}
	switch {
	case says.truncate && isLater:
		c.truncatedLater = true
		return nil
	case says.truncate:
		if c.truncated == nil {
			c.truncated = map[int32]int64{}
		}
		c.truncated[r.Partition] = r.Offset
		return nil
	case isLater && !c.Keyed:
		return nil
	case isLater:
		e.kind = later
		return c.add(e)
	case c.Keyed && !says.after.IsObject():
		return c.add(e)
	case !c.Keyed && says.before.IsObject():
		e.digest = c.Columns.digest(says.before)
		if err := c.add(e); err != nil {
			return err
		}
	}
	if !says.after.IsObject() {
		return nil
	}

	e.kind = put
	if r.EarlierRules {
		e.kind = putUnderEarlierRules
	}
	e.digest = c.Columns.digest(says.after)
	e.row = spill.Span{At: notRetained, Size: int64(len(says.after.Raw))}
	if !c.retains(r.Key) {
		return c.add(e)
	}
	c.scratch = append(c.scratch[:0], says.after.Raw...)
	return c.addWith(e, c.scratch)
}
