package console

import (
	"net/http"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestConsoleNeitherOverwritesNorDeletesUnasked(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx := t.Context()
	api := site.Operator
	acme := site.NewTenant().AwaitActive()
	harness.Must(api.PutPlan(ctx, harness.PlanWithRetention(2)))(t)
	b := site.NewBrowser()
	b.SignIn(site.Key)

	b.Open("/plans/gold")
	harness.Must(api.PutPlan(ctx, harness.PlanWithRetention(30)))(t)
	b.Fill("Connectors", "5")
	b.Click("Save the plan")
	b.See("This plan was changed", "Retention: 2d → 30d")
	b.Open("/plans/gold")
	harness.Must(api.DeletePlan(ctx, "gold"))(t)
	b.Click("Save the plan")
	b.See("This plan was deleted")
	_, err := api.Plan(ctx, "gold")
	harness.RequireProblem(t, err, http.StatusNotFound)

	b.Open("/t/" + acme.Name + "/settings")
	b.Fill("Other group prefixes", "connect-, a/b")
	b.Fill("Storage", "1,5 GiB")
	b.PressEnter()
	b.See("decimals or thousands")
	b.Fill("Storage", "")
	b.Fill("Retention", "6m")
	b.PressEnter()
	b.See("Retention falls from 7 days to 6 minutes")
	b.Audit()
	b.Fill("Retention", "5m")
	b.Click("Confirm and save")
	b.See("Retention falls from 7 days to 5 minutes")
	acme.RequireActivity(tenants.LimitsChanged)
	b.Click("Confirm and save")
	b.See("Retention: 5 minutes", "In force now: 5 minutes")

	b.Click("Save the plan and grants")
	b.See(`which "a/b" does not`)
	if field := harness.Evaluate[string](b, `document.querySelector("[aria-invalid]").name`); field != "groupPrefixes" {
		t.Errorf("the fault is shown at %s", field)
	}
	acme.SetLimits(harness.PlanWithRetention(30).Limits)
	b.Fill("Retention", "1h")
	b.PressEnter()
	b.See("This tenant was changed", "Retention: 5m → 30d")
}

func TestConsoleFindsTenantsAndTellsKeysAndWebhooksApart(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx := t.Context()
	acme := site.Onboard("-north", tenants.Overrides{}).AwaitActive()
	site.Onboard("-south", tenants.Overrides{})
	b := site.NewBrowser()
	b.SignIn(site.Key)
	b.Fill("Find a tenant by its name", "NORT")
	b.PressEnter()
	b.See("names contain “NORT”", acme.Name, "Lag")
	if rows := harness.Evaluate[int](b, `document.querySelectorAll("tbody tr").length`); rows != 1 {
		t.Errorf("the search shows %d tenants", rows)
	}
	b.Click("Usage as CSV")
	b.See("The first day to leave out")
	b.Audit()
	site.Control.Exec(`INSERT INTO hourly_usage (hour, tenant_id, connector_name, tenant_name)
		VALUES ('2025-03-31 23:00Z', 'a', 'shop', 'acme'), ('2025-04-01 00:00Z', 'b', 'shop', 'acme')`)
	file := site.AskConsole(harness.ConsoleRequest{
		Method: "GET", Path: "/usage.csv?from=2025-03-01&to=2025-04-01", Cookie: site.ConsoleSession(site.Key),
	}).Body
	if file != "hour,tenant,connector,storageBytes,bytesWritten,eventsWritten,tenantId\n"+
		"2025-03-31T23:00:00Z,acme,shop,0,0,0,a\n" {
		t.Errorf("the file of March is\n%s", file)
	}

	named := harness.Must(acme.API.CreateWebhook(ctx, acme.Name,
		tenants.WebhookRequest{URL: "http://127.0.0.1:1/a", Name: "on-call"}))(t)
	unnamed := harness.Must(acme.API.CreateWebhook(ctx, acme.Name, tenants.WebhookRequest{URL: "http://127.0.0.1:1/b"}))(t)
	acme.RequireActivity(tenants.WebhookChanged, "on-call ("+named.ID+")", unnamed.ID)
	b.Open("/t/" + acme.Name + "/webhooks")
	b.See("on-call", named.ID, unnamed.ID)
	b.Audit()

	harness.Must(acme.API.RevokeCredential(ctx, acme.Name, harness.Must(acme.API.Credentials(ctx, acme.Name))(t)[0].ID))(t)
	b.Open("/t/" + acme.Name + "/consumers")
	b.See("There is no Kafka login", "sasl.username=USERNAME")
	b.Click("Python")
	b.See(`"sasl.username": "USERNAME"`)

	first := harness.Must(acme.API.Keys(ctx, acme.Name))(t)[0]
	b.Open("/t/" + acme.Name + "/keys")
	b.Click("Revoke")
	b.See("This is the tenant's last key", first.ID)
	viewer := harness.Must(acme.API.IssueKey(ctx, acme.Name,
		tenants.KeyRequest{Name: "a-viewer-with-a-rather-long-name", ReadOnly: true}))(t)
	harness.Must(acme.API.RotateKey(ctx, acme.Name, viewer.ID, tenants.Rotation{}))(t)
	b.Open("/t/" + acme.Name + "/keys")
	b.See("Ends 23 hours from now")
	b.Audit()

	onCall := harness.Must(site.Operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "on-call"}))(t)
	b.SignIn(onCall.Key)
	b.Open("/plans")
	harness.Must(site.Operator.RevokeKey(ctx, client.Operator, onCall.ID))(t)
	b.Click("Sign out")
	b.See("Sign in to Headgate")
}
