package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// ByID is the part of a request that names a key, a credential or a webhook.
type ByID struct {
	ID string `path:"id"`
}

// Rotating is a request to rotate a key or a credential.
type Rotating struct {
	ByID
	Body *tenants.Rotation
}

type (
	tenantItemRequest struct {
		InTenant
		ByID
	}
	tenantRotationRequest struct {
		InTenant
		ByID
		Body *tenants.Rotation
	}
)

func (s *server) addKeys() {
	const own, operators = tenantPath + "/keys", "/v1/keys"
	operator := controlplane.Owner{Operator: true}
	handle(s, route{"issueKey", http.MethodPost, own, http.StatusCreated, "Issue an API key for a tenant; it is shown this once"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[tenants.KeyRequest]) (tenants.Key, error) {
			return s.service.IssueKey(ctx, caller, controlplane.Owner{Tenant: in.Tenant}, in.Body)
		})
	handle(s, route{"listKeys", http.MethodGet, own, http.StatusOK, "List a tenant's API keys"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (client.Page[tenants.Key], error) {
			return list(s.service.APIKeys(ctx, caller, controlplane.Owner{Tenant: in.Tenant}))
		})
	handle(s, route{"rotateKey", http.MethodPost, own + "/{id}/rotate", http.StatusCreated, "Replace a tenant's API key, which works until its grace ends"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRotationRequest) (tenants.Key, error) {
			return s.service.RotateKey(ctx, caller, controlplane.Owner{Tenant: in.Tenant}, in.ID, orEmpty(in.Body))
		})
	handle(s, route{"revokeKey", http.MethodDelete, own + "/{id}", http.StatusOK, "Revoke a tenant's API key"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantItemRequest) (tenants.Key, error) {
			return s.service.RevokeKey(ctx, caller, controlplane.Owner{Tenant: in.Tenant}, in.ID)
		})

	handle(s, route{"issueOperatorKey", http.MethodPost, operators, http.StatusCreated, "Issue a named operator key; it is shown this once"},
		func(ctx context.Context, caller controlplane.Caller, in *struct{ Body tenants.KeyRequest }) (tenants.Key, error) {
			return s.service.IssueKey(ctx, caller, operator, in.Body)
		})
	handle(s, route{"listOperatorKeys", http.MethodGet, operators, http.StatusOK, "List the named operator keys"},
		func(ctx context.Context, caller controlplane.Caller, _ *struct{}) (client.Page[tenants.Key], error) {
			return list(s.service.APIKeys(ctx, caller, operator))
		})
	handle(s, route{"rotateOperatorKey", http.MethodPost, operators + "/{id}/rotate", http.StatusCreated, "Replace an operator key, which works until its grace ends"},
		func(ctx context.Context, caller controlplane.Caller, in *Rotating) (tenants.Key, error) {
			return s.service.RotateKey(ctx, caller, operator, in.ID, orEmpty(in.Body))
		})
	handle(s, route{"revokeOperatorKey", http.MethodDelete, operators + "/{id}", http.StatusOK, "Revoke an operator key"},
		func(ctx context.Context, caller controlplane.Caller, in *ByID) (tenants.Key, error) {
			return s.service.RevokeKey(ctx, caller, operator, in.ID)
		})
}

func (s *server) addCredentials() {
	const path = tenantPath + "/kafka-credentials"
	handle(s, route{"issueCredential", http.MethodPost, path, http.StatusCreated, "Issue a Kafka login; its password is shown this once"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[tenants.CredentialRequest]) (tenants.Credential, error) {
			return s.service.IssueCredential(ctx, caller, in.Tenant, in.Body)
		})
	handle(s, route{"listCredentials", http.MethodGet, path, http.StatusOK, "List a tenant's Kafka logins"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (client.Page[tenants.Credential], error) {
			return list(s.service.Credentials(ctx, caller, in.Tenant))
		})
	handle(s, route{"rotateCredential", http.MethodPost, path + "/{id}/rotate", http.StatusCreated, "Replace a Kafka login, which works until its grace ends"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRotationRequest) (tenants.Credential, error) {
			return s.service.RotateCredential(ctx, caller, in.Tenant, in.ID, orEmpty(in.Body))
		})
	handle(s, route{"revokeCredential", http.MethodDelete, path + "/{id}", http.StatusAccepted, "Revoke a Kafka login, and stop the consumers that use it"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantItemRequest) (tenants.Credential, error) {
			return s.service.RevokeCredential(ctx, caller, in.Tenant, in.ID)
		})
}
