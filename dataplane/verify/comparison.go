// Package verify compares a table with what its topic's records add up to, while writes go on.
//
// The table is read first, under one snapshot or in chunks under several. The first snapshot is the point of
// comparison. The topic is read afterwards, and holds changes from after the point. Those are told apart by their
// transactions. A key that has one is never called wrong: the stream has sent it again since.
package verify

import (
	"encoding/binary"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

// Point is where the table's first snapshot stands among the topic's records. The zero Point is after every record.
type Point struct {
	// Precedes reports whether the record with an id, and of a source transaction, is from after the point.
	Precedes func(id []byte, txID string) bool
	// TxIDField is the member of a record's source block that names its transaction.
	TxIDField string
}

func (p Point) precedes(r Record, parts content) bool {
	if p.Precedes == nil {
		return false
	}
	if r.Flat {
		return p.Precedes(r.ID, string(r.TxID))
	}
	return p.Precedes(r.ID, parts.source.Get(p.TxIDField).Raw)
}

// Retention says which whole rows a comparison keeps on disk, so that corrections can be made from them.
// The zero Retention keeps none.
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
	e := entry{
		kind:   inTable,
		digest: c.Columns.digest(gjson.ParseBytes(after)),
		key:    key,
		row:    spill.Span{At: notRetained, Size: int64(len(after))},
	}
	if !c.retains(key) {
		return c.add(e)
	}
	c.scratch = event.AppendRow(c.scratch[:0], row)
	return c.addRetained(e, c.scratch)
}

func (c *Comparison) retains(key []byte) bool {
	keys := c.Retention.Keys
	return c.retained.Size() < c.Retention.Bytes && (keys == nil || keys.MayHave(key))
}

// addRetained adds an entry, and keeps its whole row on disk.
func (c *Comparison) addRetained(e entry, row []byte) error {
	span, err := c.retained.Append(row)
	if err != nil {
		return fmt.Errorf("retain row: %w", err)
	}
	e.row = span
	return c.add(e)
}

func (c *Comparison) add(e entry) error {
	if !c.Keyed {
		e.key = binary.LittleEndian.AppendUint64(nil, e.digest)
	}
	return c.spool.add(e)
}

// AddRecord takes the topic's next record.
func (c *Comparison) AddRecord(r Record) error {
	parts := r.content()
	isLater := c.Point.precedes(r, parts)
	e := entry{kind: removed, partition: r.Partition, offset: r.Offset, key: r.Key}
	switch {
	case parts.truncate && isLater:
		c.truncatedLater = true
		return nil
	case parts.truncate:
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
	case c.Keyed && !parts.after.IsObject():
		return c.add(e)
	case !c.Keyed && parts.before.IsObject():
		e.digest = c.Columns.digest(parts.before)
		if err := c.add(e); err != nil {
			return err
		}
	}
	if !parts.after.IsObject() {
		return nil
	}

	e.kind = put
	if r.EarlierRules {
		e.kind = putUnderEarlierRules
	}
	e.digest = c.Columns.digest(parts.after)
	e.row = spill.Span{At: notRetained, Size: int64(len(parts.after.Raw))}
	if !c.retains(r.Key) {
		return c.add(e)
	}
	c.scratch = append(c.scratch[:0], parts.after.Raw...)
	return c.addRetained(e, c.scratch)
}
