package workflows

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// Each tenant is swept beside all others, with a time limit and a number of connections of its own.
	tenantSweepTimeout = time.Minute
	sourcesAtOnce      = 4
	sourceTimeout      = 10 * time.Second

	// queriesAtOnce leaves most of the control database's connections to the API.
	queriesAtOnce = 2

	// readingLife is how long a worker's reading of a slot spares the sweep a connection.
	readingLife = 10 * time.Second
	// lastWarning is the value of SlotWatch.Warned after which a slot can be dropped.
	lastWarning = 80
)

// sweepActivities watch what the connectors' slots cost their databases, and how long the connectors without a slot
// have until their log expires.
type sweepActivities struct {
	steps     stepRunner
	store     *store.Store
	access    managed.Access
	workflows *Client
	interval  time.Duration
}

// SweepSlots looks at the slots of every tenant that an earlier run is not still busy with.
func (a *sweepActivities) SweepSlots(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		claimed, err := a.store.ClaimSweeps(ctx, tenantSweepTimeout+shortLimit)
		if err != nil {
			return fmt.Errorf("claim tenants: %w", err)
		}
		s := sweep{
			store:     a.store,
			access:    a.access,
			workflows: a.workflows,
			interval:  a.interval,
			queries:   make(chan struct{}, queriesAtOnce),
		}
		var all errgroup.Group
		for _, t := range claimed {
			all.Go(func() error {
				err := s.sweepTenant(ctx, t)
				return errors.Join(err, s.release(ctx, t))
			})
		}
		return all.Wait()
	})
}

// sweep is one run over all tenants. It decides, and leaves the dropping of a slot to the connector's workflow.
type sweep struct {
	store     *store.Store
	access    managed.Access
	workflows *Client
	interval  time.Duration
	// queries is a semaphore for the use of the control database.
	queries chan struct{}
}

// query runs work on the control database once it is its turn.
func (s sweep) query(work func() error) error {
	s.queries <- struct{}{}
	defer func() { <-s.queries }()
	return work()
}

// release lets the next run sweep the tenant, even if this one was cancelled.
func (s sweep) release(ctx context.Context, t store.Tenant) error {
	return s.query(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		return s.store.ReleaseSweep(ctx, t.ID)
	})
}

func (s sweep) sweepTenant(ctx context.Context, t store.Tenant) error {
	var rows []store.Connector
	err := s.query(func() (err error) {
		rows, err = s.store.ConnectorsToSweep(ctx, t.ID)
		return err
	})
	if err != nil {
		return fmt.Errorf("list connectors: %w", err)
	}
	// If the time runs out, it must not be the same connectors that are left out every time.
	//nolint:gosec // The order is only for fairness.
	rand.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	readAt := time.Now()
	lastStart := readAt.Add(tenantSweepTimeout - sourceTimeout)
	var g errgroup.Group
	g.SetLimit(sourcesAtOnce)
	for _, row := range rows {
		if time.Now().After(lastStart) {
			break
		}
		look := s.sweepSlot
		if !row.HasSlot() {
			look = s.sweepLog
		}
		g.Go(func() error { return look(ctx, connector{row: row, tenant: t}, readAt) })
	}
	return g.Wait()
}

// isDelivering reports whether a worker was running the connector, and had just read its slot, when the row was read.
func isDelivering(c store.Connector, readAt time.Time) bool {
	leased := c.Phase().Runnable() && c.WorkerID != nil
	active := c.State == connectors.Streaming || c.State == connectors.Snapshotting
	return leased && active && readAt.Sub(c.Slot.MeasuredAt).Abs() < readingLife
}

// sweepSlot takes a row as it was read at readAt.
func (s sweep) sweepSlot(ctx context.Context, c connector, readAt time.Time) error {
	seen := connectors.SlotObservation{SlotReading: c.row.Slot, Interval: s.interval, Running: isDelivering(c.row, readAt)}
	// Whatever can end in a drop or a gap rests on the sweep's own reading, and not on the worker's.
	atRisk := c.row.Watch.Warned == lastWarning || c.row.Slot.Gone || c.row.Slot.Lost
	measured := atRisk || !seen.Running
	if measured {
		reading, reached := s.readSlot(ctx, c)
		if !reached { // Nothing was observed, and the connector's own status reports on its database.
			return nil
		}
		seen.SlotReading = reading
		seen.Position = c.row.Slot.Position
	}
	if !seen.Running {
		if err := s.protectWrites(ctx, c); err != nil {
			return err
		}
	}
	seen.At = time.Now()

	gap := seen.Gap(c.row.SlotName())
	if gap != nil && c.row.Provisioned && c.row.Gap == "" {
		return s.query(func() error { return declareGap(ctx, s.store, s.workflows, c.tenant, c.row.ID, c.row.Epoch, gap) })
	}
	return s.judge(ctx, c, seen, measured)
}

