// Package buffer holds records between the goroutine that reads a source and the one that writes to Kafka,
// and decides when they are committed.
package buffer

import (
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

const (
	// sendSegments is how many marked segments are sent ahead of their commit. They make about one of Kafka's batches.
	sendSegments = 28
	// minBytes is allowed however short memory is, so no smaller source transaction is split for lack of memory.
	minBytes = 128 << 10
	// clockStep is for how long records share their time of making. That spares the clock, and they compress better.
	clockStep = 200 * time.Microsecond
)

// Buffer is the bounded queue between one reader and one writer.
//
// The reader adds records. Wherever a commit may cut them off, it calls Mark with the checkpoint that is true at that
// place, which is usually between two source transactions. The writer takes a Batch of all the records up to the
// latest mark, with that mark's checkpoint. So records and checkpoint always agree, whenever the writer comes, and
// records beyond the last mark are never seen.
//
// A source transaction that outgrows the buffer has no mark to be cut at. Only then does WaitForRoom ask the reader
// for a checkpoint in the middle of it.
//
// The writer gets a batch when its commit is due (see Urgency), or earlier once there is enough to keep Kafka busy.
// An early batch joins an open Kafka transaction, but it too ends at a mark. So that transaction can be committed
// at any time, and never has to wait for the source.
type Buffer struct {
	memory source.Memory
	// stop ends the reader's wait for room.
	stop <-chan struct{}
	// batchDue tells the writer that a batch may be due, and roomMade the reader that one has been taken or delivered.
	batchDue, roomMade chan struct{}

	mu      sync.Mutex
	records segments
	limit   int
	// inFlight is the size of the batch that the writer has. accounted is what memory has been told of that and of
	// the records, and overBudget says that this is too much.
	inFlight, accounted int
	overBudget          bool
	now                 time.Time

	// cut is the latest mark, and checkpoint what is true there.
	cut        place
	checkpoint checkpoint.Checkpoint
	pacer      pacer

	readerWaits, closed bool
}

// Batch is some records, and the checkpoint that is true once they and all before them are committed.
type Batch struct {
	Records    format.Batches
	Checkpoint checkpoint.Checkpoint
	// Commit says that their Kafka transaction ends with them. If not, another batch comes within MaxDelay.
	Commit bool
	// Oldest is the time of the oldest change that is not committed, or zero.
	Oldest time.Time
}

// New returns a buffer of limit bytes, or of less while memory is short.
func New(limit int, memory source.Memory, stop <-chan struct{}) *Buffer {
	return &Buffer{
		limit:    limit,
		memory:   memory,
		stop:     stop,
		batchDue: make(chan struct{}, 1),
		roomMade: make(chan struct{}, 1),
	}
}

// Add encodes a change. If it reports that the buffer is full, WaitForRoom must come before the next change.
func (b *Buffer) Add(encoder *format.Encoder, change *event.Change) (full bool, err error) {
	// What is marked must get committed even while a schema registry is slow.
	if encoder.MayWait() {
		return b.AddUnlocked(change.Time, func(records *format.Batch) error {
			return encoder.Append(records, change, time.Now())
		})
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.now) > clockStep {
		b.now = time.Now()
	}
	err = encoder.Append(b.records.open(), change, b.now)
	return b.added(change.Time), err
}

// AddUnlocked is Add for the records that write appends, which stand for something that happened at some time.
// The writer is not held up while write runs.
func (b *Buffer) AddUnlocked(at time.Time, write func(*format.Batch) error) (full bool, err error) {
	encoded := newSegment()
	defer recycle(format.Batches{encoded})
	err = write(encoded)

	b.mu.Lock()
	defer b.mu.Unlock()
	encoded.MoveTail(format.Mark{}, b.records.open())
	return b.added(at), err
}

func (b *Buffer) added(at time.Time) (full bool) {
	b.pacer.noteChange(at, b.records.size() > 0)
	if b.records.seal() {
		b.account()
	}
	return b.isFull()
}

// account counts records twice, since Kafka's client will copy them.
func (b *Buffer) account() {
	held := 2 * (b.records.fullBytes + b.inFlight)
	b.overBudget = b.memory.Add(held-b.accounted) < 0
	b.accounted = held
}

func (b *Buffer) isFull() bool {
	shortOfMemory := b.overBudget && b.records.fullBytes >= minBytes
	return b.records.size() >= b.limit || shortOfMemory
}

// WaitForRoom waits while the buffer is full. If nothing else can make room, it marks the buffer's end with the
// checkpoint that here returns, which must be true of all that has been added.
func (b *Buffer) WaitForRoom(here func() checkpoint.Checkpoint) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.isFull() {
		// The delivery of a batch in flight frees memory, but does nothing for a buffer that is at its own limit.
		deliveryHelps := b.inFlight > 0 && b.records.size() < b.limit
		if !b.hasMarkedRecords() && !deliveryHelps {
			b.cut = b.records.end()
			b.checkpoint = here()
			b.raise(Soon)
		}
		if !b.awaitWriter() {
			return context.Canceled
		}
	}
	return nil
}

