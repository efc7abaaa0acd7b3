package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Path names a connector.
type Path struct{ Tenant, Connector string }

func (p Path) notFound() error {
	return refuse(NotFound, "The tenant %q has no connector %.60q. List its connectors to see their names.", p.Tenant, p.Connector)
}

func (s *Service) connector(ctx context.Context, caller Caller, act Act, path Path) (t store.Tenant, c store.Connector, err error) {
	if t, err = s.tenant(ctx, caller, act, path.Tenant); err != nil {
		return t, c, err
	}
	if tenants.CheckName(path.Connector) != nil {
		return t, c, path.notFound()
	}
	logs.Note(ctx, "connector", path.Connector)
	if c, err = s.Store.ConnectorByName(ctx, t.ID, path.Connector); errors.Is(err, store.ErrNotFound) {
		err = path.notFound()
	}
	return t, c, err
}

// Connector reads one connector.
func (s *Service) Connector(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Read, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}

// Connectors lists a page of a tenant's connectors, and returns the next page's After.
func (s *Service) Connectors(ctx context.Context, caller Caller, tenant string, r Range) ([]connectors.Connector, string, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Connector, error) {
		return s.Store.ListConnectors(ctx, t.ID, after, limit)
	}, func(c store.Connector) string { return c.Name })
	if err != nil {
		return nil, "", err
	}
	list, err := s.showConnectors(ctx, caller, t, rows)
	return list, next, err
}

// Pause asks for the stream to stop. Once the state is paused, nothing more is delivered.
func (s *Service) Pause(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	return s.desire(ctx, caller, Protect, path, store.Paused)
}

// Resume asks for the stream to go on from where it stopped.
func (s *Service) Resume(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	return s.desire(ctx, caller, Change, path, store.Running)
}

func (s *Service) desire(ctx context.Context, caller Caller, act Act, path Path, desired store.Desired) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, act, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	if err := requireStream(t, c); err != nil && desired == store.Running {
		return connectors.Connector{}, err
	}
	entry := caller.did(t.About(c.Name), tenants.ConnectorPaused, "Paused the connector.")
	if desired == store.Running {
		entry = caller.did(t.About(c.Name), tenants.ConnectorResumed, "Resumed the connector.")
	}
	err = s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		before := c.Generation
		if c, err = q.SetDesired(ctx, c.ID, desired); err != nil || c.Generation == before {
			return err
		}
		return q.Record(ctx, entry)
	})
	if errors.Is(err, store.ErrNotFound) {
		err = errDeleting
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, caller, t, c)
}

// requireStream refuses a connector that can only begin anew.
func requireStream(t store.Tenant, c store.Connector) error {
	switch {
	case c.Desired == store.Deleted:
		return errDeleting
	case c.Gap != "":
		return refuse(Conflict, "The connector cannot go on from where it stopped. %s", t.About(c.Name).GapRemedy())
	case c.Finished:
		return refuse(Conflict, "%s", c.FinishedReason())
	}
	return nil
}

// Deletion says how far deleting a connector goes.
type Deletion struct {
	Topics bool
	// AbandonSource leaves the slot and publication on a source that cannot be reached, rather than wait for it.
	AbandonSource bool
	IfMatch       Precondition
}

// DeleteConnector has a connector torn down. It stays visible until that is done.
func (s *Service) DeleteConnector(ctx context.Context, caller Caller, path Path, deletion Deletion) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Protect, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	if err := s.Store.InTransaction(ctx, func(q *store.Queries) error {
		locked, err := q.LockConnector(ctx, c.ID)
		if errors.Is(err, store.ErrNotFound) {
			return path.notFound()
		}
		if err != nil {
			return err
		}
		topics, err := q.TopicsOf(ctx, c.ID)
		if err != nil {
			return err
		}
		if err := deletion.IfMatch.requireOf(locked, topics); err != nil {
			return err
		}
		doomed, err := q.RequestConnectorDeletion(ctx, deletion.Topics, deletion.AbandonSource, c.TenantID, &c.Name)
		if err != nil {
			return err
		}
		if len(doomed) == 0 {
			return path.notFound()
		}
		fate := "and kept its topics"
		if c = doomed[0]; c.DeleteTopics {
			fate = "with its topics"
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorDeleted, "Deleted the connector, %s.", fate))
	}); err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, caller, t, c)
}