// judge applies the slot's limits to an observation, and saves the outcome if anything in it is new.
func (s sweep) judge(ctx context.Context, c connector, seen connectors.SlotObservation, measured bool) error {
	var watch connectors.SlotWatch
	var decision connectors.SlotDecision
	if !seen.Gone {
		watch, decision = c.row.Watch.Judge(seen, c.row.Limits(c.tenant))
	}
	foreign, err := s.foreignSlots(ctx, c, seen.Inactive)
	if err != nil {
		return err
	}
	watch.Foreign = foreign
	if !measured && reflect.DeepEqual(watch, c.row.Watch) {
		return nil
	}
	next := store.SaveWatchParams{
		ID:         c.row.ID,
		Generation: c.row.Generation,
		Watch:      watch,
		Measured:   measured,
		Slot:       seen.SlotReading,
		DropReason: decision.Drop,
	}
	return s.query(func() error { return s.save(ctx, c, next, slotAlerts(c, watch, decision)) })
}

// readSlot reports false if the database could not be asked.
func (s sweep) readSlot(ctx context.Context, c connector) (reading connectors.SlotReading, reached bool) {
	err := withSource(s.access, c, func(admin source.Admin, objects []source.Object) (err error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		reading, err = admin.Retention(ctx, objects)
		return err
	})
	return reading, err == nil
}

// protectWrites does for a connector that is not streaming what its pipeline would: it stops capturing any table
// whose writes that breaks.
func (s sweep) protectWrites(ctx context.Context, c connector) error {
	if !c.row.Provisioned {
		return nil
	}
	var explanations []string
	// What the database refuses is tried again by the next sweep.
	_ = withSource(s.access, c, func(admin source.Admin, objects []source.Object) (err error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		explanations, err = admin.ProtectWrites(ctx, objects)
		return err
	})
	var errs []error
	for _, explanation := range explanations {
		entry := c.subject().Tell(tenants.ConnectorGap, "While the connector is not running, Headgate has taken a "+
			"table out of its publication, so that the application's writes go on working. %s", explanation)
		errs = append(errs, s.query(func() error { return s.store.Record(ctx, entry) }))
	}
	return errors.Join(errs...)
}

// foreignSlots returns those of the inactive slots that are not Headgate's.
//
// A slot of Headgate's that was dropped after it was seen is no longer on record either, and would look foreign.
// So a slot that is new to the connector's list counts only if a second reading still has it.
func (s sweep) foreignSlots(
	ctx context.Context, c connector, inactive []connectors.ForeignSlot,
) ([]connectors.ForeignSlot, error) {
	suspects, err := s.unrecorded(ctx, inactive)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(suspects, missingFrom(c.row.Watch.Foreign)) {
		return suspects, nil
	}
	second, reached := s.readSlot(ctx, c)
	if !reached {
		return c.row.Watch.Foreign, nil
	}
	return s.unrecorded(ctx, slices.DeleteFunc(suspects, missingFrom(second.Inactive)))
}

func missingFrom(slots []connectors.ForeignSlot) func(connectors.ForeignSlot) bool {
	return func(slot connectors.ForeignSlot) bool {
		return !slices.ContainsFunc(slots, func(other connectors.ForeignSlot) bool { return other.Name == slot.Name })
	}
}

// unrecorded returns those of the slots that no connector has on record.
func (s sweep) unrecorded(ctx context.Context, slots []connectors.ForeignSlot) ([]connectors.ForeignSlot, error) {
	if len(slots) == 0 {
		return nil, nil
	}
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = slot.Name
	}
	var recorded []string
	err := s.query(func() (err error) {
		recorded, err = s.store.RecordedSlots(ctx, names)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("look up slots: %w", err)
	}
	var others []connectors.ForeignSlot
	for _, slot := range slots {
		if !slices.Contains(recorded, slot.Name) {
			others = append(others, slot)
		}
	}
	return others, nil
}

// slotAlerts returns the decision's warning, and an alert of each foreign slot that the connector has not seen before.
func slotAlerts(c connector, watch connectors.SlotWatch, decision connectors.SlotDecision) []store.Entry {
	var entries []store.Entry
	if decision.Warning != "" {
		entries = append(entries, c.subject().Tell(tenants.SlotWarning, "%s", decision.Warning))
	}
	isNew := missingFrom(c.row.Watch.Foreign)
	for _, slot := range watch.Foreign {
		if !isNew(slot) {
			continue
		}
		entry := c.subject().Tell(tenants.SlotForeign, "The source has an inactive slot %q, which keeps %s of WAL. "+
			"It is not Headgate's, and Headgate will not touch it. The connector's status lists all such slots.",
			slot.Name, tenants.Size(slot.RetainedWALBytes))
		entries = append(entries, entry.AtMostEvery(time.Hour))
	}
	return entries
}

// save does nothing if a request has changed the connector meanwhile.
func (s sweep) save(ctx context.Context, c connector, next store.SaveWatchParams, alerts []store.Entry) error {
	var generation int64
	err := s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		generation, err = q.SaveWatch(ctx, next)
		if err != nil {
			return fmt.Errorf("save watch: %w", err)
		}
		for _, entry := range alerts {
			if err := q.Record(ctx, entry); err != nil {
				return fmt.Errorf("record alert: %w", err)
			}
		}
		return nil
	})
	if err != nil {
		return unlessGone(err)
	}
	if generation == c.row.Generation { // Only a decision to drop the slot makes a new generation.
		return nil
	}
	return s.workflows.ConnectorChanged(ctx, c.row.ID, generation)
}
