package controlplane

import (
	"net/http"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestStaleSpecOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.UsersTable, harness.WithTableNames("users"))
	api, tenant := p.Tenant.API, p.Tenant.Name
	first := p.Read()
	p.Pause()
	if now := p.Read(); now.ETag != first.ETag || now.ETag == "" {
		t.Fatalf("a pause has changed the ETag from %s to %s", first.ETag, now.ETag)
	}

	b := p.Site.NewBrowser()
	b.SignIn(p.Tenant.APIKey)
	b.Open("/t/" + tenant + "/connectors/shop/spec")
	harness.Check(t, p.Put(harness.WithTables(harness.Excluding("users", "ssn"))))
	b.Click("Save")
	b.See("was changed after you opened this page", "ssn")

	b.Open("/t/" + tenant + "/connectors/shop/edit")
	b.Click("Choose tables")
	b.Click("Review")
	b.See("What will happen")
	harness.Check(t, p.Put(harness.WithTables(harness.Excluding("users", "ssn", "note"))))
	b.Click("Save")
	b.See("was changed after you opened this page", "note")

	stale := api.IfMatch(first.ETag)
	_, err := stale.ChangeConnector(t.Context(), tenant, first.Spec)
	harness.RequireProblem(t, err, http.StatusPreconditionFailed, "has been changed since")
	_, err = stale.DeleteConnector(t.Context(), tenant, p.Name)
	harness.RequireProblem(t, err, http.StatusPreconditionFailed)
	last := p.Read()
	if len(last.Tables[0].Exclude) != 2 {
		t.Fatalf("the tables are %s", last.Tables)
	}

	// Both requests pass the first check, since the preflight lies between that and the lock.
	statuses := make(chan int)
	for _, column := range []string{"ssn", "note"} {
		go func() {
			spec := last.Spec
			spec.Tables = []connectors.TableEntry{harness.Excluding("users", column)}
			_, err := api.IfMatch(last.ETag).ChangeConnector(t.Context(), tenant, spec)
			statuses <- client.StatusOf(err)
		}()
	}
	if a, b := <-statuses, <-statuses; min(a, b) != 0 || max(a, b) != http.StatusPreconditionFailed {
		t.Errorf("two changes of one version got %d and %d", a, b)
	}

	p.Delete(client.DeleteTopics)
	p.AwaitGone()
	p.Tenant.CreateConnector(harness.SpecFor(p.Source.URL, "users"))
	_, err = stale.ChangeConnector(t.Context(), tenant, first.Spec)
	harness.RequireProblem(t, err, http.StatusPreconditionFailed)
}
