package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Path names a connector.
type Path struct{ Tenant, Connector string }

func (p Path) notFound() error {
	return refuse(NotFound, "The tenant %q has no connector %.60q. List its connectors to see their names.", p.Tenant, p.Connector)
}

func (s *Service) connector(ctx context.Context, caller Caller, path Path) (store.Connector, error) {
	t, err := s.tenant(ctx, caller, path.Tenant)
	if err != nil {
		return store.Connector{}, err
	}
	if tenants.CheckName(path.Connector) != nil {
		return store.Connector{}, path.notFound()
	}
	c, err := s.Store.ConnectorByName(ctx, t.ID, path.Connector)
	if errors.Is(err, store.ErrNotFound) {
		err = path.notFound()
	}
	return c, err
}

// Connector reads one connector.
func (s *Service) Connector(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	c, err := s.connector(ctx, caller, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, c)
}

// Connectors lists a page of a tenant's connectors, and returns the next page's After.
func (s *Service) Connectors(ctx context.Context, caller Caller, tenant string, r Range) ([]connectors.Connector, string, error) {
	t, err := s.tenant(ctx, caller, tenant)
	if err != nil {
		return nil, "", err
	}
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Connector, error) {
		return s.Store.ListConnectors(ctx, t.ID, after, limit)
	}, func(c store.Connector) string { return c.Name })
	if err != nil {
		return nil, "", err
	}
	list, err := s.showConnectors(ctx, rows)
	return list, next, err
}

// Pause asks for the stream to stop. Once the state is paused, nothing more is delivered.
func (s *Service) Pause(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	return s.desire(ctx, caller, path, store.Paused)
}

// Resume asks for the stream to go on from where it stopped.
func (s *Service) Resume(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	return s.desire(ctx, caller, path, store.Running)
}

func (s *Service) desire(ctx context.Context, caller Caller, path Path, desired store.Desired) (connectors.Connector, error) {
	c, err := s.connector(ctx, caller, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	c, err = s.Store.SetDesired(ctx, c.ID, desired)
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(Conflict, "The connector is being deleted. Make it again once it is gone.")
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, c)
}

// Deletion says how far deleting a connector goes.
type Deletion struct {
	Topics bool
	// AbandonSource leaves the slot and publication on a source that cannot be reached, rather than wait for it.
	AbandonSource bool
}

// DeleteConnector has a connector torn down. It stays visible until that is done.
func (s *Service) DeleteConnector(ctx context.Context, caller Caller, path Path, deletion Deletion) (connectors.Connector, error) {
	c, err := s.connector(ctx, caller, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	doomed, err := s.Store.RequestConnectorDeletion(ctx, deletion.Topics, deletion.AbandonSource, c.TenantID, &c.Name)
	if err == nil && len(doomed) == 0 {
		err = path.notFound()
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, doomed...)
	return s.showConnector(ctx, doomed[0])
}
