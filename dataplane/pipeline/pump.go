package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// stopGrace is how long a commit may take once the session is ending.
const stopGrace = 2 * time.Second

// pump runs fill, and beside it commits what fill marks, to the last mark even if fill fails.
//
// This is the one place where a position is confirmed to PostgreSQL, and the rule is: only the LSN
// of a checkpoint that Kafka has committed. Idle positions take the same way. So the slot is never
// ahead of the checkpoint, and if it is found there, somebody else has moved it.
func (s *session) pump(ctx context.Context, confirm func(pglogrepl.LSN), fill func(context.Context, *courier) error) error {
	commitCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abandon) })()

	fillCtx, stopFilling := context.WithCancel(ctx)
	memory := s.config.Buffers.Hold()
	defer memory.Release()
	out := newOutbox(s.gate.Buffer(s.config.BufferBytes), memory, fillCtx.Done())
	start := s.planner()
	var filling errgroup.Group
	filling.Go(contain(func() error {
		defer out.close()
		options, err := s.formatOptions(fillCtx)
		if err != nil {
			return err
		}
		c, err := newCourier(start, s.config.Resolved, out, options)
		if err != nil {
			return err
		}
		c.cursors = newCursorVault(start.cp.setup.Salt, s.config.Source)
		return fill(fillCtx, c)
	}))
	defer func() {
		stopFilling()
		_ = filling.Wait()
	}()

	for {
		parcel, ok := out.next()
		if !ok {
			return filling.Wait()
		}
		s.status.behind(parcel.oldest)
		if err := s.write(commitCtx, parcel); err != nil {
			return err
		}
		confirm(s.committed.LSN)
		out.resize(s.gate.Buffer(s.config.BufferBytes))
		if oldest, open := out.delivered(parcel); open && parcel.commit {
			s.status.running(s.gate.Slowed())
			s.status.behind(oldest)
		}
	}
}

// write adds a parcel to the open Kafka transaction, or begins one. None stays open while a limit holds the stream back,
// or takes a further parcel once it is old: over a slow link it would come near its timeout.
func (s *session) write(ctx context.Context, p parcel) error {
	records := p.records.Tally()
	if s.sent != nil && records.Events > 0 && (!s.gate.Passes(records) || time.Since(s.openedAt) > 4*backlogDelay) {
		if err := s.commitState(ctx, *s.sent); err != nil {
			return err
		}
	}
	if s.sent == nil {
		if err := s.admit(ctx, records); err != nil {
			return err
		}
		s.openedAt = time.Now()
	}
	p.checkpoint.Written = s.latest().Written.Plus(records.Written)
	if p.commit {
		return s.commit(ctx, p.records, p.checkpoint)
	}
	if err := s.sink.Send(ctx, p.records); err != nil {
		return err
	}
	s.sent = &p.checkpoint
	s.gate.Spend(s.sink.Stored())
	return nil
}

// latest returns the checkpoint that is true of all that the sink has been given.
func (s *session) latest() checkpoint { return *cmp.Or(s.sent, &s.committed) }

func (s *session) commit(ctx context.Context, records format.Batches, cp checkpoint) error {
	entries, err := cp.entries(s.committed)
	if err != nil {
		return err
	}
	if err := s.sink.Commit(ctx, records, entries...); err != nil {
		return err
	}
	s.committed, s.sent = cp, nil
	s.gate.Spend(s.sink.Stored())
	s.status.commit(cp)
	return nil
}

// commitState commits a checkpoint without further records.
func (s *session) commitState(ctx context.Context, cp checkpoint) error {
	cp.Written = s.latest().Written
	return s.commit(ctx, nil, cp)
}
