package web

import (
	"cmp"
	"net/http"

	"github.com/headgate-cdc/headgate/tenants"
)

var alertLabels = map[tenants.Kind]string{
	tenants.StorageWarning:     "Storage is 80% full",
	tenants.StorageFull:        "Storage is full",
	tenants.RecordsExpiring:    "Unread records are about to expire",
	tenants.SlotWarning:        "A slot nears its WAL or idle limit",
	tenants.SlotDropped:        "A slot was dropped",
	tenants.LogExpiring:        "A source's log is about to expire unread",
	tenants.ConnectorBlocked:   "A connector is blocked",
	tenants.ConnectorThrottled: "A connector is throttled",
	tenants.ConnectorRecovered: "A connector has recovered",
	tenants.ConnectorGap:       "Changes may have been lost",
	tenants.TableSkipped:       "A new table was left out",
	tenants.RecordDeadLettered: "A record was dead-lettered",
}

func alertLabel(kind tenants.Kind) string { return cmp.Or(alertLabels[kind], string(kind)) }

func describeKinds(kinds []tenants.Kind) string {
	if len(kinds) == len(tenants.Alerts()) {
		return "All kinds"
	}
	return counted(len(kinds), "kind")
}

func showWebhooks(r *request) error {
	hooks, err := r.service.Webhooks.List(r.ctx, r.caller, r.tenant.Name)
	if err != nil {
		return err
	}
	return r.render(webhooksPage(r, hooks))
}

func createWebhook(r *request) error {
	wanted := tenants.WebhookRequest{URL: r.text("url"), Name: r.text("name")}
	for _, kind := range r.http.Form["kind"] {
		wanted.Kinds = append(wanted.Kinds, tenants.Kind(kind))
	}
	if len(wanted.Kinds) == 0 { // The use case would take that for all kinds.
		return refuse(http.StatusUnprocessableEntity, "Choose at least one kind of alert.")
	}
	hook, err := r.service.Webhooks.Create(r.ctx, r.caller, r.tenant.Name, wanted)
	if err != nil {
		return err
	}
	return r.render(webhookSecrets(hook))
}

func testWebhook(r *request) error {
	hook, err := r.service.Webhooks.Test(r.ctx, r.caller, r.tenant.Name, r.pathValue("id"))
	if err != nil {
		return err
	}
	if hook.LastError != "" {
		return r.done(here, "The test has failed. %s", hook.LastError)
	}
	return r.done(here, "%s accepted the test alert.", hook.Host)
}

func deleteWebhook(r *request) error {
	hook, err := r.service.Webhooks.Delete(r.ctx, r.caller, r.tenant.Name, r.pathValue("id"))
	if err != nil {
		return err
	}
	return r.done(here, "Deleted the webhook %s.", hook.Label())
}
