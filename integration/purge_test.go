package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func hasOldValues(s connectors.Status) bool {
	return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.OldValues })
}

func (p *pipeline) awaitPurge() {
	p.tb.Helper()
	eventually(p.tb, func() error {
		p.site.run(meter)
		return unless(!slices.ContainsFunc(p.status().Topics, func(t connectors.Topic) bool { return t.Purging }), "the purge has not ended")
	})
}

func TestPurgeDeletesOldValuesOnlyAfterAWholeCopy(t *testing.T) {
	t.Parallel()
	compacted := func(spec *connectors.Spec) { spec.Topics.Compact = true }
	p := newPipeline(t, usersTable+`; INSERT INTO users SELECT n, CASE WHEN n % 2 = 0 THEN 'secret' END FROM generate_series(2, 20) n`, named("users"), partitions(3), compacted)
	api, tenant := p.tenant.api, p.tenant.Name
	_, err := api.Purge(t.Context(), tenant, p.name, connectors.PurgeRequest{})
	requireProblem(t, err, http.StatusConflict, "name its table")

	spec := p.read().Spec
	spec.Tables = []connectors.TableEntry{{Name: "users", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"ssn": connectors.Redact}}}}
	if plan := must(api.CheckChange(t.Context(), tenant, spec))(t); !strings.Contains(plan.Checks.Lines(), "still show what is now hidden") {
		t.Errorf("the check has found %s", plan.Checks.Lines())
	}
	p.edit(tables(spec.Tables...))
	p.tenant.awaitTold(tenants.ConnectorChanged, "Older records of public.users")

	// A copy that is stopped has not replaced the older records.
	p.awaitStatus(isSound)
	for _, r := range p.settled("users") {
		if r.Op == "u" && strings.Contains(r.Value, "secret") {
			t.Errorf("a record under the new rules shows an old value: %s", r.Value)
		}
	}
	p.signal(connectors.PauseSnapshot, "")
	must(api.Purge(t.Context(), tenant, p.name, connectors.PurgeRequest{}))(t)
	p.site.run(meter)
	p.awaitStatus(func(s connectors.Status) bool { return s.Copy != nil })
	p.signal(connectors.StopSnapshot, "")
	p.awaitPurge()
	p.tenant.awaitTold(tenants.TopicPurged, "cancelled with nothing deleted")
	if !hasOldValues(p.status()) || !p.shows("secret") {
		t.Fatal("records were deleted without a whole copy")
	}

	b := p.site.newBrowser()
	b.signIn(p.tenant.APIKey)
	b.click("shop")
	b.see("Older records of public.users still show what is now hidden")
	b.audit()
	b.click("Purge older records")
	b.fill("Type shop to confirm", "shop")
	b.pressEnter()
	b.see("Purging public.users")
	p.awaitPurge()
	if hasOldValues(p.status()) || p.shows("secret") || len(p.records("users")) != 20 {
		t.Errorf("after the purge, the topic has %v", p.records("users"))
	}
	p.site.run(drift)
	p.tenant.requireTold(tenants.DriftFound)
}
