package placement

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// All of this file goes once the control plane uses the present names.

type Holdings = Inventory

var TellSkipped = RecordSkipped

func (inv Inventory) Anew(c store.Connector, spec connectors.Spec, attach bool) (connectors.Spec, source.PreflightOptions) {
	return inv.NewEpochPreflight(c, spec, attach)
}

func (inv Inventory) BeginAnew(ctx context.Context, q *store.Queries, c store.Connector, found source.Findings, attach bool) (store.Connector, error) {
	return inv.BeginEpoch(ctx, q, c, found, attach)
}
