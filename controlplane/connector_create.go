package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// CheckConnector runs the preflight, and changes nothing.
func (s *Service) CheckConnector(ctx context.Context, caller Caller, tenant string, spec connectors.Spec) (connectors.Report, error) {
	t, err := s.tenant(ctx, caller, tenant)
	if err == nil {
		err = spec.Validate()
	}
	if err != nil {
		return connectors.Report{}, err
	}
	spec = spec.WithDefaults()
	checks, tables, err := source.Preflight(ctx, spec, s.Guard.DialContext)
	if err != nil {
		return connectors.Report{}, err
	}
	held, err := readHoldings(ctx, s.Store.Queries, t)
	if err != nil {
		return connectors.Report{}, err
	}
	if held.hasConnector(spec.Name) {
		checks.Warn("name", "Choose another name to make a second one.", "A connector named %q exists, so the limits were not checked.", spec.Name)
	} else {
		held.place(spec, tables, &checks)
	}
	return checks.Report(), nil
}

// CreateConnector runs the preflight and, if nothing fails, has the connector provisioned.
func (s *Service) CreateConnector(ctx context.Context, caller Caller, tenant string, spec connectors.Spec) (connectors.Connector, error) {
	t, err := s.tenant(ctx, caller, tenant)
	if err == nil {
		err = spec.Validate()
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	spec = spec.WithDefaults()
	taken := refuse(Conflict, "The name %q is taken. Choose another name, or delete that connector and wait until it is gone.", spec.Name)
	if _, err := s.Store.ConnectorByName(ctx, t.ID, spec.Name); err == nil {
		return connectors.Connector{}, taken
	}
	checks, tables, err := source.Preflight(ctx, spec, s.Guard.DialContext)
	if err != nil {
		return connectors.Connector{}, err
	}

	var c store.Connector
	if err := s.changeTenant(ctx, t.ID, func(q *store.Queries, t store.Tenant) error {
		held, err := readHoldings(ctx, q, t)
		if err != nil {
			return err
		}
		if held.hasConnector(spec.Name) {
			return taken
		}
		topics := held.place(spec, tables, &checks)
		if failed := checks.Failed(); len(failed) > 0 {
			return &PreflightError{failed}
		}
		c, err = s.insertConnector(ctx, q, t, spec, topics)
		return err
	}); err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, c)
}

func (s *Service) insertConnector(ctx context.Context, q *store.Queries, t store.Tenant, spec connectors.Spec, topics []store.AssignTopicParams) (store.Connector, error) {
	id := connectors.ID(secret.NewID())
	sealed, err := store.SealSource(s.Keys, id, spec.Source)
	if err != nil {
		return store.Connector{}, err
	}
	spec.Source = spec.Source.Redacted()
	c, err := q.InsertConnector(ctx, store.InsertConnectorParams{ID: id, TenantID: t.ID, Name: spec.Name, Spec: spec, Source: sealed})
	if err != nil {
		return c, err
	}
	for i := range topics {
		topics[i].ConnectorID = &id
	}
	q.AssignTopic(ctx, topics).Exec(func(_ int, failure error) { err = errors.Join(err, failure) })
	return c, err
}
