package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/headgate-cdc/headgate/tenants"
)

// Activity lists, newest first, the activity of one tenant or, for the Operator, of all.
func (c *Client) Activity(ctx context.Context, owner string) iter.Seq2[tenants.Activity, error] {
	return listPages[tenants.Activity](ctx, c, ownerPath(owner)+"/activity")
}

func webhooksPath(tenant string) string { return tenantPath(tenant) + "/webhooks" }

// CreateWebhook has a tenant's alerts posted to a URL. Only this result holds the signing secret.
func (c *Client) CreateWebhook(
	ctx context.Context,
	tenant string,
	request tenants.WebhookRequest,
) (tenants.Webhook, error) {
	return post[tenants.Webhook](ctx, c, webhooksPath(tenant), &request)
}

// Webhooks lists a tenant's webhooks, oldest first.
func (c *Client) Webhooks(ctx context.Context, tenant string) ([]tenants.Webhook, error) {
	return listOnePage[tenants.Webhook](ctx, c, webhooksPath(tenant))
}

// TestWebhook sends a webhook one test alert. The result's LastError says if that failed.
func (c *Client) TestWebhook(ctx context.Context, tenant, id string) (tenants.Webhook, error) {
	return post[tenants.Webhook](ctx, c, webhooksPath(tenant)+"/"+url.PathEscape(id)+"/test", noBody)
}

// DeleteWebhook deletes a webhook.
func (c *Client) DeleteWebhook(ctx context.Context, tenant, id string) (tenants.Webhook, error) {
	return remove[tenants.Webhook](ctx, c, webhooksPath(tenant)+"/"+url.PathEscape(id))
}
