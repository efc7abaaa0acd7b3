package healing

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func hasOldValues(s connectors.Status) bool {
	return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.OldValues })
}

func awaitPurge(p *harness.Pipeline) {
	p.TB.Helper()
	harness.Eventually(p.TB, func() error {
		p.Site.RunWorkflows(harness.MeterSchedule)
		return harness.Unless(!slices.ContainsFunc(p.Status().Topics, func(t connectors.Topic) bool { return t.Purging }),
			"the purge has not ended")
	})
}

func TestPurgeDeletesOldValuesOnlyAfterAWholeCopy(t *testing.T) {
	t.Parallel()
	compacted := func(spec *connectors.Spec) { spec.Topics.Compact = true }
	p := harness.NewPipeline(t, harness.UsersTable+`; INSERT INTO users SELECT n, CASE WHEN n % 2 = 0 THEN 'secret' END
		FROM generate_series(2, 20) n`, harness.WithTableNames("users"), harness.WithPartitions(3), compacted)
	api, tenant := p.Tenant.API, p.Tenant.Name
	_, err := api.Purge(t.Context(), tenant, p.Name, connectors.PurgeRequest{})
	harness.RequireProblem(t, err, http.StatusConflict, "name its table")

	spec := p.Read().Spec
	spec.Tables = []connectors.TableEntry{
		{Name: "users", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"ssn": connectors.Redact}}},
	}
	plan := harness.Must(api.CheckChange(t.Context(), tenant, spec))(t)
	if !strings.Contains(plan.Checks.Lines(), "still show what is now hidden") {
		t.Errorf("the check has found %s", plan.Checks.Lines())
	}
	p.Edit(harness.WithTables(spec.Tables...))
	p.Tenant.AwaitActivity(tenants.ConnectorChanged, "Older records of public.users")

	// A copy that is stopped has not replaced the older records.
	p.AwaitStatus(isSound)
	for _, r := range p.SettledRecords("users") {
		if r.Op == "u" && strings.Contains(r.Value, "secret") {
			t.Errorf("a record under the new rules shows an old value: %s", r.Value)
		}
	}
	p.Signal(connectors.PauseSnapshot, "")
	harness.Must(api.Purge(t.Context(), tenant, p.Name, connectors.PurgeRequest{}))(t)
	p.Site.RunWorkflows(harness.MeterSchedule)
	p.AwaitStatus(func(s connectors.Status) bool { return s.Copy != nil })
	p.Signal(connectors.StopSnapshot, "")
	awaitPurge(p)
	p.Tenant.AwaitActivity(tenants.TopicPurged, "cancelled with nothing deleted")
	if !hasOldValues(p.Status()) || !shows(p, "secret") {
		t.Fatal("records were deleted without a whole copy")
	}

	b := p.Site.NewBrowser()
	b.SignIn(p.Tenant.APIKey)
	b.Click("shop")
	b.See("Older records of public.users still show what is now hidden")
	b.Audit()
	b.Click("Purge older records")
	b.Fill("Type shop to confirm", "shop")
	b.PressEnter()
	b.See("Purging public.users")
	awaitPurge(p)
	if hasOldValues(p.Status()) || shows(p, "secret") || len(p.Records("users")) != 20 {
		t.Errorf("after the purge, the topic has %v", p.Records("users"))
	}
	p.Site.RunWorkflows(harness.DriftSchedule)
	p.Tenant.RequireActivity(tenants.DriftFound)
}
