package placement

import (
	"context"
	"fmt"
	"math"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// NewEpochPreflight returns the spec and the options for the preflight that comes before BeginEpoch.
// It takes the connector's spec with its secrets.
func (inv Inventory) NewEpochPreflight(
	c store.Connector, spec connectors.Spec, attach bool,
) (connectors.Spec, source.PreflightOptions) {
	spec.Snapshot.Mode = connectors.SnapshotInitial
	spec.Tables = c.ShownSpec(inv.TopicsOf(c.ID)).Tables
	options := source.PreflightOptions{
		Room:     inv.Room(),
		Slot:     c.SlotName(),
		Routes:   inv.routesByName(c),
		Strict:   true,
		Excluded: c.Excluded,
		Saved:    spec,
	}
	if attach { // An attach sends no snapshot.
		options.Room = math.MaxInt64
	}
	return spec, options
}

func (inv Inventory) routesByName(c store.Connector) []connectors.Route {
	return provision.RoutesByName(store.Routes(inv.TopicsOf(c.ID)), c.Tables)
}

// BeginEpoch starts a connector again as if it had just been made: with the tables that its spec selects at present,
// a new slot, and unless it attaches, a snapshot behind a truncate. The caller has locked its row.
func (inv Inventory) BeginEpoch(
	ctx context.Context, q *store.Queries, c store.Connector, found source.Findings, attach bool,
) (store.Connector, error) {
	// The workers' reports of renames end with the epoch, so the new names are written into the spec.
	c.Spec = c.ShownSpec(inv.TopicsOf(c.ID))
	router := provision.Router{Naming: c.Naming(), Routes: inv.routesByName(c)}
	if err := inv.Place(c.ID, router, found).Save(ctx, q); err != nil {
		return c, err
	}
	if err := q.CancelCommands(ctx, string(c.ID)); err != nil {
		return c, fmt.Errorf("void commands: %w", err)
	}
	next, err := q.BeginEpoch(ctx, c.ID, attach, c.Spec)
	if err != nil {
		return c, fmt.Errorf("begin epoch: %w", err)
	}
	return next, nil
}
