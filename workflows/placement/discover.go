package placement

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Discover gives topics to the new tables that were found and fit, and changes nothing else of a
// connector, whose row the caller has locked. It reports whether the layout must follow.
func (h Holdings) Discover(ctx context.Context, q *store.Queries, c store.Connector, found pgdb.Findings) (changed bool, err error) {
	routes, subject := store.Routes(h.TopicsOf(c.ID)), h.Tenant.About(c.Name)
	next := pgdb.Findings{SignalTable: c.SignalTable, Existing: found.Existing}
	if len(found.Checks.Failed()) == 0 {
		next.SignalTable = found.SignalTable
	}
	if c.Outdated { // by a request for a copy, which is the owner's word on the tables that were dropped
		routes = found.Standing(c.Spec, routes, c.Tables)
	}
	newcomers, skipped := found.Newcomers(c.Spec, routes), found.Skipped
	place := func(newcomers []pgdb.Selected) Placement {
		next.Tables, next.Skipped = found.Beside(routes, newcomers), skipped
		return h.Place(c.ID, pgdb.Router{Naming: c.Naming(), Routes: routes}, next)
	}
	newcomers, unfitting := pgdb.Fitting(newcomers, func(some []pgdb.Selected) connectors.Checks { return place(some).Checks.Failed() })
	skipped = append(skipped, unfitting...)

	err = place(newcomers).Save(ctx, q)
	for _, table := range newcomers {
		if err == nil {
			err = q.Record(ctx, subject.Tell(tenants.TableAdded, "The table %s has come to match the spec, and is taken up.", table.Name))
		}
	}
	if err == nil {
		err = TellSkipped(ctx, q, h.Tenant, c, skipped...)
	}
	return len(newcomers) > 0 || next.SignalTable != c.SignalTable, err
}

// TellSkipped alerts of each table that is left out, unless the connector's row shows that it was left out before.
func TellSkipped(ctx context.Context, q *store.Queries, t store.Tenant, c store.Connector, skipped ...connectors.SkippedTable) error {
	for _, table := range skipped {
		if slices.ContainsFunc(c.Skipped, func(known connectors.SkippedTable) bool { return known.Table == table.Table }) {
			continue
		}
		if err := q.Record(ctx, t.About(c.Name).Tell(tenants.TableSkipped, "%s matches the spec, and is left out. %s", table.Table, table.Reason)); err != nil {
			return err
		}
	}
	return nil
}

// LeaveOut takes a route back from a connector, whose row the caller has locked, because its table could not be published.
// The table is then skipped like one that has failed the preflight.
func LeaveOut(ctx context.Context, q *store.Queries, t store.Tenant, c store.Connector, route connectors.Route, reason string) error {
	topics, err := q.TopicsOf(ctx, c.ID)
	if err != nil {
		return err
	}
	var kept []string
	for _, topic := range topics {
		if topic.TableOID != route.OID {
			kept = append(kept, topic.Name)
		}
	}
	if err := q.ReleaseTopics(ctx, &c.ID, kept); err != nil {
		return err
	}
	skipped := connectors.SkippedTable{Table: route.Table.String(), Reason: reason}
	if err := q.SetSelection(ctx, c.ID, c.SignalTable, append(c.Skipped, skipped)); err != nil {
		return err
	}
	return TellSkipped(ctx, q, t, c, skipped)
}
