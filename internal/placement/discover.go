package placement

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Discover gives topics to the new tables that were found and fit, and changes nothing else of a
// connector, whose row the caller has locked. It reports whether the layout must follow.
func (h Holdings) Discover(ctx context.Context, q *store.Queries, c store.Connector, found source.Findings) (changed bool, err error) {
	routes, subject := store.Routes(h.TopicsOf(c.ID)), h.Tenant.About(c.Name)
	next := source.Findings{SignalTable: c.SignalTable, Existing: found.Existing}
	if len(found.Checks.Failed()) == 0 {
		next.SignalTable = found.SignalTable
	}
	if c.Outdated { // by a request for a copy, which is the owner's word on the tables that were dropped
		routes = found.Standing(c.Spec, routes, c.Tables)
	}
	newcomers, skipped := found.Newcomers(c.Spec, routes), found.Skipped
	place := func(newcomers []source.Selected) Placement {
		next.Tables, next.Skipped = found.Beside(routes, newcomers), skipped
		return h.Place(c.ID, source.Router{Naming: c.Naming(), Routes: routes}, next)
	}
	if len(place(newcomers).Checks.Failed()) > 0 {
		var fitting []source.Selected
		for _, table := range newcomers {
			if failed := place(append(fitting, table)).Checks.Failed(); len(failed) > 0 {
				skipped = append(skipped, connectors.SkippedTable{Table: table.Name.String(), Reason: failed.String()})
			} else {
				fitting = append(fitting, table)
			}
		}
		newcomers = fitting
	}

	err = place(newcomers).Save(ctx, q)
	for _, table := range newcomers {
		if err == nil {
			err = q.Record(ctx, subject.Tell(tenants.TableAdded, "The table %s has come to match the spec, and is taken up.", table.Name))
		}
	}
	for _, table := range skipped {
		if err == nil && !slices.ContainsFunc(c.Skipped, func(known connectors.SkippedTable) bool { return known.Table == table.Table }) {
			err = q.Record(ctx, subject.Tell(tenants.TableSkipped, "%s matches the spec, and is left out. %s", table.Table, table.Reason))
		}
	}
	return len(newcomers) > 0 || next.SignalTable != c.SignalTable, err
}
