package postgres

import (
	"math"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

const readingRole = `CREATE ROLE cdc LOGIN REPLICATION PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc`

// asReader has a spec use readingRole's login, and the owner's publication cdc.
func asReader(s *harness.Source) func(*connectors.Spec) {
	return func(spec *connectors.Spec) {
		spec.Source.URL, spec.Source.Publication = s.Server.URL("cdc", "x", "app"), "cdc"
	}
}

func TestApplicationsCodeThatNeedsItsSearchPathStopsNothing(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE SCHEMA lib; SET search_path = public, lib;
		CREATE FUNCTION lib.inner_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
		CREATE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT inner_part($1)';
		CREATE SCHEMA audit; CREATE TABLE audit.ddl (tag text); ALTER DATABASE app SET search_path = public, audit, lib;
		CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ddl VALUES (tg_tag); END';
		CREATE TABLE t (id int PRIMARY KEY, v text, kin regclass DEFAULT 'public.t', doc text DEFAULT repeat('x', 3000));
		ALTER TABLE t ALTER doc SET STORAGE EXTERNAL`)
	// PostgreSQL 17 and later build no such index, unless the function is replaced afterwards.
	source.Exec(`CREATE OR REPLACE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
		CREATE INDEX ON t (outer_part(v))`,
		`CREATE OR REPLACE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE
			AS 'SELECT inner_part($1)'`, `INSERT INTO t VALUES (1, 'A')`)
	source.Admin.Exec(`CREATE EVENT TRIGGER noted ON ddl_command_end EXECUTE FUNCTION note_ddl()`)
	if found := source.Findings(0); found.Snapshot.Rows != 1 {
		t.Errorf("the copy was not estimated: %s", harness.ChecksNamed(found.Checks, "storage"))
	}

	s := harness.NewStandalone(t, source)
	s.CatchUp()
	source.Exec(`UPDATE t SET v = 'B'`, `CREATE TABLE u (id int PRIMARY KEY)`)
	s.CatchUp("--verify")
	harness.RequireValues(t, s.Records("t"), `"v":"A","kin":"public.t","doc":"xxx`, `"v":"B","kin":"public.t","doc":"xxx`)

	source.Exec(`CREATE OR REPLACE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql
		AS $$BEGIN IF tg_tag LIKE '%PUBLICATION' THEN RAISE 'frozen'; END IF; END$$`)
	failed := source.Findings(math.MaxInt64).Checks.Failed().String()
	if !harness.ContainsAll(failed, "event trigger", "frozen") {
		t.Errorf("got %q", failed)
	}
}

func TestRoleNeedsRightsToWhatIsReadAndToNothingElse(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE SCHEMA types; CREATE TYPE types.kind AS ENUM ('a');
		CREATE DOMAIN sort AS types.kind;
		CREATE TABLE t (id int, kind sort DEFAULT 'a', n int, doc text DEFAULT repeat('x', 3000), secret text,
			PRIMARY KEY (id, kind)); ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
		INSERT INTO t (id, secret) VALUES (1, 'hidden'); CREATE PUBLICATION cdc FOR TABLE t`)
	source.Admin.Exec(readingRole, `GRANT SELECT (id, kind, n) ON t TO cdc`)
	hiding := harness.WithTables(connectors.TableEntry{Name: "t", Choice: connectors.Choice{Exclude: []string{"secret"}}})
	failed := source.Findings(math.MaxInt64, asReader(source), hiding).Checks.Failed()
	if len(failed) != 2 || failed[0].Fix != `GRANT USAGE ON SCHEMA types TO "cdc";` ||
		failed[1].Fix != `GRANT SELECT ("doc") ON "public"."t" TO "cdc";` {
		t.Fatalf("got %s", failed)
	}
	source.Exec(failed[0].Fix, failed[1].Fix)
	if found := source.Findings(0, asReader(source), hiding); found.Snapshot.Rows != 1 {
		t.Errorf("the copy was not estimated: %s", found.Checks)
	}

	s := harness.NewStandalone(t, source, asReader(source), hiding)
	s.CatchUp()
	source.Exec(`UPDATE t SET n = 1`)
	s.CatchUp("--verify")
	harness.RequireValues(t, s.Records("t"), `"n":null,"doc":"xxx`, `"n":1,"doc":"xxx`)
}

