package integration

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func (t *tenant) check(spec connectors.Spec) connectors.Report {
	t.tb.Helper()
	return must(t.api.CheckConnector(t.tb.Context(), t.Name, spec))(t.tb).Report
}

// requireFailed checks that exactly the named checks failed, and returns them.
func requireFailed(tb testing.TB, report connectors.Report, names ...string) connectors.Checks {
	tb.Helper()
	failed := report.Checks.Failed()
	var got []string
	for _, c := range failed {
		got = append(got, c.Name)
	}
	if !slices.Equal(got, names) || report.OK != (len(names) == 0) {
		tb.Fatalf("failed %q, want %q: %+v", got, names, failed)
	}
	return failed
}

// requireRefused checks that making the connector is a 422 with those failed checks, and that nothing is left of it.
func (t *tenant) requireRefused(spec connectors.Spec, names ...string) connectors.Checks {
	t.tb.Helper()
	_, err := t.api.CreateConnector(t.tb.Context(), t.Name, spec)
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || problem.Status != http.StatusUnprocessableEntity {
		t.tb.Fatalf("got %v, want a 422", err)
	}
	if _, err := t.api.Connector(t.tb.Context(), t.Name, spec.Name); client.StatusOf(err) != http.StatusNotFound {
		t.tb.Errorf("the refused connector can be read (%v)", err)
	}
	return requireFailed(t.tb, connectors.Report{Checks: problem.Checks}, names...)
}

