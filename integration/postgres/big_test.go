package postgres

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// The two tests of a million rows are not parallel: each keeps two cores busy.

func TestHugeTransactionPassesInBoundedMemory(t *testing.T) {
	p := harness.ReleasePipeline(t, harness.SimpleTable)
	p.Source.Exec(`INSERT INTO t SELECT g, repeat('x', 1000) FROM generate_series(1, 1000000) g`)
	p.Source.AwaitConfirmed(p.Slot)
	peak := harness.PeakMemory(t, p.Worker)
	t.Logf("the worker's peak memory was %s", peak)
	if peak > 200e6 {
		t.Error("that is over 200 MB")
	}
	p.RequireKeys("t", 1, harness.Million)
}

func TestStalledKafkaDoesNotCostTheReplicationConnection(t *testing.T) {
	p := harness.ReleasePipeline(t, harness.SimpleTable, "wal_sender_timeout=2s")
	const walsender = `SELECT pid FROM pg_stat_replication`
	before := harness.Query[int](p.Source.Admin, walsender)
	stall := p.Site.Kafka.Inject(harness.Hold, harness.AnyRecords)
	p.Source.Exec(`INSERT INTO t SELECT generate_series(1, 1000000)`)
	stall.AwaitHit(t)
	p.Source.Admin.Await(`SELECT reply_time > $1::text::timestamptz FROM pg_stat_replication`,
		harness.Query[string](p.Source.Admin, `SELECT (now() + interval '9s')::text`))
	p.Site.Kafka.Heal()

	p.Source.AwaitConfirmed(p.Slot)
	if after := harness.Query[int](p.Source.Admin, walsender); after != before {
		t.Errorf("the walsender was %d and is %d", before, after)
	}
	p.Worker.RequireUninterrupted(t)
	p.RequireKeys("t", 1, harness.Million)
}

func TestKillInsideASplitTransactionRepeatsNothing(t *testing.T) {
	t.Parallel()
	p := &harness.Pipeline{Site: harness.NewSite(t), Source: harness.NewSource(t, harness.SimpleTable)}
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.Onboard("",
		tenants.Overrides{WriteBytesPerSecond: new(tenants.MiB)}).CreateConnector(harness.SpecFor(p.Source.URL, "t"))
	p.Await(connectors.Streaming)

	stall := p.Site.Kafka.Inject(harness.Hold, harness.RecordsAfterACommit())
	// COPY logs many rows under one LSN, so the split falls inside one.
	p.Source.Admin.Exec(`COPY t (id) FROM PROGRAM 'seq 20000'`)
	stall.AwaitHit(t)
	p.Worker.Kill()
	p.Site.Kafka.Heal()
	p.Site.StartWorker()
	p.Source.AwaitConfirmed(p.Slot)
	p.RequireKeys("t", 1, 20000)
}
