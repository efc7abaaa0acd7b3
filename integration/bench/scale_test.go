package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// growth measures the same things at one size and at ten times that.
type growth struct {
	*figures
	unit   string
	size   int
	things []string
}

func (g *growth) name(thing string, size int) string {
	return fmt.Sprint(size, " ", g.unit, ": ", thing)
}

func (g *growth) note(thing string, value float64) {
	if !slices.Contains(g.things, thing) {
		g.things = append(g.things, thing)
	}
	g.add(g.name(thing, g.size), value)
}

func (g *growth) time(thing string, work func()) {
	began := time.Now()
	work()
	g.note(thing+", ms", milliseconds(time.Since(began)))
}

func (g *growth) from(small int, measure func()) {
	for _, g.size = range []int{small, 10 * small} {
		measure()
	}
	for _, thing := range g.things {
		g.compare("growth of "+strings.TrimSuffix(strings.TrimSuffix(thing, ", ms"), ", MB"), g.name(thing, 10*small),
			g.name(thing, small), atMost(10))
	}
}

// BenchmarkTables gives one connector many tables of a hundred rows.
func BenchmarkTables(b *testing.B) {
	const rows = 100
	g := &growth{figures: newFigures(b), unit: "tables"}
	s := benchSite(b)
	g.from(100, func() {
		forEach := func(sql string) string {
			return fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format($f$%s$f$, 't' || i); END LOOP; END $$`, g.size,
				sql)
		}
		source := benchSource(b, forEach(`CREATE TABLE %I (id int PRIMARY KEY, v text)`), "max_locks_per_transaction=256")
		source.Exec(forEach(fmt.Sprintf(`INSERT INTO %%I SELECT generate_series(1, %d), 'old'`, rows)))
		owner := s.Onboard(fmt.Sprint("-", g.size), tenants.Overrides{MaxPartitions: &g.size}).AwaitActive()
		worker := s.StartWorker()
		var c *harness.Connector
		g.time("create and provision", func() {
			c = owner.CreateConnector(harness.SpecFor(source.URL, "public.*"))
			c.AwaitProvisioned()
		})
		reader := harness.KafkaClient(b, localstack.KafkaAdmin, harness.Stack(b).Kafka.Password, kgo.ConsumeRegex(),
			kgo.ConsumeTopics(c.Prefix+`\.public\..*`), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		arrived := map[string]bool{}
		awaitAll := func(perTable int) {
			for len(arrived) < g.size*perTable {
				harness.Poll(b, reader).EachRecord(func(r *kgo.Record) { arrived[r.Topic+string(r.Key)] = true })
			}
		}
		g.time("first copy", func() { awaitAll(rows) })
		reader.PauseFetchTopics(reader.GetConsumeTopics()...)
		for round := range *rounds {
			g.time("as many new rows", func() {
				source.Exec(forEach(fmt.Sprintf(`INSERT INTO %%I SELECT %d + generate_series(1, %d), 'new'`, rows*(1+round), rows)))
				source.AwaitConfirmed(c.Slot)
			})
			g.time("status", func() { c.Status() })
		}
		g.note("the worker's peak, MB", megabytes(harness.PeakMemory(b, worker)))
		worker.RequireUninterrupted(b)

		reader.ResumeFetchTopics(reader.GetConsumeTopics()...)
		awaitAll(rows * (1 + *rounds))
		reader.Close()
		harness.Must(s.Operator.DeleteTenant(b.Context(), owner.Name))(b)
		s.Control.Await(`SELECT count(*) = 0 FROM tenants`)
		worker.Terminate()
	})
}

// cloneConnectors gives each tenant that has none ten copies of the connector shop, as a worker would have left them.
// Each has a table's topic, which is made in Kafka only for a tenant's first: the broker has too few file descriptors
// for all.
const cloneConnectors = `
	INSERT INTO connectors (id, tenant_id, name, spec, source, namespace, provisioned, reached_generation, phase)
	SELECT left(md5(t.id || n), 16), t.id, 'shop-' || n, c.spec, c.source,
		replace(c.namespace::text, model.name, t.name)::jsonb, true, 1, 'running'
	FROM connectors c JOIN tenants model ON model.id = c.tenant_id, tenants t, generate_series(1, 10) n
	WHERE c.name = 'shop' AND NOT EXISTS (SELECT FROM connectors WHERE tenant_id = t.id);
	INSERT INTO connector_status (connector_id, state) SELECT id, 'streaming' FROM connectors ON CONFLICT DO NOTHING;
	INSERT INTO leases (kind, id, tenant_id, worker_id, runnable, claimable)
	SELECT 'connector', id, tenant_id, 'absent', true, true FROM connectors ON CONFLICT DO NOTHING;
	INSERT INTO source_objects SELECT id, 'slot', 'headgate_' || id FROM connectors ON CONFLICT DO NOTHING;
	INSERT INTO topics (name, tenant_id, connector_id, connector_name, metadata_kind, table_id, table_schema, table_name,
		choice, discovered, partitions, compact, claimed, used)
	SELECT t.name || '.' || c.name || '.public.t', t.id, c.id, c.name, '', '1', 'public', 't', '{}', false, 1, false, true,
		c.name = 'shop-1'
	FROM connectors c JOIN tenants t ON t.id = c.tenant_id ON CONFLICT DO NOTHING;
	ANALYZE`

// reportForAll has each tenant's first slot keep so much WAL that the sweep must watch it.
const reportForAll = `INSERT INTO workers (id, host, version)
	VALUES ('absent', '', '') ON CONFLICT (id) DO UPDATE SET seen_at = now();
	UPDATE connector_status SET reported_at = now(), slot = jsonb_build_object('measuredAt', now() + interval '8s',
		'retainedWalBytes', CASE d.name WHEN 'shop-1' THEN 4.5e9::bigint ELSE 0 END)
	FROM connector_details d WHERE d.id = connector_id AND d.worker_id = 'absent'`

// BenchmarkFleet onboards real tenants. Their connectors are rows and topics, without sources or workers.
func BenchmarkFleet(b *testing.B) {
	g := &growth{figures: newFigures(b), unit: "tenants"}
	s := benchSite(b)
	model := s.NewTenant().CreateConnector(harness.SpecFor(harness.NewSource(b, harness.SimpleTable).URL, "t"))
	model.AwaitProvisioned()
	model.Pause()
	reader := model.Tenant.KafkaClient()
	var names []string
	g.from(100, func() {
		began := time.Now()
		before := len(names)
		for len(names) < g.size {
			names = append(names, s.Onboard(fmt.Sprint("-", len(names)), tenants.Overrides{}).Name)
			if len(names)%100 == 0 {
				s.Control.Await(`SELECT bool_and(state = 'active') FROM tenants`)
			}
		}
		g.add(g.name("onboarding one, ms", g.size), milliseconds(time.Since(began))/float64(g.size-before))
		s.Control.Exec(reportForAll, cloneConnectors)
		makeTopicsFor(s, names[before:])

		s.Server.Terminate()
		s.StartServer()
		cookie := s.ConsoleSession(s.Key)
		for range *rounds {
			s.Control.Exec(reportForAll, `VACUUM connector_status`)
			g.time(string(harness.SweepSchedule), func() { s.RunWorkflows(harness.SweepSchedule) })
			s.Control.Exec(reportForAll)
			g.time("API, all tenants", func() { harness.Collect(b, s.Operator.Tenants(b.Context())) })
			g.time("API, the fleet", func() { harness.Collect(b, s.Operator.Fleet(b.Context())) })
			g.time("API, a tenant's usage", func() { harness.Must(s.Operator.Usage(b.Context(), names[0]))(b) })
			for _, page := range [][2]string{{"the fleet", "/fleet"}, {"a tenant", "/t/" + names[0]}, {"the audit", "/audit"}} {
				g.time("console, "+page[0], func() {
					answer := s.AskConsole(harness.ConsoleRequest{Method: http.MethodGet, Path: page[1], Cookie: cookie})
					if answer.Status != http.StatusOK {
						b.Fatalf("%s: %d %.500s", page[1], answer.Status, answer.Body)
					}
				})
			}
			g.time("Kafka, finding a tenant's topics", func() {
				harness.Must(kafka.MeasureTopics(b.Context(), reader, func(string) bool { return false }))(b)
			})
			g.time("Kafka, told which they are", func() {
				harness.Must(kafka.MeasureTopics(b.Context(), reader, func(string) bool { return false }, model.Topic("t")))(b)
			})
			for _, name := range []harness.Schedule{harness.CatchUpSchedule, harness.MeterSchedule, harness.DriftSchedule} {
				g.time(string(name), func() { s.RunWorkflows(name) })
			}
		}
		g.note("the server's peak, MB", megabytes(harness.PeakMemory(b, s.Server)))
		if !harness.Query[bool](s.Control, `SELECT count(*) = 10 * $1 AND count(*) FILTER (WHERE watch ? 'seenAt') = $1
			FROM connector_details WHERE state = 'streaming' AND gap = ''`, g.size) {
			b.Error("not every connector was swept and found well")
		}
	})
}

// makeTopicsFor makes what cloneConnectors stands for.
func makeTopicsFor(s *harness.Site, owners []string) {
	admin := harness.Must(broker.New(harness.KafkaCluster(s.TB)))(s.TB)
	defer admin.Close()
	for some := range slices.Chunk(owners, 20) {
		var topics []broker.Topic
		for _, owner := range some {
			topics = append(topics, broker.TableTopic(owner+".shop-1.public.t", 1, false, tenants.DefaultLimits()))
			for _, id := range harness.Query[[]connectors.ID](s.Control,
				`SELECT array_agg(c.id) FROM connectors c JOIN tenants t ON t.id = tenant_id WHERE t.name = $1`, owner) {
				topics = append(topics, broker.CheckpointTopic(id.CheckpointTopic(tenants.Namespace{Name: owner})))
			}
		}
		harness.Eventually(s.TB, func() error { return admin.EnsureTopics(s.TB.Context(), topics) })
	}
}
