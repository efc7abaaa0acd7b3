package controlplane

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Path names a connector.
type Path struct{ Tenant, Connector string }

func (p Path) notFound() error {
	return refuse(NotFound, "The tenant %q has no connector %.60q. List its connectors to see their names.",
		p.Tenant, p.Connector)
}

func tenantNotFound(name string) error {
	return refuse(NotFound, "There is no tenant %.60q that this key can see. Check the name and the key.", name)
}

// findTenant returns the named tenant if the caller may take the action on it. Every use case that concerns one
// tenant begins here.
func findTenant(ctx context.Context, db *store.Store, caller Caller, action Action, name string) (store.Tenant, error) {
	if tenants.CheckName(name) != nil {
		return store.Tenant{}, tenantNotFound(name)
	}
	if err := caller.May(action, name); err != nil {
		return store.Tenant{}, err
	}
	logs.Note(ctx, "tenant", name)
	t, err := db.TenantByName(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return store.Tenant{}, tenantNotFound(name)
	}
	if err != nil {
		return store.Tenant{}, fmt.Errorf("read tenant: %w", err)
	}
	// The caller's tenant may have been deleted, and its name given to another.
	if !caller.operator && caller.tenant != t.ID {
		return store.Tenant{}, tenantNotFound(name)
	}
	return t, nil
}

// findConnector returns a connector and its tenant, if the caller may take the action on that tenant.
func findConnector(
	ctx context.Context, db *store.Store, caller Caller, action Action, path Path,
) (store.Tenant, store.Connector, error) {
	t, err := findTenant(ctx, db, caller, action, path.Tenant)
	if err != nil {
		return store.Tenant{}, store.Connector{}, err
	}
	c, err := findConnectorOf(ctx, db, t, path.Connector)
	return t, c, err
}

func findConnectorOf(ctx context.Context, db *store.Store, t store.Tenant, name string) (store.Connector, error) {
	path := Path{Tenant: t.Name, Connector: name}
	if tenants.CheckName(name) != nil {
		return store.Connector{}, path.notFound()
	}
	logs.Note(ctx, "connector", name)
	c, err := db.ConnectorByName(ctx, t.ID, name)
	if errors.Is(err, store.ErrNotFound) {
		return store.Connector{}, path.notFound()
	}
	if err != nil {
		return store.Connector{}, fmt.Errorf("read connector: %w", err)
	}
	return c, nil
}

var idPattern = regexp.MustCompile(`^[a-z0-9]{1,40}$`)

// findByID runs a query for one row, and turns its absence into a refusal. what names the kind of row, like
// "API key". A text that cannot be an id never reaches the database.
func findByID[Row any](what, id string, query func() (Row, error)) (Row, error) {
	var none Row
	notFound := refuse(NotFound, "There is no %s with that id. List them to see their ids.", what)
	if !idPattern.MatchString(id) {
		return none, notFound
	}
	row, err := query()
	if errors.Is(err, store.ErrNotFound) {
		return none, notFound
	}
	if err != nil {
		return none, fmt.Errorf("find %s: %w", what, err)
	}
	return row, nil
}
