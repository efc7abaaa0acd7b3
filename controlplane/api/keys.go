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
	const (
		tenantKeys   = tenantPath + "/keys"
		operatorKeys = "/v1/keys"
	)
	operator := controlplane.Owner{Operator: true}
	handle(s, route{
		id:      "issueKey",
		method:  http.MethodPost,
		path:    tenantKeys,
		status:  http.StatusCreated,
		summary: "Issue an API key for a tenant; it is shown this once",
	}, func(ctx context.Context, in *tenantRequest[tenants.KeyRequest]) (tenants.Key, error) {
		return s.service.Keys.Issue(ctx, callerOf(ctx), controlplane.Owner{Tenant: in.Tenant}, in.Body)
	})

	handle(s, route{
		id:      "listKeys",
		method:  http.MethodGet,
		path:    tenantKeys,
		status:  http.StatusOK,
		summary: "List a tenant's API keys",
	}, func(ctx context.Context, in *InTenant) (client.Page[tenants.Key], error) {
		return list(s.service.Keys.List(ctx, callerOf(ctx), controlplane.Owner{Tenant: in.Tenant}))
	})

	handle(s, route{
		id:      "rotateKey",
		method:  http.MethodPost,
		path:    tenantKeys + "/{id}/rotate",
		status:  http.StatusCreated,
		summary: "Replace a tenant's API key, which works until its grace ends",
	}, func(ctx context.Context, in *tenantRotationRequest) (tenants.Key, error) {
		return s.service.Keys.Rotate(ctx, callerOf(ctx), controlplane.Owner{Tenant: in.Tenant}, in.ID, orEmpty(in.Body))
	})

	handle(s, route{
		id:      "revokeKey",
		method:  http.MethodDelete,
		path:    tenantKeys + "/{id}",
		status:  http.StatusOK,
		summary: "Revoke a tenant's API key",
	}, func(ctx context.Context, in *tenantItemRequest) (tenants.Key, error) {
		return s.service.Keys.Revoke(ctx, callerOf(ctx), controlplane.Owner{Tenant: in.Tenant}, in.ID)
	})

	handle(s, route{
		id:      "issueOperatorKey",
		method:  http.MethodPost,
		path:    operatorKeys,
		status:  http.StatusCreated,
		summary: "Issue a named operator key; it is shown this once",
	}, func(ctx context.Context, in *struct{ Body tenants.KeyRequest }) (tenants.Key, error) {
		return s.service.Keys.Issue(ctx, callerOf(ctx), operator, in.Body)
	})

	handle(s, route{
		id:      "listOperatorKeys",
		method:  http.MethodGet,
		path:    operatorKeys,
		status:  http.StatusOK,
		summary: "List the named operator keys",
	}, func(ctx context.Context, _ *struct{}) (client.Page[tenants.Key], error) {
		return list(s.service.Keys.List(ctx, callerOf(ctx), operator))
	})

	handle(s, route{
		id:      "rotateOperatorKey",
		method:  http.MethodPost,
		path:    operatorKeys + "/{id}/rotate",
		status:  http.StatusCreated,
		summary: "Replace an operator key, which works until its grace ends",
	}, func(ctx context.Context, in *Rotating) (tenants.Key, error) {
		return s.service.Keys.Rotate(ctx, callerOf(ctx), operator, in.ID, orEmpty(in.Body))
	})

	handle(s, route{
		id:      "revokeOperatorKey",
		method:  http.MethodDelete,
		path:    operatorKeys + "/{id}",
		status:  http.StatusOK,
		summary: "Revoke an operator key",
	}, func(ctx context.Context, in *ByID) (tenants.Key, error) {
		return s.service.Keys.Revoke(ctx, callerOf(ctx), operator, in.ID)
	})
}

func (s *server) addCredentials() {
	const path = tenantPath + "/kafka-credentials"
	handle(s, route{
		id:      "issueCredential",
		method:  http.MethodPost,
		path:    path,
		status:  http.StatusCreated,
		summary: "Issue a Kafka login; its password is shown this once",
	}, func(ctx context.Context, in *tenantRequest[tenants.CredentialRequest]) (tenants.Credential, error) {
		return s.service.Credentials.Issue(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handle(s, route{
		id:      "listCredentials",
		method:  http.MethodGet,
		path:    path,
		status:  http.StatusOK,
		summary: "List a tenant's Kafka logins",
	}, func(ctx context.Context, in *InTenant) (client.Page[tenants.Credential], error) {
		return list(s.service.Credentials.List(ctx, callerOf(ctx), in.Tenant))
	})

	handle(s, route{
		id:      "rotateCredential",
		method:  http.MethodPost,
		path:    path + "/{id}/rotate",
		status:  http.StatusCreated,
		summary: "Replace a Kafka login, which works until its grace ends",
	}, func(ctx context.Context, in *tenantRotationRequest) (tenants.Credential, error) {
		return s.service.Credentials.Rotate(ctx, callerOf(ctx), in.Tenant, in.ID, orEmpty(in.Body))
	})

	handle(s, route{
		id:      "revokeCredential",
		method:  http.MethodDelete,
		path:    path + "/{id}",
		status:  http.StatusAccepted,
		summary: "Revoke a Kafka login, and stop the consumers that use it",
	}, func(ctx context.Context, in *tenantItemRequest) (tenants.Credential, error) {
		return s.service.Credentials.Revoke(ctx, callerOf(ctx), in.Tenant, in.ID)
	})
}
