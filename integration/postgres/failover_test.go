package postgres

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

func newStandby(s *harness.Source) *harness.Source {
	s.TB.Helper()
	server := harness.Must(s.Server.StartStandby(s.TB.Context(), s.TB.TempDir(), localstack.FreePort(), "standby"))(s.TB)
	s.TB.Cleanup(server.Crash)
	return &harness.Source{
		Database: &harness.Database{TB: s.TB, URL: server.URL("app", harness.SourcePassword, "app")},
		Admin:    &harness.Database{TB: s.TB, URL: server.SuperuserURL("app")}, Server: server,
	}
}

const documentTable = `CREATE TABLE t (id int PRIMARY KEY, n int, b text); ALTER TABLE t ALTER b SET STORAGE EXTERNAL;
	INSERT INTO t VALUES (1, 0, repeat('a', 9000))`

func TestStreamFollowsAFailoverWithSyncedSlotsAndSendsNothingThatWasLostInIt(t *testing.T) {
	t.Parallel()
	p := &harness.Pipeline{Site: harness.NewSite(t), Source: harness.NewestSource(t, documentTable)}
	old, standby := p.Source, newStandby(p.Source)
	standby.Admin.Exec(`ALTER SYSTEM SET sync_replication_slots = on`, `SELECT pg_reload_conf()`, fmt.Sprintf(
		`ALTER SYSTEM SET primary_conninfo = '%s'`, old.Server.SuperuserURL("postgres")), `SELECT pg_reload_conf()`)
	old.Admin.Exec(`ALTER SYSTEM SET synchronized_standby_slots = 'standby'`, `SELECT pg_reload_conf()`)
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.NewTenant().CreateConnector(harness.SpecFor(strings.Replace(old.URL, "@",
		fmt.Sprintf("@127.0.0.1:%d,", standby.Server.Port), 1), "t"))
	p.Await(connectors.Streaming)
	harness.Eventually(t, func() error {
		old.Admin.Exec(`SELECT pg_log_standby_snapshot()`)
		return harness.Unless(harness.Query[bool](standby.Admin,
			`SELECT count(*) = 1 FROM pg_replication_slots
				WHERE slot_name = $1 AND synced AND NOT temporary`, p.Slot), "the slot is not synced")
	})

	// The first update is looked up after the second, which the standby never gets.
	var second pgx.Tx
	p.RestartWorker(func() {
		old.Exec(`UPDATE t SET n = 1`)
		second = old.Begin(`LOCK t; UPDATE t SET b = repeat('b', 9000)`)
	})
	p.Await(connectors.Retrying, "waits to look up")
	standby.Server.Stop()
	harness.Check(t, second.Commit(t.Context()))
	p.Await(connectors.Retrying, "synchronized_standby_slots")
	old.Server.Crash()
	standby.Start()
	standby.Admin.Exec(`SELECT pg_promote()`)
	// A former primary that comes back is passed over.
	old.Start()
	p.Source = standby
	p.Deliver(2)
	standby.Server.Stop()
	p.Await(connectors.Retrying, "former primary")
	standby.Start()
	p.Deliver(3)
	harness.RequireValues(t, p.Records("t"), `"n":0,"b":"aaa`, `"n":1,"b":"aaa`, `"id":2`, `"id":3`)

	p.RestartWorker(func() {
		old.Server.Crash()
		startAsStandby(old)
	})
	old.Admin.Await(`SELECT count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1`, p.Slot)
}

