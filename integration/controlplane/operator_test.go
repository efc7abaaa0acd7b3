package controlplane

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestStalePlanOrTenantIsRefused(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx, api := t.Context(), site.Operator
	stale := api.IfMatch(harness.Must(api.PutPlan(ctx, harness.PlanWithRetention(2)))(t).ETag)
	harness.Must(stale.PutPlan(ctx, harness.PlanWithRetention(30)))(t)
	_, err := stale.PutPlan(ctx, harness.PlanWithRetention(2))
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.DeletePlan(ctx, "gold")
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "changed")
	stale = api.IfMatch(harness.Must(api.Plan(ctx, "gold"))(t).ETag)
	harness.Must(stale.DeletePlan(ctx, "gold"))(t)
	_, err = stale.PutPlan(ctx, harness.PlanWithRetention(2))
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "deleted")

	acme := site.NewTenant().AwaitActive()
	stale = api.IfMatch(acme.ETag)
	harness.Must(stale.SetLimits(ctx, acme.Name, harness.PlanWithRetention(30).Limits))(t)
	_, err = stale.SetLimits(ctx, acme.Name, harness.PlanWithRetention(2).Limits)
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.ChangeTenant(ctx, acme.Name, tenants.Change{State: tenants.Suspended})
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.DeleteTenant(ctx, acme.Name)
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "changed")
	now := harness.Must(acme.API.Tenant(ctx, acme.Name))(t)
	if now.State != tenants.Active || now.Limits.Retention != 30*tenants.Day {
		t.Errorf("the tenant is %+v", now)
	}
}

func TestSecondRotationGivesTheGraceThatItTellsOf(t *testing.T) {
	t.Parallel()
	acme := harness.NewSite(t).NewTenant().AwaitActive()
	ctx, api := t.Context(), acme.API
	key := harness.Must(api.Keys(ctx, acme.Name))(t)[0]
	login := harness.Must(api.Credentials(ctx, acme.Name))(t)[0]
	for _, grace := range []tenants.Duration{tenants.Duration(time.Hour), 7 * tenants.Day} {
		harness.Must(api.RotateKey(ctx, acme.Name, key.ID, tenants.Rotation{Grace: &grace}))(t)
		harness.Must(api.RotateCredential(ctx, acme.Name, login.ID, tenants.Rotation{Grace: &grace}))(t)
		for _, end := range []*time.Time{
			harness.Must(api.Keys(ctx, acme.Name))(t)[0].ExpiresAt,
			harness.Must(api.Credentials(ctx, acme.Name))(t)[0].ExpiresAt,
		} {
			if time.Until(*end).Round(time.Hour) != time.Duration(grace) {
				t.Errorf("with a grace of %s, it ends at %s", grace, end)
			}
		}
	}
	harness.Must(api.RevokeCredential(ctx, acme.Name, login.ID))(t)
	_, err := api.RotateCredential(ctx, acme.Name, login.ID, tenants.Rotation{})
	harness.RequireProblem(t, err, http.StatusNotFound)
}

func TestAuditTrailOutlivesATenantAndNamesWhatWasLeft(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	ctx, api := t.Context(), p.Site.Operator
	p.Tenant.SetLimits(tenants.Overrides{MaxConnectors: new(3)})
	p.Source.Server.Stop()
	harness.Must(api.DeleteTenant(ctx, p.Tenant.Name, client.AbandonSource))(t)
	awaitTenantGone(p.Tenant)

	var trail []string
	for _, entry := range harness.Collect(t, api.Activity(ctx, client.Operator)) {
		trail = append(trail, entry.Message)
	}
	all := strings.Join(trail, "\n")
	if !harness.ContainsAll(all, "Onboarded", "Set maxConnectors to 3", "gave up on the databases",
		"The slot "+p.Slot+" was left in the database app at 127.0.0.1") {
		t.Errorf("the audit trail is\n%s", all)
	}
	if told := p.Site.NewTenant().Activity(tenants.SlotAbandoned, tenants.LimitsChanged); len(told) > 0 {
		t.Errorf("a new tenant of the same name sees %+v", told)
	}
}

func TestFleetCountsAPausedConnectorWhoseTableNeedsACopy(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Pause()
	p.Site.Control.Exec(`UPDATE connector_status SET tables = '[{"topic": "` + p.Topic("t") +
		`", "stale": "It was rewritten."}]'`)
	fleet := harness.Collect(t, p.Site.Operator.Fleet(t.Context()))
	if fleet[0].NeedPerson != 1 || !slices.ContainsFunc(fleet[0].Troubles,
		func(c connectors.Trouble) bool { return c.State == connectors.NeedsCopy }) {
		t.Errorf("the fleet is %+v", fleet)
	}
}
