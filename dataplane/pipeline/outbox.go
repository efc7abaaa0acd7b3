package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/quota"
)

// urgency says how soon what is marked in an outbox gets committed.
type urgency int

const (
	nothing    urgency = iota
	eventually         // just a position: idleInterval after the last commit
	soon               // more is probably coming: within maxDelay
	promptly           // the source has gone quiet: minInterval after the last commit
)

const (
	// minInterval keeps a trickle from becoming one Kafka transaction per row, which stores many times the bytes.
	minInterval = 25 * time.Millisecond
	// A broker can take 20 ms to begin a transaction after the last. So changes that are late anyway may wait
	// beyond maxDelay, up to a tenth of their age and to backlogDelay.
	maxDelay     = 100 * time.Millisecond
	backlogDelay = 500 * time.Millisecond
	idleInterval = 5 * time.Second

	// sendSegments is how many marked segments are sent ahead of their commit. They make about one of Kafka's batches.
	sendSegments = 28
	// leastBuffer is had however short memory is, so no smaller source transaction is split for that.
	leastBuffer = 128 << 10
	// clockStep is for how long records share their time of making. That spares the clock, and they compress better.
	clockStep = 200 * time.Microsecond
)

// outbox is the bounded buffer between the one goroutine that reads the source and the one that
// writes to Kafka. The reader adds records, and marks the places at which a commit may cut them
// off, each with the checkpoint that is true there. The writer takes up to the latest mark.
type outbox struct {
	stop   <-chan struct{} // ends the reader's wait for room
	wake   chan struct{}   // tells the writer that a parcel may be due
	room   chan struct{}   // tells the reader that a parcel has been taken or delivered
	memory *quota.Holding

	mu      sync.Mutex
	records segments
	limit   int
	// held is what memory has been told of the records and of the parcel that is away. short says that it is too much.
	held, away     int
	short          bool
	now            time.Time
	oldest, newest time.Time // of the changes that no commit has been asked for
	cut            place
	checkpoint     checkpoint
	urgency        urgency
	soonSince      time.Time
	lastCommit     time.Time
	// waiting says that the reader waits for what is marked to go.
	waiting, closed bool
}

// parcel is records, and the checkpoint that is true once they and all before them are in Kafka.
type parcel struct {
	records    format.Batches
	checkpoint checkpoint
	// commit says that their Kafka transaction ends with them. If not, another parcel comes within backlogDelay.
	commit bool
	oldest time.Time
}

func newOutbox(limit int, memory *quota.Holding, stop <-chan struct{}) *outbox {
	return &outbox{limit: limit, memory: memory, stop: stop, wake: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

// add encodes a change, and reports whether the outbox is full.
func (o *outbox) add(encoder *format.Encoder, change *event.Change) (bool, error) {
	if encoder.MayWait() {
		return o.addUnlocked(encoder, change)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.now) > clockStep {
		o.now = time.Now()
	}
	err := encoder.Append(o.records.open(), change, o.now)
	return o.added(change.Time), err
}

// addUnlocked encodes without holding the lock, so that what is marked can be committed while a schema registry is slow.
func (o *outbox) addUnlocked(encoder *format.Encoder, change *event.Change) (bool, error) {
	encoded := spareSegments.Get().(*format.Batch)
	defer recycle(format.Batches{encoded})
	err := encoder.Append(encoded, change, time.Now())

	o.mu.Lock()
	defer o.mu.Unlock()
	encoded.MoveTail(format.Mark{}, o.records.open())
	return o.added(change.Time), err
}

// put is add for records that write appends.
func (o *outbox) put(write func(*format.Batch)) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	write(o.records.open())
	return o.added(time.Now())
}

func (o *outbox) added(at time.Time) (full bool) {
	if o.newest = at; o.oldest.IsZero() && o.records.size() > 0 {
		o.oldest = at
	}
	if o.records.seal() {
		o.account()
	}
	return o.isFull()
}

// account counts records twice, since Kafka's client will copy them.
func (o *outbox) account() {
	held := 2 * (o.records.fullBytes + o.away)
	o.short, o.held = o.memory.Add(held-o.held) < 0, held
}

func (o *outbox) isFull() bool {
	return o.records.size() >= o.limit || o.short && o.records.fullBytes >= leastBuffer
}

// relieve waits while the outbox is full. If nothing else can make room, it marks its end with the checkpoint that here returns.
func (o *outbox) relieve(here func() checkpoint) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.isFull() {
		if o.cut == (place{}) && (o.away == 0 || o.records.size() >= o.limit) {
			o.cut, o.checkpoint = o.records.end(), here()
			o.raise(soon)
		}
		o.waiting = true
		signal(o.wake)
		if !o.awaitRoom() {
			return context.Canceled
		}
	}
	return nil
}

