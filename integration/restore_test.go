package integration

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// backUp copies the site's tables, and returns what puts them back in one transaction.
func (s *site) backUp() (restore func()) {
	s.tb.Helper()
	statements := query[[]string](s.control, `SELECT ARRAY[
		string_agg(format('CREATE TABLE backup.%I AS SELECT %s FROM %1$I', name, columns), ';'),
		string_agg(format('DELETE FROM %I; INSERT INTO %1$I (%s) OVERRIDING SYSTEM VALUE TABLE backup.%1$I', name, columns), ';')]
		FROM (SELECT table_name, string_agg(quote_ident(column_name), ',') FROM information_schema.columns WHERE table_schema = 'public' AND is_generated = 'NEVER' GROUP BY 1) t(name, columns)`)
	s.control.exec(`SET default_transaction_isolation = 'repeatable read'`, `CREATE SCHEMA backup; `+statements[0])
	return func() { s.control.exec(`SET session_replication_role = replica`, statements[1]) }
}

func TestRestoredControlDatabaseUndoesNoMaskAndForgetsNoSlotUnannounced(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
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
