package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/internal/source"
)

const (
	// lookUpBytes bounds the queue, which gets a fifth, and the values that have been looked up and not yet sent, but for one row's.
	lookUpBytes = 10 << 20
	// The queue is emptied when it is full, or at a commit this old, or when the source goes quiet.
	queueDelay = 50 * time.Millisecond
)

// filler is a postgres.Handler before a follower. It looks up the large values that an update did
// not change and the source therefore did not send. To do that in batches, it queues all that
// follows such an update.
//
// What it finds may be newer than the update, but then the change that made it follows. If the row
// is gone or the value has become null, a change follows too, and the value stays not sent.
type filler struct {
	*follower
	ctx     context.Context
	session *session
	// from spares us the look-ups for what is replayed.
	from pglogrepl.LSN

	projections map[uint32]*transform.Projection
	queue       []queued
	queuedAt    time.Time
	bytes       int
	found       int
	allotted    allotment
	// waitingSince is zero unless the last look-up has had to wait.
	waitingSince time.Time
	// ahead, unless it is 0, is where a look-up has seen a change that the stream has yet to bring.
	ahead pglogrepl.LSN
}

// queued is a change, or else another call to the follower.
type queued struct {
	change *event.Change
	// lacking is set until the change's values have been looked up.
	lacking *transform.Projection
	found   int
	call    func() error
}

func (f *filler) later(call func() error, size int) error {
	const overhead = 128
	f.queue, f.bytes = append(f.queue, queued{call: call}), f.bytes+size+overhead
	return f.flushIfLarge()
}

func (f *filler) flushIfLarge() error {
	if f.bytes < f.allotted.bytes/5 {
		return nil
	}
	return f.flush()
}

func (f *filler) Begin(txn postgres.Transaction) error {
	if len(f.queue) == 0 {
		return f.follower.Begin(txn)
	}
	return f.later(func() error { return f.follower.Begin(txn) }, 0)
}

func (f *filler) Commit(end pglogrepl.LSN, changed bool) error {
	if len(f.queue) > 0 && time.Since(f.queuedAt) < queueDelay {
		return f.later(func() error { return f.follower.Commit(end, changed) }, 0)
	}
	if err := f.flush(); err != nil {
		return err
	}
	return f.follower.Commit(end, changed)
}

func (f *filler) Message(m *event.Message) error {
	if len(f.queue) == 0 {
		return f.follower.Message(m)
	}
	m.Content = slices.Clone(m.Content)
	return f.later(func() error { return f.follower.Message(m) }, len(m.Content))
}

func (f *filler) Partition(table, leaf uint32) error {
	if len(f.queue) == 0 {
		return f.follower.Partition(table, leaf)
	}
	return f.later(func() error { return f.follower.Partition(table, leaf) }, 0)
}

func (f *filler) Progress(position pglogrepl.LSN, urgent bool) error {
	if err := f.flush(); err != nil {
		return err
	}
	return f.follower.Progress(position, urgent)
}

func (f *filler) Change(c *event.Change) error {
	lacking := f.lacks(c)
	if len(f.queue) == 0 {
		if lacking == nil {
			return f.follower.Change(c)
		}
		f.queuedAt = time.Now()
		f.allotted.renew(f.out, lookUpBytes)
	}
	kept, before, after := *c, 0, 0
	kept.Before, before = c.Before.Clone()
	kept.After, after = c.After.Clone()
	f.queue, f.bytes = append(f.queue, queued{change: &kept, lacking: lacking}), f.bytes+before+after
	return f.flushIfLarge()
}

// lacks returns the projection of a change's shape if the change lacks a value that its record should have.
func (f *filler) lacks(c *event.Change) *transform.Projection {
	for i := range c.After {
		if c.After[i].Form != event.NotSent {
			continue
		}
		commit := pglogrepl.LSN(c.Position.Commit)
		r, p := f.route(c.Table.ID), f.projections[c.Table.ID]
		if r == nil || commit < f.from || !r.sends(commit) {
			return nil
		}
		if p == nil || p.Source != c.Table {
			p = transform.NewProjection(r.rules(nil), c.Table)
			f.projections[c.Table.ID] = p
		}
		if p.Needs(i) && p.Lacks == "" && len(p.Identity) > 0 {
			return p
		}
	}
	return nil
}

func (f *filler) flush() (err error) {
	if len(f.queue) == 0 {
		return nil
	}
	defer f.allotted.renew(f.out, 0)
	for i := 0; i < len(f.queue) && err == nil; i++ {
		q := &f.queue[i]
		for q.lacking != nil && err == nil {
			err = f.lookUp(f.queue[i:])
		}
		switch {
		case err != nil:
		case q.call != nil:
			err = q.call()
		default:
			err = f.follower.Change(q.change)
		}
		f.found, *q = f.found-q.found, queued{}
	}
	f.queue, f.bytes = nil, 0
	return err
}

