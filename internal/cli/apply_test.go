package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	shopDocument = "name: shop\ntenant: acme\nsource: {url: 'postgres://cdc@db.example.com/shop'}\n" +
		"tables: [public.orders]\n"
	acmeDocument = "kind: tenant\nname: acme\n"
	goldDocument = "kind: plan\nname: gold\nlimits: {maxConnectors: 7}\n"
)

func TestDryRunOrdersTheDocumentsAndWritesNothing(t *testing.T) {
	api := newFakeAPI(t)
	api.mux.Handle("GET /v1/tenants", answering(client.Page[tenants.Tenant]{}))
	got := api.run(shopDocument+"---\n"+acmeDocument+"---\n"+goldDocument, "apply", "-f", "-", "--dry-run")
	got.require(t, 0, "+ plan gold would be created\n    limits.maxConnectors: not set → 7\n"+
		"+ tenant acme would be created\n+ connector acme/shop would be created\n")
	api.requireWrites()
}

func TestNothingIsAppliedIfOneDocumentIsInvalid(t *testing.T) {
	api := newFakeAPI(t)
	api.run(goldDocument+"---\n"+goldDocument, "apply", "-f", "-").require(t, Misused, "another document")
	api.requireWrites()
}

func TestConnectorIsChangedOnlyIfItDiffersAndPassesThePreflight(t *testing.T) {
	const path = "/v1/tenants/acme/connectors/shop"
	check := []string{"POST " + path + "/check"}
	for want, c := range map[string]struct {
		ok      bool
		changes []string
		code    ExitCode
		writes  []string
	}{
		"shop unchanged": {true, nil, 0, check},
		"shop changed":   {true, []string{"x"}, 0, append(check, "PUT "+path)},
		"has failed":     {false, []string{"x"}, Failed, check},
	} {
		api := newFakeAPI(t)
		api.mux.Handle(path, answering(connectors.Connector{}))
		forecast := connectors.Forecast{Changes: c.changes}
		forecast.OK = c.ok
		api.mux.Handle(path+"/check", answering(forecast))
		api.run(shopDocument, "apply", "-f", "-").require(t, c.code, want)
		api.requireWrites(c.writes...)
	}
}

func TestOverridesAreSetBeforeAPlanChangesAndResetAfter(t *testing.T) {
	api := newFakeAPI(t)
	old, err := parseLimits([]string{"retention=30d"})
	if err != nil {
		t.Fatal(err)
	}
	api.mux.Handle("/v1/tenants/acme", answering(tenants.Tenant{Name: "acme", Plan: "default", Overrides: old.Set}))
	api.mux.Handle("/v1/tenants/acme/limits", answering(tenants.DefaultLimits()))
	api.mux.Handle("/v1/plans/gold", answering(tenants.Plan{Name: "gold"}))
	api.run(acmeDocument+"plan: gold\nlimits: {maxConnectors: 7}\n", "apply", "-f", "-").require(t, 0, "default → gold")
	api.requireWrites("PATCH /v1/tenants/acme/limits", "PATCH /v1/tenants/acme", "PATCH /v1/tenants/acme/limits")
}

func TestSecretsGoOnlyToTheirFileEvenIfALaterStepFails(t *testing.T) {
	api := newFakeAPI(t)
	api.mux.Handle("POST /v1/tenants", answering(tenants.Tenant{Name: "acme", APIKey: "hg_secret"}))
	file := filepath.Join(t.TempDir(), "secrets")
	for _, flags := range [][]string{nil, {"-o", "json"}, {"--secrets-file", file}} {
		// The fake has no handler for the change of networks.
		got := api.run(acmeDocument+"networks: [10.0.0.0/8]\n", append([]string{"apply", "-f", "-"}, flags...)...)
		got.require(t, NotFound, "created")
		if strings.Contains(got.out+got.errOut, "hg_secret") {
			t.Errorf("%q shows the key", flags)
		}
	}
	if saved, err := os.ReadFile(file); err != nil || !strings.Contains(string(saved), "hg_secret") {
		t.Errorf("the file holds %q, %v", saved, err)
	}
}
