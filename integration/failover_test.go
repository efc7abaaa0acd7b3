package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *sourceServer) newStandby() *sourceServer {
	s.tb.Helper()
	server := must(s.server.StartStandby(s.tb.Context(), s.tb.TempDir(), localstack.FreePort(), "standby"))(s.tb)
	s.tb.Cleanup(server.Crash)
	return &sourceServer{&database{s.tb, server.URL("app", sourcePassword, "app")}, &database{s.tb, server.SuperuserURL("app")}, server}
}

const documentTable = `CREATE TABLE t (id int PRIMARY KEY, n int, b text); ALTER TABLE t ALTER b SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, repeat('a', 9000))`

func TestStreamFollowsAFailoverWithSyncedSlotsAndSendsNothingThatWasLostInIt(t *testing.T) {
	t.Parallel()
	p := &pipeline{site: newSite(t), source: newestSource(t, documentTable)}
	old, standby := p.source, p.source.newStandby()
	standby.admin.exec(`ALTER SYSTEM SET sync_replication_slots = on`, `SELECT pg_reload_conf()`, fmt.Sprintf(
		`ALTER SYSTEM SET primary_conninfo = '%s'`, old.server.SuperuserURL("postgres")), `SELECT pg_reload_conf()`)
	old.admin.exec(`ALTER SYSTEM SET synchronized_standby_slots = 'standby'`, `SELECT pg_reload_conf()`)
	p.worker = p.site.startWorker()
	p.connector = p.site.newTenant().connect(specFor(strings.Replace(old.url, "@", fmt.Sprintf("@127.0.0.1:%d,", standby.server.Port), 1), "t"))
	p.await(connectors.Streaming)
	eventually(t, func() error {
		old.admin.exec(`SELECT pg_log_standby_snapshot()`)
		return unless(query[bool](standby.admin, `SELECT count(*) = 1 FROM pg_replication_slots WHERE slot_name = $1 AND synced AND NOT temporary`, p.slot), "the slot is not synced")
	})

	// The first update is looked up after the second, which the standby never gets.
	var second pgx.Tx
	p.restartWorker(func() {
		old.exec(`UPDATE t SET n = 1`)
		second = old.begin(`LOCK t; UPDATE t SET b = repeat('b', 9000)`)
	})
	p.await(connectors.Retrying, "waits to look up")
	standby.server.Stop()
	check(t, second.Commit(t.Context()))
	p.await(connectors.Retrying, "synchronized_standby_slots")
	old.server.Crash()
	standby.start()
	standby.admin.exec(`SELECT pg_promote()`)
	// A former primary that comes back is passed over.
	old.start()
	p.source = standby
	p.deliver(2)
	standby.server.Stop()
	p.await(connectors.Retrying, "former primary")
	standby.start()
	p.deliver(3)
	requireValues(t, p.records("t"), `"n":0,"b":"aaa`, `"n":1,"b":"aaa`, `"id":2`, `"id":3`)

	p.restartWorker(func() {
		old.server.Crash()
		old.startAsStandby()
	})
	old.admin.await(`SELECT count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1`, p.slot)
}

