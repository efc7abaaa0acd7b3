package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/headgate-cdc/headgate/tenants"
)

func tenantPath(name string) string { return "/v1/tenants/" + url.PathEscape(name) }

// CreateTenant onboards a tenant. Only this result holds its API key and Kafka password.
func (c *Client) CreateTenant(ctx context.Context, request tenants.Request) (tenants.Tenant, error) {
	return post[tenants.Tenant](ctx, c, "/v1/tenants", &request)
}

// Tenants lists the tenants that the key can see, by name.
func (c *Client) Tenants(ctx context.Context) iter.Seq2[tenants.Tenant, error] {
	return listPages[tenants.Tenant](ctx, c, "/v1/tenants")
}

// Tenant reads one tenant.
func (c *Client) Tenant(ctx context.Context, name string) (tenants.Tenant, error) {
	return get[tenants.Tenant](ctx, c, tenantPath(name))
}

// ChangeTenant suspends or reinstates a tenant, or changes its plan or grants.
func (c *Client) ChangeTenant(ctx context.Context, name string, change tenants.Change) (tenants.Tenant, error) {
	return call[tenants.Tenant](ctx, c, http.MethodPatch, tenantPath(name), &change)
}

// SetLimits sets the overrides, and resets the limits named in reset to the plan's values.
// It returns all the limits that are then in force.
func (c *Client) SetLimits(
	ctx context.Context,
	tenant string,
	overrides tenants.Overrides,
	reset ...string,
) (tenants.Limits, error) {
	change := tenants.LimitsChange{Set: overrides, Reset: reset}
	return call[tenants.Limits](ctx, c, http.MethodPatch, tenantPath(tenant)+"/limits", &change)
}

// DeleteTenant begins to tear down a tenant with all its connectors and topics.
// Of the options, only AbandonSource applies.
func (c *Client) DeleteTenant(ctx context.Context, name string, options ...DeleteOption) (tenants.Tenant, error) {
	return remove[tenants.Tenant](ctx, c, tenantPath(name)+deleteQuery(options))
}

func planPath(name string) string { return "/v1/plans/" + url.PathEscape(name) }

// PutPlan makes a plan or replaces its limits, for every tenant that is on it.
func (c *Client) PutPlan(ctx context.Context, plan tenants.Plan) (tenants.Plan, error) {
	return call[tenants.Plan](ctx, c, http.MethodPut, planPath(plan.Name), &plan)
}

// Plan reads one plan.
func (c *Client) Plan(ctx context.Context, name string) (tenants.Plan, error) {
	return get[tenants.Plan](ctx, c, planPath(name))
}

// Plans lists the plans, by name.
func (c *Client) Plans(ctx context.Context) iter.Seq2[tenants.Plan, error] {
	return listPages[tenants.Plan](ctx, c, "/v1/plans")
}

// DeletePlan deletes a plan that no tenant is on.
func (c *Client) DeletePlan(ctx context.Context, name string) (tenants.Plan, error) {
	return remove[tenants.Plan](ctx, c, planPath(name))
}
