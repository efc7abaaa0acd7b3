package integration

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// try sends a request as curl would.
func (s *site) try(method, path, key, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(s.tb.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if kind := response.Header.Get("Content-Type"); response.StatusCode >= 400 && kind != "application/problem+json" {
		err = fmt.Errorf("%s %s failed with a body of type %q", method, path, kind)
	}
	return response.StatusCode, string(text), err
}

func (s *site) request(method, path, key, body string) (int, string) {
	s.tb.Helper()
	status, answer, err := s.try(method, path, key, body)
	check(s.tb, err)
	return status, answer
}

func requireProblem(tb testing.TB, err error, status int, words ...string) {
	tb.Helper()
	if client.StatusOf(err) != status || !containsAll(err.Error(), words...) {
		tb.Fatalf("got %d %v, want %d %q", client.StatusOf(err), err, status, words)
	}
}

// tenant is a tenant with its secrets.
type tenant struct {
	tenants.Tenant
	tb   testing.TB
	site *site
	api  *client.Client
}

// onboard makes a tenant whose name is the site's id and suffix: all sites share one Kafka.
func (s *site) onboard(suffix string, limits tenants.Overrides) *tenant {
	s.tb.Helper()
	return s.adopt(must(s.operator.CreateTenant(s.tb.Context(), tenants.Request{Name: s.id + suffix, Limits: limits}))(s.tb))
}

func (s *site) adopt(created tenants.Tenant) *tenant {
	if s.secrets = append(s.secrets, created.APIKey); created.Kafka.Password != "" {
		s.secrets = append(s.secrets, created.Kafka.Password)
	}
	return &tenant{Tenant: created, tb: s.tb, site: s, api: client.New(s.url, created.APIKey)}
}

func (s *site) newTenant() *tenant { return s.onboard("", tenants.Overrides{}) }

func (s *site) readOnlyKey(owner string) string {
	s.tb.Helper()
	return must(s.operator.IssueKey(s.tb.Context(), owner, tenants.KeyRequest{Name: "viewer", ReadOnly: true}))(s.tb).Key
}

func (t *tenant) awaitActive() *tenant {
	t.tb.Helper()
	eventually(t.tb, func() error {
		now, err := t.api.Tenant(t.tb.Context(), t.Name)
		return unless(now.State == tenants.Active, "the tenant is %s: %s (%v)", now.State, now.Reason, err)
	})
	return t
}

// setLimits returns once Kafka has been told.
func (t *tenant) setLimits(limits tenants.Overrides) {
	t.tb.Helper()
	must(t.site.operator.SetLimits(t.tb.Context(), t.Name, limits))(t.tb)
	t.awaitSettled()
}

// change returns once Kafka has been told.
func (t *tenant) change(change tenants.Change) {
	t.tb.Helper()
	must(t.site.operator.ChangeTenant(t.tb.Context(), t.Name, change))(t.tb)
	t.awaitSettled()
}

func (t *tenant) awaitSettled() {
	t.tb.Helper()
	t.site.control.await(`SELECT reached_generation = generation FROM tenants WHERE name = $1`, t.Name)
}

// told returns the tenant's activity of some kinds, oldest first.
func (t *tenant) told(kinds ...tenants.Kind) []tenants.Activity {
	entries := slices.DeleteFunc(collect(t.tb, t.site.operator.Activity(t.tb.Context(), t.Name)), func(a tenants.Activity) bool { return !slices.Contains(kinds, a.Kind) })
	slices.Reverse(entries)
	return entries
}

// requireTold checks that there is one entry of a kind for each text, and that it holds that text.
func (t *tenant) requireTold(kind tenants.Kind, texts ...string) {
	t.tb.Helper()
	if entries := t.told(kind); !slices.EqualFunc(entries, texts, func(a tenants.Activity, text string) bool { return strings.Contains(a.Message, text) }) {
		t.tb.Fatalf("%s was told as %+v, want %q", kind, entries, texts)
	}
}

func collect[T any](tb testing.TB, list iter.Seq2[T, error]) (items []T) {
	tb.Helper()
	for item, err := range list {
		items = append(items, must(item, err)(tb))
	}
	return items
}

func specFor(url string, tables ...string) connectors.Spec {
	spec := connectors.Spec{Name: "shop", Source: connectors.Source{URL: url}}
	for _, table := range tables {
		spec.Tables = append(spec.Tables, connectors.TableEntry{Name: table})
	}
	return spec
}

// awaitTold waits for an entry of a kind that holds all of words.
func (t *tenant) awaitTold(kind tenants.Kind, words ...string) {
	t.tb.Helper()
	eventually(t.tb, func() error {
		entries := t.told(kind)
		return unless(slices.ContainsFunc(entries, func(a tenants.Activity) bool { return containsAll(a.Message, words...) }), "%s was told as %+v, want %q", kind, entries, words)
	})
}
