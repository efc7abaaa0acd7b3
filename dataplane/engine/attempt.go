package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/internal/source"
)

// session is one attempt, from the fence to the first error. Nothing of it outlives that error.
type session struct {
	*Engine
	db       *source.Database
	producer *kafka.Producer
	gate     *quota.Gate
	format   format.Options
	// committed is the checkpoint that Kafka holds.
	committed checkpoint
}

const forever = pglogrepl.LSN(math.MaxUint64)

func (e *Engine) attempt(ctx context.Context) (err error) {
	s := &session{Engine: e}
	if s.producer, err = kafka.Open(ctx, e.config.Kafka, e.config.CheckpointTopic, e.config.MaxRecordBytes); err != nil {
		return err
	}
	defer s.producer.Close()
	entries, err := s.producer.ReadCheckpoint(ctx)
	if err != nil {
		return err
	}
	if barred(entries, e.config.Generation) {
		return kafka.ErrFenced
	}
	if s.committed, err = decodeCheckpoint(entries); err != nil {
		return err
	}
	s.status.wrote(s.committed.Written)
	if s.committed.Gap != "" {
		return connectors.Gap("%s", s.committed.Gap)
	}

	// The size of the buffer depends on a measurement.
	s.gate = quota.NewGate(e.config.Share, s.producer.TakeCensus)
	if err := s.gate.Reserve(ctx, 0); err != nil {
		return err
	}
	if s.db, err = source.Open(e.config.Source, e.config.Dial); err != nil {
		return err
	}
	defer s.db.Close()
	s.format = format.Options{Name: e.config.Name, Database: s.db.Name(), MaxRecordBytes: e.config.MaxRecordBytes}
	return s.settle(ctx, s.run(ctx))
}

func (s *session) run(ctx context.Context) error {
	if err := s.db.EndCopies(ctx, s.config.Slot); err != nil {
		return err
	}
	tables := *s.committed.tables
	g, ctx := errgroup.WithContext(ctx)
	g.Go(contain(func() error { return s.watch(ctx, tables) }))
	g.Go(contain(func() error {
		if s.committed.copyProgress() != nil {
			if err := s.copyTables(ctx); err != nil {
				return err
			}
		}
		return s.stream(ctx, forever)
	}))
	return g.Wait()
}

// settle commits the checkpoint once more, to learn whether we have been fenced. If so, that is
// the real cause: our successor ended our connection, or moved the slot. A gap goes into that
// commit, so it counts only if we still had the right to say so.
func (s *session) settle(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	cp := s.committed
	if isGap(cause) {
		_, cp.Gap = connectors.Explain(cause)
	}
	err := s.commit(ctx, &format.Batch{}, cp)
	if errors.Is(err, kafka.ErrFenced) || err != nil && isGap(cause) {
		return err
	}
	return cause
}

func (s *session) commit(ctx context.Context, batch *format.Batch, cp checkpoint) error {
	records := batch.Tally()
	if err := s.admit(ctx, records); err != nil {
		return err
	}
	cp.Written = s.committed.Written.Plus(records.Written)
	entries, err := cp.entries(s.committed)
	if err != nil {
		return err
	}
	if err := s.producer.Commit(ctx, batch, entries...); err != nil {
		return err
	}
	s.committed = cp
	s.gate.Spend(s.producer.Stored())
	s.status.wrote(cp.Written)
	return nil
}

// stream delivers every transaction that commits before until.
func (s *session) stream(ctx context.Context, until pglogrepl.LSN) error {
	server, captures, err := s.verify(ctx)
	if err != nil {
		return err
	}
	stream, err := postgres.OpenStream(ctx, s.db, s.config.Slot, s.config.Publication)
	if err != nil {
		return err
	}
	defer stream.Close()
	// Only now that we hold the slot does its position stand still.
	slot, err := s.verifySlot(ctx)
	if err != nil {
		return err
	}

	from := s.committed
	from.Timeline = server.Timeline
	return s.pump(ctx, stream.Confirm, func(ctx context.Context, out *outbox) error {
		err := stream.Read(ctx, captures, s.config.MaxRecordBytes, newFollower(out, s.format, from, slot.Confirmed, until))
		if errors.Is(err, errReached) {
			return nil
		}
		return err
	})
}

// stopGrace is how long a commit may take once the session is ending.
const stopGrace = 2 * time.Second

// pump runs fill, and beside it commits what fill marks, to the last mark even if fill fails.
//
// This is the one place where a position is confirmed to PostgreSQL, and the rule is: only the LSN
// of a checkpoint that Kafka has committed. Idle positions take the same way. So the slot is never
// ahead of the checkpoint, and if it is found there, somebody else has moved it.
func (s *session) pump(ctx context.Context, confirm func(pglogrepl.LSN), fill func(context.Context, *outbox) error) error {
	commitCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abandon) })()

	fillCtx, stopFilling := context.WithCancel(ctx)
	out := newOutbox(s.gate.Buffer(s.config.BufferBytes), fillCtx.Done())
	var filler errgroup.Group
	filler.Go(contain(func() error {
		defer out.close()
		return fill(fillCtx, out)
	}))
	defer func() {
		stopFilling()
		_ = filler.Wait()
	}()

	for {
		parcel, ok := out.next()
		if !ok {
			return filler.Wait()
		}
		s.status.behind(parcel.oldest)
		if err := s.commit(commitCtx, parcel.batch, parcel.checkpoint); err != nil {
			return err
		}
		confirm(parcel.checkpoint.LSN)
		out.resize(s.gate.Buffer(s.config.BufferBytes))
		if oldest, open := out.delivered(parcel); open {
			s.status.running(parcel.checkpoint, s.gate.Slowed())
			s.status.behind(oldest)
		}
	}
}
