package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *server) addActivity() {
	handle(s, route{
		id:      "listActivity",
		method:  http.MethodGet,
		path:    tenantPath + "/activity",
		status:  http.StatusOK,
		summary: "List what was done to a tenant and by whom, newest first",
	}, func(ctx context.Context, in *tenantPageRequest) (client.Page[tenants.Activity], error) {
		return page(s.service.Activity.List(ctx, callerOf(ctx), in.Tenant, controlplane.Page(in.Paged)))
	})

	handle(s, route{
		id:      "listAllActivity",
		method:  http.MethodGet,
		path:    "/v1/activity",
		status:  http.StatusOK,
		summary: "List every tenant's activity and the operator's, newest first",
	}, func(ctx context.Context, in *Paged) (client.Page[tenants.Activity], error) {
		return page(s.service.Activity.ListAll(ctx, callerOf(ctx), controlplane.Page(*in)))
	})
}

func (s *server) addWebhooks() {
	const path = tenantPath + "/webhooks"
	handle(s, route{
		id:      "createWebhook",
		method:  http.MethodPost,
		path:    path,
		status:  http.StatusCreated,
		summary: "Have alerts posted to a URL; the signing secret is shown this once",
	}, func(ctx context.Context, in *tenantRequest[tenants.WebhookRequest]) (tenants.Webhook, error) {
		return s.service.Webhooks.Create(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handle(s, route{
		id:      "listWebhooks",
		method:  http.MethodGet,
		path:    path,
		status:  http.StatusOK,
		summary: "List a tenant's webhooks, each with the outcome of its last try",
	}, func(ctx context.Context, in *InTenant) (client.Page[tenants.Webhook], error) {
		return list(s.service.Webhooks.List(ctx, callerOf(ctx), in.Tenant))
	})

	handle(s, route{
		id:      "testWebhook",
		method:  http.MethodPost,
		path:    path + "/{id}/test",
		status:  http.StatusOK,
		summary: "Send a webhook one test alert; lastError says if that failed",
	}, func(ctx context.Context, in *tenantItemRequest) (tenants.Webhook, error) {
		return s.service.Webhooks.Test(ctx, callerOf(ctx), in.Tenant, in.ID)
	})

	handle(s, route{
		id:      "deleteWebhook",
		method:  http.MethodDelete,
		path:    path + "/{id}",
		status:  http.StatusOK,
		summary: "Delete a webhook",
	}, func(ctx context.Context, in *tenantItemRequest) (tenants.Webhook, error) {
		return s.service.Webhooks.Delete(ctx, callerOf(ctx), in.Tenant, in.ID)
	})
}
