package relay

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"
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
	out := newOutbox(s.gate.Buffer(s.config.BufferBytes), fillCtx.Done())
	start := s.planner()
	var filling errgroup.Group
	filling.Go(contain(func() error {
		defer out.close()
		options, err := s.formatOptions(fillCtx)
		if err != nil {
			return err
		}
		c, err := newCourier(start, s.config.Layout, out, options)
		if err != nil {
			return err
		}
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
		if err := s.commit(commitCtx, parcel.batch, parcel.checkpoint); err != nil {
			return err
		}
		confirm(parcel.checkpoint.LSN)
		out.resize(s.gate.Buffer(s.config.BufferBytes))
		if oldest, open := out.delivered(parcel); open {
			s.status.running(s.gate.Slowed())
			s.status.behind(oldest)
		}
	}
}
