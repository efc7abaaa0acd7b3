package integration

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

func TestSecondWorkerTakesOverFromAKilledOneExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, beforeKill := range map[string]func(*testing.T, *pipeline){
		"at any moment": func(*testing.T, *pipeline) {},
		"with records written and not committed": func(t *testing.T, p *pipeline) {
			p.site.kafka.inject(hold, requestsOf(kmsg.EndTxn)).awaitHit(t)
		},
		"with a commit made and not confirmed": func(t *testing.T, p *pipeline) {
			p.site.kafka.inject(loseAnswer, requestsOf(kmsg.EndTxn)).awaitHit(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, ledgerSchema, partitions(3))
			p.site.startWorker()
			p.site.control.await(`SELECT count(*) = 2 FROM workers`)
			load := p.source.startWorkload(300)
			load.awaitMore(200)
			p.source.awaitConfirmed(p.slot)

			beforeKill(t, p)
			p.worker.kill()
			p.site.kafka.heal()
			p.source.awaitConfirmed(p.slot)
			load.awaitMore(100)
			load.stop()
			p.source.requireExact(p.settled("t"))
		})
	}
}

func TestThawedWorkerAddsNothingAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ledgerSchema)
	load := p.source.startWorkload(300)
	load.awaitMore(100)
	p.worker.Signal(syscall.SIGSTOP) // its walsender still holds the slot
	p.site.startWorker()
	load.awaitMore(10)
	p.source.awaitConfirmed(p.slot)

	p.worker.Signal(syscall.SIGCONT)
	p.site.control.await(`SELECT count(*) = 2 FROM workers`)
	load.awaitMore(200)
	load.stop()
	p.source.requireExact(p.settled("t"))
	p.await(connectors.Streaming)
}

// startWorkerToCutOff also returns a function that takes the control database away from that worker alone.
func (s *site) startWorkerToCutOff() (*process, func()) {
	role := s.id + "_" + secret.NewID()
	s.control.exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD 'x' IN ROLE %s`, role, s.id))
	return s.startWorker("HEADGATE_DATABASE_URL=" + stack.Postgres.URL(role, "x", s.id)), func() {
		s.control.exec(`ALTER ROLE `+role+` NOLOGIN`, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '`+role+`'`)
	}
}

func TestPauseBarsACutOffWorkerThatIsBetweenAttempts(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	cutOff, cut := site.startWorkerToCutOff()
	c := site.newTenant().connect(specFor(source.url, "t"))
	c.await(connectors.Streaming)
	cut()
	source.server.Stop()
	c.pause()
	source.start()
	source.exec(`INSERT INTO t VALUES (1)`)
	cutOff.awaitLog(t, "fenced by another producer")
	requireStory(t, c.records("t"), "")
}

func TestWorkerWithoutTheControlDatabaseStreamsOnUntilItIsFenced(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, ledgerSchema)
	cutOff, cut := site.startWorkerToCutOff()
	c := site.newTenant().connect(specFor(source.url, "t"))
	c.await(connectors.Streaming)

	site.server.kill()
	cut()
	load := source.startWorkload(300)
	site.control.await(`SELECT bool_and(seen_at < now() - interval '11s') FROM workers`)
	source.awaitConfirmed(c.slot)
	cutOff.requireUninterrupted(t)

	site.startWorker()
	cutOff.awaitLog(t, "fenced by another producer")
	load.awaitMore(100)
	load.stop()
	source.awaitConfirmed(c.slot)
	source.requireExact(c.records("t"))
	source.admin.await(`SELECT count(*) = 1 FROM pg_stat_replication`)
}

func TestWorkersShareConnectorsAndHandThemOver(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	first, tenant := site.startWorker(), site.newTenant()
	var all []*connector
	for i := range 4 {
		spec := specFor(source.url, "t")
		spec.Name = fmt.Sprint("c", i)
		all = append(all, tenant.connect(spec))
	}
	for _, c := range all {
		c.await(connectors.Streaming)
	}
	const loads = `SELECT array_agg(n) = $1 FROM (SELECT count(*)::int n FROM connectors WHERE worker_id IS NOT NULL GROUP BY worker_id) loads`
	source.exec(`INSERT INTO t VALUES (1)`)
	site.startWorker()
	site.control.await(loads, []int{2, 2})
	source.exec(`INSERT INTO t VALUES (2)`)
	first.stop()
	if workers := query[int](site.control, `SELECT count(*) FROM workers`); workers != 1 {
		t.Errorf("%d workers are on record; the stopped one should have given up its leases", workers)
	}
	site.control.await(loads, []int{4})
	source.exec(`INSERT INTO t VALUES (3)`)
	for _, c := range all {
		source.awaitConfirmed(c.slot)
		requireStory(t, c.records("t"), "c1 c2 c3")
	}
}
