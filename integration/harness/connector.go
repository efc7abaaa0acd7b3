package harness

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

// Connector is a connector that a tenant has created.
type Connector struct {
	TB     testing.TB
	Tenant *Tenant
	Name   string
	Slot   string
	Prefix string // of its topics
	Topics []connectors.Topic
	// Schema holds the tables that the methods name. If it is empty, that is public.
	Schema string
}

// schemaOf returns a MySQL URL's database, and "" for any other URL.
func schemaOf(sourceURL string) string {
	u, err := url.Parse(sourceURL)
	if err != nil || u.Scheme != "mysql" && u.Scheme != "mariadb" {
		return ""
	}
	return strings.TrimPrefix(u.Path, "/")
}

func (c *Connector) qualified(table string) string { return cmp.Or(c.Schema, "public") + "." + table }

// CreateConnector returns as soon as the API has accepted the spec.
func (t *Tenant) CreateConnector(spec connectors.Spec) *Connector {
	t.TB.Helper()
	c := Must(t.API.CreateConnector(t.TB.Context(), t.Name, spec))(t.TB)
	return &Connector{
		TB: t.TB, Tenant: t, Name: c.Name, Slot: c.Status.Slot, Prefix: t.Name + "." + c.Name, Topics: c.Status.Topics,
		Schema: schemaOf(spec.Source.URL),
	}
}

// Status returns the status as the operator sees it.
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

// AwaitProvisioned waits until the slot, the topics and the first checkpoint exist. It needs no worker.
func (c *Connector) AwaitProvisioned() {
	c.TB.Helper()
	c.Tenant.Site.Control.Await(`SELECT bool_and(provisioned) FROM connectors WHERE name = $1`, c.Name)
}

// Pause returns once the connector is paused.
func (c *Connector) Pause() {
	c.TB.Helper()
	Must(c.Tenant.API.Pause(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
	c.Await(connectors.Paused)
}

// Resume returns as soon as the API has accepted the request.
func (c *Connector) Resume() {
	c.TB.Helper()
	Must(c.Tenant.API.Resume(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
}

// Resnapshot asks for a snapshot of all tables, which heals a gap, and waits until that is in Kafka.
func (c *Connector) Resnapshot() {
	c.TB.Helper()
	c.Snapshot(connectors.SnapshotRequest{})
	c.Await(connectors.Streaming)
}

// Snapshot returns as soon as the API has accepted the request.
func (c *Connector) Snapshot(request connectors.SnapshotRequest) {
	c.TB.Helper()
	Must(c.Tenant.API.Snapshot(c.TB.Context(), c.Tenant.Name, c.Name, request))(c.TB)
}

// Signal sends a signal, and returns once the worker has applied it.
func (c *Connector) Signal(kind connectors.SignalType, data string) {
	c.TB.Helper()
	Must(c.Tenant.API.Signal(c.TB.Context(), c.Tenant.Name, c.Name,
		connectors.Signal{Type: kind, Data: []byte(data)}))(c.TB)
	c.AwaitStatus(NothingPending)
}

// NothingPending is the condition that every change which was asked for has taken effect.
func NothingPending(s connectors.Status) bool { return s.Pending == "" }

// AwaitStatus waits for a status that meets a condition, and returns it.
func (c *Connector) AwaitStatus(holds func(connectors.Status) bool) (status connectors.Status) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		status = c.Status()
		return Unless(holds(status), "the status is %+v, with the copy %+v", status, status.Copy)
	})
	return status
}

// AwaitNeedsSnapshot waits until a table needs a snapshot, for a reason that holds all of words.
func (c *Connector) AwaitNeedsSnapshot(table string, words ...string) connectors.Status {
	c.TB.Helper()
	return c.AwaitStatus(func(s connectors.Status) bool {
		return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool {
			return t.Table == c.qualified(table) && t.State == connectors.NeedsCopy && ContainsAll(t.Reason, words...)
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

// Edit is Put that waits until the connector streams under the new spec.
func (c *Connector) Edit(edit func(*connectors.Spec)) {
	c.TB.Helper()
	Check(c.TB, c.Put(edit))
	c.Topics = c.AwaitStatus(func(s connectors.Status) bool {
		return s.Pending == "" && s.State == connectors.Streaming
	}).Topics
}

// Verify runs a verification to its end.
func (c *Connector) Verify(request connectors.VerificationRequest) connectors.Verification {
	c.TB.Helper()
	v := Must(c.Tenant.API.Verify(c.TB.Context(), c.Tenant.Name, c.Name, request))(c.TB)
	Eventually(c.TB, func() error {
		v = Must(c.Tenant.Site.Operator.Verification(c.TB.Context(), c.Tenant.Name, c.Name, v.ID))(c.TB)
		return Unless(v.State != connectors.Pending, "the verification is still running")
	})
	return v
}

// RequireVerified checks that a verification finds the topics equal to their tables.
func (c *Connector) RequireVerified() {
	c.TB.Helper()
	if v := c.Verify(connectors.VerificationRequest{}); v.State != connectors.Equal {
		c.TB.Fatalf("the verification has found %+v", v)
	}
}

// Delete returns as soon as the API has accepted the request.
func (c *Connector) Delete(options ...client.DeleteOption) {
	c.TB.Helper()
	Must(c.Tenant.API.DeleteConnector(c.TB.Context(), c.Tenant.Name, c.Name, options...))(c.TB)
}

// AwaitGone waits until the API no longer knows the connector.
func (c *Connector) AwaitGone() {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		now, err := c.Tenant.API.Connector(c.TB.Context(), c.Tenant.Name, c.Name)
		return Unless(client.StatusOf(err) == http.StatusNotFound,
			"the connector is still %s: %s (%v)", now.Status.State, now.Status.Reason, err)
	})
}

// SnapshotHasRows is the condition that a snapshot is under way, and has sent some rows.
func SnapshotHasRows(s connectors.Status) bool { return s.Copy != nil && s.Copy.Rows > 0 }

// Read returns the connector as its tenant sees it.
func (c *Connector) Read() connectors.Connector {
	c.TB.Helper()
	return Must(c.Tenant.API.Connector(c.TB.Context(), c.Tenant.Name, c.Name))(c.TB)
}

// AwaitHealthy waits until the connector streams, with nothing pending and no table in any special state.
func (c *Connector) AwaitHealthy() {
	c.TB.Helper()
	c.AwaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Streaming && s.Pending == "" &&
			!slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.State != "" })
	})
}

// AwaitEntry waits until the spec, as the API shows it, has a table entry with this description.
func (c *Connector) AwaitEntry(described string) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		entries := c.Read().Tables
		return Unless(slices.ContainsFunc(entries, func(e connectors.TableEntry) bool { return e.Describe() == described }),
			"the tables are %s, without %s", entries, described)
	})
}
