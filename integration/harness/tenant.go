package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/tenants"
)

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
	return s.Adopt(Must(s.Operator.CreateTenant(s.TB.Context(),
		tenants.Request{Name: s.ID + suffix, Limits: limits}))(s.TB))
}

// Adopt wraps a tenant that the test has created itself.
func (s *Site) Adopt(created tenants.Tenant) *Tenant {
	s.Secrets = append(s.Secrets, created.APIKey)
	if created.Kafka.Password != "" {
		s.Secrets = append(s.Secrets, created.Kafka.Password)
	}
	return &Tenant{Tenant: created, TB: s.TB, Site: s, API: client.New(s.URL, created.APIKey)}
}

// NewTenant is Onboard for a site's only tenant, with the default limits.
func (s *Site) NewTenant() *Tenant { return s.Onboard("", tenants.Overrides{}) }

// ReadOnlyKey issues a read-only API key for a tenant.
func (s *Site) ReadOnlyKey(owner string) string {
	s.TB.Helper()
	return Must(s.Operator.IssueKey(s.TB.Context(), owner, tenants.KeyRequest{Name: "viewer", ReadOnly: true}))(s.TB).Key
}

// AwaitActive waits until the tenant has been provisioned.
func (t *Tenant) AwaitActive() *Tenant {
	t.TB.Helper()
	Eventually(t.TB, func() error {
		now, err := t.API.Tenant(t.TB.Context(), t.Name)
		return Unless(now.State == tenants.Active, "the tenant is %s: %s (%v)", now.State, now.Reason, err)
	})
	return t
}

// SetLimits overrides limits, and returns once they hold in Kafka.
func (t *Tenant) SetLimits(limits tenants.Overrides) {
	t.TB.Helper()
	Must(t.Site.Operator.SetLimits(t.TB.Context(), t.Name, limits))(t.TB)
	t.AwaitSettled()
}

// Change changes the tenant, and returns once the change holds in Kafka.
func (t *Tenant) Change(change tenants.Change) {
	t.TB.Helper()
	Must(t.Site.Operator.ChangeTenant(t.TB.Context(), t.Name, change))(t.TB)
	t.AwaitSettled()
}

// AwaitSettled waits until the tenant's workflow has carried out all that was asked for.
func (t *Tenant) AwaitSettled() {
	t.TB.Helper()
	t.Site.Control.Await(`SELECT reached_generation = generation FROM tenants WHERE name = $1`, t.Name)
}

// Activity returns the tenant's activity entries of some kinds, oldest first.
func (t *Tenant) Activity(kinds ...tenants.Kind) []tenants.Activity {
	entries := slices.DeleteFunc(Collect(t.TB, t.Site.Operator.Activity(t.TB.Context(), t.Name)),
		func(a tenants.Activity) bool { return !slices.Contains(kinds, a.Kind) })
	slices.Reverse(entries)
	return entries
}

// RequireActivity checks that there is one entry of a kind for each text, and that it holds that text.
func (t *Tenant) RequireActivity(kind tenants.Kind, texts ...string) {
	t.TB.Helper()
	entries := t.Activity(kind)
	if !slices.EqualFunc(entries, texts,
		func(a tenants.Activity, text string) bool { return strings.Contains(a.Message, text) }) {
		t.TB.Fatalf("%s has the entries %+v, want %q", kind, entries, texts)
	}
}

// AwaitActivity waits for an entry of a kind that holds all of words.
func (t *Tenant) AwaitActivity(kind tenants.Kind, words ...string) {
	t.TB.Helper()
	Eventually(t.TB, func() error {
		entries := t.Activity(kind)
		return Unless(slices.ContainsFunc(entries, func(a tenants.Activity) bool { return ContainsAll(a.Message, words...) }),
			"%s has the entries %+v, want %q", kind, entries, words)
	})
}

// PlanWithRetention returns the plan gold, with a retention of some days.
func PlanWithRetention(days tenants.Duration) tenants.Plan {
	return tenants.Plan{Name: "gold", Limits: tenants.Overrides{Retention: new(days * tenants.Day)}}
}
