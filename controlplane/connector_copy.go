package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Snapshot has tables copied beside the stream, or heals a connector that can only begin anew.
func (s *Service) Snapshot(ctx context.Context, caller Caller, path Path, request connectors.SnapshotRequest) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	order, err := request.Command(c.Tables)
	switch {
	case err != nil:
	case (c.Gap != "" || c.Finished) && request.IsWhole():
		c, err = s.beginAnew(ctx, caller, t, c, false)
	default:
		order.ID = secret.NewID()
		c, err = s.order(ctx, t, c, order, "tables", func(q *store.Queries) error {
			return q.Record(ctx, caller.did(t.About(c.Name), tenants.CopyRequested, "Asked for a copy%s.", ofTables(order)))
		})
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}

func (s *Service) beginAnew(ctx context.Context, caller Caller, t store.Tenant, c store.Connector, attach bool) (store.Connector, error) {
	held, readErr := placement.Read(ctx, s.Store.Queries, t)
	spec, openErr := c.OpenSpec(s.Keys)
	if err := errors.Join(readErr, openErr); err != nil {
		return c, err
	}
	spec, circumstances := held.Anew(c, spec, attach)
	found, err := s.preflight(ctx, caller, t, spec, circumstances)
	if err != nil {
		return c, err
	}
	if err := s.changeConnector(ctx, c, func(q *store.Queries, held placement.Holdings, now store.Connector) (err error) {
		if now.Epoch != c.Epoch || !now.Spec.Equal(c.Spec) {
			return refuse(Conflict, "Another request has changed the connector meanwhile. Read its status.")
		}
		if c, err = held.BeginAnew(ctx, q, now, found, attach); err != nil {
			return err
		}
		if attach {
			return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorAttached, "Attached the connector to its source."))
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.CopyRequested, "Asked for a new copy of every table."))
	}); err != nil {
		return c, err
	}
	s.signal(ctx, nil, c)
	return c, nil
}
