package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

type connector struct {
	tb     testing.TB
	tenant *tenant
	name   string
	slot   string
	prefix string // of its topics
	topics []connectors.Topic
}

func (t *tenant) connect(spec connectors.Spec) *connector {
	t.tb.Helper()
	c := must(t.api.CreateConnector(t.tb.Context(), t.Name, spec))(t.tb)
	return &connector{tb: t.tb, tenant: t, name: c.Name, slot: c.Status.Slot, prefix: t.Name + "." + c.Name, topics: c.Status.Topics}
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
	c.snapshot(connectors.SnapshotRequest{})
	c.await(connectors.Streaming)
}

func (c *connector) snapshot(request connectors.SnapshotRequest) {
	c.tb.Helper()
	must(c.tenant.api.Snapshot(c.tb.Context(), c.tenant.Name, c.name, request))(c.tb)
}

// signal returns once the engine has taken it.
func (c *connector) signal(kind connectors.SignalType, data string) {
	c.tb.Helper()
	must(c.tenant.api.Signal(c.tb.Context(), c.tenant.Name, c.name, connectors.Signal{Type: kind, Data: []byte(data)}))(c.tb)
	c.awaitStatus(nothingPending)
}

func nothingPending(s connectors.Status) bool { return s.Pending == "" }

func (c *connector) awaitStatus(holds func(connectors.Status) bool) (status connectors.Status) {
	c.tb.Helper()
	eventually(c.tb, func() error {
		status = c.status()
		return unless(holds(status), "the status is %+v, with the copy %+v", status, status.Copy)
	})
	return status
}

// awaitStale waits until a table in public needs a copy, for a reason that holds all of words.
func (c *connector) awaitStale(table string, words ...string) connectors.Status {
	c.tb.Helper()
	return c.awaitStatus(func(s connectors.Status) bool {
		return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool {
			return t.Table == "public."+table && t.State == connectors.NeedsCopy && containsAll(t.Reason, words...)
		})
	})
}

// put sends the spec back as the API shows it, without its secrets, but for what edit changes.
func (c *connector) put(edit func(*connectors.Spec)) error {
	c.tb.Helper()
	spec := must(c.tenant.api.Connector(c.tb.Context(), c.tenant.Name, c.name))(c.tb).Spec
	edit(&spec)
	_, err := c.tenant.api.ChangeConnector(c.tb.Context(), c.tenant.Name, spec)
	return err
}

// edit is put that waits until the connector streams under the new spec.
func (c *connector) edit(edit func(*connectors.Spec)) {
	c.tb.Helper()
	check(c.tb, c.put(edit))
	c.topics = c.awaitStatus(func(s connectors.Status) bool { return s.Pending == "" && s.State == connectors.Streaming }).Topics
}

func (c *connector) verify(request connectors.VerificationRequest) connectors.Verification {
	c.tb.Helper()
	v := must(c.tenant.api.Verify(c.tb.Context(), c.tenant.Name, c.name, request))(c.tb)
	eventually(c.tb, func() error {
		v = must(c.tenant.site.operator.Verification(c.tb.Context(), c.tenant.Name, c.name, v.ID))(c.tb)
		return unless(v.State != connectors.Pending, "the verification is still running")
	})
	return v
}

func (c *connector) requireVerified() {
	c.tb.Helper()
	if v := c.verify(connectors.VerificationRequest{}); v.State != connectors.Equal {
		c.tb.Fatalf("the verification has found %+v", v)
	}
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
	return newPipelineFrom(newSource(tb, schema), limits, edit...)
}

func newPipelineFrom(source *sourceServer, limits tenants.Overrides, edit ...func(*connectors.Spec)) *pipeline {
	source.tb.Helper()
	p := &pipeline{site: newSite(source.tb), source: source}
	p.worker = p.site.startWorker()
	spec := specFor(p.source.url, "public.*")
	for _, f := range edit {
		f(&spec)
	}
	p.connector = p.site.onboard("", limits).connect(spec)
	p.await(connectors.Streaming)
	// That state comes with the end of the first copy, a moment before the stream is open.
	source.await(`SELECT active FROM pg_replication_slots WHERE slot_name = $1`, p.slot)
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

func tables(entries ...connectors.TableEntry) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Tables = entries }
}

func named(names ...string) func(*connectors.Spec) { return tables(specFor("", names...).Tables...) }

func recopying(spec *connectors.Spec) { spec.OnGap = connectors.Recopy }

func waiting(spec *connectors.Spec) { spec.OnGap = connectors.Wait }

func deleting(spec *connectors.Spec) { spec.OnDrop = connectors.DeleteOnDrop }
