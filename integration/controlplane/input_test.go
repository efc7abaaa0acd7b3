package controlplane

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestAPIRefusesRulesThatAreEmptyOrWouldBeLost(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	acme := site.NewTenant()
	const spec = `{"name": "shop", "source": {"url": "postgres://cdc@127.0.0.1:1/shop"}, %s}`
	var unknown strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&unknown, `"key%d": 1, `, i)
	}
	for members, want := range map[string]string{
		`"tables": [{"name": "t", "exclude": null}]`:                   "tables[0].exclude: it is empty",
		`"tables": [{"name": "t", "exclude": []}]`:                     "tables[0].exclude: it is empty",
		`"tables": [{"name": "t", "where": ""}]`:                       "tables[0].where: it is empty",
		`"tables": ["*.*"], "excludeTables": null`:                     "excludeTables: it is empty",
		`"tables": [{"name": "t", "exclude": ["a"]}], "tables": ["t"]`: "tables: it is given twice",
		unknown.String() + `"tables": ["t"]`:                           "there is no such field",
	} {
		status, answer := site.Request(http.MethodPost, "/v1/tenants/"+acme.Name+"/connectors", acme.APIKey,
			fmt.Sprintf(spec, members))
		if status != http.StatusUnprocessableEntity || !strings.Contains(answer, want) {
			t.Errorf("%.80s gives %d %.300s", members, status, answer)
		}
	}
	for members, want := range map[string]string{
		`"config": {"column.blacklist": null}`:           "column.blacklist: it is empty",
		`"config": {}, "table.include.list": "public.t"`: "table.include.list: move it",
	} {
		status, answer, _ := site.TryRequest(http.MethodPost, "/v1/tenants/"+acme.Name+"/connect/connectors", acme.APIKey,
			`{"name": "shop", `+members+`}`)
		if status != http.StatusBadRequest || !strings.Contains(answer, want) {
			t.Errorf("%s gives %d %s", members, status, answer)
		}
	}
}
