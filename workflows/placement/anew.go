package placement

import (
	"context"
	"math"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Anew returns the spec and circumstances for the preflight of a connector that is to begin anew.
func (h Holdings) Anew(c store.Connector, spec connectors.Spec, attach bool) (connectors.Spec, pgdb.PreflightOptions) {
	spec.Snapshot.Mode = connectors.SnapshotInitial
	spec.Tables = c.ShownSpec(h.TopicsOf(c.ID)).Tables
	circumstances := pgdb.PreflightOptions{Room: h.Room(), Slot: c.SlotName(), Routes: h.routesByName(c), Strict: true, Excluded: c.Excluded, Saved: spec}
	if attach {
		circumstances.Room = math.MaxInt64
	}
	return spec, circumstances
}

func (h Holdings) routesByName(c store.Connector) []connectors.Route {
	return pgdb.ByName(store.Routes(h.TopicsOf(c.ID)), c.Tables)
}

// BeginAnew starts a new epoch, as if the connector had just been made: the tables that its spec
// selects now, a new slot, and unless it attaches, a copy behind a truncate. The caller has locked its row.
func (h Holdings) BeginAnew(ctx context.Context, q *store.Queries, c store.Connector, found pgdb.Findings, attach bool) (store.Connector, error) {
	// The workers' reports of renames end with the epoch, so the spec takes them up.
	c.Spec = c.ShownSpec(h.TopicsOf(c.ID))
	if err := h.Place(c.ID, pgdb.Router{Naming: c.Naming(), Routes: h.routesByName(c)}, found).Save(ctx, q); err != nil {
		return c, err
	}
	if err := q.VoidOrders(ctx, string(c.ID)); err != nil {
		return c, err
	}
	return q.BeginAnew(ctx, c.ID, attach, c.Spec)
}
