package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/tenants"
)

// An incremental copy reads a table in chunks, in key order, beside the stream.
//
// A window opens before a chunk's snapshot is taken, and closes once the stream has passed all that
// the snapshot sees. The chunk's rows are sent then, but for those that the stream has changed in
// the window: their changes are at least as new. A snapshot that misses a transaction streamed
// before the window would send older values after newer ones, and is taken again.

const (
	chunkBytes      = 4 << 20
	fewestChunkRows = 16
	mostChunkRows   = 16384
	// windowBytes bounds the keys that a window remembers. Beyond it the chunk is read again.
	windowBytes = 16 << 20
)

// chunker is a steward's state for incremental copies.
type chunker struct {
	window *window
	// chunkRows is how many the next chunk has. rowBytes is the size of the last one's.
	chunkRows, rowBytes int
	allotted            allotment
	// arena has the rows of the open window's chunk.
	arena   *event.Arena
	scratch []byte
}

type window struct {
	table   *table
	changed map[string]struct{}
	bytes   int
	spoiled bool
}

type chunk struct {
	shape *event.Table
	rows  []event.Row
	// cursor gives a row's place. last says that no row follows these.
	cursor   func(row event.Row) *replication.Cursor
	upTo     *replication.Cursor
	last     bool
	restart  bool
	bytes    int
	template event.Change
}

func identityOf(dst []byte, identity []int, row event.Row) []byte {
	for _, i := range identity {
		dst = append(append(dst, row[i].Raw...), 0)
	}
	return dst
}

// noteChange is called for each change that the stream sends.
func (st *steward) noteChange(r *route, c *event.Change) {
	if w := st.window; w != nil && w.table.OID == r.OID {
		for _, row := range [...]event.Row{c.Before, c.After} {
			if row != nil && !w.spoiled {
				st.scratch = identityOf(st.scratch[:0], r.projection.Identity, row)
				w.changed[string(st.scratch)], w.bytes = struct{}{}, w.bytes+len(st.scratch)+32
			}
		}
		w.spoiled = w.spoiled || c.Op == event.Truncate || w.bytes > windowBytes
	}
	if w := st.watch; w != nil && w.table.OID == r.OID {
		w.note(r, c)
	}
}

// nextToCopy returns nil if no chunk is to be read now.
func (st *steward) nextToCopy() *table {
	incremental := func(t *table) bool { return t != nil && t.at(copying) && !t.Copy.Consistent }
	switch current := st.cp.table(st.cp.Copy.Topic); {
	case st.verifying || st.cp.setup.Paused:
		return nil
	case incremental(current):
		return current
	}
	if i := slices.IndexFunc(*st.cp.tables, incremental); i >= 0 {
		return (*st.cp.tables)[i]
	}
	return nil
}

func (st *steward) startChunk() {
	if st.window != nil {
		return
	}
	t := st.nextToCopy()
	if t == nil {
		st.allotted.renew(st.out, 0)
		st.arena = nil
		return
	}
	st.focus(t)
	from, where := st.cp.Copy, t.Copy.Where
	w := &window{table: t, changed: map[string]struct{}{}}
	before := st.allotted.bytes
	if st.allotted.renew(st.out, min(chunkBytes, st.out.size())); st.arena == nil || st.allotted.bytes < before/2 {
		st.arena = &event.Arena{}
	}
	st.arena.Reset()
	st.window, st.chunkRows = w, max(min(st.allotted.bytes/max(st.rowBytes, 1), 8*st.chunkRows, mostChunkRows), fewestChunkRows)
	request := chunkRequest{
		session: st.session, table: t, rules: t.rules(st.cp.setup.Salt), where: where, after: st.cursors.load(from.Cursor), upTo: st.cursors.load(from.UpTo),
		unseen: st.cp.Unseen, rows: st.chunkRows, bytes: st.allotted.bytes, arena: st.arena,
	}
	st.background(func() (errand, error) {
		var c chunk
		var at pglogrepl.LSN
		err := st.session.reader.View(st.ctx, t.OID, func(ctx context.Context, s *replication.Snapshot) (err error) {
			at = s.Position
			c, err = request.read(ctx, s)
			return err
		})
		if err != nil && !errors.Is(err, errEnough) {
			return st.chunkFailed(w, where, err)
		}
		return errand{at, func() error { return st.closeWindow(w, c) }}, nil
	})
}

var errNoOrder = errors.New("the table has lost its key")

// chunkFailed runs in the background.
func (st *steward) chunkFailed(w *window, where string, err error) (errand, error) {
	pause, altered := 100*time.Millisecond, false
	switch code := pgdb.Code(err); {
	case errors.Is(err, replication.ErrDropped) || errors.Is(err, errNoOrder) || errors.Is(err, errTableAltered): // a survey will tell
		pause, altered = time.Second, true
	case errors.Is(err, errUnseen) || errors.Is(err, replication.ErrContended):
	case where != "" && isConditionFault(code):
		return errand{run: func() error {
			if st.window = nil; st.cp.table(w.table.Topic).Copy == w.table.Copy {
				st.abandon(w.table, code)
			}
			return nil
		}}, nil
	default:
		return errand{}, err
	}
	sleep(st.ctx, pause)
	return errand{run: func() error {
		st.window, st.urgent = nil, st.urgent || altered
		return nil
	}}, nil
}

