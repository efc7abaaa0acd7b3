package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSlotWaitNamesItsBlockerAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	site.startWorker()
	blocker := source.begin(`SET application_name = 'nightly-import'; INSERT INTO t VALUES (1)`)
	c := site.newTenant().connect(specFor(source.url, "t"))
	c.await(connectors.Retrying, fmt.Sprint("pid ", blocker.Conn().PgConn().PID()), "nightly-import")
	source.exec(`SET lock_timeout = '1ms'; INSERT INTO t VALUES (2)`)

	c.pause()
	awaitExactly(t, source.leftovers, "publication "+c.slot)
	c.resume()
	c.await(connectors.Retrying, "nightly-import")
	check(t, blocker.Commit(t.Context()))
	c.await(connectors.Streaming)
	requireStory(t, c.records("t"), "r1 r2")
}

func TestPublicationIsCommittedBeforeTheSlotAndNeverRemade(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, ledgerSchema)
	load := source.startWorkload(100)
	held := site.kafka.inject(hold, requestsOf(kmsg.EndTxn))
	spec := specFor(source.url, "t")
	spec.Snapshot.Mode = connectors.SnapshotNever
	c := site.newTenant().connect(spec)
	held.awaitHit(t)
	const identities = `SELECT p.oid || ' ' || s.restart_lsn FROM pg_publication p, pg_replication_slots s`
	before := query[string](source.database, identities)

	// Pausing makes every step run again.
	site.kafka.heal()
	c.pause()
	c.resume()
	c.awaitProvisioned()
	if after := query[string](source.database, identities); after != before {
		t.Errorf("the publication and slot were %s and are %s", before, after)
	}
	load.stop()
	// A slot older than its publication cannot decode the changes between the two.
	worker := site.startWorker()
	source.awaitConfirmed(c.slot)
	c.await(connectors.Streaming)
	worker.requireUninterrupted(t)
}

func TestSlotNamesAreShortStableAndOurOwn(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable)
	worker := site.startWorker()
	tenant := site.onboard(strings.Repeat("x", 31), tenants.Overrides{})
	var all []*connector
	for _, last := range []string{"a", "b"} {
		spec := specFor(source.url, "t")
		spec.Name = strings.Repeat("y", 39) + last
		all = append(all, tenant.connect(spec))
		all[len(all)-1].await(connectors.Streaming)
	}

	worker.stop()
	site.server.stop()
	source.exec(`INSERT INTO t VALUES (1)`)
	site.startServer()
	site.startWorker()
	for _, c := range all {
		source.awaitConfirmed(c.status().Slot)
		requireStory(t, c.records("t"), "c1")
	}
	if slots := query[int](source.database, `SELECT count(*) FROM pg_replication_slots`); slots != 2 {
		t.Errorf("%d slots, want 2", slots)
	}
}

func TestSomethingWithOurNameIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	for kind, create := range map[string]string{
		"slot":        `SELECT pg_create_logical_replication_slot('%s', 'pgoutput')`,
		"publication": `CREATE PUBLICATION %s`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			site, source := newSite(t), newSource(t, simpleTable)
			site.kafka.inject(hold, everything)
			c := site.newTenant().connect(specFor(source.url, "t"))
			source.exec(fmt.Sprintf(create, c.slot))
			site.kafka.heal()
			c.await(connectors.Blocked, kind, "did not make it")
			c.delete()
			c.awaitGone()
			awaitExactly(t, source.leftovers, kind+" "+c.slot)
		})
	}
}

func TestExhaustedServerIsReportedBySettingWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	neighbour := newPipeline(t, simpleTable)
	site, source := neighbour.site, newSource(t, simpleTable, "max_replication_slots=2", "max_wal_senders=2")
	tenant, spec := site.onboard("-full", tenants.Overrides{}), specFor(source.url, "t")

	held := site.kafka.inject(hold, requestsOf(kmsg.CreateTopics))
	c := tenant.connect(spec)
	held.awaitHit(t)
	source.exec(`SELECT pg_create_physical_replication_slot(name) FROM unnest('{one,two}'::text[]) name`)
	site.kafka.heal()
	c.await(connectors.Blocked, "max_replication_slots")
	requireFailed(t, tenant.check(spec), "slots")
	neighbour.deliver(1)
	source.exec(`SELECT pg_drop_replication_slot(name) FROM unnest('{one,two}'::text[]) name`)
	c.await(connectors.Streaming)

	c.pause()
	source.admin.await(`SELECT count(*) = 0 FROM pg_stat_replication`)
	var hogs []*pgconn.PgConn
	for range 2 {
		hogs = append(hogs, must(pgconn.Connect(t.Context(), source.url+"?replication=database"))(t))
	}
	c.resume()
	c.await(connectors.Retrying, "max_wal_senders")
	requireFailed(t, tenant.check(spec), "slots", "senders")
	neighbour.deliver(2)
	for _, hog := range hogs {
		check(t, hog.Close(context.Background()))
	}
	c.await(connectors.Streaming)
	requireStory(t, neighbour.records("t"), "c1 c2")
}

func TestWeNeverStayASynchronousStandby(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.source.admin.exec(`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`)
	p.await(connectors.Blocked, "synchronous_standby_names")
	p.source.admin.await(`SELECT count(*) = 0 FROM pg_stat_replication WHERE state <> 'startup'`)
	p.source.admin.exec(`ALTER SYSTEM RESET synchronous_standby_names`, `SELECT pg_reload_conf()`)
	p.await(connectors.Streaming)
}
