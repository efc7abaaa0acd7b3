package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/tenants"
)

const connectorName = "shop"

// tenant has one connector, and a checker on its topics.
type tenant struct {
	*source
	// id is the connector's. slot is empty unless the source is PostgreSQL.
	name, id, slot string
	checker        *checker.Checker
	// counted is what the tally has of the checker's figures.
	counted outcome
}

// onboard returns before the tenant and its connector are provisioned.
func (s *source) onboard(stem string, limits tenants.Overrides) *tenant {
	t := &tenant{source: s, name: s.newName(stem)}
	t.call(http.StatusConflict, func(ctx context.Context, api *client.Client) error {
		_, err := api.CreateTenant(ctx, tenants.Request{Name: t.name, Limits: limits})
		return err
	})
	spec := connectors.Spec{
		Name: connectorName, Source: connectors.Source{URL: s.db.url(s.links)},
		Tables: []connectors.TableEntry{
			{Name: s.db.schema() + ".*"}, {Name: checker.Counters, Partitions: 3}, {Name: checker.Accounts, Partitions: 2},
		},
	}
	t.call(http.StatusConflict, func(ctx context.Context, api *client.Client) error {
		_, err := api.CreateConnector(ctx, t.name, spec)
		return err
	})
	t.slot = t.awaitStatus(func(connectors.Status) bool { return true }).Slot
	t.id = harness.Query[string](s.controlDatabase(),
		`SELECT c.id::text FROM connectors c JOIN tenants t ON t.id = c.tenant_id WHERE t.name = $1`, t.name)
	t.checker = harness.Must(checker.Start(t.name+"."+connectorName+"."+s.db.schema()+".", s.kafka.options()...))(s.t)
	s.t.Cleanup(t.checker.Close)
	return t
}

// call repeats a request until it succeeds, or is answered with the status that says that an earlier try has.
func (t *tenant) call(done int, request func(context.Context, *client.Client) error) {
	t.t.Helper()
	eventually(t.t, func(ctx context.Context) error {
		if err := request(ctx, t.api()); client.StatusOf(err) != done || done == 0 {
			return err
		}
		return nil
	})
}

func (t *tenant) transactionalID() string {
	return "_headgate." + t.name + "." + t.id
}

func (t *tenant) status(ctx context.Context) (connectors.Status, error) {
	c, err := t.api().Connector(ctx, t.name, connectorName)
	return c.Status, err
}

func (t *tenant) awaitStatus(holds func(connectors.Status) bool) (status connectors.Status) {
	t.t.Helper()
	eventually(t.t, func(ctx context.Context) (err error) {
		status, err = t.status(ctx)
		return harness.Unless(err == nil && holds(status),
			"%s is %s: %s %s (%v)", t.name, status.State, status.Reason, status.Pending, err)
	})
	return status
}

// awaitState fails the run at a gap that nothing should have caused.
func (t *tenant) awaitState(state connectors.State) {
	t.t.Helper()
	t.awaitStatus(func(s connectors.Status) bool {
		if s.State == connectors.NeedsCopy ||
			slices.ContainsFunc(s.Topics, func(topic connectors.Topic) bool { return topic.State == connectors.NeedsCopy }) {
			t.t.Fatalf("%s needs a copy for no reason: %s", t.name, s.Reason)
		}
		return s.State == state && (s.Pending == "" || state != connectors.Streaming)
	})
}

func (t *tenant) setLimits(limits tenants.Overrides, reset ...string) {
	t.call(0, func(ctx context.Context, api *client.Client) error {
		_, err := api.SetLimits(ctx, t.name, limits, reset...)
		return err
	})
}

func (t *tenant) steer(how func(*client.Client, context.Context, string, string) (connectors.Connector, error)) {
	t.call(0, func(ctx context.Context, api *client.Client) error {
		_, err := how(api, ctx, t.name, connectorName)
		return err
	})
}

// snapshot makes one request, since a second would be a second copy.
func (t *tenant) snapshot(tables ...string) {
	t.t.Helper()
	harness.Must(t.api().Snapshot(t.t.Context(), t.name, connectorName, connectors.SnapshotRequest{Tables: tables}))(t.t)
}

func (t *tenant) awaitProgress(holds func(checker.Progress) bool) {
	t.t.Helper()
	if await(t.t, func(context.Context) error { return harness.Unless(holds(t.checker.Progress()), "") }) != nil {
		status, err := t.status(t.t.Context())
		t.t.Fatalf("the topics of %s stand at %+v, and it is %s: %s (%v)", t.name, t.checker.Progress(), status.State,
			status.Reason, err)
	}
}

// awaitFlow waits for a change that the source commits after a moment.
func (t *tenant) awaitFlow(after time.Time) {
	t.t.Helper()
	t.awaitProgress(func(p checker.Progress) bool { return p.Latest.After(after) })
}

// audit stops the workload until the topics have caught up, and fails the run unless they are exact.
func (t *tenant) audit() {
	t.t.Helper()
	t.awaitState(connectors.Streaming)
	var damage checker.Damage
	var findings []string
	t.atRest(func() {
		rows := harness.Must(checker.ReadRows(t.db.query))(t.t)
		_ = await(t.t, func(context.Context) error {
			damage, findings = t.checker.Compare(rows)
			return harness.Unless(damage.Lost+damage.Wrong == 0, "")
		})
	})
	now := outcome{damage: damage, records: t.checker.Progress().Records}
	tally.add(outcome{damage: damage, records: now.records - t.counted.records})
	t.counted = now
	if damage != (checker.Damage{}) {
		status, err := t.status(t.t.Context())
		t.t.Fatalf("%s: %+v; it is %s: %s (%v)\n%s", t.name, damage, status.State, status.Reason, err,
			strings.Join(findings, "\n"))
	}
}

// awaitGap fails the run unless the connector has told of a gap.
func (t *tenant) awaitGap() {
	t.t.Helper()
	if err := await(t.t, func(ctx context.Context) error {
		status, err := t.status(ctx)
		return harness.Unless(status.State == connectors.NeedsCopy, "it is %s: %s (%v)", status.State, status.Reason, err)
	}); err != nil {
		tally.add(outcome{silentGaps: 1})
		t.t.Fatalf("%s has a gap, and %v", t.name, err)
	}
}

func (t *tenant) copyAnew() {
	t.checker.AllowHealing()
	t.snapshot()
}

func (t *tenant) delete() {
	t.checker.Close()
	t.call(http.StatusNotFound, func(ctx context.Context, api *client.Client) error {
		_, err := api.DeleteTenant(ctx, t.name)
		return err
	})
}

func (t *tenant) awaitGone() {
	t.t.Helper()
	t.call(http.StatusNotFound, func(ctx context.Context, api *client.Client) error {
		now, err := api.Tenant(ctx, t.name)
		if err == nil {
			err = fmt.Errorf("%s is still %s: %s", t.name, now.State, now.Reason)
		}
		return err
	})
}

// interruptions counts how often a worker has had to begin the tenant's stream again.
func (t *tenant) interruptions() (count int) {
	for _, p := range t.started {
		for line := range strings.Lines(p.logged()) {
			if strings.Contains(line, `"tenant":"`+t.name+`"`) &&
				(strings.Contains(line, "stream interrupted") || strings.Contains(line, "stream ended")) {
				count++
			}
		}
	}
	return count
}