func TestPreflightListsEveryProblemAtOnceAndItsFixesWork(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE SCHEMA "Sa les"; CREATE TABLE "Sa les"."x""; DROP TABLE t; --" (id int PRIMARY KEY); CREATE TABLE t (a int);
		CREATE TABLE secured (id int PRIMARY KEY); ALTER TABLE secured ENABLE ROW LEVEL SECURITY`)
	source.admin.exec(`CREATE ROLE cdc LOGIN PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc`, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	source.server.Stop()
	usual := source.server.Settings
	source.server.Settings = append(slices.Clone(usual), "wal_level=replica", "max_replication_slots=1", "synchronous_commit=local")
	source.start()

	tenant := newSite(t).newTenant()
	spec := specFor(source.server.URL("cdc", "x", "app"), `"Sa les".*`, "T", "secured", "public.securd")
	failed := tenant.requireRefused(spec,
		"wal_level", "slots", "replication", "synchronous_standby_names", "tables", "row_security", "replica_identity", "rights", "rights", "publication")
	if fix := failed[4].Fix; !strings.Contains(fix, "Did you mean public.secured?") {
		t.Errorf("for a misspelt table: %s", fix)
	}

	for _, c := range failed {
		if c.Name != "tables" {
			source.admin.exec(strings.Split(strings.ReplaceAll(c.Fix, "<your standbys, by name>", ""), "; SELECT")[0])
		}
	}
	source.server.Stop()
	source.server.Settings = usual
	source.start()
	spec.Tables, spec.Source.Publication = spec.Tables[:3], "headgate"
	requireFailed(t, tenant.check(spec))

	tenant.site.startWorker()
	c := tenant.connect(spec)
	c.await(connectors.Streaming)
	source.exec(`INSERT INTO secured VALUES (1)`)
	source.awaitConfirmed(c.slot)
	requireStory(t, c.records("secured"), "c1")
}

func TestPreflightRefusesWhatWouldBreakTheApplicationsWrites(t *testing.T) {
	t.Parallel()
	source := newSource(t, `
		CREATE TABLE keyless (a int);
		CREATE TABLE deferred (a int PRIMARY KEY DEFERRABLE);
		CREATE TABLE nothing (a int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE beside (a int PRIMARY KEY, b int NOT NULL DEFAULT 0 UNIQUE); ALTER TABLE beside REPLICA IDENTITY USING INDEX beside_b_key;
		CREATE TABLE split (a int) PARTITION BY LIST (a); ALTER TABLE split REPLICA IDENTITY FULL; CREATE TABLE split0 PARTITION OF split DEFAULT;
		CREATE TABLE leafy (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE leafy0 PARTITION OF leafy DEFAULT; ALTER TABLE leafy0 REPLICA IDENTITY NOTHING;
		CREATE TABLE parent (a int PRIMARY KEY); CREATE TABLE child () INHERITS (parent); INSERT INTO child VALUES (1)`)
	site := newSite(t)
	tenant := site.newTenant()
	for _, table := range []string{"keyless", "deferred", "nothing", "beside", "split", "leafy", "child"} {
		tenant.requireRefused(specFor(source.url, table), "replica_identity")
		source.exec(`INSERT INTO `+table+` VALUES (1)`, `UPDATE `+table+` SET a = 2`)
	}
	if publications := query[int](source.database, `SELECT count(*) FROM pg_publication`); publications > 0 {
		t.Error("a refused connector left a publication")
	}

	if query[int](source.database, `SELECT current_setting('server_version_num')::int`) >= 180000 {
		source.exec(`CREATE TABLE computed (a int PRIMARY KEY, b int GENERATED ALWAYS AS (a) STORED) PARTITION BY LIST (a);
			CREATE TABLE computed0 PARTITION OF computed DEFAULT; ALTER TABLE computed0 REPLICA IDENTITY FULL`)
		tenant.requireRefused(specFor(source.url, "computed"), "replica_identity")
	}

	tenant.connect(specFor(source.url, "parent")).awaitProvisioned()
	source.exec(`UPDATE child SET a = 3`, `DELETE FROM parent`, `UPDATE keyless SET a = 3`)
}

func TestTableThatLosesItsKeyAfterThePreflightIsNotPublished(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	site.kafka.inject(hold, everything)
	c := site.newTenant().connect(specFor(source.url, "t"))
	source.exec(`ALTER TABLE t DROP CONSTRAINT t_pkey`)
	site.kafka.heal()
	c.await(connectors.Blocked, "REPLICA IDENTITY")
	source.exec(`UPDATE t SET v = 'still works'`, `ALTER TABLE t ADD PRIMARY KEY (id)`)
	c.awaitProvisioned()
}

func TestOwnersPublicationIsCheckedAndObeyed(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE TABLE t (id int PRIMARY KEY, v text, private text); INSERT INTO t VALUES (1, 'a', 's'), (20, 'b', 's');
		CREATE TABLE whole (id int PRIMARY KEY, v text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE PUBLICATION empty; CREATE PUBLICATION inserts FOR TABLE t WITH (publish = 'insert')`)
	site := newSite(t)
	tenant := site.newTenant()
	with := func(publication, table string) connectors.Spec {
		spec := specFor(source.url, table)
		spec.Source.Publication = publication
		return spec
	}
	for _, publication := range []string{"missing", "empty", "inserts"} {
		source.exec(tenant.requireRefused(with(publication, "t"), "publication")[0].Fix)
		requireFailed(t, tenant.check(with(publication, "t")))
	}
	if query[int](source.database, `SELECT current_setting('server_version_num')::int`) < 150000 {
		return // no row filters or column lists
	}

	source.exec(`CREATE PUBLICATION filtered FOR TABLE t WHERE (v <> ''); CREATE PUBLICATION listed FOR TABLE whole (id)`)
	source.exec(tenant.requireRefused(with("filtered", "t"), "publication")[0].Fix, tenant.requireRefused(with("listed", "whole"), "publication")[0].Fix)

	source.exec(`CREATE PUBLICATION "Owner's ""own""" FOR TABLE t (id, v) WHERE (id < 10), whole`)
	site.startWorker()
	c := tenant.connect(with(`Owner's "own"`, "t"))
	c.await(connectors.Streaming)
	source.exec(`INSERT INTO t VALUES (2, 'c', 's'), (21, 'd', 's'); INSERT INTO whole VALUES (1)`)
	source.awaitConfirmed(c.slot)
	source.requireTable(`(SELECT id, v FROM t WHERE id < 10)`, fold(t, c.records("t"), true))
}

func TestPreflightExplainsAFailedConnection(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable)
	tenant := newSite(t).newTenant()
	for url, words := range map[string][]string{
		source.server.URL("app", "wrong-password", "app"):    {"connection", "password in source.url"},
		source.server.URL("app", sourcePassword, "misspelt"): {"connection", "database's name in source.url"},
		source.url + "?sslmode=require":                      {"tls", "ssl = on"},
	} {
		if failed := tenant.requireRefused(specFor(url, "t"), words[0]); !containsAll(failed.String(), words[1]) || strings.Contains(failed.String(), "wrong-password") {
			t.Errorf("got %s", failed)
		}
	}

	guarded := newSite(t, "HEADGATE_ALLOW_NETWORKS=").newTenant()
	if failed := guarded.requireRefused(specFor(strings.Replace(source.url, "127.0.0.1", "localhost", 1), "t"), "connection"); !containsAll(failed.String(), "not at a public address") {
		t.Errorf("got %s", failed)
	}

	source.server.Stop()
	if failed := tenant.requireRefused(specFor(source.url, "t"), "connection"); !containsAll(failed.String(), "refuses connections") {
		t.Errorf("got %s", failed)
	}
}

func TestConnectorMustFitItsTenantsLimits(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable+`; CREATE TABLE u (id int PRIMARY KEY)`)
	tenant := newSite(t).onboard("", tenants.Overrides{MaxConnectors: new(1), MaxPartitions: new(4)})
	spec := specFor(source.url, "public.*", "u")
	spec.Tables[1].Partitions = 4
	tenant.requireRefused(spec, "limits")
	spec.Tables[1].Partitions = 3
	if topics := tenant.connect(spec).topics; topics[0].Partitions != 1 || topics[1].Partitions != 3 {
		t.Errorf("got %+v", topics)
	}
	spec.Name = "second"
	tenant.requireRefused(spec, "limits", "limits")
}
