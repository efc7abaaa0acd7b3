package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Discover gives topics to the new tables that were found and fit, and changes nothing else of the connector.
// It reports whether the connector needs a new resolved spec. The caller has locked its row.
func (inv Inventory) Discover(
	ctx context.Context, q *store.Queries, c store.Connector, found source.Findings,
) (changed bool, err error) {
	place := func(candidate source.Findings, routes []connectors.Route) Placement {
		return inv.Place(c.ID, provision.Router{Naming: c.Naming(), Routes: routes}, candidate)
	}
	discovered := provision.Discovery{
		Spec:        c.Spec,
		Routes:      store.Routes(inv.TopicsOf(c.ID)),
		SignalTable: c.SignalTable,
		// A request for a snapshot sets Outdated, and is the owner's consent to losing the dropped tables.
		ForgetDropped: c.Outdated,
		Statuses:      c.Tables,
		Failures: func(candidate source.Findings, routes []connectors.Route) connectors.Checks {
			return place(candidate, routes).Checks.Failed()
		},
	}.Run(found)

	if err := place(discovered.Findings, discovered.Routes).Save(ctx, q); err != nil {
		return false, err
	}
	for _, table := range discovered.Added {
		entry := inv.Tenant.About(c.Name).Tell(tenants.TableAdded,
			"The table %s has come to match the spec, and is taken up.", table.Name)
		if err := q.Record(ctx, entry); err != nil {
			return false, fmt.Errorf("record added table: %w", err)
		}
	}
	return discovered.Changed, RecordSkipped(ctx, q, inv.Tenant, c, discovered.Findings.Skipped...)
}

// RecordSkipped alerts of each table that is left out, unless the connector's row shows that it was left out before.
func RecordSkipped(
	ctx context.Context, q *store.Queries, tenant store.Tenant, c store.Connector, skipped ...connectors.SkippedTable,
) error {
	for _, table := range skipped {
		if slices.ContainsFunc(c.Skipped, func(known connectors.SkippedTable) bool { return known.Table == table.Table }) {
			continue
		}
		entry := tenant.About(c.Name).Tell(tenants.TableSkipped,
			"%s matches the spec, and is left out. %s", table.Table, table.Reason)
		if err := q.Record(ctx, entry); err != nil {
			return fmt.Errorf("record skipped table: %w", err)
		}
	}
	return nil
}

// LeaveOut takes a route back from a connector because the database has refused its table. The table is then skipped
// like one that has failed the preflight. The caller has locked the connector's row.
func LeaveOut(
	ctx context.Context, q *store.Queries, tenant store.Tenant, c store.Connector, route connectors.Route, reason string,
) error {
	topics, err := q.TopicsOf(ctx, c.ID)
	if err != nil {
		return fmt.Errorf("list topics: %w", err)
	}
	var remaining []string
	for _, topic := range topics {
		if topic.TableID != route.ID {
			remaining = append(remaining, topic.Name)
		}
	}
	if err := q.ReleaseTopics(ctx, &c.ID, remaining); err != nil {
		return fmt.Errorf("release topic: %w", err)
	}
	skipped := connectors.SkippedTable{Table: route.Table.String(), Reason: reason}
	if err := q.SetSelection(ctx, c.ID, c.SignalTable, append(c.Skipped, skipped)); err != nil {
		return fmt.Errorf("save selection: %w", err)
	}
	return RecordSkipped(ctx, q, tenant, c, skipped)
}
