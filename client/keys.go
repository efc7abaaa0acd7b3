package client

import (
	"context"
	"net/url"

	"github.com/headgate-cdc/headgate/tenants"
)

// Operator stands in place of a tenant's name, for what is the operator's or spans all tenants.
const Operator = "*"

func ownerPath(owner string) string {
	if owner == Operator {
		return "/v1"
	}
	return tenantPath(owner)
}

// IssueKey makes an API key for a tenant or the Operator. Only this result holds the key itself.
func (c *Client) IssueKey(ctx context.Context, owner string, request tenants.KeyRequest) (tenants.Key, error) {
	return post[tenants.Key](ctx, c, ownerPath(owner)+"/keys", &request)
}

// Keys lists the API keys that work, oldest first.
func (c *Client) Keys(ctx context.Context, owner string) ([]tenants.Key, error) {
	return listOnePage[tenants.Key](ctx, c, ownerPath(owner)+"/keys")
}

// RotateKey replaces a key and returns the new one. The old one works until the grace period ends.
func (c *Client) RotateKey(ctx context.Context, owner, id string, rotation tenants.Rotation) (tenants.Key, error) {
	return post[tenants.Key](ctx, c, ownerPath(owner)+"/keys/"+url.PathEscape(id)+"/rotate", &rotation)
}

// RevokeKey ends a key at once.
func (c *Client) RevokeKey(ctx context.Context, owner, id string) (tenants.Key, error) {
	return remove[tenants.Key](ctx, c, ownerPath(owner)+"/keys/"+url.PathEscape(id))
}

func credentialsPath(tenant string) string { return tenantPath(tenant) + "/kafka-credentials" }

// IssueCredential makes a Kafka login, which works once it is active. Only this result holds its password.
func (c *Client) IssueCredential(
	ctx context.Context,
	tenant string,
	request tenants.CredentialRequest,
) (tenants.Credential, error) {
	return post[tenants.Credential](ctx, c, credentialsPath(tenant), &request)
}

// Credentials lists a tenant's Kafka logins, oldest first.
func (c *Client) Credentials(ctx context.Context, tenant string) ([]tenants.Credential, error) {
	return listOnePage[tenants.Credential](ctx, c, credentialsPath(tenant))
}

// RotateCredential replaces a Kafka login and returns the new one. The old one works until the grace period ends.
func (c *Client) RotateCredential(
	ctx context.Context,
	tenant, id string,
	rotation tenants.Rotation,
) (tenants.Credential, error) {
	return post[tenants.Credential](ctx, c, credentialsPath(tenant)+"/"+url.PathEscape(id)+"/rotate", &rotation)
}

// RevokeCredential begins to remove a Kafka login. It stays listed until that is done.
func (c *Client) RevokeCredential(ctx context.Context, tenant, id string) (tenants.Credential, error) {
	return remove[tenants.Credential](ctx, c, credentialsPath(tenant)+"/"+url.PathEscape(id))
}
