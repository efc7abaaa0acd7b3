package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *server) addActivity() {
	handle(s, route{"listActivity", http.MethodGet, tenantPath + "/activity", http.StatusOK, "List what was done to a tenant and by whom, newest first"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantPageRequest) (client.Page[tenants.Activity], error) {
			return page(s.service.Activity(ctx, caller, in.Tenant, controlplane.Range(in.Paged)))
		})
	handle(s, route{"listAllActivity", http.MethodGet, "/v1/activity", http.StatusOK, "List every tenant's activity and the operator's, newest first"},
		func(ctx context.Context, caller controlplane.Caller, in *Paged) (client.Page[tenants.Activity], error) {
			return page(s.service.AllActivity(ctx, caller, controlplane.Range(*in)))
		})

	const path = tenantPath + "/webhooks"
	handle(s, route{"createWebhook", http.MethodPost, path, http.StatusCreated, "Have alerts posted to a URL; the signing secret is shown this once"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[tenants.WebhookRequest]) (tenants.Webhook, error) {
			return s.service.CreateWebhook(ctx, caller, in.Tenant, in.Body)
		})
	handle(s, route{"listWebhooks", http.MethodGet, path, http.StatusOK, "List a tenant's webhooks, each with the outcome of its last try"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (client.Page[tenants.Webhook], error) {
			return list(s.service.Webhooks(ctx, caller, in.Tenant))
		})
	handle(s, route{"testWebhook", http.MethodPost, path + "/{id}/test", http.StatusOK, "Send a webhook one test alert; lastError says if that failed"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantItemRequest) (tenants.Webhook, error) {
			return s.service.TestWebhook(ctx, caller, in.Tenant, in.ID)
		})
	handle(s, route{"deleteWebhook", http.MethodDelete, path + "/{id}", http.StatusOK, "Delete a webhook"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantItemRequest) (tenants.Webhook, error) {
			return s.service.DeleteWebhook(ctx, caller, in.Tenant, in.ID)
		})
}
