package relay

import (
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// urgency says how soon what is marked in an outbox gets committed.
type urgency int

const (
	nothing    urgency = iota
	eventually         // just a position: idleInterval after the last commit
	soon               // more is probably coming: within maxDelay
	promptly           // the source has gone quiet: minInterval after the last commit
	atOnce             // the reader is waiting
)

const (
	// minInterval keeps a trickle from becoming one Kafka transaction per row, which stores many times the bytes.
	minInterval  = 25 * time.Millisecond
	maxDelay     = 100 * time.Millisecond
	idleInterval = 5 * time.Second
)

// batches is shared, so that a quiet connector holds no buffer.
var batches = sync.Pool{New: func() any { return new(format.Batch) }}

// outbox is the bounded buffer between the one goroutine that reads the source and the one that
// commits to Kafka. The reader adds records, and marks the places at which a commit may cut them
// off, each with the checkpoint that is true there. The committer takes up to the latest mark.
type outbox struct {
	stop <-chan struct{} // ends the reader's wait for room
	wake chan struct{}   // tells the committer that urgency has risen
	room chan struct{}   // tells the reader that a parcel has been taken

	mu             sync.Mutex
	limit          int
	batch          *format.Batch // nil while empty
	oldest, newest time.Time     // of the changes in batch
	cut            format.Mark
	checkpoint     checkpoint
	urgency        urgency
	soonSince      time.Time
	lastCommit     time.Time
	closed         bool
}

// parcel is one Kafka transaction.
type parcel struct {
	batch      *format.Batch
	checkpoint checkpoint
	oldest     time.Time
}

func newOutbox(limit int, stop <-chan struct{}) *outbox {
	return &outbox{limit: limit, stop: stop, wake: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

// add encodes a change, and reports whether the outbox is full.
func (o *outbox) add(encoder *format.Encoder, change *event.Change) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open(change.Time)
	err := encoder.Append(o.batch, change, time.Now())
	return o.batch.Size() >= o.limit, err
}

// put is add for records that write appends.
func (o *outbox) put(write func(*format.Batch)) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open(time.Now())
	write(o.batch)
	return o.batch.Size() >= o.limit
}

func (o *outbox) open(at time.Time) {
	if o.newest = at; o.batch == nil {
		o.batch, o.oldest = batches.Get().(*format.Batch), at
	}
}

// relieve waits while the outbox is full. If no earlier mark can make room, it marks its end with the checkpoint that here returns.
func (o *outbox) relieve(here func() checkpoint) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.batch != nil && o.batch.Size() >= o.limit {
		if o.cut == (format.Mark{}) {
			o.cut, o.checkpoint = o.batch.End(), here()
		}
		o.raise(atOnce)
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
	defer o.mu.Lock()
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
	o.checkpoint = cp
	if o.batch != nil {
		o.cut, u = o.batch.End(), max(u, soon)
	}
	o.raise(u)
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
		if marked && (closed || wait <= 0) {
			defer o.mu.Unlock()
			return o.take(), true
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
	case eventually:
		return o.lastCommit.Add(idleInterval)
	case soon:
		return o.soonSince.Add(maxDelay)
	case promptly:
		return o.lastCommit.Add(minInterval)
	default:
		return time.Time{}
	}
}

func (o *outbox) take() parcel {
	p := parcel{batch: &format.Batch{}, checkpoint: o.checkpoint, oldest: o.oldest}
	if o.cut != (format.Mark{}) {
		p.batch, o.batch, o.oldest = o.batch, nil, time.Time{}
		if o.cut != p.batch.End() {
			o.batch, o.oldest = batches.Get().(*format.Batch), o.newest
			p.batch.MoveTail(o.cut, o.batch)
		}
	}
	o.cut, o.urgency, o.lastCommit = format.Mark{}, nothing, time.Now()
	signal(o.room)
	return p
}

// delivered takes back a committed parcel's memory. It returns the time of the oldest change still
// here, if any, and whether the reader is still at work.
func (o *outbox) delivered(p parcel) (oldest time.Time, open bool) {
	if len(p.batch.Records) > 0 {
		p.batch.Truncate(format.Mark{})
		batches.Put(p.batch)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.oldest, !o.closed
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
