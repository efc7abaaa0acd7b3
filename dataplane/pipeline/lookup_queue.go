package pipeline

import (
	"encoding/gob"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

// queued is one call to a replication.Handler. Just one of its pointers is set. Its exported fields outlast a stay on disk.
type queued struct {
	Begin     *replication.Transaction
	Change    *event.Change
	Message   *event.Message
	Partition *queuedPartition
	Commit    *queuedCommit

	// Serial numbers the changes. Shape indexes callQueue.shapes while the change is on disk.
	Serial uint64
	Shape  int
	// Lacking says that the change's unchanged large values have yet to be looked up.
	Lacking bool
	Bytes   int

	shape *largeShape
	found *foundRow
}

type queuedPartition struct{ Table, Leaf uint32 }

type queuedCommit struct {
	End     pglogrepl.LSN
	XID     uint32
	Changed bool
}

// callQueue is first in, first out. Its front is in memory, and whatever does not fit there waits on disk.
type callQueue struct {
	// limit bounds the front's bytes.
	limit      int
	front      []*queued
	frontBytes int

	disk    spill.File
	writer  *gob.Encoder
	reader  *gob.Decoder
	spilled int
	shapes  []*largeShape
}

func (q *callQueue) isEmpty() bool { return len(q.front)+q.spilled == 0 }

func (q *callQueue) push(call *queued) error {
	const overhead = 256
	call.Bytes += overhead
	if q.spilled == 0 && q.frontBytes < q.limit {
		q.front = append(q.front, call)
		q.frontBytes += call.Bytes
		return nil
	}
	if q.writer == nil {
		q.writer, q.reader = gob.NewEncoder(&q.disk), gob.NewDecoder(&q.disk)
	}
	if call.Change != nil {
		call.Shape = slices.Index(q.shapes, call.shape)
		if call.Shape < 0 {
			call.Shape = len(q.shapes)
			q.shapes = append(q.shapes, call.shape)
		}
		call.Change.Table = nil
	}
	q.spilled++
	return q.writer.Encode(call)
}

// first returns the next call of a queue that is not empty.
func (q *callQueue) first() (*queued, error) {
	if len(q.front) > 0 {
		return q.front[0], nil
	}
	for ; q.spilled > 0 && q.frontBytes < q.limit; q.spilled-- {
		call := &queued{}
		if err := q.reader.Decode(call); err != nil {
			return nil, err
		}
		if call.Change != nil {
			call.shape = q.shapes[call.Shape]
			call.Change.Table = call.shape.Source
		}
		q.front = append(q.front, call)
		q.frontBytes += call.Bytes
	}
	if q.spilled == 0 {
		q.closeDisk()
	}
	return q.front[0], nil
}

func (q *callQueue) dropFirst() {
	q.frontBytes -= q.front[0].Bytes
	q.front[0] = nil
	q.front = q.front[1:]
}

func (q *callQueue) closeDisk() {
	q.disk.Close()
	q.writer, q.reader, q.shapes = nil, nil, nil
}
