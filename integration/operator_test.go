package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func planWithRetention(days tenants.Duration) tenants.Plan {
	return tenants.Plan{Name: "gold", Limits: tenants.Overrides{Retention: new(days * tenants.Day)}}
}

func TestStalePlanOrTenantIsRefused(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, api := t.Context(), site.operator
	stale := api.IfMatch(must(api.PutPlan(ctx, planWithRetention(2)))(t).ETag)
	must(stale.PutPlan(ctx, planWithRetention(30)))(t)
	_, err := stale.PutPlan(ctx, planWithRetention(2))
	requireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.DeletePlan(ctx, "gold")
	requireProblem(t, err, http.StatusPreconditionFailed, "changed")
	stale = api.IfMatch(must(api.Plan(ctx, "gold"))(t).ETag)
	must(stale.DeletePlan(ctx, "gold"))(t)
	_, err = stale.PutPlan(ctx, planWithRetention(2))
	requireProblem(t, err, http.StatusPreconditionFailed, "deleted")

	acme := site.newTenant().awaitActive()
	stale = api.IfMatch(acme.ETag)
	must(stale.SetLimits(ctx, acme.Name, planWithRetention(30).Limits))(t)
	_, err = stale.SetLimits(ctx, acme.Name, planWithRetention(2).Limits)
	requireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.ChangeTenant(ctx, acme.Name, tenants.Change{State: tenants.Suspended})
	requireProblem(t, err, http.StatusPreconditionFailed, "changed")
	_, err = stale.DeleteTenant(ctx, acme.Name)
	requireProblem(t, err, http.StatusPreconditionFailed, "changed")
	if now := must(acme.api.Tenant(ctx, acme.Name))(t); now.State != tenants.Active || now.Limits.Retention != 30*tenants.Day {
		t.Errorf("the tenant is %+v", now)
	}
}

func TestSecondRotationGivesTheGraceThatItTellsOf(t *testing.T) {
	t.Parallel()
	acme := newSite(t).newTenant().awaitActive()
	ctx, api := t.Context(), acme.api
	key, login := must(api.Keys(ctx, acme.Name))(t)[0], must(api.Credentials(ctx, acme.Name))(t)[0]
	for _, grace := range []tenants.Duration{tenants.Duration(time.Hour), 7 * tenants.Day} {
		must(api.RotateKey(ctx, acme.Name, key.ID, tenants.Rotation{Grace: &grace}))(t)
		must(api.RotateCredential(ctx, acme.Name, login.ID, tenants.Rotation{Grace: &grace}))(t)
		for _, end := range []*time.Time{must(api.Keys(ctx, acme.Name))(t)[0].ExpiresAt, must(api.Credentials(ctx, acme.Name))(t)[0].ExpiresAt} {
			if time.Until(*end).Round(time.Hour) != time.Duration(grace) {
				t.Errorf("with a grace of %s, it ends at %s", grace, end)
			}
		}
	}
	must(api.RevokeCredential(ctx, acme.Name, login.ID))(t)
	_, err := api.RotateCredential(ctx, acme.Name, login.ID, tenants.Rotation{})
	requireProblem(t, err, http.StatusNotFound)
}

func TestAuditTrailOutlivesATenantAndNamesWhatWasLeft(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	ctx, api := t.Context(), p.site.operator
	p.tenant.setLimits(tenants.Overrides{MaxConnectors: new(3)})
	p.source.server.Stop()
	must(api.DeleteTenant(ctx, p.tenant.Name, client.AbandonSource))(t)
	p.tenant.awaitGone()

	var trail []string
	for _, entry := range collect(t, api.Activity(ctx, client.Operator)) {
		trail = append(trail, entry.Message)
	}
	all := strings.Join(trail, "\n")
	if !containsAll(all, "Onboarded", "Set maxConnectors to 3", "gave up on the databases", "The slot "+p.slot+" was left in the database app at 127.0.0.1") {
		t.Errorf("the audit trail is\n%s", all)
	}
	if told := p.site.newTenant().told(tenants.SlotAbandoned, tenants.LimitsChanged); len(told) > 0 {
		t.Errorf("a new tenant of the same name sees %+v", told)
	}
}

func TestFleetCountsAPausedConnectorWhoseTableNeedsACopy(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.pause()
	p.site.control.exec(`UPDATE connectors SET tables = '[{"topic": "` + p.topic("t") + `", "stale": "It was rewritten."}]'`)
	fleet := collect(t, p.site.operator.Fleet(t.Context()))
	if fleet[0].NeedPerson != 1 || !slices.ContainsFunc(fleet[0].Troubles, func(c connectors.Trouble) bool { return c.State == connectors.NeedsCopy }) {
		t.Errorf("the fleet is %+v", fleet)
	}
}
