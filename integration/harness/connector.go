package harness

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

type Connector struct {
	TB     testing.TB
	Tenant *Tenant
	Name   string
	Slot   string
	Prefix string // of its topics
	Topics []connectors.Topic
}

func (t *Tenant) CreateConnector(spec connectors.Spec) *Connector {
	t.TB.Helper()
	c := Must(t.API.CreateConnector(t.TB.Context(), t.Name, spec))(t.TB)
	return &Connector{TB: t.TB, Tenant: t, Name: c.Name, Slot: c.Status.Slot, Prefix: t.Name + "." + c.Name, Topics: c.Status.Topics}
}

func (c *Connector) Status() connectors.Status {
	c.TB.Helper()
	return Must(c.Tenant.Site.Operator.Connector(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB).Status
}

// Await waits for a state whose reason holds all of words.
func (c *Connector) Await(state connectors.State, words ...string) (status connectors.Status) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		status = c.Status()
		matches := status.State == state && ContainsAll(status.Reason, words...)
		if !matches && status.State == connectors.NeedsCopy && state != connectors.Deleting {
			c.TB.Fatalf("waiting for %s %q, but it needs a copy: %s", state, words, status.Reason)
		}
		return Unless(matches, "the connector is %s (%s), not %s %q", status.State, status.Reason, state, words)
	})
	return status
}

func ContainsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (c *Connector) AwaitProvisioned() {
	c.TB.Helper()
	c.Tenant.Site.Control.Await(`SELECT bool_and(provisioned) FROM connectors WHERE name = $1`, c.Name)
}

func (c *Connector) Pause() {
	c.TB.Helper()
	Must(c.Tenant.API.Pause(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
	c.Await(connectors.Paused)
}

func (c *Connector) Resume() {
	c.TB.Helper()
	Must(c.Tenant.API.Resume(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
}

// Resnapshot heals a gap, and waits until the copy is in Kafka.
func (c *Connector) Resnapshot() {
	c.TB.Helper()
	c.Snapshot(connectors.SnapshotRequest{})
	c.Await(connectors.Streaming)
}

func (c *Connector) Snapshot(request connectors.SnapshotRequest) {
	c.TB.Helper()
	Must(c.Tenant.API.Snapshot(c.TB.Context(), c.Tenant.Name, c.Name, request))(c.TB)
}

// Signal returns once the engine has taken it.
func (c *Connector) Signal(kind connectors.SignalType, data string) {
	c.TB.Helper()
	Must(c.Tenant.API.Signal(c.TB.Context(), c.Tenant.Name, c.Name, connectors.Signal{Type: kind, Data: []byte(data)}))(c.TB)
	c.AwaitStatus(NothingPending)
}

func NothingPending(s connectors.Status) bool { return s.Pending == "" }

func (c *Connector) AwaitStatus(holds func(connectors.Status) bool) (status connectors.Status) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		status = c.Status()
		return Unless(holds(status), "the status is %+v, with the copy %+v", status, status.Copy)
	})
	return status
}

// AwaitNeedsSnapshot waits until a table in public needs a copy, for a reason that holds all of words.
func (c *Connector) AwaitNeedsSnapshot(table string, words ...string) connectors.Status {
	c.TB.Helper()
	return c.AwaitStatus(func(s connectors.Status) bool {
		return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool {
			return t.Table == "public."+table && t.State == connectors.NeedsCopy && ContainsAll(t.Reason, words...)
		})
	})
}