func TestStandbyIsCopiedAndStreamedThroughItsRestartAndPromotion(t *testing.T) {
	t.Parallel()
	site, primary := newSite(t), newestSource(t, documentTable+`; CREATE PUBLICATION own FOR TABLE t`)
	standby := primary.newStandby()
	p := &pipeline{site: site, source: standby, worker: site.startWorker()}
	owner, spec := site.newTenant(), specFor(standby.url, "t")
	_, err := owner.api.CreateConnector(t.Context(), owner.Name, spec)
	requireProblem(t, err, http.StatusUnprocessableEntity, "standby")
	spec.Source.URL += "?target_session_attrs=standby"
	_, err = owner.api.CreateConnector(t.Context(), owner.Name, spec)
	requireProblem(t, err, http.StatusUnprocessableEntity, "source.publication")

	spec.Source.Publication = "own"
	p.connector = owner.connect(spec)
	p.await(connectors.Retrying, "pg_log_standby_snapshot")
	p.awaitStatus(func(s connectors.Status) bool {
		primary.admin.exec(`SELECT pg_log_standby_snapshot()`)
		return s.State == connectors.Streaming
	})
	deliver := func(sql string) {
		primary.exec(sql)
		standby.await(`SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots`, primary.currentLSN().String())
	}
	deliver(`UPDATE t SET n = 1`)
	standby.server.Crash()
	standby.start()
	deliver(`INSERT INTO t VALUES (2)`)
	p.await(connectors.Streaming)
	p.copyAnew()
	p.requireVerified()
	standby.admin.exec(`SELECT pg_promote()`)
	p.deliver(3)
	p.restartWorker(func() { standby.exec(`DELETE FROM t WHERE id = 2`) })
	records := p.settled("t")
	requireStory(t, records, "r1 u1 c2 r1 r2 c3 d2 -2")
	standby.requireTable("t", fold(t, records, false))
	p.delete()
	if p.awaitGone(); query[int](standby.admin, `SELECT count(*) FROM pg_replication_slots`) != 0 {
		t.Error("the slot is left")
	}
}

func TestDrainedConnectorGoesOnFromANewServerWithNoCopy(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE d (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1), (2); INSERT INTO d VALUES (1)`
	p := newPipeline(t, schema)
	ctx, owner := t.Context(), p.tenant.Name
	_, err := p.tenant.api.Attach(ctx, owner, p.name)
	requireProblem(t, err, http.StatusConflict, "not drained")
	p.signal(connectors.PauseSnapshot, "")
	p.snapshot(connectors.SnapshotRequest{Where: "false"})
	must(p.tenant.api.Drain(ctx, owner, p.name, connectors.DrainRequest{}))(t)
	p.await(connectors.Streaming, "being drained")
	must(p.tenant.api.Drain(ctx, owner, p.name, connectors.DrainRequest{Cancel: true}))(t)
	p.signal(connectors.ResumeSnapshot, "")
	p.awaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Streaming && s.Reason == "" && s.Copy == nil
	})
	move := func(request connectors.DrainRequest, to *sourceServer) {
		must(p.tenant.api.Drain(ctx, owner, p.name, request))(t)
		if !p.await(connectors.Paused, "drained").Drained {
			t.Error("the status does not say so")
		}
		eventually(t, func() error { return unless(len(p.source.leftovers()) == 0, "left: %q", p.source.leftovers()) })
		p.source = to
		check(t, p.put(func(spec *connectors.Spec) { spec.Source.URL = to.url }))
		must(p.tenant.api.Attach(ctx, owner, p.name))(t)
		p.await(connectors.Streaming)
	}

	// The old server's log is the longer, and d has been written to in between.
	first := p.source
	first.writeWAL(40)
	first.exec(`INSERT INTO t VALUES (3)`)
	move(connectors.DrainRequest{}, newestSource(t, `CREATE TABLE d (id int PRIMARY KEY, v text); CREATE TABLE t (LIKE d INCLUDING ALL);
		INSERT INTO t VALUES (3), (2), (1); INSERT INTO d VALUES (1, '')`))
	p.tenant.awaitTold(tenants.TableChecked, "public.d is not as it was at the drain")
	p.deliver(4)
	requireStory(t, p.records("t"), "r1 r2 c3 c4")
	requireStory(t, p.records("d"), "r1 u1")
	if v := p.verify(connectors.VerificationRequest{Tables: []string{"t"}}); v.State != connectors.Equal || v.Tables[0].Rows != 4 || v.Tables[0].Superseded != 0 {
		t.Errorf("the verification has found %+v", v)
	}

	move(connectors.DrainRequest{SkipChecksums: true}, first)
	p.deliver(5)
	requireStory(t, p.records("t"), "r1 r2 c3 c4 c5")
	requireStory(t, p.records("d"), "r1 u1")
}
