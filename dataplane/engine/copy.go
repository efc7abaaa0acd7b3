package engine

import (
	"context"
	"slices"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/internal/source"
)

// rowsPerMark spares the copy from saving its cursor at every row.
const rowsPerMark = 500

// copyTables takes a snapshot, streams up to it, and then copies what is left to copy, so that the
// stream goes on from exactly where the rows were read.
//
// An interrupted copy needs nothing more. The rows that it had sent are brought up to the new
// snapshot by the stream, and the rest are read under it, from the saved key.
func (s *session) copyTables(ctx context.Context) error {
	_, captures, err := s.verify(ctx)
	if err != nil {
		return err
	}
	snapshot, err := postgres.TakeSnapshot(ctx, s.db, s.config.Slot, func(reason string) { s.status.halt(connectors.Retry("%s", reason)) })
	if err != nil {
		return err
	}
	defer snapshot.Close()

	ctx, finish := context.WithCancel(ctx)
	defer finish()
	g, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, snapshot.Abort)()
	g.Go(contain(func() error { return snapshot.AwaitQueue(ctx) }))
	g.Go(contain(func() error {
		left := slices.DeleteFunc(slices.Clone(*s.committed.tables), func(t table) bool { return t.Copy == copyDone })
		if err := snapshot.Lock(ctx, s.config.Publication, tableOIDs(left)); err != nil {
			return err
		}
		if err := s.stream(ctx, snapshot.LSN); err != nil {
			return err
		}
		c := &copier{snapshot: snapshot, options: s.format, captures: captures, cp: s.committed}
		if err := s.pump(ctx, func(pglogrepl.LSN) {}, c.copyAll); err != nil {
			return err
		}
		finish()
		return nil
	}))
	return g.Wait()
}

// copier fills an outbox from a snapshot.
type copier struct {
	snapshot *postgres.Snapshot
	options  format.Options
	captures map[uint32]source.Capture
	cp       checkpoint
}

func (c *copier) copyAll(ctx context.Context, out *outbox) error {
	for i, t := range *c.cp.tables {
		if t.Copy != copyDone {
			if err := c.copyTable(ctx, out, i, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) copyTable(ctx context.Context, out *outbox, i int, t table) error {
	reader, err := c.snapshot.Copy(ctx, c.captures[t.OID], c.cp.Copy.Cursor)
	if err != nil {
		return err
	}
	var rows int64
	if reader.Resumes() {
		rows = c.cp.Copy.Rows
	}
	encoder := format.NewEncoder(c.options, reader.Table(), new(t.topic()))

	// Rows without a key cannot replace their earlier copies.
	if t.Stale || t.Copy == copyStarted && t.startsOver() {
		c.cp = c.cp.withCopy(i, copyStarted, copyPosition{})
		if err := out.add(encoder, reader.Truncate(), func() checkpoint { return c.cp }); err != nil {
			return err
		}
	}

	here := func() checkpoint {
		c.cp = c.cp.withCopy(i, copyStarted, copyPosition{Cursor: reader.Cursor(), Rows: rows})
		return c.cp
	}
	if err := reader.Read(ctx, c.options.MaxRecordBytes, func(row *event.Change) error {
		rows++
		if err := out.add(encoder, row, here); err != nil {
			return err
		}
		if rows%rowsPerMark == 0 {
			out.mark(here(), soon)
		}
		return nil
	}); err != nil {
		return err
	}
	c.cp = c.cp.withCopy(i, copyDone, copyPosition{})
	out.mark(c.cp, soon)
	return nil
}