func TestStandbyIsCopiedAndStreamedThroughItsRestartAndPromotion(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	primary := harness.NewestSource(t, documentTable+`; CREATE PUBLICATION own FOR TABLE t`)
	standby := newStandby(primary)
	p := &harness.Pipeline{Site: site, Source: standby, Worker: site.StartWorker()}
	owner := site.NewTenant()
	spec := harness.SpecFor(standby.URL, "t")
	_, err := owner.API.CreateConnector(t.Context(), owner.Name, spec)
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "standby")
	spec.Source.URL += "?target_session_attrs=standby"
	_, err = owner.API.CreateConnector(t.Context(), owner.Name, spec)
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "source.publication")

	spec.Source.Publication = "own"
	p.Connector = owner.CreateConnector(spec)
	p.Await(connectors.Retrying, "pg_log_standby_snapshot")
	p.AwaitStatus(func(s connectors.Status) bool {
		primary.Admin.Exec(`SELECT pg_log_standby_snapshot()`)
		return s.State == connectors.Streaming
	})
	deliver := func(sql string) {
		primary.Exec(sql)
		standby.Await(`SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots`,
			primary.CurrentLSN().String())
	}
	deliver(`UPDATE t SET n = 1`)
	standby.Server.Crash()
	standby.Start()
	deliver(`INSERT INTO t VALUES (2)`)
	p.Await(connectors.Streaming)
	p.Resnapshot()
	p.RequireVerified()
	standby.Admin.Exec(`SELECT pg_promote()`)
	p.Deliver(3)
	p.RestartWorker(func() { standby.Exec(`DELETE FROM t WHERE id = 2`) })
	records := p.SettledRecords("t")
	harness.RequireChanges(t, records, "r1 u1 c2 r1 r2 c3 d2 -2")
	standby.RequireTable("t", harness.Fold(t, records, false))
	p.Delete()
	p.AwaitGone()
	if harness.Query[int](standby.Admin, `SELECT count(*) FROM pg_replication_slots`) != 0 {
		t.Error("the slot is left")
	}
}

func TestDrainedConnectorGoesOnFromANewServerWithNoCopy(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE d (LIKE t INCLUDING ALL);
		INSERT INTO t VALUES (1), (2); INSERT INTO d VALUES (1)`
	p := harness.NewPipeline(t, schema)
	ctx, owner := t.Context(), p.Tenant.Name
	_, err := p.Tenant.API.Attach(ctx, owner, p.Name)
	harness.RequireProblem(t, err, http.StatusConflict, "not drained")
	p.Signal(connectors.PauseSnapshot, "")
	p.Snapshot(connectors.SnapshotRequest{Where: "false"})
	harness.Must(p.Tenant.API.Drain(ctx, owner, p.Name, connectors.DrainRequest{}))(t)
	p.Await(connectors.Streaming, "being drained")
	harness.Must(p.Tenant.API.Drain(ctx, owner, p.Name, connectors.DrainRequest{Cancel: true}))(t)
	p.Signal(connectors.ResumeSnapshot, "")
	p.AwaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Streaming && s.Reason == "" && s.Copy == nil
	})
	move := func(request connectors.DrainRequest, to *harness.Source) {
		harness.Must(p.Tenant.API.Drain(ctx, owner, p.Name, request))(t)
		if !p.Await(connectors.Paused, "drained").Drained {
			t.Error("the status does not say so")
		}
		harness.Eventually(t, func() error {
			return harness.Unless(len(p.Source.Leftovers()) == 0, "left: %q", p.Source.Leftovers())
		})
		p.Source = to
		harness.Check(t, p.Put(func(spec *connectors.Spec) { spec.Source.URL = to.URL }))
		harness.Must(p.Tenant.API.Attach(ctx, owner, p.Name))(t)
		p.Await(connectors.Streaming)
	}

	// The old server's log is the longer, and d has been written to in between.
	first := p.Source
	first.WriteWAL(40)
	first.Exec(`INSERT INTO t VALUES (3)`)
	move(connectors.DrainRequest{}, harness.NewestSource(t, `CREATE TABLE d (id int PRIMARY KEY, v text);
		CREATE TABLE t (LIKE d INCLUDING ALL);
		INSERT INTO t VALUES (3), (2), (1); INSERT INTO d VALUES (1, '')`))
	p.Tenant.AwaitActivity(tenants.TableChecked, "public.d is not as it was at the drain")
	p.Deliver(4)
	harness.RequireChanges(t, p.Records("t"), "r1 r2 c3 c4")
	harness.RequireChanges(t, p.Records("d"), "r1 u1")
	v := p.Verify(connectors.VerificationRequest{Tables: []string{"t"}})
	if v.State != connectors.Equal || v.Tables[0].Rows != 4 || v.Tables[0].Superseded != 0 {
		t.Errorf("the verification has found %+v", v)
	}

	move(connectors.DrainRequest{SkipChecksums: true}, first)
	p.Deliver(5)
	harness.RequireChanges(t, p.Records("t"), "r1 r2 c3 c4 c5")
	harness.RequireChanges(t, p.Records("d"), "r1 u1")
}
