package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestBadInputNamesTheFieldAndTheRemedy(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	tenant := site.newTenant()
	const all = "/v1/tenants"
	own, source := all+"/"+tenant.Name, `"source": {"url": "postgres://u:`+sourcePassword+`@127.0.0.1/d"}`
	for _, c := range []struct {
		method, path, body string
		status             int
		words              string
	}{
		{"POST", all, `{"name": "Acme.EU"}`, 422, "name: use 1 to 40 lower-case"},
		{"POST", all, `{"name": "a\u0000"}`, 422, "name: use 1 to 40"},
		{"POST", all, `{}`, 422, "name: it is missing"},
		{"POST", all, `{"name": 7}`, 422, "name: expected string"},
		{"POST", all, `{"name": "` + tenant.Name + `"}`, 409, "Choose another name"},
		{"POST", all, "\ufeff{\"name\": \"" + tenant.Name + "\"}\r\n", 409, "is taken"},
		{"POST", all, `{"name": "a", "limits": {"maxConector": 1}}`, 422, `limits.maxConector: there is no such field; did you mean "maxConnectors"?`},
		{"POST", all, `{"name": "a", "limits": {"maxRecordBytes": "lots"}}`, 422, `limits.maxRecordBytes: give a number of bytes, or a size like "10GiB"`},
		{"POST", all, `{"name": "a", "limits": {"maxRecordBytes": "999999999999TB"}}`, 422, "limits.maxRecordBytes: choose a value from"},
		{"POST", all, `{"name": "a", "limits": {"retention": "a week"}}`, 422, `limits.retention: expected string to be a duration like`},
		{"POST", all, `{"name": "a"`, 400, "JSON"},
		{"POST", all, ``, 400, "body is required"},
		{"POST", all, strings.Repeat("[", 100_000), 400, "depth"},
		{"POST", all, `{"name": "` + strings.Repeat("a", 1<<20) + `"}`, 413, "over the limit of 1048576 bytes"},
		{"GET", all + "?limit=0", ``, 422, "limit: expected number >= 1"},
		{"GET", all + "?after=%00", ``, 422, "after: use the value of next"},
		{"GET", all + "/%00%ff", ``, 404, "no tenant"},
		{"GET", own + "/connectors/%00", ``, 404, "no connector"},
		{"PUT", own, ``, 405, "/openapi.json"},
		{"DELETE", own + "/connectors/x?topics=yes", ``, 422, "topics: expected value to be one of"},
		{"DELETE", own + "/connectors/x?topic=delete", ``, 422, "topic: unknown query parameter"},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tabels": ["t"]}`, 422, `tabels: there is no such field; did you mean "tables"?`},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": []}`, 422, "tables: list 1 to"},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": [null]}`, 422, "tables[0]: "},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": [{"name": "t", "partitons": 2}]}`, 422, `tables[0].partitons: there is no such field; did you mean "partitions"?`},
		{"POST", own + "/connectors", `{"name": "check", ` + source + `, "tables": ["t"]}`, 422, "name: \"check\" is reserved"},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": ["t"], "snapshot": {"mode": "x"}}`, 422, "snapshot.mode: expected value to be one of"},
		{"POST", own + "/connectors/check", `{"name": "x", "source": {"url": "postgres://u:a/` + sourcePassword + `@h/d"}, "tables": ["t"]}`, 422, "source.url: write it like"},
	} {
		status, answer := site.request(c.method, c.path, site.key, c.body)
		var problem client.Problem
		check(t, json.Unmarshal([]byte(answer), &problem))
		if status != c.status || problem.Status != status || !strings.Contains(problem.Detail, c.words) || strings.Contains(answer, sourcePassword) {
			t.Errorf("%s %s %.100s: got %d %.400s", c.method, c.path, c.body, status, answer)
		}
	}
	if rows := query[int](site.control, `SELECT (SELECT count(*) FROM tenants) + (SELECT count(*) FROM connectors)`); rows != 1 {
		t.Errorf("%d tenants and connectors, want the one tenant", rows)
	}
}

