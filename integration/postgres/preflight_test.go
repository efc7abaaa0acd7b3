package postgres

import (
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestPreflightListsEveryProblemAtOnceAndItsFixesWork(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t,
		`CREATE SCHEMA "Sa les"; CREATE TABLE "Sa les"."x""; DROP TABLE t; --" (id int PRIMARY KEY); CREATE TABLE t (a int);
		CREATE TABLE secured (id int PRIMARY KEY); ALTER TABLE secured ENABLE ROW LEVEL SECURITY`)
	source.Admin.Exec(`CREATE ROLE cdc LOGIN PASSWORD 'x';
		GRANT CONNECT ON DATABASE app TO cdc`, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	source.Server.Stop()
	usual := source.Server.Settings
	source.Server.Settings = append(slices.Clone(usual), "wal_level=replica", "max_replication_slots=1",
		"synchronous_commit=local")
	source.Start()

	tenant := harness.NewSite(t).NewTenant()
	spec := harness.SpecFor(source.Server.URL("cdc", "x", "app"), `"Sa les".*`, "T", "secured", "public.securd")
	failed := tenant.RequireRefused(spec,
		"wal_level", "slots", "replication", "synchronous_standby_names", "tables", "row_security", "replica_identity",
		"rights", "rights", "publication")
	if fix := failed[4].Fix; !strings.Contains(fix, "Did you mean public.secured?") {
		t.Errorf("for a misspelt table: %s", fix)
	}

	for _, c := range failed {
		if c.Name != "tables" {
			source.Admin.Exec(strings.Split(strings.ReplaceAll(c.Fix, "<your standbys, by name>", ""), "; SELECT")[0])
		}
	}
	source.Server.Stop()
	source.Server.Settings = usual
	source.Start()
	spec.Tables, spec.Source.Publication = spec.Tables[:3], "headgate"
	harness.RequireFailed(t, tenant.Preflight(spec))

	tenant.Site.StartWorker()
	c := tenant.CreateConnector(spec)
	c.Await(connectors.Streaming)
	source.Exec(`INSERT INTO secured VALUES (1)`)
	source.AwaitConfirmed(c.Slot)
	harness.RequireChanges(t, c.Records("secured"), "c1")
}

func TestPreflightRefusesWhatWouldBreakTheApplicationsWrites(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `
		CREATE TABLE keyless (a int);
		CREATE TABLE deferred (a int PRIMARY KEY DEFERRABLE);
		CREATE TABLE nothing (a int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE beside (a int PRIMARY KEY, b int NOT NULL DEFAULT 0 UNIQUE);
		ALTER TABLE beside REPLICA IDENTITY USING INDEX beside_b_key;
		CREATE TABLE split (a int) PARTITION BY LIST (a); ALTER TABLE split REPLICA IDENTITY FULL;
		CREATE TABLE split0 PARTITION OF split DEFAULT;
		CREATE TABLE leafy (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE leafy0 PARTITION OF leafy DEFAULT;
		ALTER TABLE leafy0 REPLICA IDENTITY NOTHING;
		CREATE TABLE parent (a int PRIMARY KEY); CREATE TABLE child () INHERITS (parent); INSERT INTO child VALUES (1)`)
	site := harness.NewSite(t)
	tenant := site.NewTenant()
	for _, table := range []string{"keyless", "deferred", "nothing", "beside", "split", "leafy", "child"} {
		tenant.RequireRefused(harness.SpecFor(source.URL, table), "replica_identity")
		source.Exec(`INSERT INTO `+table+` VALUES (1)`, `UPDATE `+table+` SET a = 2`)
	}
	if publications := harness.Query[int](source.Database, `SELECT count(*) FROM pg_publication`); publications > 0 {
		t.Error("a refused connector left a publication")
	}

	if harness.Query[int](source.Database, `SELECT current_setting('server_version_num')::int`) >= 180000 {
		source.Exec(`CREATE TABLE computed (a int PRIMARY KEY, b int GENERATED ALWAYS AS (a) STORED) PARTITION BY LIST (a);
			CREATE TABLE computed0 PARTITION OF computed DEFAULT; ALTER TABLE computed0 REPLICA IDENTITY FULL`)
		tenant.RequireRefused(harness.SpecFor(source.URL, "computed"), "replica_identity")
	}

	tenant.CreateConnector(harness.SpecFor(source.URL, "parent")).AwaitProvisioned()
	source.Exec(`UPDATE child SET a = 3`, `DELETE FROM parent`, `UPDATE keyless SET a = 3`)
}

