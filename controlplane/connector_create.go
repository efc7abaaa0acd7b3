package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// preflight examines a spec's source.
func (s *Service) preflight(ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec, circumstances pgdb.PreflightOptions) (found pgdb.Findings, err error) {
	err = s.Throttle.dial(ctx, caller, t.ID, func() error {
		found, err = pgdb.Preflight(ctx, spec, s.Guard.With(t.Networks).DialContext, circumstances)
		return err
	})
	if err == nil {
		found.Existing, err = s.Broker.Adoptable(ctx, spec.Source, t.Namespace().HoldsTopic)
		err = s.unavailable(ctx, err)
	}
	if s.Broker.Lacks(broker.Sizes) { // no storage limit holds
		found.Copy = pgdb.Estimate{}
	}
	return found, err
}

func (s *Service) preflightNew(ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec) (placement.Holdings, pgdb.Findings, error) {
	held, err := placement.Read(ctx, s.Store.Queries, t)
	if err != nil {
		return held, pgdb.Findings{}, err
	}
	found, err := s.preflight(ctx, caller, t, spec, pgdb.PreflightOptions{Room: held.Room(), TakesOver: spec.Source.Slot != ""})
	return held, found, err
}

// examineNew is examine for a connector that does not exist yet.
func (s *Service) examineNew(ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec) (examined, error) {
	return examine(store.Connector{Namespace: t.Namespace()}, spec, func(spec connectors.Spec) (placement.Holdings, pgdb.Findings, error) {
		return s.preflightNew(ctx, caller, t, spec)
	})
}

// CheckConnector runs the preflight, and changes nothing.
func (s *Service) CheckConnector(ctx context.Context, caller Caller, tenant string, spec connectors.Spec) (connectors.Forecast, error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err == nil {
		err = spec.Validate()
	}
	if err != nil {
		return connectors.Forecast{}, err
	}
	e, err := s.examineNew(ctx, caller, t, spec.WithDefaults())
	if err != nil {
		return connectors.Forecast{}, err
	}
	if e.held.HasConnector(spec.Name) {
		e.found.Checks.Warn("name", "Choose another name to make a second one.", "A connector named %q exists, so the limits were not checked.", spec.Name)
		return connectors.Forecast{Report: e.found.Checks.Report(), Tables: []connectors.PlannedTable{}}, nil
	}
	return e.place(store.Connector{Namespace: t.Namespace()}).Plan(e.spec, nil), nil
}

// CreateConnector runs the preflight and, if nothing fails, has the connector provisioned.
func (s *Service) CreateConnector(ctx context.Context, caller Caller, tenant string, spec connectors.Spec) (connectors.Connector, error) {
	return s.createConnector(ctx, caller, tenant, spec, store.InsertConnectorParams{Desired: store.Running})
}

// createConnector takes the row's Desired and Connect.
func (s *Service) createConnector(ctx context.Context, caller Caller, tenant string, spec connectors.Spec, row store.InsertConnectorParams) (connectors.Connector, error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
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
	logs.Note(ctx, "connector", spec.Name)
	e, err := s.examineNew(ctx, caller, t, spec)
	if err != nil {
		return connectors.Connector{}, err
	}

	var c store.Connector
	if err := s.changeTenant(ctx, t.ID, func(q *store.Queries, t store.Tenant) error {
		held, err := placement.Read(ctx, q, t)
		if err != nil {
			return err
		}
		if held.HasConnector(spec.Name) {
			return taken
		}
		if c, err = s.insertConnector(ctx, q, t, e.spec, row); err != nil {
			return err
		}
		placed := examined{spec: c.Spec, held: held, found: e.found}.place(c)
		if err := errors.Join(placed.Save(ctx, q), q.SetExcluded(ctx, c.ID, e.found.Excluded)); err != nil {
			return err
		}
		if err := placement.TellSkipped(ctx, q, t, c, e.found.Skipped...); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorCreated, "Made the connector, for %d of the source's tables.%s", len(e.found.Tables), e.aboutRules(placed)))
	}); err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, caller, t, c)
}

func (s *Service) insertConnector(ctx context.Context, q *store.Queries, t store.Tenant, spec connectors.Spec, row store.InsertConnectorParams) (c store.Connector, err error) {
	row.ID, row.TenantID, row.Name, row.Spec, row.Suspended, row.Namespace = connectors.ID(secret.NewID()), t.ID, spec.Name, spec.Redacted(), t.Suspended, t.Namespace()
	if row.Source, err = store.SealSecrets(s.Keys, row.ID, spec); err != nil {
		return c, err
	}
	return q.InsertConnector(ctx, row)
}