func TestKeyThatRowsCanShareIsRefusedWhereThatLosesARow(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE,
		late int NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED, apart int NOT NULL, EXCLUDE (apart WITH =) DEFERRABLE,
		sound int NOT NULL UNIQUE, nullable int UNIQUE, partial int NOT NULL);
		CREATE UNIQUE INDEX ON t (partial) WHERE partial > 0; ALTER TABLE t REPLICA IDENTITY FULL`)
	for _, c := range []struct {
		key     string
		compact bool
		verdict connectors.Verdict
		words   string
	}{
		{"id", false, connectors.Fail, "t_pkey, which is DEFERRABLE"},
		{"late partial", false, connectors.Fail, "t_late_key, which is DEFERRABLE"},
		{"apart", false, connectors.Fail, "t_apart_excl, which is DEFERRABLE"},
		{"id sound", true, "", ""},
		{"nullable", false, connectors.Warn, "where nullable is null"},
		{"nullable", true, connectors.Fail, "SET NOT NULL"},
		{"partial", false, connectors.Warn, "Nothing keeps"},
		{"partial", true, connectors.Fail, "compacted"},
	} {
		found := harness.ChecksNamed(source.Findings(math.MaxInt64, func(spec *connectors.Spec) {
			spec.Tables[0].Key, spec.Topics.Compact = strings.Fields(c.key), c.compact
		}).Checks, "key")
		var verdict connectors.Verdict
		if len(found) > 0 {
			verdict = found[0].Status
		}
		if verdict != c.verdict || !strings.Contains(found.String(), c.words) {
			t.Errorf("%+v: got %s: %s", c, verdict, found)
		}
	}
}

func TestPreflightAdvisesWholeRowsForLargeValues(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE small (LIKE t INCLUDING ALL);
		INSERT INTO small VALUES (1, 'x');
		CREATE TABLE split (LIKE t INCLUDING ALL) PARTITION BY LIST (id); CREATE TABLE split0 PARTITION OF split DEFAULT;
		INSERT INTO t SELECT 1, string_agg(md5(g::text), '') FROM generate_series(1, 500) g; INSERT INTO split TABLE t`)
	advice := func() connectors.Checks {
		return harness.ChecksNamed(source.Findings(math.MaxInt64, harness.WithTableNames("public.*")).Checks, "large_values")
	}
	given := advice()
	if len(given) != 2 || !harness.ContainsAll(given.String(), "public.split0 REPLICA IDENTITY FULL",
		"public.t REPLICA IDENTITY FULL") {
		t.Fatalf("got %s", given)
	}
	source.Exec(given[0].Fix, given[1].Fix)
	if left := advice(); len(left) > 0 {
		t.Errorf("after the fixes: %s", left)
	}
}

func TestTableWithoutAKeyIsLeftOutOfAWildcardAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (1)`)
	if skipped := p.Status().Skipped; len(skipped) != 1 || skipped[0].Table != "public.keyless" {
		t.Fatalf("skipped %+v", skipped)
	}
	p.Tenant.RequireActivity(tenants.TableSkipped, "public.keyless")
	p.Site.KeepRunning(harness.CatchUpSchedule)

	// An open writer keeps the table from being published until its key is gone.
	p.Worker.Terminate()
	p.Source.Exec(`CREATE TABLE fickle (id int PRIMARY KEY)`)
	writer := p.Source.Begin(`INSERT INTO fickle VALUES (1)`)
	p.Worker = p.Site.StartWorker()
	p.Tenant.AwaitActivity(tenants.TableAdded, "public.fickle")
	harness.Must(writer.Exec(t.Context(),
		`ALTER TABLE fickle DROP CONSTRAINT fickle_pkey; CREATE TABLE later (id int PRIMARY KEY)`))(t)
	harness.Check(t, writer.Commit(t.Context()))

	p.Tenant.AwaitActivity(tenants.TableSkipped, "public.fickle", "REPLICA IDENTITY FULL")
	p.AwaitStatus(func(s connectors.Status) bool { return len(s.Topics) == 2 && len(s.Skipped) == 2 && s.Pending == "" })
	p.Source.Exec(`UPDATE fickle SET id = 2`, `UPDATE keyless SET id = 2`, `ALTER TABLE fickle ADD PRIMARY KEY (id)`)
	p.AwaitStatus(func(s connectors.Status) bool {
		return len(s.Topics) == 3 && s.Pending == "" && s.State == connectors.Streaming
	})
	harness.RequireChanges(t, p.SettledRecords("fickle"), "r2")
}

func TestRunSkipsANewTableWhoseTopicCannotBe(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable)
	s := harness.NewStandalone(t, source)
	// Kafka cannot tell a.b from a_b.
	s.Spec.Transforms = []connectors.Transform{
		{Route: &connectors.Rewrite{Regex: `(.*)\.public\.t_2`, Replacement: "$1.public_t"}},
	}
	s.CatchUp()
	source.Exec(`CREATE TABLE t_2 (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)`)
	if _, log := s.CatchUp(); !harness.ContainsAll(log, "table left out", "public.t_2") {
		t.Errorf("the log is %s", log)
	}
	harness.RequireChanges(t, s.Records("u"), "r1")
}
