package postgres

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

func TestSecondWorkerTakesOverFromAKilledOneExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, beforeKill := range map[string]func(*testing.T, *harness.Pipeline){
		"at any moment": func(*testing.T, *harness.Pipeline) {},
		"with records written and not committed": func(t *testing.T, p *harness.Pipeline) {
			p.Site.Kafka.Inject(harness.Hold, harness.RequestsOf(kmsg.EndTxn)).AwaitHit(t)
		},
		"with a commit made and not confirmed": func(t *testing.T, p *harness.Pipeline) {
			p.Site.Kafka.Inject(harness.LoseAnswer, harness.RequestsOf(kmsg.EndTxn)).AwaitHit(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewPipeline(t, harness.AuditedSchema, harness.WithPartitions(3))
			p.Site.StartWorker()
			p.Site.Control.Await(`SELECT count(*) = 2 FROM workers`)
			load := p.Source.StartWorkload(300)
			load.AwaitMore(200)
			p.Source.AwaitConfirmed(p.Slot)

			beforeKill(t, p)
			p.Worker.Kill()
			p.Site.Kafka.Heal()
			p.Source.AwaitConfirmed(p.Slot)
			load.AwaitMore(100)
			load.Stop()
			p.Source.RequireExact(p.SettledRecords("t"))
		})
	}
}

func TestThawedWorkerAddsNothingAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.AuditedSchema)
	load := p.Source.StartWorkload(300)
	load.AwaitMore(100)
	p.Worker.Signal(syscall.SIGSTOP) // its walsender still holds the slot
	p.Site.StartWorker()
	load.AwaitMore(10)
	p.Source.AwaitConfirmed(p.Slot)

	p.Worker.Signal(syscall.SIGCONT)
	p.Site.Control.Await(`SELECT count(*) = 2 FROM workers`)
	load.AwaitMore(200)
	load.Stop()
	p.Source.RequireExact(p.SettledRecords("t"))
	p.Await(connectors.Streaming)
}

// startWorkerToCutOff also returns a function that takes the control database away from that worker alone.
func startWorkerToCutOff(s *harness.Site) (*harness.Process, func()) {
	role := s.ID + "_" + secret.NewID()
	s.Control.Exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD 'x' IN ROLE %s`, role, s.ID))
	return s.StartWorker("HEADGATE_DATABASE_URL=" + harness.Stack(s.TB).Postgres.URL(role, "x", s.ID)), func() {
		s.Control.Exec(`ALTER ROLE `+role+` NOLOGIN`,
			`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '`+role+`'`)
	}
}

func TestPauseBarsACutOffWorkerThatIsBetweenAttempts(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	cutOff, cut := startWorkerToCutOff(site)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Streaming)
	cut()
	source.Server.Stop()
	c.Pause()
	source.Start()
	source.Exec(`INSERT INTO t VALUES (1)`)
	cutOff.AwaitLog(t, "fenced by another producer")
	harness.RequireChanges(t, c.Records("t"), "")
}

func TestWorkerWithoutTheControlDatabaseStreamsOnUntilItIsFenced(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.AuditedSchema)
	cutOff, cut := startWorkerToCutOff(site)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Streaming)

	site.Server.Kill()
	cut()
	load := source.StartWorkload(300)
	site.Control.Await(`SELECT bool_and(seen_at < now() - interval '11s') FROM workers`)
	source.AwaitConfirmed(c.Slot)
	cutOff.RequireUninterrupted(t)

	site.StartWorker()
	cutOff.AwaitLog(t, "fenced by another producer")
	load.AwaitMore(100)
	load.Stop()
	source.AwaitConfirmed(c.Slot)
	source.RequireExact(c.Records("t"))
	source.Admin.Await(`SELECT count(*) = 1 FROM pg_stat_replication`)
}

func TestWorkersShareConnectorsAndHandThemOver(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	first := site.StartWorker()
	tenant := site.NewTenant()
	var all []*harness.Connector
	for i := range 4 {
		spec := harness.SpecFor(source.URL, "t")
		spec.Name = fmt.Sprint("c", i)
		all = append(all, tenant.CreateConnector(spec))
	}
	for _, c := range all {
		c.Await(connectors.Streaming)
	}
	const loads = `SELECT array_agg(n) = $1
		FROM (SELECT count(*)::int n FROM connector_details WHERE worker_id IS NOT NULL GROUP BY worker_id) loads`
	source.Exec(`INSERT INTO t VALUES (1)`)
	site.StartWorker()
	site.Control.Await(loads, []int{2, 2})
	source.Exec(`INSERT INTO t VALUES (2)`)
	first.Terminate()
	if workers := harness.Query[int](site.Control, `SELECT count(*) FROM workers`); workers != 1 {
		t.Errorf("%d workers are on record; the stopped one should have given up its leases", workers)
	}
	site.Control.Await(loads, []int{4})
	source.Exec(`INSERT INTO t VALUES (3)`)
	for _, c := range all {
		source.AwaitConfirmed(c.Slot)
		harness.RequireChanges(t, c.Records("t"), "c1 c2 c3")
	}
}
