package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/toast"
)

// stream is the source.Stream.
type stream struct {
	connector *connector
	catalog   *catalog
	opened    *replication.Stream
	request   source.StreamRequest
	// slot is the slot's own position, from which the server replays.
	slot pglogrepl.LSN
	// filter is set by Read.
	filter *replayFilter
}

func (s *stream) Read(ctx context.Context, consumer source.Consumer) error {
	c := s.connector
	current := stateOf(consumer.Checkpoint.Offset().State)
	current.Timeline = c.server.Timeline
	// The filter appends to this list, whose array an earlier stream's states may share.
	current.Unseen = slices.Clip(current.Unseen)
	consumer.Checkpoint.SetState(&current)

	s.filter = newReplayFilter(consumer, s.slot, replication.LSN(s.request.Until))
	s.filter.visibility = &c.visibility
	s.filter.readVisibility = func() (pgdb.Visibility, error) { return pgdb.ReadVisibility(ctx, c.db.Catalog()) }
	if s.request.Epoch == 0 {
		s.filter.predecessor = c.config.Spec.Source.Offset
	}
	captured := s.captured()
	resolver := toast.NewResolver(ctx, toast.Config{
		Next:     s.filter,
		Consumer: consumer,
		Tables:   c.tables,
		Captured: captured,
		Catalog:  s.catalog,
		Nudge:    s.opened.Nudge,
	})
	defer resolver.Close()
	return s.opened.Read(ctx, captured, resolver)
}

// captured returns the tables whose changes are decoded.
func (s *stream) captured() map[uint32]pgdb.Capture {
	captured := map[uint32]pgdb.Capture{}
	if oid := pgdb.OID(s.connector.config.SignalTable); oid != 0 {
		captured[oid] = pgdb.Capture{OID: oid}
	}
	for _, t := range s.request.Tables {
		oid := pgdb.OID(t.ID)
		captured[oid] = pgdb.Capture{OID: oid, Partitioned: tableStateOf(t.State).Partitioned}
	}
	return captured
}

func (s *stream) Split(current source.State, cut source.Cut) source.State {
	return s.filter.split(current, cut)
}

func (s *stream) Confirm(position event.Position) { s.opened.Confirm(replication.LSN(position)) }

func (s *stream) Nudge() { s.opened.Nudge() }

func (s *stream) ReadUpTo() event.Position { return replication.Position(s.opened.Reached()) }

func (s *stream) Close() { s.opened.Close() }
