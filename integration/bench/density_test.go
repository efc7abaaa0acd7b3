package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// stallKafka holds every record back during write and for long enough after it that the worker fills its buffers, and
// does not give up.
func stallKafka(s *harness.Site, write func()) {
	stall := s.Kafka.Inject(harness.Hold, harness.AnyRecords)
	write()
	stall.AwaitHit(s.TB)
	time.Sleep(6 * time.Second)
	s.Kafka.Heal()
}

// BenchmarkDensity runs 200 connectors of 100 tenants on one worker. Twenty share each source, which gets a row a
// second.
// Then each gets a backlog while the broker is stalled.
func BenchmarkDensity(b *testing.B) {
	const sourceCount, tenantCount, perTenant, seconds, backlog = 10, 100, 2, 15, 25_000
	f := newFigures(b)
	s := harness.NewReleaseSite(b)
	var sources []*harness.Source
	for range sourceCount {
		sources = append(sources, harness.NewSource(b, harness.NarrowTable.Table(), "max_connections=150"))
	}
	var topics []string
	for i := range tenantCount {
		owner := s.Onboard(fmt.Sprint("-", i), tenants.Overrides{})
		for n := range perTenant {
			spec := harness.SpecFor(sources[i%sourceCount].URL, "t")
			spec.Name = fmt.Sprint("shop-", n)
			topics = append(topics, owner.CreateConnector(spec).Topic("t"))
		}
	}
	s.Control.Await(`SELECT bool_and(provisioned) FROM connectors`)
	began := time.Now()
	worker := s.StartWorker()
	s.Control.Await(`SELECT bool_and(state = $1) FROM connector_details`, connectors.Streaming)
	f.add("until all stream, s", time.Since(began).Seconds())

	var waits []func()
	ctx, stopWriting := context.WithCancel(b.Context())
	for _, source := range sources {
		waits = append(waits, pgbench(ctx, source.Database, harness.NarrowTable.Insert(1), harness.Million, 1))
	}
	for range *rounds {
		cpu := cpuTime(b, worker.PID())
		time.Sleep(seconds * time.Second)
		f.add("CPU, % of a core", 100*(cpuTime(b, worker.PID())-cpu).Seconds()/seconds)
	}
	f.addAgainst("peak MB since its start", megabytes(harness.PeakMemory(b, worker)), atMost(200))
	stopWriting()
	for _, wait := range waits {
		wait()
	}

	stallKafka(s, func() {
		for _, source := range sources {
			fillTable(source, harness.NarrowTable, backlog, 1000)
		}
	})
	for _, source := range sources {
		source.Await(`SELECT bool_and(confirmed_flush_lsn >= $1::text::pg_lsn) FROM pg_replication_slots`,
			source.CurrentLSN().String())
	}
	f.add("peak MB with 200 backlogs and the broker stalled", megabytes(harness.PeakMemory(b, worker)))
	worker.RequireUninterrupted(b)
	drained := time.Now()
	for i, topic := range topics {
		next := nextRows(sources[i/perTenant%sourceCount], 0).first
		awaitRows(b, topic, 0, idRange{next - backlog, next - 1}, true, ignore)
	}
	time.Sleep(time.Until(drained.Add(40 * time.Second)))
	f.addAgainst("MB 40 s after those", megabytes(harness.MemoryOf(b, worker, "VmRSS")), atMost(200))
}

// BenchmarkHugeTransaction stalls the broker at the start of one transaction, with a new worker for each size.
func BenchmarkHugeTransaction(b *testing.B) {
	f, sent := newFigures(b), 0
	p := harness.ReleasePipeline(b, harness.SimpleTable)
	p.Tenant.SetLimits(unlimited)
	for _, millions := range []int{1, 10} {
		p.RestartWorker(func() {})
		stallKafka(p.Site, func() {
			p.Source.Exec(fmt.Sprintf(`INSERT INTO t SELECT id, md5(id::text) FROM generate_series(%d, %d) id`, sent+1,
				sent+millions*harness.Million))
		})
		p.Source.AwaitConfirmed(p.Slot)
		f.addAgainst(fmt.Sprint(millions, " million rows, peak MB"), megabytes(harness.PeakMemory(b, p.Worker)), atMost(200))
		p.Worker.RequireUninterrupted(b)
		sent += millions * harness.Million
	}
	p.RequireKeys("t", 1, sent)
	f.compare("ten million against one", "10 million rows, peak MB", "1 million rows, peak MB", atMost(1))
}
