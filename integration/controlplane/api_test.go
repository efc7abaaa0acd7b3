package controlplane

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestBadInputNamesTheFieldAndTheRemedy(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	tenant := site.NewTenant()
	const all = "/v1/tenants"
	own, source := all+"/"+tenant.Name, `"source": {"url": "postgres://u:`+harness.SourcePassword+`@127.0.0.1/d"}`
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
		{
			"POST", all, `{"name": "a", "limits": {"maxConector": 1}}`, 422,
			`limits.maxConector: there is no such field; did you mean "maxConnectors"?`,
		},
		{
			"POST", all, `{"name": "a", "limits": {"maxRecordBytes": "lots"}}`, 422,
			`limits.maxRecordBytes: give a number of bytes, or a size like "10GiB"`,
		},
		{
			"POST", all, `{"name": "a", "limits": {"maxRecordBytes": "999999999999TB"}}`, 422,
			"limits.maxRecordBytes: choose a value from",
		},
		{
			"POST", all, `{"name": "a", "limits": {"retention": "a week"}}`, 422,
			`limits.retention: expected string to be a duration like`,
		},
		{"POST", all, `{"name": "a"`, 400, "JSON"},
		{"POST", all, ``, 400, "body is required"},
		{"POST", all, strings.Repeat("[", 100_000), 400, "depth"},
		{"POST", all, `{"name": "` + strings.Repeat("a", 1<<20) + `"}`, 413, "over the limit of 1048576 bytes"},
		{"GET", all + "?limit=0", ``, 422, "limit: expected number >= 1"},
		{"DELETE", own + "?source=", ``, 422, "source: give it a value"},
		{"GET", all + "?after=%00", ``, 422, "after: use the value of next"},
		{"GET", all + "/%00%ff", ``, 404, "no tenant"},
		{"GET", own + "/connectors/%00", ``, 404, "no connector"},
		{"PATCH", own + "/limits", `{"StorageBytes": null}`, 422, `did you mean "storageBytes"?`},
		{"PATCH", own + "/limits", `{"storageBytes": 5}`, 422, "storageBytes: choose a value from 1.0 MiB"},
		{"PATCH", own + "/limits", `{"whenFull": "stop"}`, 422, "whenFull: expected value to be one of"},
		{"PATCH", own, `{"plan": "gold"}`, 422, "plan: There is no plan"},
		{"PATCH", own, `{"networks": ["10.0.0.1"]}`, 422, "networks: \"10.0.0.1\" is no network"},
		{"PATCH", own, `{"groupPrefixes": [""]}`, 422, "groupPrefixes[0]: use 1 to 200"},
		{
			"POST", all, `{"name": "a", "kafka": {"reader": {"username": "r", "password": "` + harness.SourcePassword +
				`"}, "writer": {"username": "w", "password": "p"}}}`, 422, "kafka: remove it",
		},
		{"POST", all + "//keys", `{"name": "ci"}`, 422, "tenant"},
		{"POST", own + "/keys", `{"name": "My Key"}`, 422, "name: use 1 to 40"},
		{"POST", own + "/keys/x/rotate", `{"grace": "31d"}`, 422, "grace: choose a value from 0s to 30d"},
		{"DELETE", own + "/keys/%00", ``, 404, "no API key"},
		{"DELETE", own + "/topics/%00", ``, 404, "no topic"},
		{"GET", "/v1/plans/%00", ``, 404, "no plan"},
		{"POST", own + "/webhooks", `{"url": "hooks.example.com"}`, 422, "url: write it like"},
		{
			"POST", own + "/webhooks", `{"url": "https://hooks.example.com", "kinds": ["full"]}`, 422,
			"kinds: choose among [storage.warning",
		},
		{"GET", own + "/usage/hours.csv?from=March", ``, 422, "from: write it like"},
		{"GET", own + "/usage/hours?after=x", ``, 422, "after: use the value of next"},
		{"GET", own + "/activity?after=x", ``, 422, "after: use the value of next"},
		{"PUT", own, ``, 405, "/openapi.json"},
		{"DELETE", own + "/connectors/x?topics=yes", ``, 422, "topics: expected value to be one of"},
		{"DELETE", own + "/connectors/x?topic=delete", ``, 422, "topic: unknown query parameter"},
		{
			"POST", own + "/connectors", `{"name": "x", ` + source + `, "tabels": ["t"]}`, 422,
			`tabels: there is no such field; did you mean "tables"?`,
		},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": []}`, 422, "tables: list 1 to"},
		{"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": [null]}`, 422, "tables[0]: "},
		{
			"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": [{"name": "t", "partitons": 2}]}`, 422,
			`tables[0].partitons: there is no such field; did you mean "partitions"?`,
		},
		{
			"POST", own + "/connectors", `{"name": "check", ` + source + `, "tables": ["t"]}`, 422,
			"name: \"check\" is reserved",
		},
		{
			"POST", own + "/connectors", `{"name": "x", ` + source + `, "tables": ["t"], "snapshot": {"mode": "x"}}`, 422,
			"snapshot.mode: expected value to be one of",
		},
		{
			"POST", own + "/connectors/check", `{"name": "x", "source": {"url": "postgres://u:a/` + harness.SourcePassword +
				`@h/d"}, "tables": ["t"]}`, 422, "source.url: write it like",
		},
	} {
		status, answer := site.Request(c.method, c.path, site.Key, c.body)
		var problem client.Problem
		harness.Check(t, json.Unmarshal([]byte(answer), &problem))
		if status != c.status || problem.Status != status || !strings.Contains(problem.Detail, c.words) ||
			strings.Contains(answer, harness.SourcePassword) {
			t.Errorf("%s %s %.100s: got %d %.400s", c.method, c.path, c.body, status, answer)
		}
	}
	rows := harness.Query[int](site.Control, `SELECT (SELECT count(*) FROM tenants) + (SELECT count(*) FROM connectors)`)
	if rows != 1 {
		t.Errorf("%d tenants and connectors, want the one tenant", rows)
	}
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	var want, got []string
	for i := range 5 {
		want = append(want, site.Onboard(fmt.Sprint("-", i), tenants.Overrides{}).Name)
	}
	pages := 0
	for after := ""; pages == 0 || after != ""; pages++ {
		var page client.Page[tenants.Tenant]
		_, answer := site.Request(http.MethodGet, "/v1/tenants?limit=2&after="+after, site.Key, "")
		harness.Check(t, json.Unmarshal([]byte(answer), &page))
		for _, tenant := range page.Items {
			got = append(got, tenant.Name)
		}
		after = page.Next
	}
	if !slices.Equal(got, want) || pages != 3 {
		t.Errorf("got %q in %d pages", got, pages)
	}
}
