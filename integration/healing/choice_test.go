package healing

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

const (
	usersSchema = `CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL UNIQUE, name text, card text, note text,
		region int);
		ALTER TABLE users REPLICA IDENTITY FULL;
		INSERT INTO users VALUES (1, 'hidden-1', 'Ann-hidden', 'hidden', 'hidden', 1), (2, 'hidden-2', NULL, NULL, NULL, 2)`
	hidden = "hidden"
)

var hidingUsers = connectors.Choice{
	Exclude: []string{"note"},
	Mask:    map[string]connectors.Mask{"email": connectors.Hash, "name": "truncate:3", "card": connectors.Redact},
}

func requireNothingHidden(tb testing.TB, records []harness.Record) {
	tb.Helper()
	for _, r := range records {
		if strings.Contains(fmt.Sprint(r.Key, r.Value, r.Headers), hidden) {
			tb.Fatalf("this record leaks: %s %s %s", r.Key, r.Value, r.Headers)
		}
	}
}

func TestMasksFiltersAndOwnKeysHoldInEveryPartOfARecord(t *testing.T) {
	t.Parallel()
	choice := hidingUsers
	choice.Key, choice.Where = []string{"email"}, "region = 1"
	s := harness.NewStandalone(t, harness.NewestSource(t,
		usersSchema+`; CREATE TABLE t (id int PRIMARY KEY, a int, b text); INSERT INTO t VALUES (1, 2, 'hidden')`),
		harness.WithTables(connectors.TableEntry{Name: "users", Choice: choice, Partitions: 3},
			connectors.TableEntry{Name: "t", Choice: connectors.Choice{Columns: []string{"id", "a"}}}))
	s.CatchUp()
	copied := s.Records("users")
	harness.RequireValues(t, copied, `"name":"Ann","card":"***","region":1}`)

	// Rows enter and leave the filter, and one changes its key.
	s.Source.Exec(`UPDATE users SET id = 7 WHERE id = 1`, `UPDATE users SET region = 1 WHERE id = 2`,
		`UPDATE users SET email = 'hidden-3' WHERE id = 2`,
		`UPDATE users SET region = 2 WHERE id = 7`, `INSERT INTO users (id, email, region) VALUES (9, 'hidden-9', 2)`,
		`ALTER TABLE t ADD c text; UPDATE t SET c = 'hidden'`)
	s.CatchUp()
	s.CatchUp("--recopy", "--verify")
	records := s.Records("users")
	requireNothingHidden(t, slices.Concat(records, s.Records("t")))
	ops := ""
	for _, r := range records {
		if r.Key == copied[0].Key {
			ops += r.Op
		}
	}
	rows := harness.Fold(t, records, false)
	if ops != "rud-" || len(rows) != 1 || string(rows[0]["id"]) != "2" || string(rows[0]["card"]) != "null" {
		t.Errorf("the first key has had %q, and the topic adds up to %s", ops, rows)
	}
	harness.RequireValues(t, s.Records("t"), `{"id":1,"a":2}`, `{"id":1,"a":2}`, `{"id":1,"a":2}`)
}

func TestHiddenColumnStaysHiddenThroughRenames(t *testing.T) {
	t.Parallel()
	for name, statements := range map[string][]string{
		"renamed":         {`RENAME email TO mail`, `RENAME note TO remark`, `RENAME card TO pan`},
		"renamed twice":   {`RENAME note TO a`, `RENAME a TO b`, `RENAME card TO a`},
		"names swapped":   {`RENAME card TO x`, `RENAME region TO card`, `RENAME x TO region`},
		"renamed, gone":   {`RENAME note TO remark`, `RENAME card TO pan`, `DROP remark`, `DROP pan`},
		"name used again": {`RENAME region TO x`, `DROP x`, `RENAME note TO remark`, `DROP remark, ADD remark text`},
		"made anew":       {`DROP note`, `ADD note text`, `ALTER note SET DEFAULT 'hidden'`},
		"neighbours gone": {`DROP name`, `RENAME note TO name`, `DROP card`, `RENAME name TO other`, `DROP other`},
		"table gone": {
			`RENAME note TO remark`, `DROP name`, `RENAME card TO pan`,
			`RENAME TO doomed; DROP TABLE doomed; CREATE TABLE users (id int)`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewStandalone(t, harness.NewSource(t, usersSchema),
				harness.WithTables(connectors.TableEntry{Name: "users", Choice: hidingUsers}))
			s.CatchUp()
			// The stream meets each shape only after the catalog has moved on.
			for _, statement := range statements {
				s.Source.Exec(`ALTER TABLE users `+statement, `UPDATE users SET id = id`)
			}
			if name == "made anew" {
				s.Source.Exec(`INSERT INTO users (id, email) VALUES (3, 'hidden-3')`)
			}
			_, _, _ = s.Try("--until-caught-up")
			_, _, _ = s.Try("--until-caught-up", "--recopy")
			records := s.Records("users")
			requireNothingHidden(t, records)
			if harness.Count(records, "u") < 6 {
				t.Errorf("only %d updates", harness.Count(records, "u"))
			}
		})
	}
}

