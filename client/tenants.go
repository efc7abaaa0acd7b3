package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/headgate-cdc/headgate/tenants"
)

func tenantPath(name string) string { return "/v1/tenants/" + url.PathEscape(name) }

// CreateTenant onboards a tenant. The result alone holds its API key and Kafka password.
func (c *Client) CreateTenant(ctx context.Context, request tenants.Request) (tenants.Tenant, error) {
	return call[tenants.Tenant](ctx, c, http.MethodPost, "/v1/tenants", &request)
}

// Tenants lists the tenants that the key can see, by name.
func (c *Client) Tenants(ctx context.Context) iter.Seq2[tenants.Tenant, error] {
	return all[tenants.Tenant](ctx, c, "/v1/tenants")
}

// Tenant reads one tenant.
func (c *Client) Tenant(ctx context.Context, name string) (tenants.Tenant, error) {
	return call[tenants.Tenant](ctx, c, http.MethodGet, tenantPath(name), noBody)
}

// SetLimits changes the limits that overrides names, and returns them all.
func (c *Client) SetLimits(ctx context.Context, tenant string, overrides tenants.Overrides) (tenants.Limits, error) {
	return call[tenants.Limits](ctx, c, http.MethodPatch, tenantPath(tenant)+"/limits", &overrides)
}

// DeleteTenant begins to tear down a tenant with all its connectors and topics. Of the options, only AbandonSource applies.
func (c *Client) DeleteTenant(ctx context.Context, name string, options ...DeleteOption) (tenants.Tenant, error) {
	return call[tenants.Tenant](ctx, c, http.MethodDelete, tenantPath(name)+deleteQuery(options), noBody)
}
