package pipeline

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const (
	watchInterval = 3 * time.Second
	// checkTimeout is longer than kafka.Patience, so that a check never ends a session that a commit would not.
	checkTimeout = kafka.Patience + 10*time.Second
)

// verify compares the world with the checkpoint, and returns a gap for any difference that can have lost changes.
func (s *session) verify(ctx context.Context) error {
	if err := s.verifyPosition(ctx); err != nil {
		return err
	}
	return s.inspect(ctx)
}

// verifyPosition is the part of verify that concerns the server and the slot.
func (s *session) verifyPosition(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	server, err := s.db.Identify(ctx)
	if err != nil {
		return err
	}
	if err := s.accept(server); err != nil {
		return err
	}
	_, err = s.verifySlot(ctx)
	return err
}

// accept refuses a server whose history lacks what was delivered, or is not the one that the session began with.
func (s *session) accept(server pgdb.Server) error {
	cp := s.committed
	switch {
	case server.SystemID != cp.SystemID:
		return connectors.Gap("source.url now leads to another PostgreSQL server (system id %.20s, not %s).", server.SystemID, cp.SystemID)
	case s.server.Timeline != 0 && server.Timeline != s.server.Timeline:
		return pgdb.ErrFailedOver
	case server.Timeline < cp.Timeline && s.db.HasSeveralServers():
		return connectors.Retry("Only a former primary answers, on timeline %d. If that is to be the source again, name it alone in source.url.", server.Timeline)
	// A standby's stream follows it to a new timeline untold. Its slot is on no other server, and the replay tests its history.
	case server.Timeline != cp.Timeline && server.Forks[cp.Timeline] < cp.LSN && !s.db.ReadsStandby():
		return connectors.Gap("The source failed over or was restored, to timeline %d, which lacks some of what was delivered.", server.Timeline)
	case server.Flushed < cp.LSN && server.Recovering:
		return connectors.Retry("The standby has yet to replay all that was delivered.")
	case server.Flushed < cp.LSN:
		return errRestored
	}
	s.server = server
	return nil
}

func (s *session) verifySlot(ctx context.Context) (pgdb.Slot, error) {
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

func (s *session) verifyPublication(ctx context.Context) error {
	options, err := s.db.PublicationOptions(ctx, s.config.Publication)
	switch {
	case err != nil || options == s.status.committed().setup.Publication:
		return err
	case options != "" && s.config.Resolved.Spec.OnGap == connectors.Repair:
		return connectors.Retry("The publication %q was altered, so its tables are about to be checked.", s.config.Publication) // by followPublication
	default:
		return s.publicationGap()
	}
}

func (s *session) publicationGap() error {
	return connectors.Gap("The publication %q may not have sent all changes: it was dropped, or its options, name or owner were set.", s.config.Publication)
}

// followPublication doubts every table if the publication's options have been set, since it may have been narrowed for a while.
// The stream's position is still good, so under onGap: repair that is no gap of the connector.
func (s *session) followPublication(ctx context.Context, p *planner) error {
	if !p.repairs() {
		return nil
	}
	options, err := s.db.PublicationOptions(ctx, s.config.Publication)
	if err != nil || options == "" || options == p.cp.setup.Publication {
		return err
	}
	// Another server's publication, or a restored one, differs too.
	if err := s.verifyPosition(ctx); err != nil {
		return err
	}
	// Our own is made anew by the request that heals a gap. An owner's tables wait until the owner has mended it.
	if s.ownsPublication() {
		narrowed, err := s.db.IsNarrowed(ctx, s.config.Publication)
		if err != nil || narrowed {
			return cmp.Or(err, s.publicationGap())
		}
	}
	p.cp.editSetup(func(next *setup) { next.Publication = options })
	for _, t := range *p.cp.tables {
		p.damage(t.Topic, rowsLost, false, "The publication %q may not have sent all changes of %s: its options, name or owner were set.", s.config.Publication, t.Name)
	}
	return s.commitState(ctx, p.cp)
}

// watch looks out for the gaps that concern all tables, whatever else the session is waiting for.
func (s *session) watch(ctx context.Context) error {
	for tidied := (time.Time{}); sleep(ctx, watchInterval); {
		if err := s.inspect(ctx); err != nil {
			return err
		}
		if time.Since(tidied) > time.Minute && s.status.get().State == connectors.Streaming {
			tidied = time.Now()
			s.db.DropFromFormerPrimaries(ctx, s.config.Slot)
		}
	}
	return nil
}

// inspect checks the publication and the topics, and measures the slot.
func (s *session) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := s.db.RequireUnmoved(ctx); err != nil {
		return err
	}
	cp := s.status.committed()
	reading, err := s.db.ReadSlot(ctx, s.config.Slot)
	var estimates map[uint32]int64
	if due := only(*cp.tables, func(t *table) bool { return t.Copy != nil }); err == nil && len(due) > 0 {
		estimates, err = s.db.EstimateRows(ctx, tableOIDs(due))
	}
	if err != nil {
		return err
	}
	s.status.measured(reading, estimates)
	if err := cmp.Or(s.db.RefuseSynchronous(ctx), s.db.RequireStandbys(ctx, s.config.Slot)); err != nil {
		return err
	}
	s.protectWrites(ctx)
	if err := s.verifyPublication(ctx); err != nil {
		return err
	}

	known := maps.Clone(cp.setup.OtherIDs)
	for _, t := range *cp.tables {
		if !s.config.Resolved.Spec.Reroutes() {
			known[t.Topic] = t.TopicID
		}
	}
	// A topic that the layout no longer has may be deleted before the checkpoint has let go of it.
	var names []string
	for _, name := range s.config.Resolved.Topics() {
		if _, ok := known[name]; ok {
			names = append(names, name)
		}
	}
	ids, err := s.sink.TopicIDs(ctx, names...)
	for _, name := range names {
		if err == nil && ids[name] != known[name] {
			return connectors.Gap("The topic %s was deleted.", name)
		}
	}
	return err
}

// walAtRisk reports whether the stream has waited for as long as the slot's budget allows.
func (s *session) walAtRisk() bool {
	budget := s.config.Share.WALBudget(s.config.Resolved.Spec)
	return budget > 0 && s.status.get().Slot.LagBytes > int64(budget)/3
}