// awaitWriter releases the lock until the writer has made some room. It returns false if the reader is to stop.
func (b *Buffer) awaitWriter() (mayGoOn bool) {
	b.readerWaits = true
	signal(b.batchDue)
	b.mu.Unlock()
	select {
	case <-b.roomMade:
		mayGoOn = true
	case <-b.stop:
	}
	b.mu.Lock()
	b.readerWaits = false
	return mayGoOn
}

func (b *Buffer) hasMarkedRecords() bool { return b.cut != place{} }

// Mark says that a checkpoint is true once all that has been added is committed.
// If there are records, the urgency is at least Soon.
func (b *Buffer) Mark(cp checkpoint.Checkpoint, urgency Urgency) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.checkpoint = cp
	b.cut = b.records.end()
	if b.hasMarkedRecords() {
		urgency = max(urgency, Soon)
	}
	b.raise(urgency)
	if b.cut.segment >= sendSegments {
		signal(b.batchDue)
	}
}

// Hurry says that nothing more is about to join the marked records, so they need not wait.
func (b *Buffer) Hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pacer.urgency == Soon {
		b.raise(Promptly)
	}
}

func (b *Buffer) raise(urgency Urgency) {
	if b.pacer.raise(urgency) {
		signal(b.batchDue)
	}
}

// Close says that the reader has ended. What it added after its last mark is dropped.
func (b *Buffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	signal(b.batchDue)
}

// Memory returns the budget that the buffer draws on.
func (b *Buffer) Memory() source.Memory { return b.memory }

// Limit returns how many bytes the buffer may hold.
func (b *Buffer) Limit() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit
}

// SetLimit changes that.
func (b *Buffer) SetLimit(limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
}

// Next waits until a batch is due, which the writer must then give to Delivered.
// It is not ok once the buffer is closed and nothing is marked.
func (b *Buffer) Next() (batch Batch, ok bool) {
	for {
		b.mu.Lock()
		marked, closed := b.pacer.urgency > unmarked, b.closed
		wait := time.Until(b.pacer.due())
		commit := closed || wait <= 0
		sendAhead := b.cut.segment >= sendSegments || b.readerWaits && b.hasMarkedRecords()
		if marked && (commit || sendAhead) {
			defer b.mu.Unlock()
			return b.take(commit), true
		}
		b.mu.Unlock()

		if closed {
			return Batch{}, false
		}
		var timeout <-chan time.Time
		if marked {
			timeout = time.After(wait)
		}
		select {
		case <-b.batchDue:
		case <-timeout:
		}
	}
}

func (b *Buffer) take(commit bool) Batch {
	batch := Batch{Records: b.records.takeUpTo(b.cut), Checkpoint: b.checkpoint, Commit: commit, Oldest: b.pacer.oldest}
	b.cut = place{}
	b.inFlight = batch.Records.Size()
	if commit {
		b.pacer.noteCommit(b.records.size() > 0)
	}
	signal(b.roomMade)
	return batch
}

// Delivered takes back a batch's memory. It returns the time of the oldest change that is still to be committed,
// which is zero if there is none, and whether the reader is still at work.
func (b *Buffer) Delivered(batch Batch) (oldest time.Time, open bool) {
	recycle(batch.Records)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight = 0
	b.account()
	signal(b.roomMade)
	return b.pacer.oldest, !b.closed
}

// signal wakes the receiver of a channel with room for one, now or at its next wait.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
