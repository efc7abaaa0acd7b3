package pipeline

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// session is one attempt, from the fence to the first error. Nothing of it outlives that error.
type session struct {
	*Pipeline
	began    time.Time
	db       *pgdb.DB
	reader   replication.Reader
	sink     Destination
	gate     *quota.Gate
	registry registry.Registry
	// committed is the checkpoint that Kafka holds. sent is nil unless a Kafka transaction is open, and then the one that can end it.
	committed checkpoint
	sent      *checkpoint
	openedAt  time.Time
	// server is the one that was last accepted.
	server pgdb.Server
	// renewedFor has, by table, the leaves that it had when the stream last began again for their sake.
	renewedFor map[uint32][]pgdb.Leaf
	// restoreAfter gives, by table, when a survey may next try to publish it again.
	restoreAfter map[uint32]time.Time
}

var (
	errOutdated  = errors.New("the layout is outdated")
	errLaterSpec = connectors.Block("The connector has run under a later spec, or with later tables, than it has now, as after a restore of Headgate's own database. " +
		"Check that its spec hides all that it should, and send it again.").Because(errOutdated)
)

const forever = pglogrepl.LSN(math.MaxUint64)

func (e *Pipeline) open(ctx context.Context) (s *session, err error) {
	s = &session{Pipeline: e, began: time.Now(), renewedFor: map[uint32][]pgdb.Leaf{}, restoreAfter: map[uint32]time.Time{}}
	if s.db, err = pgdb.Open(e.config.Source, e.config.Dial); err != nil {
		return nil, err
	}
	s.db.MeterLargeMessages(e.config.LargeMessages.Take)
	if s.sink, err = e.config.OpenDestination(ctx); err != nil {
		s.db.Close()
		return nil, err
	}
	s.reader = replication.Reader{DB: s.db, Slot: e.config.Slot, Publication: e.config.Publication, MaxRecordBytes: e.config.MaxRecordBytes}
	s.gate, s.registry = quota.NewGate(e.config.Share, s.sink.MeasureTopics), registry.Open(e.config.Registry, e.config.Dial, e.config.Kafka, e.config.SchemaTopic)
	return s, nil
}

func (s *session) close() {
	s.db.Close()
	s.sink.Close()
	s.registry.Close()
}

func (s *session) planner() planner {
	return planner{cp: s.committed, spec: s.config.Resolved.Spec, course: s.course, canRead: s.config.Destination == nil}
}

func (e *Pipeline) attempt(ctx context.Context) error {
	s, err := e.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	entries, err := s.sink.ReadCheckpoint(ctx)
	if err != nil {
		return err
	}
	if barred(entries, e.config.Generation) {
		return ErrBarred
	}
	if s.committed, err = decodeCheckpoint(entries); err != nil {
		return err
	}
	s.status.commit(s.committed)
	switch {
	case s.committed.setup.SpecRevision > e.config.Resolved.SpecRevision:
		return errLaterSpec
	case s.committed.Gap != "":
		return connectors.Gap("%s", s.committed.Gap)
	case s.committed.setup.Drained:
		return ErrFinished
	case s.committed.setup.Revision > e.config.Resolved.Revision:
		return errLaterSpec
	}
	// The size of the buffer depends on a measurement.
	if err := s.gate.Reserve(ctx, 0); err != nil {
		return err
	}
	return s.settle(ctx, s.run(ctx))
}

func (s *session) run(ctx context.Context) error {
	if err := s.db.EndCopies(ctx, s.config.Slot); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(contain(func() error { return s.watch(ctx) }))
	g.Go(contain(func() (err error) {
		for err == nil || errors.Is(err, errReplan) {
			switch p := s.planner(); {
			case p.cp.setup.Drained:
				err = ErrFinished
			case p.snapshotDue() && !s.gaveWay:
				err = s.copyTables(ctx)
			case p.spec.Snapshot.Mode == connectors.SnapshotOnly && !p.copiesLeft() && !p.comparisonsLeft():
				err = ErrFinished
			default:
				// Before the next snapshot, the steward has a turn at the order that the last gave way to.
				s.gaveWay = false
				if err = s.stream(ctx, forever); errors.Is(err, errDrainDue) {
					err = s.drain(ctx)
				}
			}
		}
		return err
	}))
	return g.Wait()
}

// prepare brings the checkpoint to the layout, and decides how an interrupted copy goes on.
func (s *session) prepare(ctx context.Context) error {
	p := s.planner()
	p.cp.upgrade()
	if err := s.followPublication(ctx, &p); err != nil {
		return err
	}
	if p.cp.setup.Revision < s.config.Resolved.Revision {
		if err := s.verify(ctx); err != nil {
			return err
		}
		if err := s.adopt(ctx, &p, false); err != nil {
			return err
		}
	}
	p.afterInterruption(s.gaveWay)
	if p.cp.tables == s.committed.tables && p.cp.Version == s.committed.Version {
		return nil
	}
	return s.commitState(ctx, p.cp)
}

// settle commits the checkpoint once more, to learn whether we have been fenced. If so, that is
// the real cause: our successor ended our connection, or moved the slot. A gap goes into that
// commit, so it counts only if we still had the right to say so.
func (s *session) settle(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	cp := s.latest()
	if connectors.IsGap(cause) {
		_, cp.Gap = connectors.Explain(cause)
	}
	err := s.commitState(ctx, cp)
	if errors.Is(err, kafka.ErrFenced) || err != nil && connectors.IsGap(cause) {
		return err
	}
	return cause
}

// stream delivers every transaction that commits before until.
func (s *session) stream(ctx context.Context, until pglogrepl.LSN) error {
	if err := s.verify(ctx); err != nil {
		return err
	}
	layout, captured := s.config.Resolved, map[uint32]pgdb.Capture{}
	if layout.SignalTable != 0 {
		captured[layout.SignalTable] = pgdb.Capture{OID: layout.SignalTable}
	}
	for _, t := range *s.committed.tables {
		captured[t.OID] = pgdb.Capture{OID: t.OID, Partitioned: t.Partitioned}
	}
	stream, err := s.reader.OpenStream(ctx, layout.Spec.Messages, s.accept)
	if err != nil {
		return err
	}
	defer stream.Close()
	s.status.follow(stream.Reached)
	// Only now that we hold the slot does its position stand still.
	slot, err := s.verifySlot(ctx)
	if err != nil {
		return err
	}

	return s.pump(ctx, stream.Confirm, func(ctx context.Context, c *courier) error {
		ctx, cancel := context.WithCancel(ctx)
		c.cp.Timeline = s.server.Timeline
		f := newFollower(c, slot.Confirmed, until, func() (pgdb.Visibility, error) { return pgdb.ReadVisibility(ctx, s.db.Catalog()) })
		f.session, f.ctx, f.signalTable = s, ctx, layout.SignalTable
		if until == forever {
			f.steward = newSteward(f, stream.Nudge)
			defer f.steward.workers.Wait()
		}
		filler := newFiller(f, stream.Nudge)
		defer filler.queue.closeDisk()
		defer c.close()
		defer cancel()
		stream.Nudge()
		err := stream.Read(ctx, captured, filler)
		if errors.Is(err, errReached) {
			return nil
		}
		return err
	})
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
