package integration

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const million = 1_000_000

// releasePipeline has a worker without the race detector, which would multiply its memory and time.
func releasePipeline(tb testing.TB, schema string, settings ...string) *pipeline {
	tb.Helper()
	p := &pipeline{site: newReleaseSite(tb), source: newSource(tb, schema, append(settings, "max_wal_size=8GB")...)}
	p.worker = p.site.startWorker()
	p.connector = p.site.newTenant().connect(specFor(p.source.url, "t"))
	p.await(connectors.Streaming)
	return p
}

// memoryOf returns a figure of a process's resident memory, by Linux's name for it.
func memoryOf(tb testing.TB, p *process, figure string) tenants.Size {
	tb.Helper()
	status := must(os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/status"))(tb)
	_, rest, _ := strings.Cut(string(status), figure+":")
	return tenants.Size(must(strconv.Atoi(strings.Fields(rest)[0]))(tb)) * tenants.KiB
}

func peakMemory(tb testing.TB, p *process) tenants.Size { return memoryOf(tb, p, "VmHWM") }

// The two tests of a million rows are not parallel: each keeps two cores busy.

func TestHugeTransactionPassesInBoundedMemory(t *testing.T) {
	p := releasePipeline(t, simpleTable)
	p.source.exec(`INSERT INTO t SELECT g, repeat('x', 1000) FROM generate_series(1, 1000000) g`)
	p.source.awaitConfirmed(p.slot)
	peak := peakMemory(t, p.worker)
	t.Logf("the worker's peak memory was %s", peak)
	if peak > 200e6 {
		t.Error("that is over 200 MB")
	}
	p.requireKeys("t", 1, million)
}

func TestStalledKafkaDoesNotCostTheReplicationConnection(t *testing.T) {
	p := releasePipeline(t, simpleTable, "wal_sender_timeout=2s")
	const walsender = `SELECT pid FROM pg_stat_replication`
	before := query[int](p.source.admin, walsender)
	stall := p.site.kafka.inject(hold, anyRecords)
	p.source.exec(`INSERT INTO t SELECT generate_series(1, 1000000)`)
	stall.awaitHit(t)
	p.source.admin.await(`SELECT reply_time > $1::text::timestamptz FROM pg_stat_replication`,
		query[string](p.source.admin, `SELECT (now() + interval '9s')::text`))
	p.site.kafka.heal()

	p.source.awaitConfirmed(p.slot)
	if after := query[int](p.source.admin, walsender); after != before {
		t.Errorf("the walsender was %d and is %d", before, after)
	}
	p.worker.requireUninterrupted(t)
	p.requireKeys("t", 1, million)
}

func TestKillInsideASplitTransactionRepeatsNothing(t *testing.T) {
	t.Parallel()
	p := &pipeline{site: newSite(t), source: newSource(t, simpleTable)}
	p.worker = p.site.startWorker()
	p.connector = p.site.onboard("", tenants.Overrides{WriteBytesPerSecond: new(tenants.MiB)}).connect(specFor(p.source.url, "t"))
	p.await(connectors.Streaming)

	stall := p.site.kafka.inject(hold, recordsAfterACommit())
	// COPY logs many rows under one LSN, so the split falls inside one.
	p.source.admin.exec(`COPY t (id) FROM PROGRAM 'seq 20000'`)
	stall.awaitHit(t)
	p.worker.kill()
	p.site.kafka.heal()
	p.site.startWorker()
	p.source.awaitConfirmed(p.slot)
	p.requireKeys("t", 1, 20000)
}
