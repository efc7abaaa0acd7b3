package toast

import (
	"encoding/gob"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

// call is one call to a replication.Handler. Just one of its first five fields is set.
type call struct {
	begin     *replication.Transaction
	change    *event.Change
	message   *event.Message
	partition *queuedPartition
	commit    *queuedCommit
	bytes     int

	// The rest is for a change. serial numbers those that have been queued, from 1.
	serial uint64
	shape  *shape
	// needsLookUp says that the values that it lacks have yet to be looked up, and found is the result.
	needsLookUp bool
	found       *foundRow
}

type queuedPartition struct{ Table, Partition uint32 }

type queuedCommit struct {
	End     pglogrepl.LSN
	XID     uint32
	Changed bool
}

// callOverhead is about what a call takes beside its rows.
const callOverhead = 384

// callQueue is first in, first out. Its front is in memory, and whatever does not fit there waits on disk.
type callQueue struct {
	// limit bounds the front's bytes.
	limit      int
	front      []*call
	frontBytes int

	disk    spill.File
	writer  *gob.Encoder
	reader  *gob.Decoder
	spilled int
	// shapes has those of the changes on disk.
	shapes []*shape
}

func (q *callQueue) isEmpty() bool { return len(q.front)+q.spilled == 0 }

func (q *callQueue) push(c *call) error {
	c.bytes += callOverhead
	if q.spilled == 0 && q.frontBytes < q.limit {
		q.addToFront(c)
		return nil
	}
	if q.writer == nil {
		q.writer = gob.NewEncoder(&q.disk)
		q.reader = gob.NewDecoder(&q.disk)
	}
	q.spilled++
	if err := q.writer.Encode(q.toDisk(c)); err != nil {
		return fmt.Errorf("spill look-up queue: %w", err)
	}
	return nil
}

func (q *callQueue) addToFront(c *call) {
	q.front = append(q.front, c)
	q.frontBytes += c.bytes
}

// first returns the next call of a queue that is not empty.
func (q *callQueue) first() (*call, error) {
	if len(q.front) > 0 {
		return q.front[0], nil
	}
	for ; q.spilled > 0 && q.frontBytes < q.limit; q.spilled-- {
		var spilled spilledCall
		if err := q.reader.Decode(&spilled); err != nil {
			return nil, fmt.Errorf("read look-up queue: %w", err)
		}
		q.addToFront(q.fromDisk(&spilled))
	}
	if q.spilled == 0 {
		q.closeDisk()
	}
	return q.front[0], nil
}

func (q *callQueue) dropFirst() {
	q.frontBytes -= q.front[0].bytes
	q.front[0] = nil
	q.front = q.front[1:]
}

func (q *callQueue) closeDisk() {
	q.disk.Close()
	q.writer = nil
	q.reader = nil
	q.shapes = nil
}

// spilledCall is a call as the disk has it.
type spilledCall struct {
	Begin     *replication.Transaction
	Partition *queuedPartition
	Commit    *queuedCommit
	Bytes     int

	// Origin is set for a change and for a message, which has no Op.
	Origin *replication.Origin
	Time   time.Time

	Op            event.Op
	Before, After event.Row
	WholeBefore   bool
	Serial        uint64
	// Shape indexes the queue's shapes.
	Shape       int
	NeedsLookUp bool

	Transactional bool
	Prefix        string
	Content       []byte
}

func (q *callQueue) toDisk(c *call) *spilledCall {
	spilled := &spilledCall{Begin: c.begin, Partition: c.partition, Commit: c.commit, Bytes: c.bytes}
	if m := c.message; m != nil {
		spilled.Origin = replication.OriginOf(&m.Change)
		spilled.Time = m.Change.Time
		spilled.Transactional = m.Transactional
		spilled.Prefix = m.Prefix
		spilled.Content = m.Content
	}
	if change := c.change; change != nil {
		spilled.Origin = replication.OriginOf(change)
		spilled.Time = change.Time
		spilled.Op = change.Op
		spilled.Before = change.Before
		spilled.After = change.After
		spilled.WholeBefore = change.WholeBefore
		spilled.Serial = c.serial
		spilled.NeedsLookUp = c.needsLookUp
		if !slices.Contains(q.shapes, c.shape) {
			q.shapes = append(q.shapes, c.shape)
		}
		spilled.Shape = slices.Index(q.shapes, c.shape)
	}
	return spilled
}

func (q *callQueue) fromDisk(spilled *spilledCall) *call {
	c := &call{begin: spilled.Begin, partition: spilled.Partition, commit: spilled.Commit, bytes: spilled.Bytes}
	if spilled.Origin == nil {
		return c
	}
	position := replication.Position(spilled.Origin.Commit)
	change := event.Change{Position: position, Origin: spilled.Origin, Time: spilled.Time}
	if spilled.Op == 0 {
		c.message = &event.Message{
			Change: change, Transactional: spilled.Transactional, Prefix: spilled.Prefix, Content: spilled.Content,
		}
		return c
	}
	c.serial = spilled.Serial
	c.shape = q.shapes[spilled.Shape]
	c.needsLookUp = spilled.NeedsLookUp
	change.Table = c.shape.columns
	change.Op = spilled.Op
	change.Before = spilled.Before
	change.After = spilled.After
	change.WholeBefore = spilled.WholeBefore
	c.change = &change
	return c
}
