package harness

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

// TryRequest sends a request as curl would.
func (s *Site) TryRequest(method, path, key, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(s.TB.Context(), method, s.URL+path, strings.NewReader(body))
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

func (s *Site) Request(method, path, key, body string) (int, string) {
	s.TB.Helper()
	status, answer, err := s.TryRequest(method, path, key, body)
	Check(s.TB, err)
	return status, answer
}

func RequireProblem(tb testing.TB, err error, status int, words ...string) {
	tb.Helper()
	if client.StatusOf(err) != status || !ContainsAll(err.Error(), words...) {
		tb.Fatalf("got %d %v, want %d %q", client.StatusOf(err), err, status, words)
	}
}

// Tenant is a tenant with its secrets.
type Tenant struct {
	tenants.Tenant
	TB   testing.TB
	Site *Site
	API  *client.Client
}

// Onboard makes a tenant whose name is the site's id and suffix: all sites share one Kafka.
func (s *Site) Onboard(suffix string, limits tenants.Overrides) *Tenant {
	s.TB.Helper()
	return s.Adopt(Must(s.Operator.CreateTenant(s.TB.Context(), tenants.Request{Name: s.ID + suffix, Limits: limits}))(s.TB))
}

func (s *Site) Adopt(created tenants.Tenant) *Tenant {
	if s.Secrets = append(s.Secrets, created.APIKey); created.Kafka.Password != "" {
		s.Secrets = append(s.Secrets, created.Kafka.Password)
	}
	return &Tenant{Tenant: created, TB: s.TB, Site: s, API: client.New(s.URL, created.APIKey)}
}

func (s *Site) NewTenant() *Tenant { return s.Onboard("", tenants.Overrides{}) }

func (s *Site) ReadOnlyKey(owner string) string {
	s.TB.Helper()
	return Must(s.Operator.IssueKey(s.TB.Context(), owner, tenants.KeyRequest{Name: "viewer", ReadOnly: true}))(s.TB).Key
}

func (t *Tenant) AwaitActive() *Tenant {
	t.TB.Helper()
	Eventually(t.TB, func() error {
		now, err := t.API.Tenant(t.TB.Context(), t.Name)
		return Unless(now.State == tenants.Active, "the tenant is %s: %s (%v)", now.State, now.Reason, err)
	})
	return t
}

// SetLimits returns once Kafka has been told.
func (t *Tenant) SetLimits(limits tenants.Overrides) {
	t.TB.Helper()
	Must(t.Site.Operator.SetLimits(t.TB.Context(), t.Name, limits))(t.TB)
	t.AwaitSettled()
}

// Change returns once Kafka has been told.
func (t *Tenant) Change(change tenants.Change) {
	t.TB.Helper()
	Must(t.Site.Operator.ChangeTenant(t.TB.Context(), t.Name, change))(t.TB)
	t.AwaitSettled()
}

func (t *Tenant) AwaitSettled() {
	t.TB.Helper()
	t.Site.Control.Await(`SELECT reached_generation = generation FROM tenants WHERE name = $1`, t.Name)
}

// Activity returns the tenant's activity of some kinds, oldest first.
func (t *Tenant) Activity(kinds ...tenants.Kind) []tenants.Activity {
	entries := slices.DeleteFunc(Collect(t.TB, t.Site.Operator.Activity(t.TB.Context(), t.Name)), func(a tenants.Activity) bool { return !slices.Contains(kinds, a.Kind) })
	slices.Reverse(entries)
	return entries
}

// RequireActivity checks that there is one entry of a kind for each text, and that it holds that text.
func (t *Tenant) RequireActivity(kind tenants.Kind, texts ...string) {
	t.TB.Helper()
	if entries := t.Activity(kind); !slices.EqualFunc(entries, texts, func(a tenants.Activity, text string) bool { return strings.Contains(a.Message, text) }) {
		t.TB.Fatalf("%s was told as %+v, want %q", kind, entries, texts)
	}
}

func Collect[T any](tb testing.TB, list iter.Seq2[T, error]) (items []T) {
	tb.Helper()
	for item, err := range list {
		items = append(items, Must(item, err)(tb))
	}
	return items
}

func SpecFor(url string, tables ...string) connectors.Spec {
	spec := connectors.Spec{Name: "shop", Source: connectors.Source{URL: url}}
	for _, table := range tables {
		spec.Tables = append(spec.Tables, connectors.TableEntry{Name: table})
	}
	return spec
}

// AwaitActivity waits for an entry of a kind that holds all of words.
func (t *Tenant) AwaitActivity(kind tenants.Kind, words ...string) {
	t.TB.Helper()
	Eventually(t.TB, func() error {
		entries := t.Activity(kind)
		return Unless(slices.ContainsFunc(entries, func(a tenants.Activity) bool { return ContainsAll(a.Message, words...) }), "%s was told as %+v, want %q", kind, entries, words)
	})
}

func PlanWithRetention(days tenants.Duration) tenants.Plan {
	return tenants.Plan{Name: "gold", Limits: tenants.Overrides{Retention: new(days * tenants.Day)}}
}