func (o *outbox) size() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.limit
}

func (o *outbox) awaitRoom() bool {
	o.mu.Unlock()
	defer func() {
		o.mu.Lock()
		o.waiting = false
	}()
	select {
	case <-o.room:
		return true
	case <-o.stop:
		return false
	}
}

// mark says that cp is true once all that has been added is in Kafka. Records make it at least soon.
func (o *outbox) mark(cp checkpoint, u urgency) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.checkpoint, o.cut = cp, o.records.end(); o.cut != (place{}) {
		u = max(u, soon)
	}
	if o.raise(u); o.cut.full >= sendSegments {
		signal(o.wake)
	}
}

func (o *outbox) resize(limit int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.limit = limit
}

// hurry says that nothing more is about to join the marked records.
func (o *outbox) hurry() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.urgency == soon {
		o.raise(promptly)
	}
}

// close says that the reader has ended. What it added after its last mark is dropped.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	signal(o.wake)
}

func (o *outbox) raise(u urgency) {
	if u > o.urgency {
		o.urgency, o.soonSince = u, time.Now()
		signal(o.wake)
	}
}

// next waits until a parcel is due. It returns false once the outbox is closed and nothing is marked.
func (o *outbox) next() (parcel, bool) {
	for {
		o.mu.Lock()
		marked, closed, wait := o.urgency > nothing, o.closed, time.Until(o.due())
		if commit := closed || wait <= 0; marked && (commit || o.cut.full >= sendSegments || o.waiting && o.cut != (place{})) {
			defer o.mu.Unlock()
			return o.take(commit), true
		}
		o.mu.Unlock()
		if closed {
			return parcel{}, false
		}
		var timeout <-chan time.Time
		if marked {
			timeout = time.After(wait)
		}
		select {
		case <-o.wake:
		case <-timeout:
		}
	}
}

func (o *outbox) due() time.Time {
	switch o.urgency {
	case soon:
		if o.oldest.IsZero() { // a mark without records, so newest is that of an earlier commit
			return o.soonSince.Add(maxDelay)
		}
		return o.soonSince.Add(min(max(maxDelay, o.soonSince.Sub(o.newest)/10), backlogDelay))
	case promptly:
		return o.lastCommit.Add(minInterval)
	default:
		return o.lastCommit.Add(idleInterval)
	}
}

func (o *outbox) take(commit bool) parcel {
	p := parcel{o.records.takeUpTo(o.cut), o.checkpoint, commit, o.oldest}
	o.cut, o.away = place{}, p.records.Size()
	if commit {
		o.urgency, o.lastCommit = nothing, time.Now()
		if o.records.size() == 0 {
			o.oldest = time.Time{}
		} else {
			o.oldest = o.newest
		}
	}
	signal(o.room)
	return p
}

// delivered takes back a parcel's memory. It returns the time of the oldest change that is not committed, if any,
// and whether the reader is still at work.
func (o *outbox) delivered(p parcel) (oldest time.Time, open bool) {
	recycle(p.records)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.away = 0
	o.account()
	signal(o.room)
	return o.oldest, !o.closed
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
