package workflows

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// Each tenant is swept beside all others, with a time and a number of connections of its own.
	tenantSweepTimeout = time.Minute
	sourcesAtOnce      = 4
	sourceTimeout      = 10 * time.Second

	// readingLife is how long a worker's reading of a slot spares us a connection.
	readingLife = 10 * time.Second
)

// sweep is one run over all tenants.
type sweep struct {
	*Activities
	// turns leaves most of the control database's connections to the API.
	turns chan struct{}
}

// SweepSlots looks at the slots of every tenant that an earlier run is not still busy with.
func (a *Activities) SweepSlots(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		claimed, err := a.Store.ClaimSweeps(ctx, tenantSweepTimeout+quick)
		s := sweep{a, make(chan struct{}, 2)}
		var all errgroup.Group
		for _, t := range claimed {
			all.Go(func() error {
				return errors.Join(s.sweepTenant(ctx, t), s.inTurn(func() error {
					ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
					defer cancel()
					return a.Store.ReleaseSweep(ctx, t.ID)
				}))
			})
		}
		return errors.Join(err, all.Wait())
	})
}

func (s sweep) inTurn(query func() error) error {
	s.turns <- struct{}{}
	defer func() { <-s.turns }()
	return query()
}

func (s sweep) sweepTenant(ctx context.Context, t store.Tenant) error {
	var rows []store.Connector
	if err := s.inTurn(func() (err error) {
		rows, err = s.Store.ConnectorsWithSlots(ctx, t.ID)
		return err
	}); err != nil {
		return err
	}
	// If the time runs out, it is others that are left the next time.
	rand.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] }) //nolint:gosec // For fairness only.
	began, deadline := time.Now(), time.Now().Add(tenantSweepTimeout-sourceTimeout)
	var g errgroup.Group
	g.SetLimit(sourcesAtOnce)
	for _, c := range rows {
		if time.Now().After(deadline) {
			break
		}
		g.Go(func() error { return s.sweepSlot(ctx, connector{c, t}, began) })
	}
	return g.Wait()
}

// sweepSlot takes a row as it was read at readAt.
func (s sweep) sweepSlot(ctx context.Context, c connector, readAt time.Time) error {
	sighting := connectors.SlotObservation{SlotReading: c.Slot, Interval: s.Interval}
	sighting.Running = c.Runnable && c.WorkerID != nil && (c.State == connectors.Streaming || c.State == connectors.Snapshotting) &&
		readAt.Sub(c.Slot.MeasuredAt).Abs() < readingLife
	// Whatever can end in a drop or a gap rests on a reading of our own.
	measured := !sighting.Running || c.Watch.Warned == 80 || c.Slot.Gone || c.Slot.Lost
	if measured {
		var err error
		if sighting.SlotReading, err = s.readSlot(ctx, c); err != nil {
			return nil // nothing was observed, and the connector's own status tells of its source
		}
	}
	if !sighting.Running {
		if err := s.protectWrites(ctx, c); err != nil {
			return err
		}
	}
	sighting.At = time.Now()

	if gap := sighting.Gap(c.SlotName()); gap != nil && c.Provisioned && c.Gap == "" {
		return s.inTurn(func() error { return s.declareGap(ctx, c.tenant, c.ID, c.Epoch, gap) })
	}
	watch, ruling := connectors.SlotWatch{}, connectors.SlotDecision{}
	if !sighting.Gone {
		watch, ruling = c.Watch.Judge(sighting, c.Limits(c.tenant))
	}
	var err error
	if watch.Foreign, err = s.foreign(ctx, c, sighting.Inactive); err != nil || !measured && reflect.DeepEqual(watch, c.Watch) {
		return err
	}
	return s.inTurn(func() error {
		return s.save(ctx, c, store.SaveWatchParams{
			ID: c.ID, Generation: c.Generation, Watch: watch, Measured: measured, Slot: sighting.SlotReading, DropReason: ruling.Drop,
		}, ruling.Warning)
	})
}

func (s sweep) readSlot(ctx context.Context, c connector) (reading connectors.SlotReading, err error) {
	err = s.withSource(c, func(db *pgdb.DB) (err error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		reading, err = db.ReadSlot(ctx, c.SlotName())
		return err
	})
	return reading, err
}

// foreign returns those of the slots that are not Headgate's. One of ours that has been dropped since it
// was seen has left the ledger too, so a new one counts only if it is still there afterwards.
func (s sweep) foreign(ctx context.Context, c connector, slots []connectors.ForeignSlot) ([]connectors.ForeignSlot, error) {
	suspects, err := s.outsideLedger(ctx, slots)
	if err != nil || !slices.ContainsFunc(suspects, missingFrom(c.Watch.Foreign)) {
		return suspects, err
	}
	now, err := s.readSlot(ctx, c)
	if err != nil {
		return c.Watch.Foreign, nil
	}
	return s.outsideLedger(ctx, slices.DeleteFunc(suspects, missingFrom(now.Inactive)))
}

func missingFrom(slots []connectors.ForeignSlot) func(connectors.ForeignSlot) bool {
	return func(slot connectors.ForeignSlot) bool {
		return !slices.ContainsFunc(slots, func(other connectors.ForeignSlot) bool { return other.Name == slot.Name })
	}
}

func (s sweep) outsideLedger(ctx context.Context, slots []connectors.ForeignSlot) (outside []connectors.ForeignSlot, err error) {
	if len(slots) == 0 {
		return nil, nil
	}
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = slot.Name
	}
	err = s.inTurn(func() error {
		ours, err := s.Store.RecordedSlots(ctx, names)
		for _, slot := range slots {
			if !slices.Contains(ours, slot.Name) {
				outside = append(outside, slot)
			}
		}
		return err
	})
	return outside, err
}

// save does nothing if a request has changed the connector meanwhile.
func (s sweep) save(ctx context.Context, c connector, next store.SaveWatchParams, warning string) error {
	subject := c.tenant.About(c.Name)
	var entries []store.Entry
	if warning != "" {
		entries = append(entries, subject.Tell(tenants.SlotWarning, "%s", warning))
	}
	for _, slot := range next.Watch.Foreign {
		if missingFrom(c.Watch.Foreign)(slot) {
			entries = append(entries, subject.Tell(tenants.SlotForeign,
				"The source has an inactive slot %q, which keeps %s of WAL. It is not Headgate's, and Headgate will not touch it. The connector's status lists all such slots.",
				slot.Name, tenants.Size(slot.RetainedWALBytes)).AtMostEvery(time.Hour))
		}
	}
	var generation int64
	err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		generation, err = q.SaveWatch(ctx, next)
		for _, entry := range entries {
			if err == nil {
				err = q.Record(ctx, entry)
			}
		}
		return err
	})
	if err != nil || generation == c.Generation {
		return unlessGone(err)
	}
	return s.Workflows.ConnectorChanged(ctx, c.ID, generation)
}
