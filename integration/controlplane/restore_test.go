package controlplane

import (
	"path/filepath"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// backUp makes a backup by the commands of docs/upgrading.md, and returns what restores it.
func backUp(s *harness.Site) (restore func()) {
	s.TB.Helper()
	file := filepath.Join(s.TB.TempDir(), "headgate.dump")
	harness.PostgresTool(s.TB, "pg_dump", "--format=custom", "--file="+file, s.ControlURL)
	return func() {
		harness.PostgresTool(s.TB, "pg_restore", "--clean", "--if-exists", "--single-transaction", "--dbname="+s.ControlURL,
			file)
	}
}

func TestRestoredControlDatabaseUndoesNoMaskAndForgetsNoSlotUnannounced(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable, harness.WaitOnGap)
	p.Source.Exec(`ALTER TABLE t ADD w int DEFAULT 1`)
	p.AwaitNeedsSnapshot("t")
	restore := backUp(p.Site)
	p.Signal(connectors.Log, `"before"`)
	harness.Check(t,
		p.Put(harness.WithTables(connectors.TableEntry{Name: "t", Choice: connectors.Choice{Exclude: []string{"v"}}})))
	p.AwaitStatus(harness.NothingPending)
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name = "later"
	later := p.Tenant.CreateConnector(spec)
	later.Await(connectors.Streaming)
	p.RestartWorker(func() {
		restore()
		p.Site.Control.Exec(`DELETE FROM workers`)
		p.Source.Exec(`INSERT INTO t VALUES (1, 'hidden')`)
	})

	p.AwaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Blocked && harness.ContainsAll(s.Reason, "restore", "send it again")
	})
	// A request for a snapshot resolves the spec again, but does not confirm that the spec is current.
	p.Snapshot(connectors.SnapshotRequest{})
	p.Site.Control.Await(`SELECT reported_revision = generation AND state = 'blocked' FROM connector_details`)
	harness.RequireChanges(t, p.Records("t"), "")
	p.Site.RunWorkflows(harness.DriftSchedule)
	p.Tenant.RequireActivity(tenants.SlotWarning, later.Slot)

	harness.Check(t, p.Put(func(*connectors.Spec) {}))
	p.Signal(connectors.Log, `"after"`)
	p.Tenant.AwaitActivity(tenants.SignalLogged, "after")
	p.AwaitStatus(func(s connectors.Status) bool { return s.State == connectors.Streaming })
	p.Source.RequireTable("t", harness.Fold(t, p.SettledRecords("t"), false))
}
