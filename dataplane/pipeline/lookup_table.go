package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

var (
	errUnseen = errors.New("a streamed transaction is not visible yet")
	errEnough = errors.New("enough has been read")
)

// foundRow is the result of one change's look-up.
type foundRow struct {
	// values is in the change's shape. It is nil if the row is gone, or if DDL may have changed it.
	values event.Row
	bytes  int
	// writer is the row's xmin, which may be a subtransaction. position is beyond all that the snapshot saw.
	writer   uint32
	position pglogrepl.LSN
	at       time.Time
}

// fillProven puts into a change those of the values found that are proven to be its own.
// It reports false, and does nothing, if more of the stream may yet prove them.
func (f *filler) fillProven(call *queued, impatient bool) bool {
	found, c := call.found, call.Change
	if found.values == nil {
		return true
	}
	columns := f.later.untouched(call)
	if len(columns) == 0 {
		return true
	}
	if !f.commits[found.writer] && f.reached < found.position {
		return impatient || time.Since(found.at) > proofPatience
	}

	current := make(event.Row, len(c.After))
	for _, i := range columns {
		if found.values[i].Form != event.Null && found.values[i].Form != event.NotSent {
			c.After[i] = found.values[i]
			c.After[i].LookedUp = true
			current[i] = c.After[i]
		}
	}
	// Nothing in the queue has written these values, so they are also the row's at its end, which is where the cache stands.
	_, key := call.shape.keys(c)
	f.cache.makeRoom(f.out)
	if known := f.cache.take(call.shape, key); known != nil {
		current = known
	}
	f.cache.put(call.shape, key, current)
	return true
}

// lookUp looks up the first of some calls, and as many more of its shape as fit; or it waits a moment and looks up none.
func (f *filler) lookUp(calls []*queued) error {
	shape := calls[0].shape
	var batch []*queued
	for _, call := range calls {
		if !call.Lacking || call.shape != shape {
			continue
		}
		if call.Lacking = len(f.later.untouched(call)) > 0; call.Lacking {
			batch = append(batch, call)
		}
	}
	if !calls[0].Lacking {
		return nil
	}

	t, settled := f.route(shape.Source.ID).table, len(batch)
	err := f.session.reader.View(f.ctx, t.OID, func(ctx context.Context, s *replication.Snapshot) error {
		if unseen := slices.IndexFunc(batch, func(call *queued) bool { return s.Misses(call.Change.TxID) }); unseen == 0 {
			return errUnseen
		} else if unseen > 0 {
			settled = unseen
		}
		return f.readRows(ctx, s, batch[:settled], &settled)
	})
	contended := errors.Is(err, replication.ErrContended)
	switch {
	case errors.Is(err, errUnseen) || contended && !f.session.walAtRisk():
		f.forget(batch)
		return f.wait(t)
	case contended || errors.Is(err, replication.ErrDropped) || pgerrcode.IsDataException(pgdb.Code(err)): // The last is a key that has been retyped since.
		f.forget(batch)
	case err != nil && !errors.Is(err, errEnough):
		return err
	default:
		changed, _, err := f.session.hasChangedSilently(f.ctx, t)
		if err != nil {
			return err
		}
		if changed {
			f.forget(batch)
		}
		f.forget(batch[settled:])
	}
	for _, call := range batch[:settled] {
		call.Lacking = false
	}
	f.waitingSince = time.Time{}
	return nil
}

// forget lets go of the values that were found for some changes.
func (f *filler) forget(calls []*queued) {
	for _, call := range calls {
		if found := call.found; found != nil {
			f.foundBytes -= found.bytes
			found.values, found.bytes = nil, 0
		}
	}
}

func (f *filler) wait(t *table) error {
	if f.waitingSince.IsZero() {
		f.waitingSince = time.Now()
	} else if time.Since(f.waitingSince) > watchInterval {
		f.session.status.halt(connectors.Retry("The stream waits to look up a large value in %s. The table is locked, or a commit to it waits for a standby.", t.Name))
	}
	sleep(f.ctx, 20*time.Millisecond)
	return f.ctx.Err()
}

// readRows lowers settled if it stops short of the batch's end.
func (f *filler) readRows(ctx context.Context, s *replication.Snapshot, batch []*queued, settled *int) error {
	shape := batch[0].shape
	table, err := s.Copy(ctx, shape.Source.ID, f.route(shape.Source.ID).Identity)
	if err != nil {
		return err
	}
	// The table may have been altered since. A column is taken only if it is surely the same.
	now := table.Table().Columns
	at, wanted := make([]int, len(shape.Source.Columns)), make([]bool, len(now))
	for i, then := range shape.Source.Columns {
		at[i] = slices.IndexFunc(now, func(c event.Column) bool { return c.ID == then.ID && c.Kind == then.Kind })
	}
	keys := make([][]string, len(batch))
	for n, call := range batch {
		call.found = &foundRow{position: s.Position, at: time.Now()}
		for _, i := range shape.Identity {
			keys[n] = append(keys[n], string(call.Change.After[i].Raw))
		}
		for i, value := range call.Change.After {
			if value.Form == event.NotSent && at[i] >= 0 && shape.Needs(i) {
				wanted[at[i]] = true
			}
		}
	}
	return table.LookUp(ctx, keys, func(column int) bool { return wanted[column] }, func(n int, writer uint32, row event.Row) error {
		values := make(event.Row, len(at))
		for i := range at {
			if at[i] >= 0 {
				values[i] = row[at[i]]
			}
		}
		found := batch[n].found
		found.writer = writer
		found.values, found.bytes = values.Clone()
		f.foundBytes += found.bytes
		if f.foundBytes > f.allotted.bytes/5*4 && n+1 < len(batch) {
			*settled = n + 1
			return errEnough
		}
		return nil
	})
}
