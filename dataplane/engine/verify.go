package engine

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/source"
)

const (
	watchInterval = 3 * time.Second
	// checkTimeout is longer than kafka.Patience, so that a check never ends a session that a commit would not.
	checkTimeout = kafka.Patience + 10*time.Second
)

// verify compares the world with the checkpoint, and returns a gap for any difference that can have lost changes.
func (s *session) verify(ctx context.Context) (source.Server, map[uint32]source.Capture, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	server, err := s.db.Identify(ctx)
	if err != nil {
		return server, nil, err
	}
	if err := compareServer(server, s.committed); err != nil {
		return server, nil, err
	}
	if _, err := s.verifySlot(ctx); err != nil {
		return server, nil, err
	}
	captures, err := s.inspect(ctx, *s.committed.tables)
	return server, captures, err
}

func compareServer(server source.Server, cp checkpoint) error {
	switch {
	case server.SystemID != cp.SystemID:
		return connectors.Gap("source.url now leads to another PostgreSQL server (system id %.20s, not %s).", server.SystemID, cp.SystemID)
	case server.Timeline != cp.Timeline && server.Forks[cp.Timeline] < cp.LSN:
		return connectors.Gap("The source failed over or was restored, to timeline %d, which lacks some of what was delivered.", server.Timeline)
	case server.Flushed < cp.LSN:
		return errRestored
	}
	return nil
}

func (s *session) verifySlot(ctx context.Context) (source.Slot, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	slot, err := s.db.Slot(ctx, s.config.Slot)
	switch {
	case err != nil:
	case !slot.Exists || slot.Lost:
		err = connectors.SlotReading{Gone: !slot.Exists, Lost: slot.Lost}.Gap(s.config.Slot)
	case !slot.Ready || slot.Confirmed > s.committed.LSN:
		err = connectors.Gap("The slot %s is ahead of what was delivered: it was made anew, advanced, or read by someone else.", s.config.Slot)
	}
	return slot, err
}

// watch looks out for what the stream would never tell us.
func (s *session) watch(ctx context.Context, tables []table) error {
	for tick := time.Tick(watchInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if _, err := s.inspect(ctx, tables); err != nil {
			return err
		}
	}
}

// inspect checks the tables and topics, and measures the slot.
func (s *session) inspect(ctx context.Context, tables []table) (map[uint32]source.Capture, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reading, err := s.db.ReadSlot(ctx, s.config.Slot)
	if err != nil {
		return nil, err
	}
	s.status.measured(reading)
	if err := s.db.RefuseSynchronous(ctx); err != nil {
		return nil, err
	}
	captures, err := s.db.Captures(ctx, s.config.Publication, tableOIDs(tables))
	if err != nil {
		return nil, err
	}
	ids, err := s.producer.TopicIDs(ctx, topicNames(tables)...)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		switch now, exists := captures[t.OID]; {
		case !exists:
			return nil, connectors.Gap("The table %s was dropped. One made under the same name is another table.", t.Name)
		case now.Entry != t.Entry:
			return nil, connectors.Gap("The publication %q may not have sent all changes of %s: it was altered or dropped, or the table became a partition.", s.config.Publication, t.Name)
		case !slices.Equal(now.Key, t.Key):
			return nil, connectors.Gap("The key of %s has changed from %q to %q, so new records would not match the old ones.", t.Name, t.Key, now.Key)
		case ids[t.Topic] != t.TopicID:
			return nil, connectors.Gap("The topic %s was deleted.", t.Topic)
		}
	}
	return captures, nil
}
