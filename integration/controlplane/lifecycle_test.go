package controlplane

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func awaitTopics(t *harness.Tenant, want ...string) {
	t.TB.Helper()
	harness.AwaitExactly(t.TB, func() []string { return topicsInKafka(t) }, want...)
}

// topicsInKafka lists the tenant's topics, its checkpoint topics included.
func topicsInKafka(t *harness.Tenant) []string {
	t.TB.Helper()
	ns := tenants.Namespace{Name: t.Name}
	return slices.DeleteFunc(harness.Must(harness.KafkaAdmin(t.TB).ListTopics(t.TB.Context()))(t.TB).Names(),
		func(topic string) bool {
			return !ns.HoldsTopic(topic) && !strings.HasPrefix(topic, ns.PrivatePrefix())
		})
}

func TestPauseStopsDeliveryAndResumeLosesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	for id := range 3 {
		p.Pause()
		p.Source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'headgate'`)
		p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		if got := len(p.Records("t")); got != id {
			t.Fatalf("%d records while paused, want %d", got, id)
		}
		p.Resume()
		p.Source.AwaitConfirmed(p.Slot)
	}
	p.Await(connectors.Streaming)
	harness.RequireChanges(t, p.Records("t"), "c0 c1 c2")
}

func TestDeleteAtAnyPointLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	// Each case stops provisioning at one step, and returns a function that waits until it is there.
	inKafka := func(key kmsg.Key) func(*harness.Site, *harness.Source) func(*harness.Connector) {
		return func(s *harness.Site, _ *harness.Source) func(*harness.Connector) {
			held := s.Kafka.Inject(harness.Hold, harness.RequestsOf(key))
			return func(c *harness.Connector) { held.AwaitHit(c.TB) }
		}
	}
	inSource := func(sql string, words ...string) func(*harness.Site, *harness.Source) func(*harness.Connector) {
		return func(_ *harness.Site, s *harness.Source) func(*harness.Connector) {
			s.Begin(sql)
			return func(c *harness.Connector) { c.Await(connectors.Retrying, words...) }
		}
	}
	for name, stopAt := range map[string]func(*harness.Site, *harness.Source) func(*harness.Connector){
		"at once": func(*harness.Site, *harness.Source) func(*harness.Connector) {
			return func(*harness.Connector) {}
		},
		"waiting for tenant":   inKafka(kmsg.AlterUserSCRAMCredentials),
		"making topics":        inKafka(kmsg.CreateTopics),
		"making publication":   inSource(`LOCK t IN SHARE UPDATE EXCLUSIVE MODE`, "lock that the publication needs"),
		"making slot":          inSource(`INSERT INTO t VALUES (1)`, "open transaction"),
		"writing a checkpoint": inKafka(kmsg.EndTxn),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := harness.NewSite(t)
			source := harness.NewSource(t, harness.SimpleTable)
			arrive := stopAt(site, source)
			tenant := site.NewTenant()
			c := tenant.CreateConnector(harness.SpecFor(source.URL, "t"))
			arrive(c)
			if name == "at once" { // it may have been provisioned by now, and then topics are kept
				c.Delete(client.DeleteTopics)
			} else {
				c.Delete()
			}
			c.AwaitGone()
			site.Kafka.Heal()
			harness.AwaitExactly(t, source.Leftovers)
			awaitTopics(tenant)
			rows := harness.Query[int](site.Control,
				`SELECT (SELECT count(*) FROM topics) + (SELECT count(*) FROM source_objects)`)
			if rows > 0 {
				t.Errorf("%d rows are left in the ledger", rows)
			}
		})
	}
}

func TestDeleteDropsTheSlotWithoutWaitingForKafka(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; CREATE PUBLICATION own FOR TABLE t`,
		func(spec *connectors.Spec) { spec.Source.Publication = "own" })
	p.Source.Exec(`SELECT pg_create_logical_replication_slot('headgate_someoneelses', 'pgoutput')`)
	p.Site.Kafka.Inject(harness.Cut, harness.AnyRequest)
	p.Delete(client.DeleteTopics)
	harness.AwaitExactly(t, p.Source.Leftovers, "slot headgate_someoneelses", "publication own")
	p.Await(connectors.Deleting, "Kafka")

	p.Delete()
	if _, err := p.Tenant.API.Resume(t.Context(), p.Tenant.Name, p.Name); client.StatusOf(err) != http.StatusConflict {
		t.Errorf("resuming a deleted connector: %v", err)
	}
	p.Site.Kafka.Heal()
	p.AwaitGone()
	awaitTopics(p.Tenant)
}

func TestUnreachableSourceLeavesAVisiblePendingCleanup(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	second := harness.SpecFor(p.Source.URL, "t")
	second.Name = "second"
	abandoned := p.Tenant.CreateConnector(second)
	abandoned.Await(connectors.Streaming)

	p.Source.Server.Stop()
	p.Delete()
	p.Await(connectors.Deleting, p.Slot, "still on the source", "source=abandon")
	abandoned.Delete(client.AbandonSource)
	abandoned.AwaitGone()

	p.Source.Start()
	p.AwaitGone()
	harness.AwaitExactly(t, p.Source.Leftovers, "slot "+abandoned.Slot, "publication "+abandoned.Slot)
}

func TestKeptTopicIsTakenUpAgainBehindATruncate(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2)`)
	p.Pause()
	p.Source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`) // already gone is a success
	p.Delete()
	p.AwaitGone()
	awaitTopics(p.Tenant, p.Topic("t"))

	p.Source.Exec(`DELETE FROM t WHERE id = 1`)
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Topics.Partitions = 2
	p.Tenant.RequireRefused(spec, "topics")
	p.Connector = p.Tenant.CreateConnector(harness.SpecFor(p.Source.URL, "t"))
	p.Await(connectors.Streaming)
	harness.RequireChanges(t, p.Records("t"), "r1 r2 t r2")
}

func TestRequestIsCarriedOutEvenIfItsSignalIsLost(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	// Nothing listens at the address of a listener that we have closed.
	nowhere := harness.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	harness.Check(t, nowhere.Close())
	site.Server.Terminate()
	site.StartServer("HEADGATE_TEMPORAL_ADDRESS=" + nowhere.Addr().String())
	status, answer := site.Request(http.MethodGet, "/readyz", "", "")
	if status != http.StatusServiceUnavailable || !strings.Contains(answer, "Temporal") {
		t.Errorf("/readyz: %d %s", status, answer)
	}
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))

	site.Server.Kill()
	site.StartServer("HEADGATE_SCHEDULE_INTERVAL=1s")
	site.StartWorker()
	c.Await(connectors.Streaming)
}

func TestProvisioningGoesOnAfterTheServerIsKilled(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	blocker := source.Begin(`INSERT INTO t VALUES (1)`)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Retrying, "open transaction")
	site.Server.Kill()
	harness.Check(t, blocker.Commit(t.Context()))

	site.StartServer()
	site.StartWorker()
	c.Await(connectors.Streaming)
	harness.RequireChanges(t, c.Records("t"), "r1")
}
