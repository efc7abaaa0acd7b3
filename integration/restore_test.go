package integration

import (
	"path/filepath"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// backUp makes a backup by the commands of docs/upgrading.md, and returns what restores it.
func (s *site) backUp() (restore func()) {
	s.tb.Helper()
	file := filepath.Join(s.tb.TempDir(), "headgate.dump")
	postgresTool(s.tb, "pg_dump", "--format=custom", "--file="+file, s.controlURL)
	return func() {
		postgresTool(s.tb, "pg_restore", "--clean", "--if-exists", "--single-transaction", "--dbname="+s.controlURL, file)
	}
}

func TestRestoredControlDatabaseUndoesNoMaskAndForgetsNoSlotUnannounced(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable, waiting)
	p.source.exec(`ALTER TABLE t ADD w int DEFAULT 1`)
	p.awaitStale("t")
	restore := p.site.backUp()
	p.signal(connectors.Log, `"before"`)
	check(t, p.put(tables(connectors.TableEntry{Name: "t", Choice: connectors.Choice{Exclude: []string{"v"}}})))
	p.awaitStatus(nothingPending)
	spec := specFor(p.source.url, "t")
	spec.Name = "later"
	later := p.tenant.connect(spec)
	later.await(connectors.Streaming)
	p.restartWorker(func() {
		restore()
		p.site.control.exec(`DELETE FROM workers`)
		p.source.exec(`INSERT INTO t VALUES (1, 'hidden')`)
	})

	p.awaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Blocked && containsAll(s.Reason, "restore", "send it again")
	})
	// A request for a copy brings a new layout, but no word on the spec.
	p.snapshot(connectors.SnapshotRequest{})
	p.site.control.await(`SELECT reported_revision = generation AND state = 'blocked' FROM connectors`)
	requireStory(t, p.records("t"), "")
	p.site.run(drift)
	p.tenant.requireTold(tenants.SlotWarning, later.slot)

	check(t, p.put(func(*connectors.Spec) {}))
	p.signal(connectors.Log, `"after"`)
	p.tenant.awaitTold(tenants.SignalLogged, "after")
	p.awaitStatus(func(s connectors.Status) bool { return s.State == connectors.Streaming })
	p.source.requireTable("t", fold(t, p.settled("t"), false))
}
