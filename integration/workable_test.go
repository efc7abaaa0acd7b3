package integration

import (
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/tenants"
)

const readingRole = `CREATE ROLE cdc LOGIN REPLICATION PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc`

// asReader has a spec use readingRole's login, and the owner's publication cdc.
func (s *sourceServer) asReader(spec *connectors.Spec) {
	spec.Source.URL, spec.Source.Publication = s.server.URL("cdc", "x", "app"), "cdc"
}

// findings runs the preflight of a new connector that has so much room for its first copy.
func (s *sourceServer) findings(room tenants.Size, edit ...func(*connectors.Spec)) pgdb.Findings {
	s.tb.Helper()
	spec := specFor(s.url, "t")
	for _, f := range edit {
		f(&spec)
	}
	return must(pgdb.Preflight(s.tb.Context(), spec.WithDefaults(), new(net.Dialer).DialContext, pgdb.PreflightOptions{Room: room}))(s.tb)
}

func checksNamed(checks connectors.Checks, name string) connectors.Checks {
	return slices.DeleteFunc(slices.Clone(checks), func(c connectors.Check) bool { return c.Name != name || c.Status == connectors.Pass })
}

func TestApplicationsCodeThatNeedsItsSearchPathStopsNothing(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE SCHEMA lib; SET search_path = public, lib;
		CREATE FUNCTION lib.inner_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
		CREATE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT inner_part($1)';
		CREATE SCHEMA audit; CREATE TABLE audit.ddl (tag text); ALTER DATABASE app SET search_path = public, audit, lib;
		CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ddl VALUES (tg_tag); END';
		CREATE TABLE t (id int PRIMARY KEY, v text, kin regclass DEFAULT 'public.t', doc text DEFAULT repeat('x', 3000)); ALTER TABLE t ALTER doc SET STORAGE EXTERNAL`)
	// PostgreSQL 17 and later build no such index, unless the function is replaced afterwards.
	source.exec(`CREATE OR REPLACE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)'; CREATE INDEX ON t (outer_part(v))`,
		`CREATE OR REPLACE FUNCTION lib.outer_part(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT inner_part($1)'`, `INSERT INTO t VALUES (1, 'A')`)
	source.admin.exec(`CREATE EVENT TRIGGER noted ON ddl_command_end EXECUTE FUNCTION note_ddl()`)
	if found := source.findings(0); found.Copy.Rows != 1 {
		t.Errorf("the copy was not estimated: %s", checksNamed(found.Checks, "storage"))
	}

	s := newSolo(t, source)
	s.catchUp()
	source.exec(`UPDATE t SET v = 'B'`, `CREATE TABLE u (id int PRIMARY KEY)`)
	s.catchUp("--verify")
	requireValues(t, s.records("t"), `"v":"A","kin":"public.t","doc":"xxx`, `"v":"B","kin":"public.t","doc":"xxx`)

	source.exec(`CREATE OR REPLACE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN IF tg_tag LIKE '%PUBLICATION' THEN RAISE 'frozen'; END IF; END$$`)
	if failed := source.findings(math.MaxInt64).Checks.Failed().String(); !containsAll(failed, "event trigger", "frozen") {
		t.Errorf("got %q", failed)
	}
}

