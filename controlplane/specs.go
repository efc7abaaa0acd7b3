package controlplane

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Specs makes connectors from specs and replaces their specs, and says beforehand what either would do.
//
// The preflight connects to the tenant's database and can take long, so it runs outside any transaction. What it
// assumed about the tenant's limits and topics is then checked again under the tenant's lock, as the spec is saved.
type Specs struct {
	store     *store.Store
	keyring   *secret.Keyring
	preflight *preflight
	signals   signaller
}

// Check says what Create would do, and changes nothing.
func (s *Specs) Check(
	ctx context.Context, caller Caller, tenant string, spec connectors.Spec,
) (connectors.Forecast, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return connectors.Forecast{}, err
	}
	if err := spec.Validate(); err != nil {
		return connectors.Forecast{}, err
	}
	checked, err := s.preflight.checkNew(ctx, caller, t, spec.WithDefaults())
	if err != nil {
		return connectors.Forecast{}, err
	}
	if checked.held.HasConnector(spec.Name) {
		checks := checked.found.Checks
		checks.Warn("name", "Choose another name to make a second one.",
			"A connector named %q exists, so the limits were not checked.", spec.Name)
		return connectors.Forecast{Report: checks.Report(), Tables: []connectors.PlannedTable{}}, nil
	}
	return checked.place(unsavedConnector(t)).Plan(checked.spec, nil), nil
}

// Create runs the preflight and, if no check fails, has a connector provisioned.
func (s *Specs) Create(
	ctx context.Context, caller Caller, tenant string, spec connectors.Spec,
) (connectors.Connector, error) {
	return s.create(ctx, caller, tenant, spec, initialState{desired: store.Running})
}

// initialState is what a new connector's row holds beside its spec.
type initialState struct {
	desired store.Desired
	// connect is nil unless a Debezium config makes the connector.
	connect *connectors.ConnectView
}

func (s *Specs) create(
	ctx context.Context, caller Caller, tenant string, spec connectors.Spec, initial initialState,
) (connectors.Connector, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return connectors.Connector{}, err
	}
	if err := spec.Validate(); err != nil {
		return connectors.Connector{}, err
	}
	spec = spec.WithDefaults()
	// This only spares the preflight. The name is checked again under the tenant's lock.
	if _, err := s.store.ConnectorByName(ctx, t.ID, spec.Name); err == nil {
		return connectors.Connector{}, connectorNameTaken(spec.Name)
	}
	logs.Note(ctx, "connector", spec.Name)
	checked, err := s.preflight.checkNew(ctx, caller, t, spec)
	if err != nil {
		return connectors.Connector{}, err
	}

	var c store.Connector
	err = withTenantLock(ctx, s.store, t.ID, func(q *store.Queries, locked store.Tenant) (err error) {
		c, err = s.saveNew(ctx, q, caller, locked, checked, initial)
		return err
	})
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signals.connectorChanged(ctx, c)
	return describeConnector(ctx, s.store, caller, t, c)
}

// saveNew stores a new connector and its topics. The tenant's row must be locked.
func (s *Specs) saveNew(
	ctx context.Context, q *store.Queries, caller Caller, t store.Tenant, checked checkedSpec, initial initialState,
) (store.Connector, error) {
	held, err := readInventory(ctx, q, t)
	if err != nil {
		return store.Connector{}, err
	}
	if held.HasConnector(checked.spec.Name) {
		return store.Connector{}, connectorNameTaken(checked.spec.Name)
	}
	id := connectors.ID(secret.NewID())
	sealed, err := store.SealSecrets(s.keyring, id, checked.spec)
	if err != nil {
		return store.Connector{}, fmt.Errorf("encrypt secrets: %w", err)
	}
	c, err := q.InsertConnector(ctx, store.InsertConnectorParams{
		ID:        id,
		TenantID:  t.ID,
		Name:      checked.spec.Name,
		Spec:      checked.spec.Redacted(),
		Source:    sealed,
		Suspended: t.Suspended,
		Namespace: t.Namespace(),
		Desired:   initial.desired,
		Connect:   initial.connect,
	})
	if err != nil {
		return c, fmt.Errorf("insert connector: %w", err)
	}
	placed, err := checked.savePlacement(ctx, q, held, c)
	if err != nil {
		return c, err
	}
	if err := placement.RecordSkipped(ctx, q, t, c, checked.found.Skipped...); err != nil {
		return c, fmt.Errorf("record skipped tables: %w", err)
	}
	return c, caller.record(ctx, q, t.About(c.Name), tenants.ConnectorCreated,
		"Made the connector, for %d of the source's tables.%s", len(checked.found.Tables), checked.rulesNote(placed))
}

func connectorNameTaken(name string) error {
	return refuse(Conflict,
		"The name %q is taken. Choose another name, or delete that connector and wait until it is gone.", name)
}