// isConditionFault is false for what can befall any statement. A standby's conflict with recovery is a rollback.
func isConditionFault(code string) bool {
	switch {
	case code == "", code == pgerrcode.LockNotAvailable, code == pgerrcode.IdleInTransactionSessionTimeout,
		pgerrcode.IsConnectionException(code), pgerrcode.IsInvalidAuthorizationSpecification(code), pgerrcode.IsTransactionRollback(code),
		pgerrcode.IsOperatorIntervention(code), pgerrcode.IsInsufficientResources(code), pgerrcode.IsSystemError(code):
		return false
	default:
		return true
	}
}

// abandon gives up a copy whose condition the source refuses. Its message is withheld, since it can quote a row.
func (p *planner) abandon(t *table, code string) {
	p.setPlan(t.Topic, nil)
	p.cp.tell(tenants.SignalRefused, "The copy of %s was given up: the source refuses its condition (SQLSTATE %.5s). Try the condition in a SELECT, with functions named by their schema.", t.Name, code)
}

type chunkRequest struct {
	session     *session
	table       *table
	rules       transform.Rules
	where       string
	after, upTo *replication.Cursor
	unseen      []uint32
	rows, bytes int
	arena       *event.Arena
}

func (r chunkRequest) read(ctx context.Context, s *replication.Snapshot) (c chunk, err error) {
	if slices.ContainsFunc(r.unseen, s.Misses) {
		return c, errUnseen
	}
	table, err := r.session.openTable(ctx, s, r.table)
	if err != nil {
		return c, err
	}
	if !table.Ordered() {
		return c, errNoOrder
	}
	c.shape, c.template, c.upTo = table.Table(), *table.Change(event.Read), r.upTo
	c.cursor = func(row event.Row) *replication.Cursor {
		return table.CursorOf(func(i int) []byte { return row[i].Raw })
	}
	if c.restart = !table.Follows(r.after); c.restart {
		r.after = nil
	}
	if !table.Follows(c.upTo) {
		if c.upTo, err = table.Last(ctx); err != nil || c.upTo == nil {
			c.last = true
			return c, err
		}
	}
	selection := replication.Selection{Needs: transform.NewProjection(r.rules, c.shape).Needs, Where: r.where, After: r.after, UpTo: c.upTo, Limit: r.rows}
	err = table.Read(ctx, selection, func(change *event.Change) error {
		if c.bytes > 2*r.bytes { // the rows have become much wider
			return errEnough
		}
		row, size := r.arena.Keep(change.After)
		c.rows, c.bytes = append(c.rows, row), c.bytes+size
		return nil
	})
	c.last = err == nil && len(c.rows) < r.rows
	return c, err
}

func (st *steward) closeWindow(w *window, c chunk) error {
	st.window, st.chunkRows, st.rowBytes = nil, len(c.rows), c.bytes/max(len(c.rows), 1)
	r := st.route(w.table.OID)
	if w.spoiled || r.Reshaped != w.table.Reshaped || r.Copy != w.table.Copy || st.cp.setup.Paused {
		return nil
	}
	if !st.prepare(r, c.shape, uint64(st.cp.LSN)) || st.route(r.OID).Copy != w.table.Copy {
		return nil
	}
	change := c.template
	change.Origin, change.Position = event.CopiedIncrementally, event.Position{Commit: uint64(st.cp.LSN), LSN: uint64(st.cp.LSN)}
	if r.Copy.Truncate {
		// What the stream has sent in this window goes with it, so the chunk is read again.
		change.Op = event.Truncate
		st.editPlan(r.Topic, func(plan *copyPlan) { plan.Truncate = false })
		return st.sendCopied(r, &change)
	}

	st.cp.Copy.UpTo = st.cursors.store(r.table, c.upTo)
	if c.restart {
		st.cp.Copy.Rows = 0
	}
	here := func() checkpoint {
		st.cp.Copy.Cursor = st.cursors.store(r.table, c.cursor(change.After))
		return st.cp
	}
	for _, change.After = range c.rows {
		st.cp.Copy.Rows++
		if st.changedIn(w, r, change.After) {
			continue
		}
		if err := st.sendRow(r, &change, here); err != nil {
			return err
		}
	}
	if c.last {
		st.endRows(r.Topic)
	} else {
		here()
	}
	return nil
}

func (st *steward) changedIn(w *window, r *route, row event.Row) bool {
	if len(w.changed) == 0 {
		return false
	}
	st.scratch = identityOf(st.scratch[:0], r.projection.Identity, row)
	_, changed := w.changed[string(st.scratch)]
	return changed
}
