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

type connector struct {
	tb     testing.TB
	tenant *tenant
	name   string
	slot   string
	topics []connectors.Topic
}

func (t *tenant) connect(spec connectors.Spec) *connector {
	t.tb.Helper()
	c := must(t.api.CreateConnector(t.tb.Context(), t.Name, spec))(t.tb)
	return &connector{tb: t.tb, tenant: t, name: c.Name, slot: c.Status.Slot, topics: c.Status.Topics}
}

func (c *connector) status() connectors.Status {
	c.tb.Helper()
	return must(c.tenant.site.operator.Connector(c.tb.Context(), c.tenant.Name, c.name))(c.tb).Status
}

// await waits for a state whose reason holds all of words.
func (c *connector) await(state connectors.State, words ...string) (status connectors.Status) {
	c.tb.Helper()
	eventually(c.tb, func() error {
		status = c.status()
		matches := status.State == state && containsAll(status.Reason, words...)
		if !matches && status.State == connectors.NeedsCopy && state != connectors.Deleting {
			c.tb.Fatalf("waiting for %s %q, but it needs a copy: %s", state, words, status.Reason)
		}
		return unless(matches, "the connector is %s (%s), not %s %q", status.State, status.Reason, state, words)
	})
	return status
}

func containsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (c *connector) awaitProvisioned() {
	c.tb.Helper()
	c.tenant.site.control.await(`SELECT bool_and(provisioned) FROM connectors WHERE name = $1`, c.name)
}

func (c *connector) pause() {
	c.tb.Helper()
	must(c.tenant.api.Pause(c.tb.Context(), c.tenant.Name, c.name))(c.tb)
	c.await(connectors.Paused)
}

func (c *connector) resume() {
	c.tb.Helper()
	must(c.tenant.api.Resume(c.tb.Context(), c.tenant.Name, c.name))(c.tb)
}

// copyAnew heals a gap, and waits until the copy is in Kafka.
func (c *connector) copyAnew() {
	c.tb.Helper()
	must(c.tenant.api.Snapshot(c.tb.Context(), c.tenant.Name, c.name, connectors.SnapshotRequest{}))(c.tb)
	c.await(connectors.Streaming)
}

func (c *connector) delete(options ...client.DeleteOption) {
	c.tb.Helper()
	must(c.tenant.api.DeleteConnector(c.tb.Context(), c.tenant.Name, c.name, options...))(c.tb)
}

func (c *connector) awaitGone() {
	c.tb.Helper()
	eventually(c.tb, func() error {
		now, err := c.tenant.api.Connector(c.tb.Context(), c.tenant.Name, c.name)
		return unless(client.StatusOf(err) == http.StatusNotFound, "the connector is still %s: %s (%v)", now.Status.State, now.Status.Reason, err)
	})
}

// pipeline is the usual starting point: one worker streams one source's tables.
type pipeline struct {
	*connector
	site   *site
	source *sourceServer
	worker *process
}

const simpleTable = `CREATE TABLE t (id int PRIMARY KEY, v text)`

// newPipeline captures every table that schema makes in public. edit may change the spec.
func newPipeline(tb testing.TB, schema string, edit ...func(*connectors.Spec)) *pipeline {
	tb.Helper()
	return newLimitedPipeline(tb, tenants.Overrides{}, schema, edit...)
}

func newLimitedPipeline(tb testing.TB, limits tenants.Overrides, schema string, edit ...func(*connectors.Spec)) *pipeline {
	tb.Helper()
	p := &pipeline{site: newSite(tb), source: newSource(tb, schema)}
	p.worker = p.site.startWorker()
	spec := specFor(p.source.url, "public.*")
	for _, f := range edit {
		f(&spec)
	}
	p.connector = p.site.onboard("", limits).connect(spec)
	p.await(connectors.Streaming)
	return p
}

func partitions(n int) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Topics.Partitions = n }
}

// restartWorker stops the worker in good order, runs meanwhile, and starts another.
func (p *pipeline) restartWorker(meanwhile func()) {
	p.worker.stop()
	meanwhile()
	p.worker = p.site.startWorker()
}

// settled returns a table's records once all that the source has committed is in Kafka.
func (p *pipeline) settled(table string) []record {
	p.tb.Helper()
	p.source.awaitConfirmed(p.slot)
	return p.records(table)
}
