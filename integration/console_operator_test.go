package integration

import (
	"net/http"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestConsoleNeitherOverwritesNorDeletesUnasked(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, api, acme := t.Context(), site.operator, site.newTenant().awaitActive()
	must(api.PutPlan(ctx, planWithRetention(2)))(t)
	b := site.newBrowser()
	b.signIn(site.key)

	b.open("/plans/gold")
	must(api.PutPlan(ctx, planWithRetention(30)))(t)
	b.fill("Connectors", "5")
	b.click("Save the plan")
	b.see("This plan was changed", "Retention: 2d → 30d")
	b.open("/plans/gold")
	must(api.DeletePlan(ctx, "gold"))(t)
	b.click("Save the plan")
	b.see("This plan was deleted")
	_, err := api.Plan(ctx, "gold")
	requireProblem(t, err, http.StatusNotFound)

	b.open("/t/" + acme.Name + "/settings")
	b.fill("Other group prefixes", "connect-, a/b")
	b.fill("Storage", "1,5 GiB")
	b.pressEnter()
	b.see("decimals or thousands")
	b.fill("Storage", "")
	b.fill("Retention", "6m")
	b.pressEnter()
	b.see("Retention falls from 7 days to 6 minutes")
	b.audit()
	b.fill("Retention", "5m")
	b.click("Confirm and save")
	b.see("Retention falls from 7 days to 5 minutes")
	acme.requireTold(tenants.LimitsChanged)
	b.click("Confirm and save")
	b.see("Retention: 5 minutes", "In force now: 5 minutes")

	b.click("Save the plan and grants")
	b.see(`which "a/b" does not`)
	if field := evaluate[string](b, `document.querySelector("[aria-invalid]").name`); field != "groupPrefixes" {
		t.Errorf("the fault is shown at %s", field)
	}
	acme.setLimits(planWithRetention(30).Limits)
	b.fill("Retention", "1h")
	b.pressEnter()
	b.see("This tenant was changed", "Retention: 5m → 30d")
}

func TestConsoleFindsTenantsAndTellsKeysAndWebhooksApart(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, acme := t.Context(), site.onboard("-north", tenants.Overrides{}).awaitActive()
	site.onboard("-south", tenants.Overrides{})
	b := site.newBrowser()
	b.signIn(site.key)
	b.fill("Find a tenant by its name", "NORT")
	b.pressEnter()
	b.see("names contain “NORT”", acme.Name, "Lag")
	if rows := evaluate[int](b, `document.querySelectorAll("tbody tr").length`); rows != 1 {
		t.Errorf("the search shows %d tenants", rows)
	}
	b.click("Usage as CSV")
	b.see("The first day to leave out")
	b.audit()
	site.control.exec(`INSERT INTO hourly_usage (hour, tenant_id, connector_name, tenant_name) VALUES ('2025-03-31 23:00Z', 'a', 'shop', 'acme'), ('2025-04-01 00:00Z', 'b', 'shop', 'acme')`)
	file := site.askConsole(consoleRequest{method: "GET", path: "/usage.csv?from=2025-03-01&to=2025-04-01", cookie: site.session(site.key)}).body
	if file != "hour,tenant,connector,storageBytes,bytesWritten,eventsWritten,tenantId\n2025-03-31T23:00:00Z,acme,shop,0,0,0,a\n" {
		t.Errorf("the file of March is\n%s", file)
	}

	named := must(acme.api.CreateWebhook(ctx, acme.Name, tenants.WebhookRequest{URL: "http://127.0.0.1:1/a", Name: "on-call"}))(t)
	unnamed := must(acme.api.CreateWebhook(ctx, acme.Name, tenants.WebhookRequest{URL: "http://127.0.0.1:1/b"}))(t)
	acme.requireTold(tenants.WebhookChanged, "on-call ("+named.ID+")", unnamed.ID)
	b.open("/t/" + acme.Name + "/webhooks")
	b.see("on-call", named.ID, unnamed.ID)
	b.audit()

	must(acme.api.RevokeCredential(ctx, acme.Name, must(acme.api.Credentials(ctx, acme.Name))(t)[0].ID))(t)
	b.open("/t/" + acme.Name + "/consumers")
	b.see("There is no Kafka login", "sasl.username=USERNAME")
	b.click("Python")
	b.see(`"sasl.username": "USERNAME"`)

	first := must(acme.api.Keys(ctx, acme.Name))(t)[0]
	b.open("/t/" + acme.Name + "/keys")
	b.click("Revoke")
	b.see("This is the tenant's last key", first.ID)
	viewer := must(acme.api.IssueKey(ctx, acme.Name, tenants.KeyRequest{Name: "a-viewer-with-a-rather-long-name", ReadOnly: true}))(t)
	must(acme.api.RotateKey(ctx, acme.Name, viewer.ID, tenants.Rotation{}))(t)
	b.open("/t/" + acme.Name + "/keys")
	b.see("Ends 23 hours from now")
	b.audit()

	onCall := must(site.operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "on-call"}))(t)
	b.signIn(onCall.Key)
	b.open("/plans")
	must(site.operator.RevokeKey(ctx, client.Operator, onCall.ID))(t)
	b.click("Sign out")
	b.see("Sign in to Headgate")
}