// The operations come from the OpenAPI document, so that a new one cannot be forgotten.
func TestEveryOperationNeedsTheRightKey(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	owner, stranger := site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	spec := specFor(source.url, "t")
	owner.connect(spec)

	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	_, answer := site.request(http.MethodGet, "/openapi.json", "", "")
	check(t, json.Unmarshal([]byte(answer), &document))
	specJSON := string(must(json.Marshal(spec))(t))
	bodies := map[string]string{"createTenant": `{"name": "x"}`, "setLimits": `{"maxConnectors": 99}`, "createConnector": specJSON, "checkConnector": specJSON}
	operatorOnly := []string{"createTenant", "deleteTenant", "setLimits"}
	tried := 0
	for template, operations := range document.Paths {
		for method, operation := range operations {
			path := strings.NewReplacer("{tenant}", owner.Name, "{connector}", spec.Name).Replace(template)
			expect := func(who, key string, want int) {
				tried++
				if status, answer := site.request(strings.ToUpper(method), path, key, bodies[operation.OperationID]); status != want {
					t.Errorf("%s with %s: got %d %s, want %d", operation.OperationID, who, status, answer, want)
				}
			}
			if path == "/healthz" || path == "/readyz" {
				expect("no key", "", http.StatusOK)
				continue
			}
			expect("no key", "", http.StatusUnauthorized)
			expect("a wrong key", owner.APIKey+"x", http.StatusUnauthorized)
			if path != template {
				expect("another tenant's key", stranger.APIKey, http.StatusNotFound)
			}
			if slices.Contains(operatorOnly, operation.OperationID) {
				expect("the tenant's own key", owner.APIKey, http.StatusForbidden)
			}
		}
	}
	if tried < 30 {
		t.Errorf("only %d requests were tried", tried)
	}
	for seen, err := range stranger.api.Tenants(t.Context()) {
		if err != nil || seen.Name != stranger.Name {
			t.Errorf("a tenant's list has %s (%v)", seen.Name, err)
		}
	}
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	var want, got []string
	for i := range 5 {
		want = append(want, site.onboard(fmt.Sprint("-", i), tenants.Overrides{}).Name)
	}
	pages := 0
	for after := ""; pages == 0 || after != ""; pages++ {
		var page client.Page[tenants.Tenant]
		_, answer := site.request(http.MethodGet, "/v1/tenants?limit=2&after="+after, site.key, "")
		check(t, json.Unmarshal([]byte(answer), &page))
		for _, tenant := range page.Items {
			got = append(got, tenant.Name)
		}
		after = page.Next
	}
	if !slices.Equal(got, want) || pages != 3 {
		t.Errorf("got %q in %d pages", got, pages)
	}
}

// The logs of every test are searched too, when its processes end.
func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.source.admin.exec(`ALTER ROLE app PASSWORD 'changed'`)
	p.delete()
	p.await(connectors.Deleting, "password")

	places := map[string]string{"the control database": query[string](p.site.control, `
		SELECT string_agg(query_to_xml(format('TABLE %I', tablename), true, false, '')::text, '') ||
			(SELECT encode(c.source || t.reader_password || k.hash, 'escape') FROM connectors c, tenants t, api_keys k)
		FROM pg_tables WHERE schemaname = 'public'`)}
	for _, path := range []string{"", "/" + p.tenant.Name, "/" + p.tenant.Name + "/connectors", "/" + p.tenant.Name + "/connectors/shop"} {
		_, places["GET "+path] = p.site.request(http.MethodGet, "/v1/tenants"+path, p.site.key, "")
	}
	temporal := dialTemporal(t)
	defer temporal.Close()
	eventually(t, func() error {
		runs := must(temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + p.site.id + "'"}))(t)
		for _, run := range runs.GetExecutions() {
			id := run.GetExecution()
			for events := temporal.GetWorkflowHistory(t.Context(), id.GetWorkflowId(), id.GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
				places["the histories"] += must(events.Next())(t).String()
			}
		}
		return unless(containsAll(places["the histories"], "GrantAccess", "MakeSlot", "DropSlot"), "some histories are not listed yet")
	})
	for place, text := range places {
		for _, secret := range p.site.secrets {
			if text == "" || strings.Contains(text, secret) {
				t.Errorf("%s is empty or holds the secret %s", place, secret)
			}
		}
	}
}
