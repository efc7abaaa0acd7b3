package standalone

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

var errSlotGone = connectors.Gap("The database does not have the connector's slot: it was dropped, or source.url now leads elsewhere.")

// followSpec brings a provisioned connector to its spec as the file has it now.
func (r *runner) followSpec(ctx context.Context) error {
	before := r.ledger.Layout
	if err := r.Spec.ValidateChange(before.Spec); err != nil {
		return err
	}
	// An unchanged spec must start, whatever has happened to its tables since. The engine tells of that.
	if r.Spec.Redacted().Equal(before.Spec) {
		_, err := r.discover(ctx, func() {})
		// Adopting also publishes again a table that was taken out of our publication.
		if err != nil || r.ledger.MaxRecordBytes == r.MaxRecordBytes && !r.Recopy {
			return err
		}
		return r.adopt(ctx, r.ledger.Layout, func() {})
	}
	found, err := r.preflight(ctx, before.Routes, true, true)
	if err != nil || found.Reached && !found.HasSlot {
		return cmp.Or(err, error(errSlotGone))
	}
	r.warn(ctx, found.Checks)
	layout, err := r.lay(found, before.Routes, true)
	if err != nil {
		return err
	}
	r.ledger.Database = layout.Spec.Source.URL
	return r.adopt(ctx, layout, func() {})
}

// discover takes up the tables that have come to match the spec. If there are any, it calls stop first.
func (r *runner) discover(ctx context.Context, stop func()) (changed bool, err error) {
	before := r.ledger.Layout
	found, err := r.preflight(ctx, before.Routes, true, false)
	switch {
	case err != nil:
		return false, err
	case !found.Reached:
		return false, connectors.Retry("%s", found.Checks.Failed())
	case !found.HasSlot:
		return false, errSlotGone
	}
	routes := before.Routes
	if r.Recopy {
		routes = found.Standing(r.Spec, routes, r.ledger.Tables)
	}
	next := pgdb.Findings{SignalTable: before.SignalTable, Existing: found.Existing}
	if len(found.Checks.Failed()) == 0 {
		next.SignalTable = found.SignalTable
	}
	newcomers, unfitting := pgdb.Fitting(found.Newcomers(r.Spec, routes), func(some []pgdb.Selected) connectors.Checks {
		next.Tables = found.Beside(routes, some)
		_, failed := r.tryLayout(next, routes, false)
		return failed
	})
	for _, table := range append(found.Skipped, unfitting...) {
		r.tellSkipped(ctx, table)
	}
	next.Tables = found.Beside(routes, newcomers)
	if len(newcomers) == 0 && len(routes) == len(before.Routes) && next.SignalTable == before.SignalTable {
		return false, nil
	}
	layout, err := r.lay(next, routes, false)
	if err != nil {
		return false, err
	}
	return true, r.adopt(ctx, layout, stop)
}

func (r *runner) tellSkipped(ctx context.Context, table connectors.SkippedTable) {
	r.Log.WarnContext(ctx, "table left out", "table", table.Table, "reason", table.Reason)
}

// addOutlets makes the topics that records have asked for, and denies those that cannot be.
func (r *runner) addOutlets(ctx context.Context, wanted []string, stop func()) error {
	existing, err := r.target.adoptable(ctx, r.Spec.Source)
	if err != nil {
		return err
	}
	layout := r.ledger.Layout
	for _, name := range wanted {
		if hasLike(layout, name) {
			layout.TopicRefusal = layout.TopicRefusal.With(name, false, time.Now())
		} else {
			layout.RoutedTopics = append(slices.Clip(layout.RoutedTopics), pgdb.Router{Naming: layout.Naming, Existing: existing}.Outlet(name, int32(r.Spec.Topics.Partitions)))
		}
	}
	return r.adopt(ctx, layout, stop)
}

// adopt makes a layout the one in force. It calls stop once the source is ready for that.
func (r *runner) adopt(ctx context.Context, layout connectors.ResolvedSpec, stop func()) error {
	before := r.ledger.Layout
	layout, err := r.publish(ctx, before, layout)
	if err != nil {
		return err
	}
	stop()
	if err := r.makeTopics(ctx, layout, before.Topics()); err != nil {
		return err
	}
	layout.Revision++
	r.ledger.setLayout(layout)
	return r.save(ctx)
}

// publish returns the next layout without the new tables that the source refuses, as it does one that has lost its key since the preflight.
func (r *runner) publish(ctx context.Context, before, next connectors.ResolvedSpec) (connectors.ResolvedSpec, error) {
	for {
		err := r.patiently(ctx, func() error { return r.db.Follow(ctx, r.ledger.ID.ObjectName(), before, next) })
		refused, reason, dispensable := pgdb.Dispensable(err, before, next)
		if !dispensable {
			return next, err
		}
		r.tellSkipped(ctx, connectors.SkippedTable{Table: refused.Table.String(), Reason: reason})
		next.Routes = slices.DeleteFunc(slices.Clone(next.Routes), func(route connectors.Route) bool { return route.OID == refused.OID })
	}
}