func TestRoleNeedsRightsToWhatIsReadAndToNothingElse(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE SCHEMA types; CREATE TYPE types.kind AS ENUM ('a'); CREATE DOMAIN sort AS types.kind;
		CREATE TABLE t (id int, kind sort DEFAULT 'a', n int, doc text DEFAULT repeat('x', 3000), secret text, PRIMARY KEY (id, kind)); ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
		INSERT INTO t (id, secret) VALUES (1, 'hidden'); CREATE PUBLICATION cdc FOR TABLE t`)
	source.admin.exec(readingRole, `GRANT SELECT (id, kind, n) ON t TO cdc`)
	hiding := tables(connectors.TableEntry{Name: "t", Choice: connectors.Choice{Exclude: []string{"secret"}}})
	failed := source.findings(math.MaxInt64, source.asReader, hiding).Checks.Failed()
	if len(failed) != 2 || failed[0].Fix != `GRANT USAGE ON SCHEMA types TO "cdc";` || failed[1].Fix != `GRANT SELECT ("doc") ON "public"."t" TO "cdc";` {
		t.Fatalf("got %s", failed)
	}
	source.exec(failed[0].Fix, failed[1].Fix)
	if found := source.findings(0, source.asReader, hiding); found.Copy.Rows != 1 {
		t.Errorf("the copy was not estimated: %s", found.Checks)
	}

	s := newSolo(t, source, source.asReader, hiding)
	s.catchUp()
	source.exec(`UPDATE t SET n = 1`)
	s.catchUp("--verify")
	requireValues(t, s.records("t"), `"n":null,"doc":"xxx`, `"n":1,"doc":"xxx`)
}

func TestKeyThatRowsCanShareIsRefusedWhereThatLosesARow(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, late int NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED, apart int NOT NULL, EXCLUDE (apart WITH =) DEFERRABLE,
		sound int NOT NULL UNIQUE, nullable int UNIQUE, partial int NOT NULL); CREATE UNIQUE INDEX ON t (partial) WHERE partial > 0; ALTER TABLE t REPLICA IDENTITY FULL`)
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
		found := checksNamed(source.findings(math.MaxInt64, func(spec *connectors.Spec) {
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
	source := newSource(t, simpleTable+`; CREATE TABLE small (LIKE t INCLUDING ALL); INSERT INTO small VALUES (1, 'x');
		CREATE TABLE split (LIKE t INCLUDING ALL) PARTITION BY LIST (id); CREATE TABLE split0 PARTITION OF split DEFAULT;
		INSERT INTO t SELECT 1, string_agg(md5(g::text), '') FROM generate_series(1, 500) g; INSERT INTO split TABLE t`)
	advice := func() connectors.Checks {
		return checksNamed(source.findings(math.MaxInt64, named("public.*")).Checks, "large_values")
	}
	given := advice()
	if len(given) != 2 || !containsAll(given.String(), "public.split0 REPLICA IDENTITY FULL", "public.t REPLICA IDENTITY FULL") {
		t.Fatalf("got %s", given)
	}
	source.exec(given[0].Fix, given[1].Fix)
	if left := advice(); len(left) > 0 {
		t.Errorf("after the fixes: %s", left)
	}
}

func TestTableWithoutAKeyIsLeftOutOfAWildcardAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (1)`)
	if skipped := p.status().Skipped; len(skipped) != 1 || skipped[0].Table != "public.keyless" {
		t.Fatalf("skipped %+v", skipped)
	}
	p.tenant.requireTold(tenants.TableSkipped, "public.keyless")
	p.site.keepRunning(catchUp)

	// An open writer keeps the table from being published until its key is gone.
	p.worker.stop()
	p.source.exec(`CREATE TABLE fickle (id int PRIMARY KEY)`)
	writer := p.source.begin(`INSERT INTO fickle VALUES (1)`)
	p.worker = p.site.startWorker()
	p.tenant.awaitTold(tenants.TableAdded, "public.fickle")
	must(writer.Exec(t.Context(), `ALTER TABLE fickle DROP CONSTRAINT fickle_pkey; CREATE TABLE later (id int PRIMARY KEY)`))(t)
	check(t, writer.Commit(t.Context()))

	p.tenant.awaitTold(tenants.TableSkipped, "public.fickle", "REPLICA IDENTITY FULL")
	p.awaitStatus(func(s connectors.Status) bool { return len(s.Topics) == 2 && len(s.Skipped) == 2 && s.Pending == "" })
	p.source.exec(`UPDATE fickle SET id = 2`, `UPDATE keyless SET id = 2`, `ALTER TABLE fickle ADD PRIMARY KEY (id)`)
	p.awaitStatus(func(s connectors.Status) bool {
		return len(s.Topics) == 3 && s.Pending == "" && s.State == connectors.Streaming
	})
	requireStory(t, p.settled("fickle"), "r2")
}

func TestRunSkipsANewTableWhoseTopicCannotBe(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable)
	s := newSolo(t, source)
	// Kafka cannot tell a.b from a_b.
	s.spec.Transforms = []connectors.Transform{{Route: &connectors.Rewrite{Regex: `(.*)\.public\.t_2`, Replacement: "$1.public_t"}}}
	s.catchUp()
	source.exec(`CREATE TABLE t_2 (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)`)
	if _, log := s.catchUp(); !containsAll(log, "table left out", "public.t_2") {
		t.Errorf("the log is %s", log)
	}
	requireStory(t, s.records("u"), "r1")
}