var (
	errUnseen = errors.New("a streamed transaction is not visible yet")
	errEnough = errors.New("enough has been read")
)

// lookUp settles the first in the queue, and as many more of its shape as fit; or it waits a moment and settles none.
func (f *filler) lookUp(queue []queued) error {
	p := queue[0].lacking
	var batch []*queued
	for i := range queue {
		if queue[i].lacking == p {
			batch = append(batch, &queue[i])
		}
	}
	settled := len(batch)
	err := f.session.reader.View(f.ctx, p.Source.ID, func(ctx context.Context, s *postgres.Snapshot) error {
		if unseen := slices.IndexFunc(batch, func(q *queued) bool { return s.Misses(q.change.TxID) }); unseen == 0 {
			return errUnseen
		} else if unseen > 0 {
			settled = unseen
		}
		return f.fill(ctx, s, p, batch[:settled], &settled)
	})
	switch code := source.Code(err); {
	case errors.Is(err, postgres.ErrContended) && f.session.walAtRisk():
		r := f.route(p.Source.ID)
		f.damage(r.Topic, valuesChanged, false, "Large values of %s were left out of its updates: the table stayed locked while the stream's WAL neared maxWalBytes.", r.Name)
	case errors.Is(err, errUnseen) || errors.Is(err, postgres.ErrContended):
		return f.wait(p.Source)
	case err != nil && !errors.Is(err, errEnough) && !errors.Is(err, postgres.ErrDropped) && !pgerrcode.IsDataException(code): // a key that has been retyped since
		return err
	}
	for _, q := range batch[:settled] {
		q.lacking = nil
	}
	err = f.awaitDurable(p.Source)
	f.waitingSince = time.Time{}
	return err
}

// awaitDurable keeps back a value whose change a crash or a failover could still undo, so that it would never follow.
func (f *filler) awaitDurable(table *event.Table) error {
	for f.ahead != 0 {
		durable, err := f.session.db.IsDurable(f.ctx, f.session.config.Slot, f.ahead)
		if durable {
			f.ahead = 0
		} else if err = cmp.Or(err, f.wait(table)); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) wait(table *event.Table) error {
	if f.waitingSince.IsZero() {
		f.waitingSince = time.Now()
	} else if time.Since(f.waitingSince) > watchInterval {
		f.session.status.halt(connectors.Retry("The stream waits to look up a large value in %s. The table is locked, or a commit to it waits for a standby.", f.route(table.ID).Name))
	}
	sleep(f.ctx, 20*time.Millisecond)
	return f.ctx.Err()
}

// fill lowers settled if it stops short of the batch's end.
func (f *filler) fill(ctx context.Context, s *postgres.Snapshot, p *transform.Projection, batch []*queued, settled *int) error {
	table, err := s.Copy(ctx, p.Source.ID, f.route(p.Source.ID).Identity)
	if err != nil {
		return err
	}
	// The table may have been altered since. A column is taken only if it is surely the same.
	now := table.Table().Columns
	at, wanted := make([]int, len(p.Source.Columns)), make([]bool, len(now))
	for i, then := range p.Source.Columns {
		at[i] = slices.IndexFunc(now, func(c event.Column) bool { return c.ID == then.ID && c.Kind == then.Kind })
	}
	keys, streamed := make([][]string, len(batch)), map[uint32]bool{}
	for n, q := range batch {
		streamed[q.change.TxID] = true
		for _, i := range p.Identity {
			keys[n] = append(keys[n], string(q.change.After[i].Raw))
		}
		for i, value := range q.change.After {
			if value.Form == event.NotSent && at[i] >= 0 && p.Needs(i) {
				wanted[at[i]] = true
			}
		}
	}
	current := 0
	defer func() {
		if current < *settled { // the others have been changed or deleted since
			f.ahead = s.Position
		}
	}()
	return table.LookUp(ctx, keys, func(column int) bool { return wanted[column] }, func(n int, writer uint32, row event.Row) error {
		if streamed[writer] {
			current++
		}
		q := batch[n]
		row, size := row.Clone()
		for i := range q.change.After {
			if value := &q.change.After[i]; value.Form == event.NotSent && at[i] >= 0 && row[at[i]].Form != event.Null {
				*value = row[at[i]]
				value.LookedUp = true
			}
		}
		if q.found, f.found = q.found+size, f.found+size; f.found > f.allotted.bytes/5*4 && n+1 < len(batch) {
			*settled = n + 1
			return errEnough
		}
		return nil
	})
}
