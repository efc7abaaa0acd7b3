package workflows

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
)

// running returns the row of a connector that streams, and whose workflow has nothing to do.
func running() (c store.Connector) {
	c.Desired = store.Running
	c.Provisioned = true
	c.Generation = 2
	c.ReachedGeneration = 2
	return c
}

func TestConnectorsRowDecidesTheGoal(t *testing.T) {
	if goal := connectorGoal(running()); goal != goalNone {
		t.Errorf("a settled connector has the goal %q", goal)
	}
	for want, edit := range map[Goal]func(*store.Connector){
		goalResume:    func(*store.Connector) {},
		goalUpdate:    func(c *store.Connector) { c.Reselect = true },
		goalProvision: func(c *store.Connector) { c.Provisioned, c.Outdated = false, true },
		goalClear:     func(c *store.Connector) { c.Provisioned, c.Rebuild = false, true },
		goalStop:      func(c *store.Connector) { c.Suspended, c.Rebuild = true, true },
		goalTearDown:  func(c *store.Connector) { c.Desired, c.Gap = store.Deleted, "lost" },
	} {
		c := running()
		c.Generation++
		edit(&c)
		if got := connectorGoal(c); got != want {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestPurgeDeletesOnlyAfterItsOwnSnapshotHasEnded(t *testing.T) {
	status := func(p *purge) *connectors.TableStatus { return &p.connector.row.Tables[0] }
	for name, c := range map[string]struct {
		edit func(*purge)
		want purgeStep
	}{
		"snapshot complete":   {func(*purge) {}, purgeDelete},
		"not begun":           {func(p *purge) { p.request.Progress = nil }, purgeRequestSnapshot},
		"spec changed since":  {func(p *purge) { p.connector.row.SpecRevision++ }, purgeRequestSnapshot},
		"command not taken":   {func(p *purge) { p.connector.row.LastCommand++ }, purgeWait},
		"paused":              {func(p *purge) { p.connector.row.Desired = store.Paused }, purgeWait},
		"snapshot under way":  {func(p *purge) { status(p).Copying = true }, purgeWait},
		"snapshot cancelled":  {func(p *purge) { status(p).SnapshotCommand-- }, purgeCancelInterrupted},
		"table left the spec": {func(p *purge) { p.tables = nil }, purgeCancelUnused},
	} {
		p := purge{
			request:   store.Purge{Progress: &connectors.PurgeProgress{Command: 7}},
			connector: connector{row: running()},
			tables:    []store.Topic{{Name: "t", Kind: store.TableTopic}},
		}
		p.connector.row.Tables = []connectors.TableStatus{{Topic: "t", SnapshotCommand: 7}}
		c.edit(&p)
		if got := p.nextStep(); got != c.want {
			t.Errorf("%s: want %d, got %d", name, c.want, got)
		}
	}
}

func TestDeletedConnectorKeepsWhatSomebodyCouldMiss(t *testing.T) {
	ends := broker.Offsets{{Topic: "empty"}: 0, {Topic: "written"}: 3}
	hiding := connectors.Choice{Exclude: []string{"card"}}
	for _, c := range []struct {
		topic store.Topic
		want  bool
	}{
		{store.Topic{Name: "table", Kind: store.TableTopic, Used: true}, true},
		{store.Topic{Name: "unused", Kind: store.TableTopic}, false},
		{store.Topic{Name: "empty", Kind: store.MetadataTopic, Used: true}, false},
		{store.Topic{Name: "written", Kind: store.MetadataTopic, Used: true}, true},
		{store.Topic{Name: "id/rules", Kind: store.RouteOnly, Choice: hiding}, true},
	} {
		if got := isWorthKeeping(c.topic, ends); got != c.want {
			t.Errorf("%s: got %t", c.topic.Name, got)
		}
	}
}

func TestReclaimStopsAtTheSlowestGroupThatCounts(t *testing.T) {
	partition := broker.Partition{Topic: "acme.t"}
	tenant := store.Tenant{Name: "acme"}
	readers := partitionReaders{partition: {
		{Group: tenant.Namespace().GroupPrefix() + "fast", Offset: 90, Committed: true},
		{Group: "audit", Offset: 40, Committed: true},
		{Group: "passerby"},
	}}
	if got := readByAll(tenant, readers)[partition]; got != 40 {
		t.Errorf("got %d", got)
	}
	readers[partition] = append(readers[partition], broker.Reader{Group: tenant.Namespace().GroupPrefix() + "new"})
	if got := readByAll(tenant, readers)[partition]; got != 0 {
		t.Errorf("got %d", got)
	}
}

func TestDriftIsConfirmedOnlyIfItOutlastsTheBrokersLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caughtUp := time.Now().Add(broker.Propagation / 2)
		got, err := confirm(t.Context(), []string{"lagging", "deleted"}, func(suspects []string) ([]string, error) {
			return slices.DeleteFunc(suspects, func(s string) bool { return s == "lagging" && time.Now().After(caughtUp) }), nil
		})
		if err != nil || !slices.Equal(got, []string{"deleted"}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
