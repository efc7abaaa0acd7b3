package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// stallKafka holds every record back during write and for long enough after it that the worker fills its buffers, and does not give up.
func (s *site) stallKafka(write func()) {
	stall := s.kafka.inject(hold, anyRecords)
	write()
	stall.awaitHit(s.tb)
	time.Sleep(6 * time.Second)
	s.kafka.heal()
}

// BenchmarkDensity runs 200 connectors of 100 tenants on one worker. Twenty share each source, which gets a row a second.
// Then each gets a backlog while the broker is stalled.
func BenchmarkDensity(b *testing.B) {
	const sourceCount, tenantCount, perTenant, seconds, backlog = 10, 100, 2, 15, 25_000
	f, s := newFigures(b), newReleaseSite(b)
	var sources []*sourceServer
	for range sourceCount {
		sources = append(sources, newSource(b, narrow.table(), "max_connections=150"))
	}
	var topics []string
	for i := range tenantCount {
		owner := s.onboard(fmt.Sprint("-", i), tenants.Overrides{})
		for n := range perTenant {
			spec := specFor(sources[i%sourceCount].url, "t")
			spec.Name = fmt.Sprint("shop-", n)
			topics = append(topics, owner.connect(spec).topic("t"))
		}
	}
	s.control.await(`SELECT bool_and(provisioned) FROM connectors`)
	began, worker := time.Now(), s.startWorker()
	s.control.await(`SELECT bool_and(state = $1) FROM connectors`, connectors.Streaming)
	f.add("until all stream, s", time.Since(began).Seconds())

	var waits []func()
	ctx, stopWriting := context.WithCancel(b.Context())
	for _, source := range sources {
		waits = append(waits, source.pgbench(ctx, narrow.insert(1), million, 1))
	}
	for range *rounds {
		cpu := cpuTime(b, worker.PID())
		time.Sleep(seconds * time.Second)
		f.add("CPU, % of a core", 100*(cpuTime(b, worker.PID())-cpu).Seconds()/seconds)
	}
	f.addAgainst("peak MB since its start", megabytes(peakMemory(b, worker)), atMost(200))
	stopWriting()
	for _, wait := range waits {
		wait()
	}

	s.stallKafka(func() {
		for _, source := range sources {
			source.fill(narrow, backlog, 1000)
		}
	})
	for _, source := range sources {
		source.await(`SELECT bool_and(confirmed_flush_lsn >= $1::text::pg_lsn) FROM pg_replication_slots`, source.currentLSN().String())
	}
	f.add("peak MB with 200 backlogs and the broker stalled", megabytes(peakMemory(b, worker)))
	worker.requireUninterrupted(b)
	drained := time.Now()
	for i, topic := range topics {
		next := sources[i/perTenant%sourceCount].nextRows(0).first
		awaitRows(b, topic, 0, idRange{next - backlog, next - 1}, true, ignore)
	}
	time.Sleep(time.Until(drained.Add(40 * time.Second)))
	f.addAgainst("MB 40 s after those", megabytes(memoryOf(b, worker, "VmRSS")), atMost(200))
}

// BenchmarkHugeTransaction stalls the broker at the start of one transaction, with a new worker for each size.
func BenchmarkHugeTransaction(b *testing.B) {
	f, sent := newFigures(b), 0
	p := releasePipeline(b, simpleTable)
	p.tenant.setLimits(unlimited)
	for _, millions := range []int{1, 10} {
		p.restartWorker(func() {})
		p.site.stallKafka(func() {
			p.source.exec(fmt.Sprintf(`INSERT INTO t SELECT id, md5(id::text) FROM generate_series(%d, %d) id`, sent+1, sent+millions*million))
		})
		p.source.awaitConfirmed(p.slot)
		f.addAgainst(fmt.Sprint(millions, " million rows, peak MB"), megabytes(peakMemory(b, p.worker)), atMost(200))
		p.worker.requireUninterrupted(b)
		sent += millions * million
	}
	p.requireKeys("t", 1, sent)
	f.compare("ten million against one", "10 million rows, peak MB", "1 million rows, peak MB", atMost(1))
}
