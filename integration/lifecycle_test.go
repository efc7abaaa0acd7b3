package integration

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
	"github.com/headgate-cdc/headgate/tenants"
)

// topicsInKafka lists the tenant's topics, its checkpoint topics included.
func (t *tenant) topicsInKafka() []string {
	t.tb.Helper()
	ns := tenants.Namespace{Name: t.Name}
	return slices.DeleteFunc(must(kafkaAdmin(t.tb).ListTopics(t.tb.Context()))(t.tb).Names(), func(topic string) bool {
		return !ns.HoldsTopic(topic) && !strings.HasPrefix(topic, ns.PrivatePrefix())
	})
}

func awaitExactly(tb testing.TB, list func() []string, want ...string) {
	tb.Helper()
	eventually(tb, func() error {
		got := list()
		return unless(slices.Equal(got, want), "there is %q, want %q", got, want)
	})
}

func TestPauseStopsDeliveryAndResumeLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	for id := range 3 {
		p.pause()
		p.source.admin.await(`SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'headgate'`)
		p.source.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		if got := len(p.records("t")); got != id {
			t.Fatalf("%d records while paused, want %d", got, id)
		}
		p.resume()
		p.source.awaitConfirmed(p.slot)
	}
	p.await(connectors.Streaming)
	requireStory(t, p.records("t"), "c0 c1 c2")
}

func TestDeleteAtAnyPointLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	// Each case stops provisioning at one step, and returns a function that waits until it is there.
	inKafka := func(key kmsg.Key) func(*site, *sourceServer) func(*connector) {
		return func(s *site, _ *sourceServer) func(*connector) {
			held := s.kafka.inject(hold, requestsOf(key))
			return func(c *connector) { held.awaitHit(c.tb) }
		}
	}
	inSource := func(sql string, words ...string) func(*site, *sourceServer) func(*connector) {
		return func(_ *site, s *sourceServer) func(*connector) {
			s.begin(sql)
			return func(c *connector) { c.await(connectors.Retrying, words...) }
		}
	}
	for name, stopAt := range map[string]func(*site, *sourceServer) func(*connector){
		"at once":              func(*site, *sourceServer) func(*connector) { return func(*connector) {} },
		"waiting for tenant":   inKafka(kmsg.AlterUserSCRAMCredentials),
		"making topics":        inKafka(kmsg.CreateTopics),
		"making publication":   inSource(`LOCK t IN SHARE UPDATE EXCLUSIVE MODE`, "lock that the publication needs"),
		"making slot":          inSource(`INSERT INTO t VALUES (1)`, "open transaction"),
		"writing a checkpoint": inKafka(kmsg.EndTxn),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, source := newSite(t), newSource(t, simpleTable)
			arrive := stopAt(site, source)
			tenant := site.newTenant()
			c := tenant.connect(specFor(source.url, "t"))
			arrive(c)
			if name == "at once" { // it may have been provisioned by now, and then topics are kept
				c.delete(client.DeleteTopics)
			} else {
				c.delete()
			}
			c.awaitGone()
			site.kafka.heal()
			awaitExactly(t, source.leftovers)
			awaitExactly(t, tenant.topicsInKafka)
			if rows := query[int](site.control, `SELECT (SELECT count(*) FROM topics) + (SELECT count(*) FROM source_objects)`); rows > 0 {
				t.Errorf("%d rows are left in the ledger", rows)
			}
		})
	}
}

func TestDeleteDropsTheSlotWithoutWaitingForKafka(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; CREATE PUBLICATION own FOR TABLE t`, func(spec *connectors.Spec) { spec.Source.Publication = "own" })
	p.source.exec(`SELECT pg_create_logical_replication_slot('headgate_someoneelses', 'pgoutput')`)
	p.site.kafka.inject(cut, everything)
	p.delete(client.DeleteTopics)
	awaitExactly(t, p.source.leftovers, "slot headgate_someoneelses", "publication own")
	p.await(connectors.Deleting, "Kafka")

	p.delete()
	if _, err := p.tenant.api.Resume(t.Context(), p.tenant.Name, p.name); client.StatusOf(err) != http.StatusConflict {
		t.Errorf("resuming a deleted connector: %v", err)
	}
	p.site.kafka.heal()
	p.awaitGone()
	awaitExactly(t, p.tenant.topicsInKafka)
}

func TestUnreachableSourceLeavesAVisiblePendingCleanup(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	second := specFor(p.source.url, "t")
	second.Name = "second"
	abandoned := p.tenant.connect(second)
	abandoned.await(connectors.Streaming)

	p.source.server.Stop()
	p.delete()
	p.await(connectors.Deleting, p.slot, "still on the source", "source=abandon")
	abandoned.delete(client.AbandonSource)
	abandoned.awaitGone()

	p.source.start()
	p.awaitGone()
	awaitExactly(t, p.source.leftovers, "slot "+abandoned.slot, "publication "+abandoned.slot)
}

func TestKeptTopicIsTakenUpAgainBehindATruncate(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1), (2)`)
	p.pause()
	p.source.exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`) // already gone is a success
	p.delete()
	p.awaitGone()
	awaitExactly(t, p.tenant.topicsInKafka, p.topic("t"))

	p.source.exec(`DELETE FROM t WHERE id = 1`)
	spec := specFor(p.source.url, "t")
	spec.Topics.Partitions = 2
	p.tenant.requireRefused(spec, "topics")
	p.connector = p.tenant.connect(specFor(p.source.url, "t"))
	p.await(connectors.Streaming)
	requireStory(t, p.records("t"), "r1 r2 t r2")
}

func TestRequestIsCarriedOutEvenIfItsSignalIsLost(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	// Nothing listens at the address of a listener that we have closed.
	nowhere := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	check(t, nowhere.Close())
	site.server.stop()
	site.startServer("HEADGATE_TEMPORAL_ADDRESS=" + nowhere.Addr().String())
	if status, answer := site.request(http.MethodGet, "/readyz", "", ""); status != http.StatusServiceUnavailable || !strings.Contains(answer, "Temporal") {
		t.Errorf("/readyz: %d %s", status, answer)
	}
	c := site.newTenant().connect(specFor(source.url, "t"))

	site.server.kill()
	site.startServer("HEADGATE_SCHEDULE_INTERVAL=1s")
	site.startWorker()
	c.await(connectors.Streaming)
}

func TestProvisioningGoesOnAfterTheServerIsKilled(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	blocker := source.begin(`INSERT INTO t VALUES (1)`)
	c := site.newTenant().connect(specFor(source.url, "t"))
	c.await(connectors.Retrying, "open transaction")
	site.server.kill()
	check(t, blocker.Commit(t.Context()))

	site.startServer()
	site.startWorker()
	c.await(connectors.Streaming)
	requireStory(t, c.records("t"), "r1")
}