func TestHiddenColumnStaysHiddenThroughANewSpecAndAGap(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, usersSchema),
		harness.WithTables(connectors.TableEntry{Name: "users", Choice: hidingUsers}), harness.RecopyOnGap)
	s.CatchUp()
	for _, old := range []string{"a", "b"} {
		s.Source.Exec(fmt.Sprintf(`ALTER TABLE users RENAME card TO %s; ALTER TABLE users ADD card text;
			UPDATE users SET card = 'hidden'`, old))
		s.CatchUp()
	}
	s.Spec.Tables[0].Exclude = []string{"note", "region"}
	s.CatchUp()
	s.Source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
	s.Source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	s.CatchUp()
	records := s.Records("users")
	requireNothingHidden(t, records)
	harness.RequireValues(t, records[len(records)-3:], `"op":"t"`, `"a":"***","b":"***","card":"***"}`,
		`"a":null,"b":"***","card":"***"}`)
}

func TestWildcardShowsNothingThatAnotherEntryHides(t *testing.T) {
	t.Parallel()
	redacted := connectors.Choice{Mask: map[string]connectors.Mask{"v": connectors.Redact}}
	s := harness.NewStandalone(t, harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
		CREATE TABLE t1 PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'hidden');
		CREATE TABLE a_pii (a int PRIMARY KEY, b int, v text); INSERT INTO a_pii VALUES (1, 1, 'hidden');
		CREATE TABLE tame (c int PRIMARY KEY, d int, e int, v text)`),
		harness.WithTables(connectors.TableEntry{Name: "t", Choice: redacted},
			connectors.TableEntry{Name: "*_pii", Choice: redacted}, connectors.TableEntry{Name: "*"}), harness.RecopyOnGap)
	s.Args = []string{"--state-dir", t.TempDir()}
	requireHidden := func(words ...string) {
		t.Helper()
		stdout, log, _ := s.Try("--until-caught-up")
		requireNothingHidden(t, harness.Printed(t, stdout))
		if !harness.ContainsAll(stdout+log, words...) {
			t.Fatalf("want %q in\n%s%s", words, stdout, log)
		}
	}
	requireHidden(`"v":"***"`)
	s.Source.Exec(`ALTER TABLE t DETACH PARTITION t1; CREATE TABLE t_new (LIKE t INCLUDING ALL);
		INSERT INTO t_new VALUES (2, 'hidden')`)
	requireHidden("public.t1 has the columns of public.t", "public.t_new has the columns of")
	s.Source.Exec(`DROP TABLE t; ALTER TABLE t_new RENAME TO t`)
	requireHidden(`{"id":2,"v":"***"}`)
	s.Source.Exec(`ALTER TABLE tame RENAME TO b_pii; INSERT INTO b_pii VALUES (3, 3, 3, 'hidden')`)
	requireHidden(`"e":3,"v":"***"}`)
	s.Source.Exec(`ALTER TABLE a_pii RENAME TO a_old; UPDATE a_old SET b = 2`)
	requireHidden(`"b":2,"v":"***"}`)
	s.Spec.Messages = true
	requireHidden("Part of public.a_old has so far been hidden")

	s.Spec.Tables = []connectors.TableEntry{
		{Name: "t", Choice: redacted}, {Name: "t*"}, {Name: "*_secret", Choice: redacted},
	}
	s.Source.Exec(`CREATE TABLE x_secret (k int PRIMARY KEY, v text)`)
	requireHidden()
	s.Source.Exec(`CREATE TABLE top_secret (m int PRIMARY KEY, n int, v text);
		INSERT INTO top_secret VALUES (1, 1, 'hidden')`)
	requireHidden("selected by both")
}

func TestChoiceThatWouldLeakOrBreakWritesIsRefused(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewestSource(t, usersSchema+`; ALTER TABLE users REPLICA IDENTITY DEFAULT`)
	tenant := site.NewTenant()
	redact := func(column string) map[string]connectors.Mask {
		return map[string]connectors.Mask{column: connectors.Redact}
	}
	for _, c := range []struct {
		choice       connectors.Choice
		check, words string
	}{
		{connectors.Choice{Mask: redact("emial")}, "columns", `Did you mean "email"?`},
		{connectors.Choice{Exclude: []string{"Note"}}, "columns", `no column "Note"`},
		{connectors.Choice{Columns: []string{"name"}}, "columns", `"id" is in the key`},
		{connectors.Choice{Mask: redact("id")}, "columns", `"id" is in the key`},
		{connectors.Choice{Key: []string{"email"}}, "key", "REPLICA IDENTITY FULL"},
		{connectors.Choice{Where: "region = 1"}, "where", "UPDATE and DELETE fail"},
		{connectors.Choice{Where: "id > random()"}, "where", "refuses the row filter"},
		{connectors.Choice{Where: "nothing > 1"}, "where", "does not exist"},
	} {
		spec := harness.SpecFor(source.URL)
		spec.Tables = []connectors.TableEntry{{Name: "users", Choice: c.choice}}
		if failed := harness.RequireFailed(t, tenant.Preflight(spec), c.check); !strings.Contains(failed.String(), c.words) {
			t.Errorf("%+v: got %s, want %q", c.choice, failed, c.words)
		}
	}

	spec := harness.SpecFor(source.URL, "users")
	spec.Tables = append(spec.Tables, connectors.TableEntry{Name: "public.*", Choice: hidingUsers})
	harness.RequireFailed(t, tenant.Preflight(spec), "tables")
	spec.Tables = []connectors.TableEntry{{Name: "users", Choice: connectors.Choice{Where: "true); DROP TABLE users; --"}}}
	_, err := tenant.API.CreateConnector(t.Context(), tenant.Name, spec)
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "tables[0].where")
	source.Exec(`UPDATE users SET region = 3`)
	source.AwaitNoLeftovers()
}
