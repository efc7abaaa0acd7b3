// Package verify compares a table, as one snapshot sees it, with what its topic's records add up to.
//
// The topic is read afterwards, and holds changes that the snapshot did not see. Those are told
// apart by their transactions and left out, so both sides stand at one point while writes go on.
package verify

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// Point is where a snapshot stands in the stream.
type Point struct {
	// Position is beyond every transaction that the snapshot sees.
	Position uint64
	// Epoch is the one in whose log Position is.
	Epoch int64
	// Misses reports whether a recent transaction is hidden from the snapshot.
	Misses func(xid uint32) bool
}

// Record is one record of the topic.
type Record struct {
	Partition int32
	Offset    int64
	// Value is JSON. TxID is for one that has no envelope.
	Key, Value, ID, TxID []byte
}

// Fault is how a key is wrong.
type Fault int

// The faults.
const (
	Missing Fault = iota
	Extra
	Different
)

// Comparison takes all of a table's rows, then all of its topic's records in order, and then ends with Finish.
type Comparison struct {
	point Point
	keyed bool
	// Flat says that values are rows, and not envelopes.
	Flat  bool
	spool spool
	rows  int64

	// columns gives an id for each name that a member of a row may have, and 0 for those that no longer count.
	columns map[string]int16
	// truncated gives the offset of each partition's last truncate before the point.
	truncated      map[int32]int64
	truncatedLater bool
}

// New takes the ids of the columns that are compared, by name. If the table is not keyed, whole rows stand for keys.
func New(point Point, columns map[string]int16, keyed bool) *Comparison {
	return &Comparison{point: point, keyed: keyed, columns: columns, truncated: map[int32]int64{}, spool: spool{seed: maphash.MakeSeed()}}
}

// Close frees the disk that it has taken.
func (c *Comparison) Close() { c.spool.close() }

// Formerly says that older records call a column by another name, or with the id 0, that a name is no column. It comes after the last AddRow.
func (c *Comparison) Formerly(name string, id int16) {
	if _, current := c.columns[name]; current {
		return
	}
	c.columns[name] = 0
	for _, compared := range c.columns {
		if compared == id {
			c.columns[name] = id
		}
	}
}

// digest is the same for a row from before a column was added, renamed or dropped.
func (c *Comparison) digest(row gjson.Result) (sum uint64) {
	row.ForEach(func(name, value gjson.Result) bool {
		if id, known := c.columns[name.Str]; value.Type != gjson.Null && (!known || id != 0) {
			sum += maphash.Comparable(c.spool.seed, struct {
				id   int16
				text string
			}{id, value.Raw})
		}
		return true
	})
	return sum
}

// AddRow takes a row's key and its "after" as a record would have them.
func (c *Comparison) AddRow(key, row []byte) error {
	c.rows++
	return c.add(entry{kind: inTable, digest: c.digest(gjson.ParseBytes(row)), key: key})
}

func (c *Comparison) add(e entry) error {
	if !c.keyed {
		e.key = binary.LittleEndian.AppendUint64(nil, e.digest)
	}
	return c.spool.add(e)
}

// AddRecord takes a record. One that Headgate did not write, or wrote in an earlier epoch, counts as from before the point.
func (c *Comparison) AddRecord(r Record) error {
	var before, after, op, xid gjson.Result
	if c.Flat {
		after, xid = connectors.Payload(r.Value), gjson.ParseBytes(r.TxID)
		if after.Get(connectors.DeletedField).Str == "true" {
			after = gjson.Result{}
		}
		r.Value = nil
	}
	connectors.Payload(r.Value).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "before":
			before = value
		case "after":
			after = value
		case "source":
			xid = value.Get("txId")
		case "op":
			op = value
		}
		return !op.Exists() || !after.Exists()
	})
	position, copied, ours := format.ParseID(r.ID, c.point.Epoch)
	isLater := ours && (position > c.point.Position || !copied && position == c.point.Position || xid.Uint() != 0 && c.point.Misses(uint32(xid.Uint())))

	e := entry{kind: removed, partition: r.Partition, offset: r.Offset, key: r.Key}
	switch {
	case op.Str == "t" && isLater:
		c.truncatedLater = true
		return nil
	case op.Str == "t":
		c.truncated[r.Partition] = r.Offset
		return nil
	case isLater && !c.keyed:
		return nil
	case isLater:
		e.kind = later
		return c.add(e)
	case !c.keyed && before.IsObject():
		e.digest = c.digest(before)
		if err := c.add(e); err != nil {
			return err
		}
	}
	if after.IsObject() {
		e.kind, e.digest = put, c.digest(after)
	} else if !c.keyed {
		return nil
	}
	return c.add(e)
}

// Truncated reports whether a partition has a truncate, which makes all before it of no account.
func (c *Comparison) Truncated(partition int32) bool {
	_, truncated := c.truncated[partition]
	return truncated
}

// keyState is one key at the point. For a table without a key, the counts are of equal rows.
type keyState struct {
	inTable, inTopic         int64
	tableDigest, topicDigest uint64
	partition                int32
	changedLater             bool
}

// Finish passes on each key that is wrong, and counts them all. If expired, the topic has lost its
// beginning. It also reports whether any key belongs to several rows, of which nothing can be said.
func (c *Comparison) Finish(expired bool, wrong func(fault Fault, key string, partition int32)) (counts connectors.Counts, ambiguous bool, err error) {
	counts.Rows = c.rows
	for i := range buckets {
		keys := map[string]*keyState{}
		if err := c.spool.read(i, func(e entry) {
			if keys[string(e.key)] == nil {
				keys[string(e.key)] = &keyState{}
			}
			c.fold(keys[string(e.key)], e)
		}); err != nil {
			return counts, false, err
		}
		for key, k := range keys {
			fault, count, n := Different, &counts.Different, int64(1)
			switch {
			case c.keyed && k.inTable > 1:
				ambiguous, counts.Unjudged = true, counts.Unjudged+k.inTable
				continue
			case k.inTable > k.inTopic:
				fault, count, n = Missing, &counts.Missing, k.inTable-k.inTopic
			case k.inTable < k.inTopic:
				fault, count, n = Extra, &counts.Extra, k.inTopic-k.inTable
			case k.inTable == 0 || k.tableDigest == k.topicDigest:
				continue
			}
			switch {
			case k.changedLater || c.truncatedLater:
				// Its record at the point may hold a value that was looked up afterwards, or may have been compacted away.
				counts.Superseded += n
			case fault == Missing && expired:
				counts.Unjudged += n
			default:
				*count += n
				wrong(fault, key, k.partition)
			}
		}
	}
	return counts, ambiguous, nil
}

func (c *Comparison) fold(k *keyState, e entry) {
	switch truncate, truncated := c.truncated[e.partition]; {
	case e.kind == inTable:
		k.inTable, k.tableDigest = k.inTable+1, e.digest
	case e.kind == later:
		k.changedLater = true
	case k.changedLater || truncated && e.offset < truncate:
	case c.keyed && e.kind == put:
		k.inTopic, k.topicDigest, k.partition = 1, e.digest, e.partition
	case c.keyed:
		k.inTopic = 0
	case e.kind == put:
		k.inTopic, k.topicDigest = k.inTopic+1, e.digest
	default:
		k.inTopic--
	}
}
