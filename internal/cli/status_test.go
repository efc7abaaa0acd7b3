package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// runOn runs a command against an API whose one connector has a status, and returns its output and exit code.
func runOn(t *testing.T, status connectors.Status, command string) (string, ExitCode) {
	t.Helper()
	status.Budget.MaxWALBytes = tenants.GiB
	c := connectors.Connector{Spec: connectors.Spec{Name: "shop"}, Status: status}
	page := client.Page[connectors.Connector]{Items: []connectors.Connector{c}}
	api := newFakeAPI(t)
	api.mux.Handle("/v1/tenants/acme", answering(tenants.Tenant{Name: "acme", Limits: tenants.DefaultLimits()}))
	api.mux.Handle("/v1/tenants/acme/usage", answering(tenants.Usage{}))
	api.mux.Handle("/v1/tenants/acme/connectors", answering(page))
	api.mux.Handle("/v1/tenants/acme/connectors/shop", answering(c))
	got := api.run("", strings.Fields(command+" --tenant acme")...)
	return got.out, got.code
}

func TestStatusExitsWithOneOnlyIfAPersonIsNeeded(t *testing.T) {
	table := func(state connectors.State) []connectors.Topic {
		return []connectors.Topic{{Table: "public.t", State: state}}
	}
	held := []connectors.HeldColumns{{Table: "public.t", Columns: []string{"v"}}}
	for _, c := range []struct {
		status connectors.Status
		shows  string
		code   ExitCode
	}{
		{connectors.Status{State: connectors.Streaming, Topics: table("")}, "streaming", 0},
		{connectors.Status{State: connectors.Streaming, Topics: table(connectors.Checking)}, "hecking", 0},
		{connectors.Status{State: connectors.Streaming, HeldColumns: held}, "held back", 0},
		{connectors.Status{State: connectors.Streaming, Topics: table(connectors.NeedsCopy)}, "public.t", Failed},
		{connectors.Status{State: connectors.Paused, Topics: table(connectors.NeedsCopy)}, "public.t", Failed},
		{connectors.Status{State: connectors.Blocked}, "blocked", Failed},
	} {
		for _, command := range []string{"status", "status shop"} {
			if out, code := runOn(t, c.status, command); code != c.code || !strings.Contains(out, c.shows) {
				t.Errorf("%s of %+v exits with %d after\n%s", command, c.status, code, out)
			}
			if _, code := runOn(t, c.status, command+" -o json"); code != c.code {
				t.Errorf("%s of %+v as JSON exits with %d", command, c.status, code)
			}
		}
	}
}

func TestStatusOfManyTablesFitsAScreen(t *testing.T) {
	status := connectors.Status{State: connectors.Streaming, Topics: make([]connectors.Topic, 602)}
	for i := range status.Topics {
		status.Topics[i].Table = fmt.Sprint("public.t", i)
	}
	status.Topics[600].State = connectors.NeedsCopy
	out, _ := runOn(t, status, "status shop")
	const summary = "602 tables: 1 needs-copy, 601 streaming"
	if strings.Count(out, "\n") > 20 || !strings.Contains(out, summary) || !strings.Contains(out, "public.t600") {
		t.Errorf("status shows\n%s", out)
	}
	if out, code := runOn(t, status, "connector get shop"); code != 0 || strings.Count(out, "public.t") != 602 {
		t.Errorf("connector get exits with %d after\n%.500s", code, out)
	}
}
