package web

import (
	"net/http"

	"github.com/headgate-cdc/headgate/tenants"
)

var alertWords = map[tenants.Kind]string{
	tenants.StorageWarning: "Storage is 80% full", tenants.StorageFull: "Storage is full", tenants.RecordsExpiring: "Unread records are about to expire",
	tenants.SlotWarning: "A slot nears its budget", tenants.SlotDropped: "A slot was dropped", tenants.ConnectorBlocked: "A connector is blocked",
	tenants.ConnectorThrottled: "A connector is throttled", tenants.ConnectorRecovered: "A connector has recovered", tenants.ConnectorGap: "Changes may have been lost",
	tenants.TableSkipped: "A new table was left out", tenants.RecordDeadLettered: "A record was dead-lettered",
}

func showWebhooks(v *visit) error {
	hooks, err := v.service.Webhooks.List(v.ctx, v.caller, v.tenant.Name)
	if err != nil {
		return err
	}
	return v.render(webhooksPage(v, hooks))
}

func createWebhook(v *visit) error {
	request := tenants.WebhookRequest{URL: v.text("url"), Name: v.text("name")}
	for _, kind := range v.r.Form["kind"] {
		request.Kinds = append(request.Kinds, tenants.Kind(kind))
	}
	if len(request.Kinds) == 0 { // which the use case would take for all
		return refuse(http.StatusUnprocessableEntity, "Choose at least one kind of alert.")
	}
	hook, err := v.service.Webhooks.Create(v.ctx, v.caller, v.tenant.Name, request)
	if err != nil {
		return err
	}
	return v.render(webhookReveal(hook))
}

func testWebhook(v *visit) error {
	hook, err := v.service.Webhooks.Test(v.ctx, v.caller, v.tenant.Name, v.r.PathValue("id"))
	return v.done(err, here, "%s", either(hook.LastError == "", hook.Host+" has taken the test alert.", "The test has failed. "+hook.LastError))
}

func deleteWebhook(v *visit) error {
	hook, err := v.service.Webhooks.Delete(v.ctx, v.caller, v.tenant.Name, v.r.PathValue("id"))
	return v.done(err, here, "Deleted the webhook %s.", hook.Label())
}
