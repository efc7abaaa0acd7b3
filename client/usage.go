package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// Usage reads what a tenant has of its share now.
func (c *Client) Usage(ctx context.Context, tenant string) (tenants.Usage, error) {
	return call[tenants.Usage](ctx, c, http.MethodGet, tenantPath(tenant)+"/usage", noBody)
}

// HourlyUsage lists the hours that begin from from and before to, of one tenant or, for the Operator, of all there have been.
func (c *Client) HourlyUsage(ctx context.Context, owner string, from, to time.Time) iter.Seq2[tenants.HourlyUsage, error] {
	return all[tenants.HourlyUsage](ctx, c, ownerPath(owner)+"/usage/hours", "from="+from.UTC().Format(time.RFC3339), "to="+to.UTC().Format(time.RFC3339))
}

// Topics lists a tenant's topics by name, kept ones included.
func (c *Client) Topics(ctx context.Context, tenant string) iter.Seq2[tenants.HeldTopic, error] {
	return all[tenants.HeldTopic](ctx, c, tenantPath(tenant)+"/topics")
}

// DeleteTopic begins to delete a topic that was kept from a deleted connector.
func (c *Client) DeleteTopic(ctx context.Context, tenant, name string) (tenants.HeldTopic, error) {
	return call[tenants.HeldTopic](ctx, c, http.MethodDelete, tenantPath(tenant)+"/topics/"+url.PathEscape(name), noBody)
}