// Put sends the spec back as the API shows it, without its secrets, but for what edit changes.
func (c *Connector) Put(edit func(*connectors.Spec)) error {
	c.TB.Helper()
	spec := Must(c.Tenant.API.Connector(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB).Spec
	edit(&spec)
	_, err := c.Tenant.API.ChangeConnector(c.TB.Context(), c.Tenant.Name, spec)
	return err
}

// Edit is put that waits until the connector streams under the new spec.
func (c *Connector) Edit(edit func(*connectors.Spec)) {
	c.TB.Helper()
	Check(c.TB, c.Put(edit))
	c.Topics = c.AwaitStatus(func(s connectors.Status) bool { return s.Pending == "" && s.State == connectors.Streaming }).Topics
}

func (c *Connector) Verify(request connectors.VerificationRequest) connectors.Verification {
	c.TB.Helper()
	v := Must(c.Tenant.API.Verify(c.TB.Context(), c.Tenant.Name, c.Name, request))(c.TB)
	Eventually(c.TB, func() error {
		v = Must(c.Tenant.Site.Operator.Verification(c.TB.Context(), c.Tenant.Name, c.Name, v.ID))(c.TB)
		return Unless(v.State != connectors.Pending, "the verification is still running")
	})
	return v
}

func (c *Connector) RequireVerified() {
	c.TB.Helper()
	if v := c.Verify(connectors.VerificationRequest{}); v.State != connectors.Equal {
		c.TB.Fatalf("the verification has found %+v", v)
	}
}

func (c *Connector) Delete(options ...client.DeleteOption) {
	c.TB.Helper()
	Must(c.Tenant.API.DeleteConnector(c.TB.Context(), c.Tenant.Name, c.Name, options...))(c.TB)
}

func (c *Connector) AwaitGone() {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		now, err := c.Tenant.API.Connector(c.TB.Context(), c.Tenant.Name, c.Name)
		return Unless(client.StatusOf(err) == http.StatusNotFound, "the connector is still %s: %s (%v)", now.Status.State, now.Status.Reason, err)
	})
}

// Pipeline is the usual starting point: one worker streams one source's tables.
type Pipeline struct {
	*Connector
	Site   *Site
	Source *Source
	Worker *Process
}

const SimpleTable = `CREATE TABLE t (id int PRIMARY KEY, v text)`

// NewPipeline captures every table that schema makes in public. edit may change the spec.
func NewPipeline(tb testing.TB, schema string, edit ...func(*connectors.Spec)) *Pipeline {
	tb.Helper()
	return NewLimitedPipeline(tb, tenants.Overrides{}, schema, edit...)
}

func NewLimitedPipeline(tb testing.TB, limits tenants.Overrides, schema string, edit ...func(*connectors.Spec)) *Pipeline {
	tb.Helper()
	return NewPipelineFrom(NewSource(tb, schema), limits, edit...)
}

func NewPipelineFrom(source *Source, limits tenants.Overrides, edit ...func(*connectors.Spec)) *Pipeline {
	source.TB.Helper()
	p := &Pipeline{Site: NewSite(source.TB), Source: source}
	p.Worker = p.Site.StartWorker()
	spec := SpecFor(p.Source.URL, "public.*")
	for _, f := range edit {
		f(&spec)
	}
	p.Connector = p.Site.Onboard("", limits).CreateConnector(spec)
	p.Await(connectors.Streaming)
	// That state comes with the end of the first copy, a moment before the stream is open.
	source.Await(`SELECT active FROM pg_replication_slots WHERE slot_name = $1`, p.Slot)
	return p
}

func WithPartitions(n int) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Topics.Partitions = n }
}

// RestartWorker stops the worker in good order, runs meanwhile, and starts another.
func (p *Pipeline) RestartWorker(meanwhile func()) {
	p.Worker.Terminate()
	meanwhile()
	p.Worker = p.Site.StartWorker()
}

// SettledRecords returns a table's records once all that the source has committed is in Kafka.
func (p *Pipeline) SettledRecords(table string) []Record {
	p.TB.Helper()
	p.Source.AwaitConfirmed(p.Slot)
	return p.Records(table)
}

func WithTables(entries ...connectors.TableEntry) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Tables = entries }
}

func WithTableNames(names ...string) func(*connectors.Spec) {
	return WithTables(SpecFor("", names...).Tables...)
}

func RecopyOnGap(spec *connectors.Spec) { spec.OnGap = connectors.Recopy }

func WaitOnGap(spec *connectors.Spec) { spec.OnGap = connectors.Wait }

func DeleteOnDrop(spec *connectors.Spec) { spec.OnDrop = connectors.DeleteOnDrop }

func SnapshotHasRows(s connectors.Status) bool { return s.Copy != nil && s.Copy.Rows > 0 }

func (c *Connector) Read() connectors.Connector {
	c.TB.Helper()
	return Must(c.Tenant.API.Connector(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
}
