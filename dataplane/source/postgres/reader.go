package postgres

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// reader is the source.Reader and the source.Snapshotter.
type reader struct {
	connector *connector
}

func (r reader) Position(ctx context.Context) (event.Position, error) {
	visibility, err := pgdb.ReadVisibility(ctx, r.connector.db.Catalog())
	return replication.Position(visibility.Position), err
}

func (r reader) View(
	ctx context.Context, table *source.Table, streamed source.State, read func(context.Context, source.View) error,
) error {
	c, oid := r.connector, pgdb.OID(table.ID)
	return c.tables.View(ctx, oid, func(ctx context.Context, snapshot *replication.Snapshot) error {
		if slices.ContainsFunc(stateOf(streamed).Unseen, snapshot.Misses) {
			return source.ErrNotVisible
		}
		view, err := snapshot.View(ctx, oid, table.Rules.Identity)
		if err != nil {
			return err
		}
		// If the table has left the publication, its row filter and its list of columns would no longer apply.
		captures, err := c.db.Captures(ctx, c.publication, []uint32{oid})
		if err != nil {
			return err
		}
		if captures[oid].Entry != table.Capture.ID {
			return source.ErrAltered
		}
		return read(ctx, view)
	})
}

func (reader) IsPreferred() bool { return true }

func (r reader) Snapshot(ctx context.Context, waiting func(reason string)) (source.Snapshot, error) {
	exported, err := r.connector.tables.Export(ctx, waiting)
	if err != nil {
		return nil, err
	}
	return exportedSnapshot{exported}, nil
}

// exportedSnapshot is the source.Snapshot. A temporary slot has exported it, and so knows its place in the WAL.
type exportedSnapshot struct {
	snapshot *replication.Snapshot
}

func (s exportedSnapshot) Position() event.Position { return replication.Position(s.snapshot.Position) }

func (s exportedSnapshot) Hold(ctx context.Context, tables []*source.Table, read func(context.Context) error) error {
	return s.snapshot.GiveWay(ctx, func(ctx context.Context) error {
		if err := s.snapshot.Lock(ctx, oidsOf(tables)); err != nil {
			return err
		}
		return read(ctx)
	})
}

func (s exportedSnapshot) View(ctx context.Context, table *source.Table) (source.View, error) {
	view, err := s.snapshot.View(ctx, pgdb.OID(table.ID), table.Rules.Identity)
	if err != nil {
		return nil, err
	}
	return view, nil
}

func (s exportedSnapshot) Close() { s.snapshot.Close() }
