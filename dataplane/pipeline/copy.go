package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// rowsPerMark spares the copy from saving its cursor at every row.
const rowsPerMark = 500

// errYield is the cause of a halt by which a consistent copy gives way to something other than a lock.
var errYield = errors.New("the stream cannot wait")

// copyTables is the consistent copy. It takes a snapshot, streams up to it, and copies the tables
// that wait for one, so that the stream goes on from exactly where their rows were read.
func (s *session) copyTables(ctx context.Context) error {
	if err := s.verify(ctx); err != nil {
		return err
	}
	if err := s.describeUnsent(ctx); err != nil {
		return err
	}
	due := only(*s.committed.tables, (*table).awaitsSnapshot)
	snapshot, err := s.export(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()

	ctx, finish := context.WithCancel(ctx)
	defer finish()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(contain(func() error { return s.awaitReasonToYield(ctx) }))
	g.Go(contain(func() error {
		if err := snapshot.GiveWay(ctx, func(ctx context.Context) error { return s.copyUnder(ctx, snapshot, due) }); err != nil {
			return err
		}
		finish()
		return nil
	}))
	err = g.Wait()
	s.gaveWay = errors.Is(err, replication.ErrContended) || errors.Is(err, errYield)
	return err
}

// describeUnsent takes the tables of which nothing has been sent as they are now.
func (s *session) describeUnsent(ctx context.Context) error {
	cp := s.committed
	unsent := only(*cp.tables, func(t *table) bool { return t.awaitsSnapshot() && t.Copy.Silent })
	v, err := s.describeTables(ctx, unsent, func(*table) bool { return false })
	for _, t := range unsent {
		if d, changed := v.described[t.OID]; changed && err == nil && d.Entry != "" && slices.Equal(d.Key, t.Identity) {
			cp.edit(t.Topic, func(t *table) {
				t.takeTraits(d.traits)
				t.absorb(d, v.visibility.Position)
			})
		}
	}
	if err != nil || cp.tables == s.committed.tables {
		return err
	}
	return s.commitState(ctx, cp)
}

// awaitReasonToYield returns nil when ctx ends.
func (s *session) awaitReasonToYield(ctx context.Context) error {
	for sleep(ctx, 250*time.Millisecond) {
		cp := s.status.committed()
		orders, _ := s.mailbox.since(cp.setup.Order)
		if slices.ContainsFunc(orders, func(o connectors.Command) bool {
			return o.Type == connectors.PauseSnapshot || o.Type == connectors.StopSnapshot
		}) {
			return connectors.Retry("The copy gave way to a signal.").Because(errYield)
		}
		canYield := slices.ContainsFunc(*cp.tables, func(t *table) bool { return t.awaitsSnapshot() && len(t.Identity) > 0 })
		if canYield && s.walAtRisk() {
			return connectors.Retry("The copy gave way to the stream, whose WAL was nearing maxWalBytes, and goes on beside it.").Because(errYield)
		}
	}
	return nil
}

func (s *session) copyUnder(ctx context.Context, snapshot *replication.Snapshot, due []*table) error {
	if err := snapshot.Lock(ctx, tableOIDs(due)); err != nil {
		return err
	}
	s.status.running(s.gate.Slowed())
	if err := s.scout(ctx, snapshot, due); err != nil {
		return err
	}
	if err := s.stream(ctx, snapshot.Position); err != nil {
		return err
	}
	if cp := s.committed; s.config.Destination != nil {
		cp.editSetup(func(next *setup) { next.Exposed = true })
		if err := s.commitState(ctx, cp); err != nil {
			return err
		}
	}
	return s.pump(ctx, func(pglogrepl.LSN) {}, func(ctx context.Context, c *courier) error {
		places, err := newPlacer(ctx, snapshot, due, c.spec)
		if err != nil {
			return err
		}
		captures, err := s.db.Captures(ctx, s.config.Publication, tableOIDs(due))
		if err != nil {
			return err
		}
		for _, then := range due {
			// Outside the publication, a table would be read without its row filter.
			if now, exists := captures[then.OID]; exists && now.Entry != then.Entry {
				c.damage(then.Topic, unkeyed, now.Entry == "", "%s has left the publication %q.", then.Name, s.config.Publication)
				c.out.mark(c.cp, soon)
			}
			// A signal on the way here may have changed the plan.
			if t := c.cp.table(then.Topic); t.awaitsSnapshot() && !c.cp.setup.Paused {
				if err := c.copyTable(ctx, snapshot, t, places); err != nil {
					return err
				}
				c.out.mark(c.cp, soon)
			}
		}
		return nil
	})
}

func (c *courier) copyTable(ctx context.Context, snapshot *replication.Snapshot, t *table, places *placer) error {
	reader, err := snapshot.Copy(ctx, t.OID, t.Identity)
	if errors.Is(err, replication.ErrDropped) {
		c.noteDropped(t, c.cp.LSN)
		return nil
	}
	if err != nil {
		return err
	}
	if t.awaitsComparison() {
		return c.compareAttached(ctx, reader, t)
	}
	r, plan := c.route(t.OID), t.Copy
	if !c.prepare(r, reader.Table(), uint64(c.cp.LSN)) || c.route(t.OID).Copy != plan {
		return nil
	}
	c.focus(c.editPlan(t.Topic, func(plan *copyPlan) { plan.Silent, plan.Truncate, plan.Saved = false, false, copyPosition{} }))
	if plan.Truncate {
		if err := c.sendRow(r, reader.Change(event.Truncate), c.current); err != nil {
			return err
		}
	}

	var sent event.Row
	here := func() checkpoint {
		c.cp.Copy.Cursor = c.cursors.store(r.table, reader.CursorOf(func(column int) []byte { return sent[column].Raw }))
		return c.cp
	}
	err = places.read(ctx, reader, replication.Selection{Needs: r.projection.Needs, Where: plan.Where, KeyOrder: !c.course(t.Route).Verifiable}, func(row *event.Change) error {
		sent = row.After
		c.cp.Copy.Rows++
		if err := c.sendRow(r, row, here); err != nil {
			return err
		}
		if c.cp.Copy.Rows%rowsPerMark == 0 {
			c.out.mark(here(), soon)
		}
		return nil
	})
	if code := pgdb.Code(err); plan.Where != "" && isConditionFault(code) {
		c.abandon(t, code)
		c.out.mark(c.cp, soon)
		return errReplan // the snapshot's transaction has failed
	}
	if err == nil {
		c.endRows(t.Topic)
	}
	return err
}

func (s *session) export(ctx context.Context) (*replication.Snapshot, error) {
	return s.reader.Export(ctx, func(reason string) { s.status.halt(connectors.Retry("%s", reason)) })
}
