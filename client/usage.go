package client

import (
	"context"
	"iter"
	"net/url"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// Usage reads how much of its limits a tenant uses now.
func (c *Client) Usage(ctx context.Context, tenant string) (tenants.Usage, error) {
	return get[tenants.Usage](ctx, c, tenantPath(tenant)+"/usage")
}

// HourlyUsage lists the usage in the hours that begin in the range [from, to).
// It is for one tenant or, with Operator, for all tenants, including deleted ones.
func (c *Client) HourlyUsage(
	ctx context.Context,
	owner string,
	from, to time.Time,
) iter.Seq2[tenants.HourlyUsage, error] {
	return listPages[tenants.HourlyUsage](ctx, c, ownerPath(owner)+"/usage/hours",
		"from="+from.UTC().Format(time.RFC3339), "to="+to.UTC().Format(time.RFC3339))
}

// Topics lists a tenant's topics by name, kept ones included.
func (c *Client) Topics(ctx context.Context, tenant string) iter.Seq2[tenants.HeldTopic, error] {
	return listPages[tenants.HeldTopic](ctx, c, tenantPath(tenant)+"/topics")
}

// DeleteTopic begins to delete a topic that was kept from a deleted connector.
func (c *Client) DeleteTopic(ctx context.Context, tenant, name string) (tenants.HeldTopic, error) {
	return remove[tenants.HeldTopic](ctx, c, tenantPath(tenant)+"/topics/"+url.PathEscape(name))
}