func TestTableThatLosesItsKeyAfterThePreflightIsNotPublished(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	site.Kafka.Inject(harness.Hold, harness.AnyRequest)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	source.Exec(`ALTER TABLE t DROP CONSTRAINT t_pkey`)
	site.Kafka.Heal()
	c.Await(connectors.Blocked, "REPLICA IDENTITY")
	source.Exec(`UPDATE t SET v = 'still works'`, `ALTER TABLE t ADD PRIMARY KEY (id)`)
	c.AwaitProvisioned()
}

func TestOwnersPublicationIsCheckedAndObeyed(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, v text, private text);
		INSERT INTO t VALUES (1, 'a', 's'), (20, 'b', 's');
		CREATE TABLE whole (id int PRIMARY KEY, v text); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE PUBLICATION empty; CREATE PUBLICATION inserts FOR TABLE t WITH (publish = 'insert')`)
	site := harness.NewSite(t)
	tenant := site.NewTenant()
	with := func(publication, table string) connectors.Spec {
		spec := harness.SpecFor(source.URL, table)
		spec.Source.Publication = publication
		return spec
	}
	for _, publication := range []string{"missing", "empty", "inserts"} {
		source.Exec(tenant.RequireRefused(with(publication, "t"), "publication")[0].Fix)
		harness.RequireFailed(t, tenant.Preflight(with(publication, "t")))
	}
	if harness.Query[int](source.Database, `SELECT current_setting('server_version_num')::int`) < 150000 {
		return // no row filters or column lists
	}

	source.Exec(`CREATE PUBLICATION filtered FOR TABLE t WHERE (v <> ''); CREATE PUBLICATION listed FOR TABLE whole (id)`)
	source.Exec(tenant.RequireRefused(with("filtered", "t"), "publication")[0].Fix,
		tenant.RequireRefused(with("listed", "whole"), "publication")[0].Fix)

	source.Exec(`CREATE PUBLICATION "Owner's ""own""" FOR TABLE t (id, v) WHERE (id < 10), whole`)
	site.StartWorker()
	c := tenant.CreateConnector(with(`Owner's "own"`, "t"))
	c.Await(connectors.Streaming)
	source.Exec(`INSERT INTO t VALUES (2, 'c', 's'), (21, 'd', 's'); INSERT INTO whole VALUES (1)`)
	source.AwaitConfirmed(c.Slot)
	source.RequireTable(`(SELECT id, v FROM t WHERE id < 10)`, harness.Fold(t, c.Records("t"), true))
}

func TestPreflightExplainsAFailedConnection(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable)
	tenant := harness.NewSite(t).NewTenant()
	for url, words := range map[string][]string{
		source.Server.URL("app", "wrong-password", "app"):            {"connection", "password in source.url"},
		source.Server.URL("app", harness.SourcePassword, "misspelt"): {"connection", "database's name in source.url"},
		source.URL + "?sslmode=require":                              {"tls", "ssl = on"},
	} {
		failed := tenant.RequireRefused(harness.SpecFor(url, "t"), words[0])
		if !harness.ContainsAll(failed.String(), words[1]) || strings.Contains(failed.String(), "wrong-password") {
			t.Errorf("got %s", failed)
		}
	}

	guarded := harness.NewSite(t, "HEADGATE_ALLOW_NETWORKS=").NewTenant()
	failed := guarded.RequireRefused(harness.SpecFor(strings.Replace(source.URL, "127.0.0.1", "localhost", 1), "t"),
		"connection")
	if !harness.ContainsAll(failed.String(), "not at a public address") {
		t.Errorf("got %s", failed)
	}

	source.Server.Stop()
	failed = tenant.RequireRefused(harness.SpecFor(source.URL, "t"), "connection")
	if !harness.ContainsAll(failed.String(), "refuses connections") {
		t.Errorf("got %s", failed)
	}
}

func TestConnectorMustFitItsTenantsLimits(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE u (id int PRIMARY KEY)`)
	tenant := harness.NewSite(t).Onboard("", tenants.Overrides{MaxConnectors: new(1), MaxPartitions: new(4)})
	spec := harness.SpecFor(source.URL, "public.*", "u")
	spec.Tables[1].Partitions = 4
	tenant.RequireRefused(spec, "limits")
	spec.Tables[1].Partitions = 3
	if topics := tenant.CreateConnector(spec).Topics; topics[0].Partitions != 1 || topics[1].Partitions != 3 {
		t.Errorf("got %+v", topics)
	}
	spec.Name = "second"
	tenant.RequireRefused(spec, "limits", "limits")
}
