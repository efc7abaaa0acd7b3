package controlplane

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Drain has a connector deliver all that its source has, and drop its slot. It is paused once that is done.
func (s *Service) Drain(ctx context.Context, caller Caller, path Path, request connectors.DrainRequest) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	switch {
	case err != nil:
	case c.Spec.Snapshot.Mode == connectors.SnapshotOnly:
		err = refuse(Conflict, "Since snapshot.mode is only, the connector has no stream to drain. Just change source.url.")
	case c.Desired == store.Paused && !request.Cancel:
		err = refuse(Conflict, "The connector is paused. Resume it, and then drain it.")
	case !c.Finished || request.Cancel:
		c, err = s.order(ctx, t, c, connectors.Command{ID: secret.NewID(), Type: connectors.Drain, DrainRequest: request}, "", func(q *store.Queries) error {
			if request.Cancel {
				return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorDrained, "Called off any drain."))
			}
			return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorDrained, "Asked for the connector to be drained."))
		})
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}

// Attach has a drained connector go on from what source.url leads to now. A table that is not as it was needs a copy.
func (s *Service) Attach(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	switch {
	case err != nil:
	case !c.Finished || c.Spec.Snapshot.Mode == connectors.SnapshotOnly:
		err = refuse(Conflict, "The connector is not drained. Drain it on the old server first; without that, only a request for a snapshot begins anew.")
	default:
		c, err = s.beginAnew(ctx, caller, t, c, true)
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}
