package controlplane

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Accept has a connector's engine take some topics as they are, and release the held columns of the tables that the request lists.
func (s *Service) Accept(ctx context.Context, caller Caller, path Path, request connectors.AcceptRequest) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	order := connectors.Command{ID: secret.NewID(), Type: connectors.Accept, Tables: request.Tables}
	c, err = s.order(ctx, t, c, order, "tables", func(q *store.Queries) error {
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.TableAccepted, "Accepted the present state%s.", ofTables(order)))
	})
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}
