package controlplane

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

var (
	now        = time.Date(2025, 3, 1, 9, 0, 0, 0, time.UTC)
	acmeTenant = store.Tenant{ID: "id1", Name: "acme"}
)

// streamingRow is a connector that reported a minute ago, with two seconds of lag.
func streamingRow() store.Connector {
	return store.Connector{
		ID:          "c1",
		Name:        "shop",
		Namespace:   acmeTenant.Namespace(),
		Spec:        connectors.Spec{Name: "shop"}.WithDefaults(),
		Desired:     store.Running,
		Provisioned: true,
		State:       connectors.Streaming,
		ReportedAt:  now.Add(-60 * time.Second),
		CurrentAsOf: now.Add(-62 * time.Second),
	}
}

func topicRow(table string) store.Topic {
	return store.Topic{
		Name:        "acme.shop.public." + table,
		Kind:        store.TableTopic,
		TableSchema: "public",
		TableName:   table,
		Partitions:  1,
	}
}

func TestStatusOverridesAReportThatIsOutOfDate(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*store.Connector)
		hasWorker bool
		state     connectors.State
		lag       float64
	}{
		"a live worker":           {func(*store.Connector) {}, true, connectors.Streaming, 2},
		"a dead worker":           {func(*store.Connector) {}, false, connectors.Retrying, 62},
		"a worker that just left": {func(c *store.Connector) { c.ReportedAt = now }, false, connectors.Streaming, 62},
		"a requested snapshot": {
			func(c *store.Connector) { c.LastSnapshotCommand = 1 }, true, connectors.Snapshotting, 2,
		},
		"a gap": {func(c *store.Connector) { c.Gap = "The slot is gone." }, true, connectors.NeedsCopy, 62},
		"paused, which needs no worker": {
			func(c *store.Connector) { c.State = connectors.Paused }, false, connectors.Paused, 62,
		},
		"deleted in spite of a gap": {
			func(c *store.Connector) {
				c.Gap = "The slot is gone."
				c.Desired = store.Deleted
				c.State = connectors.Deleting
			},
			false, connectors.Deleting, 62,
		},
	} {
		row := streamingRow()
		c.change(&row)
		status := statusOf(acmeTenant, row, c.hasWorker, now)
		if status.State != c.state || status.LagSeconds != c.lag {
			t.Errorf("%s: the state is %s, with %v s of lag", name, status.State, status.LagSeconds)
		}
	}
}

func TestStatusIsChangingUntilWorkflowAndWorkerHaveCaughtUp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*store.Connector)
		want   bool
	}{
		"settled":                {func(*store.Connector) {}, false},
		"the workflow is behind": {func(c *store.Connector) { c.Generation = 1 }, true},
		"the worker is behind":   {func(c *store.Connector) { c.ResolvedRevision = 1 }, true},
		"the workflow is stuck": {
			func(c *store.Connector) {
				c.Generation = 1
				c.WorkflowError = "Kafka does not answer."
			},
			false,
		},
	} {
		row := streamingRow()
		c.change(&row)
		if got := statusOf(acmeTenant, row, true, now).Changing; got != c.want {
			t.Errorf("%s: changing is %v", name, got)
		}
	}
}

func TestConnectorNeedsASnapshotOnlyOnceAllItsTablesDo(t *testing.T) {
	topics := []store.Topic{topicRow("a"), topicRow("b"), {Name: "acme.shop.schema", Kind: store.MetadataTopic}}
	row := streamingRow()
	withTopics := func() connectors.Status {
		status := statusOf(acmeTenant, row, true, now)
		addTopics(&status, acmeTenant, row, topics)
		return status
	}

	row.Tables = []connectors.TableStatus{{Topic: topics[0].Name, Stale: "It was rewritten."}}
	status := withTopics()
	if status.State != connectors.Streaming || !strings.Contains(status.Reason, "1 of the 2 tables") {
		t.Errorf("with one stale table, it is %s: %s", status.State, status.Reason)
	}
	if status.Topics[0].State != connectors.NeedsCopy || status.Topics[1].State != "" {
		t.Errorf("the tables are %+v", status.Topics)
	}
	if !slices.Equal(status.SideTopics, []string{"acme.shop.schema"}) {
		t.Errorf("the metadata topics are %q", status.SideTopics)
	}

	row.Tables = append(row.Tables, connectors.TableStatus{Topic: topics[1].Name, Stale: "It was rewritten."})
	if got := withTopics().State; got != connectors.NeedsCopy {
		t.Errorf("with both stale, it is %s", got)
	}
}

func TestRatesComeFromTheDifferenceBetweenReports(t *testing.T) {
	samples := withRates([]store.Sample{
		{ReportedAt: now, EventsWritten: 100},
		{ReportedAt: now.Add(10 * time.Second), EventsWritten: 150},
		{ReportedAt: now.Add(10 * time.Second), EventsWritten: 150},
		{ReportedAt: now.Add(20 * time.Second), EventsWritten: 150},
	})
	rates := convertAll(samples, func(s connectors.Sample) float64 { return s.EventsPerSecond })
	if !slices.Equal(rates, []float64{0, 5, 5, 0}) {
		t.Errorf("the rates are %v", rates)
	}
}

func TestETagFollowsTheSpecAndNotTheStatus(t *testing.T) {
	row := streamingRow()
	etag := connectorETag(row, nil)
	row.State = connectors.Retrying
	if connectorETag(row, nil) != etag {
		t.Error("a new state has changed the ETag")
	}
	row.SpecRevision++
	if connectorETag(row, nil) == etag {
		t.Error("a new password has not changed the ETag")
	}
}

func TestStatusWithoutASlotCountsDownItsLogsRetention(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*store.Connector)
		want   string
	}{
		"running": {func(*store.Connector) {}, "98 s left of 1 minute 40 seconds"},
		"paused":  {func(c *store.Connector) { c.State = connectors.Paused }, "38 s left of 1 minute 40 seconds"},
		"a gap":   {func(c *store.Connector) { c.Gap = "The log has expired." }, ""},
	} {
		row := streamingRow()
		row.Spec.Source.URL = "mysql://cdc@db/shop"
		row.Slot.Retention = tenants.Duration(100 * time.Second)
		c.change(&row)
		status := statusOf(acmeTenant, row, true, now)
		if got := status.Retention.String(); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
		if status.Slot != "" || status.Publication != "" || status.Budget != (connectors.SlotBudget{}) {
			t.Errorf("%s: the status has a slot: %+v", name, status)
		}
	}
}
