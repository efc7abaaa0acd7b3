package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

var (
	errTenantDeleting    = refuse(Conflict, "The tenant is being deleted. Onboard it again once it is gone.")
	errConnectorDeleting = refuse(Conflict, "The connector is being deleted. Make it again once it is gone.")
)

// lockTenant locks a tenant's row until the transaction ends. It refuses a tenant that is being deleted.
func lockTenant(ctx context.Context, q *store.Queries, id tenants.ID) (store.Tenant, error) {
	t, err := q.LockTenant(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return t, errTenantDeleting
	case err != nil:
		return t, fmt.Errorf("lock tenant: %w", err)
	case t.State == tenants.Deleting:
		return t, errTenantDeleting
	}
	return t, nil
}

// lockConnector locks a connector's row until the transaction ends. It refuses a connector that is being deleted.
func lockConnector(ctx context.Context, q *store.Queries, id connectors.ID) (store.Connector, error) {
	c, err := q.LockConnector(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return c, errConnectorDeleting
	case err != nil:
		return c, fmt.Errorf("lock connector: %w", err)
	case c.Desired == store.Deleted:
		return c, errConnectorDeleting
	}
	return c, nil
}

// tenantChange is the body of a transaction that has locked a tenant's row.
type tenantChange func(q *store.Queries, locked store.Tenant) error

// withTenantLock runs change in a transaction that holds the tenant's row.
func withTenantLock(ctx context.Context, db *store.Store, id tenants.ID, change tenantChange) error {
	return db.InTransaction(ctx, func(q *store.Queries) error {
		t, err := lockTenant(ctx, q, id)
		if err != nil {
			return err
		}
		return change(q, t)
	})
}

// changeInKafka is withTenantLock for a change that the tenant's workflow must then carry out in Kafka.
// It raises the tenant's generation, and signals that workflow.
func changeInKafka(ctx context.Context, db *store.Store, signals signaller, id tenants.ID, change tenantChange) error {
	var changed store.Tenant
	err := withTenantLock(ctx, db, id, func(q *store.Queries, t store.Tenant) error {
		err := change(q, t)
		if err != nil {
			return err
		}
		changed, err = q.TouchTenant(ctx, id)
		if err != nil {
			return fmt.Errorf("raise generation: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	signals.tenantChanged(ctx, changed)
	return nil
}

// connectorChange is the body of a transaction that has locked the rows of a connector and its tenant.
// held is the tenant's connectors and topics as they are under those locks.
type connectorChange func(q *store.Queries, held placement.Inventory, locked store.Connector) error

// withConnectorLock runs change in a transaction that holds the rows of a connector and its tenant.
func withConnectorLock(ctx context.Context, db *store.Store, c store.Connector, change connectorChange) error {
	return withTenantLock(ctx, db, c.TenantID, func(q *store.Queries, t store.Tenant) error {
		locked, err := lockConnector(ctx, q, c.ID)
		if err != nil {
			return err
		}
		held, err := readInventory(ctx, q, t)
		if err != nil {
			return err
		}
		return change(q, held, locked)
	})
}

// readInventory returns all of a tenant's connectors and topics.
func readInventory(ctx context.Context, q *store.Queries, t store.Tenant) (placement.Inventory, error) {
	held, err := placement.Read(ctx, q, t)
	if err != nil {
		return held, fmt.Errorf("read inventory: %w", err)
	}
	return held, nil
}
