package postgres

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSlotWaitNamesItsBlockerAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	site.StartWorker()
	blocker := source.Begin(`SET application_name = 'nightly-import'; INSERT INTO t VALUES (1)`)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Retrying, fmt.Sprint("pid ", blocker.Conn().PgConn().PID()), "nightly-import")
	source.Exec(`SET lock_timeout = '1ms'; INSERT INTO t VALUES (2)`)

	c.Pause()
	harness.AwaitExactly(t, source.Leftovers, "publication "+c.Slot)
	c.Resume()
	c.Await(connectors.Retrying, "nightly-import")
	harness.Check(t, blocker.Commit(t.Context()))
	c.Await(connectors.Streaming)
	harness.RequireChanges(t, c.Records("t"), "r1 r2")
}

func TestPublicationIsCommittedBeforeTheSlotAndNeverRemade(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.AuditedSchema)
	load := source.StartWorkload(100)
	held := site.Kafka.Inject(harness.Hold, harness.RequestsOf(kmsg.EndTxn))
	spec := harness.SpecFor(source.URL, "t")
	spec.Snapshot.Mode = connectors.SnapshotNever
	c := site.NewTenant().CreateConnector(spec)
	held.AwaitHit(t)
	const identities = `SELECT p.oid || ' ' || s.restart_lsn FROM pg_publication p, pg_replication_slots s`
	before := harness.Query[string](source.Database, identities)

	// Pausing makes every step run again.
	site.Kafka.Heal()
	c.Pause()
	c.Resume()
	c.AwaitProvisioned()
	if after := harness.Query[string](source.Database, identities); after != before {
		t.Errorf("the publication and slot were %s and are %s", before, after)
	}
	load.Stop()
	// A slot older than its publication cannot decode the changes between the two.
	worker := site.StartWorker()
	source.AwaitConfirmed(c.Slot)
	c.Await(connectors.Streaming)
	worker.RequireUninterrupted(t)
}

func TestSlotNamesAreShortStableAndOurOwn(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	worker := site.StartWorker()
	tenant := site.Onboard(strings.Repeat("x", 31), tenants.Overrides{})
	var all []*harness.Connector
	for _, last := range []string{"a", "b"} {
		spec := harness.SpecFor(source.URL, "t")
		spec.Name = strings.Repeat("y", 39) + last
		all = append(all, tenant.CreateConnector(spec))
		all[len(all)-1].Await(connectors.Streaming)
	}

	worker.Terminate()
	site.Server.Terminate()
	source.Exec(`INSERT INTO t VALUES (1)`)
	site.StartServer()
	site.StartWorker()
	for _, c := range all {
		source.AwaitConfirmed(c.Status().Slot)
		harness.RequireChanges(t, c.Records("t"), "c1")
	}
	if slots := harness.Query[int](source.Database, `SELECT count(*) FROM pg_replication_slots`); slots != 2 {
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
			site := harness.NewSite(t)
			source := harness.NewSource(t, harness.SimpleTable)
			site.Kafka.Inject(harness.Hold, harness.AnyRequest)
			c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
			source.Exec(fmt.Sprintf(create, c.Slot))
			site.Kafka.Heal()
			c.Await(connectors.Blocked, kind, "did not make it")
			c.Delete()
			c.AwaitGone()
			harness.AwaitExactly(t, source.Leftovers, kind+" "+c.Slot)
		})
	}
}

func TestExhaustedServerIsReportedBySettingWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	neighbour := harness.NewPipeline(t, harness.SimpleTable)
	site := neighbour.Site
	source := harness.NewSource(t, harness.SimpleTable, "max_replication_slots=2", "max_wal_senders=2")
	tenant := site.Onboard("-full", tenants.Overrides{})
	spec := harness.SpecFor(source.URL, "t")

	held := site.Kafka.Inject(harness.Hold, harness.RequestsOf(kmsg.CreateTopics))
	c := tenant.CreateConnector(spec)
	held.AwaitHit(t)
	source.Exec(`SELECT pg_create_physical_replication_slot(name) FROM unnest('{one,two}'::text[]) name`)
	site.Kafka.Heal()
	c.Await(connectors.Blocked, "max_replication_slots")
	harness.RequireFailed(t, tenant.Preflight(spec), "slots")
	neighbour.Deliver(1)
	source.Exec(`SELECT pg_drop_replication_slot(name) FROM unnest('{one,two}'::text[]) name`)
	c.Await(connectors.Streaming)

	c.Pause()
	source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_replication`)
	var hogs []*pgconn.PgConn
	for range 2 {
		hogs = append(hogs, harness.Must(pgconn.Connect(t.Context(), source.URL+"?replication=database"))(t))
	}
	c.Resume()
	c.Await(connectors.Retrying, "max_wal_senders")
	harness.RequireFailed(t, tenant.Preflight(spec), "slots", "senders")
	neighbour.Deliver(2)
	for _, hog := range hogs {
		harness.Check(t, hog.Close(context.Background()))
	}
	c.Await(connectors.Streaming)
	harness.RequireChanges(t, neighbour.Records("t"), "c1 c2")
}

func TestWeNeverStayASynchronousStandby(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.Admin.Exec(`ALTER SYSTEM SET synchronous_standby_names = '*'`, `SELECT pg_reload_conf()`)
	p.Await(connectors.Blocked, "synchronous_standby_names")
	p.Source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_replication WHERE state <> 'startup'`)
	p.Source.Admin.Exec(`ALTER SYSTEM RESET synchronous_standby_names`, `SELECT pg_reload_conf()`)
	p.Await(connectors.Streaming)
}
