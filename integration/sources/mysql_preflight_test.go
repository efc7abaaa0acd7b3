package sources

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
	"github.com/headgate-cdc/headgate/integration/harness"
)

const preflightTable = "CREATE TABLE t (id int PRIMARY KEY, email varchar(40) NOT NULL, note text);"

func runMySQLPreflight(t *testing.T, spec connectors.Spec, options source.PreflightOptions) source.Findings {
	t.Helper()
	spec = spec.WithDefaults()
	harness.Check(t, spec.Validate())
	if options.Room == 0 {
		options.Room = math.MaxInt64
	}
	found := harness.Must(preflight.Run(t.Context(), spec, new(net.Dialer).DialContext, options))(t)
	if !found.Reached {
		t.Fatalf("the preflight has not reached its end: %s", found.Checks.Failed())
	}
	return found
}

// mysqlFindings runs the preflight of a new connector.
func mysqlFindings(t *testing.T, spec connectors.Spec) source.Findings {
	t.Helper()
	return runMySQLPreflight(t, spec, source.PreflightOptions{TakesOver: spec.Source.TakesOver()})
}

// requireProblems checks the checks that have not passed, given like "fail:rights warn:key", and returns them.
func requireProblems(t *testing.T, checks connectors.Checks, want string) connectors.Checks {
	t.Helper()
	problems := slices.DeleteFunc(slices.Clone(checks), func(c connectors.Check) bool {
		return c.Status == connectors.Pass
	})
	var got []string
	for _, c := range problems {
		got = append(got, string(c.Status)+":"+c.Name)
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("got %q, want %q:%s", got, want, problems.Lines())
	}
	return problems
}

// requireFixesWork checks a spec's problems, runs the fix of each as SQL, and checks that none is left.
func requireFixesWork(t *testing.T, m *harness.MySQL, spec connectors.Spec, want string) {
	t.Helper()
	for _, problem := range requireProblems(t, mysqlFindings(t, spec).Checks, want) {
		m.For(t).Exec(strings.ReplaceAll(problem.Fix, "<columns>", "id"))
	}
	requireProblems(t, mysqlFindings(t, spec).Checks, "")
}

func requireSelected(t *testing.T, found source.Findings, want string) {
	t.Helper()
	var got []string
	for _, table := range found.Tables {
		got = append(got, table.Name.Name)
	}
	slices.Sort(got)
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("selected %q, want %q:%s", got, want, found.Checks.Lines())
	}
}

func TestMySQLPreflightListsEverySettingAtOnceAndItsFixesWork(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		flags := []string{
			"--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--binlog-row-metadata=MINIMAL",
			"--binlog-expire-logs-seconds=3600",
		}
		want := "fail:binlog_format fail:binlog_row_image fail:binlog_row_metadata"
		if !flavor.IsMariaDB() {
			flags = append(flags, "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF")
			want += " fail:gtid_mode"
		}
		m := harness.NewMySQL(t, flavor, preflightTable, flags...)
		requireFixesWork(t, m, m.Spec(), want+" warn:binlog_retention")

		for flag, want := range map[string]string{
			"--skip-log-bin":          "fail:log_bin",
			"--binlog-do-db=other":    "fail:binlog_filter",
			"--binlog-ignore-db=shop": "fail:binlog_filter",
			"--binlog-do-db=shop":     "warn:binlog_filter",
		} {
			m.Kill()
			m.Server.Flags = []string{flag}
			m.Start()
			requireProblems(t, mysqlFindings(t, m.Spec()).Checks, want)
		}
	})
}

func TestMySQLPreflightChecksAReplicaAndATakeover(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		m := harness.NewMySQL(t, flavor, preflightTable)
		replica := m.NewReplica("--log-slave-updates=OFF")
		requireProblems(t, mysqlFindings(t, replica.Spec()).Checks, "fail:log_replica_updates")
		replica.Promote()
		replica.Exec("INSERT INTO t VALUES (9, 'z', '')")
		requireProblems(t, mysqlFindings(t, replica.Spec()).Checks, "")
		foreign := replica.GTIDs()
		replica.Kill()

		takeOver := func(offset connectors.Offset, says string) {
			t.Helper()
			failed := mysqlFindings(t, m.Spec(func(s *connectors.Spec) { s.Source.Offset = &offset })).Checks.Failed()
			if got := failed.String(); (got == "") != (says == "") || !strings.Contains(got, says) {
				t.Errorf("for %+v, got %q, want %q", offset, got, says)
			}
		}
		early := m.GTIDs()
		takeOver(connectors.Offset{GTIDs: foreign}, "that this server lacks")
		takeOver(connectors.Offset{GTIDs: "nonsense"}, "not a set of GTIDs")
		m.Exec("INSERT INTO t VALUES (1, 'a', '')", "FLUSH BINARY LOGS")
		takeOver(connectors.Offset{GTIDs: early}, "")
		takeOver(connectors.Offset{File: "binlog.000001", Pos: 4}, "")
		takeOver(connectors.Offset{File: "binlog.000001", Pos: 1 << 30}, "beyond the end")

		// MariaDB keeps a file for a moment after its last commit.
		harness.Eventually(t, func() error {
			m.Exec("PURGE BINARY LOGS TO 'binlog.000002'")
			return harness.Unless(len(m.Query("SHOW BINARY LOGS")) == 1, "the first file is still there")
		})
		takeOver(connectors.Offset{GTIDs: early}, "has purged")
		takeOver(connectors.Offset{File: "binlog.000001", Pos: 4}, "has been purged")
		takeOver(connectors.Offset{GTIDs: m.GTIDs()}, "")
	})
}

func TestMySQLPreflightTriesEveryRight(t *testing.T) {
	t.Parallel()
	// The user and the role are named after the test's database.
	const replication = "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $user;"
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		defaultRole := "SET DEFAULT ROLE $role TO $user"
		if flavor.IsMariaDB() {
			defaultRole = "SET DEFAULT ROLE $role FOR $user"
		}
		for name, c := range map[string]struct{ grants, table, want string }{
			"none":             {"", "t", "fail:replication fail:replication fail:rights"},
			"only the table":   {replication + "GRANT SELECT ON t TO $user", "t", ""},
			"some columns":     {replication + "GRANT SELECT (id, email) ON t TO $user", "t", "fail:rights"},
			"columns and more": {replication + "GRANT SELECT (id), DELETE ON t TO $user", "t", "fail:rights"},
			"only to write":    {replication + "GRANT INSERT ON t TO $user", "t", "fail:rights"},
			"a wildcard":       {replication + "GRANT SELECT ON t TO $user", "*", "warn:rights"},
			"a parent": {
				replication + `CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
				GRANT SELECT ON child TO $user`, "child", unlessCascadesAreLogged(flavor, "fail:rights"),
			},
			"a role": {
				`CREATE ROLE $role; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $role;
				GRANT $role TO $user;` + defaultRole, "*", "",
			},
		} {
			t.Run(name, func(t *testing.T) {
				m := harness.SharedMySQL(t, flavor, preflightTable)
				named := strings.NewReplacer("$user", "`a@"+m.Database+"`", "$role", "reader_"+m.Database)
				m.Exec(named.Replace("CREATE USER $user IDENTIFIED BY 'secret';" + c.grants))
				spec := harness.SpecFor(m.Server.URL("a@"+m.Database, "secret", m.Database), c.table)
				spec.Cascades = connectors.RepairCascades
				requireFixesWork(t, m, spec, c.want)
			})
		}
	})
}

func unlessCascadesAreLogged(flavor harness.MySQLFlavor, problems string) string {
	if flavor == harness.MySQL9 {
		return ""
	}
	return problems
}

func TestMySQLPreflightChecksEachTable(t *testing.T) {
	t.Parallel()
	const (
		keyless = "ALTER TABLE t DROP PRIMARY KEY"
		child   = "CREATE TABLE p (id int PRIMARY KEY); ALTER TABLE t ADD p int, ADD FOREIGN KEY (p) REFERENCES p (id) "
	)
	choose := func(choice connectors.Choice) func(*connectors.Spec) {
		return func(s *connectors.Spec) { s.Tables[0].Choice = choice }
	}
	skipTruncates := func(s *connectors.Spec) { s.Truncates = connectors.SkipTruncates }
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		type testCase struct {
			change string
			edit   func(*connectors.Spec)
			want   string
			// says is in the first problem's text. If it is empty, the problems' fixes are SQL that must work.
			says string
		}
		cascades := unlessCascadesAreLogged(flavor, "fail:cascades")
		cases := map[string]testCase{
			"MyISAM":            {change: "ALTER TABLE t ENGINE=MyISAM", want: "fail:tables"},
			"no key":            {change: keyless, want: "warn:key"},
			"a unique key":      {change: keyless + ", ADD UNIQUE (email)"},
			"no key, truncates": {keyless, skipTruncates, "warn:key fail:columns", ""},
			"a shared key":      {"", choose(connectors.Choice{Key: []string{"email"}}), "warn:key", ""},
			"a nullable key": {
				"ALTER TABLE t ADD UNIQUE (note(9))", choose(connectors.Choice{Key: []string{"note"}}), "warn:key", "NOT NULL",
			},
			"no signal table": {"", func(s *connectors.Spec) { s.SignalTable = "signals" }, "fail:signalTable", ""},
			"a view":          {"RENAME TABLE t TO u; CREATE VIEW t AS SELECT * FROM u", nil, "fail:tables", "is a view"},
			"a misspelling":   {"RENAME TABLE t TO T", nil, "fail:tables", "Did you mean"},
			"a character set": {"ALTER TABLE t ADD c char(1) CHARACTER SET swe7", nil, "fail:tables", "swe7"},
			"a hidden key":    {"", choose(connectors.Choice{Exclude: []string{"id"}}), "fail:columns", "told apart"},
			"no such column":  {"", choose(connectors.Choice{Exclude: []string{"Email"}}), "fail:columns", `mean "email"`},
			"a filter":        {edit: choose(connectors.Choice{Where: "ID > 5 AND email LIKE 'a%'"})},
			"a wrong filter":  {"", choose(connectors.Choice{Where: "total > 5"}), "fail:where", "total"},
			"a subquery":      {"", choose(connectors.Choice{Where: "id IN (SELECT 1)"}), "fail:where", "row filter"},
			"a restriction":   {change: child + "ON DELETE RESTRICT"},
			"a cascade":       {child + "ON DELETE CASCADE", nil, cascades, "cascades: repair"},
			"set null":        {child + "ON UPDATE SET NULL", nil, cascades, "cascades: repair"},
			"a repaired cascade": {
				change: child + "ON DELETE CASCADE",
				edit:   func(s *connectors.Spec) { s.Tables[0].Cascades = connectors.RepairCascades },
			},
		}
		if flavor.IsMariaDB() {
			cases["versioned"] = testCase{change: "ALTER TABLE t ADD SYSTEM VERSIONING", want: "fail:tables"}
		}
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				m := harness.SharedMySQL(t, flavor, preflightTable+c.change)
				spec := harness.SpecFor(m.URL, "t")
				if c.edit != nil {
					c.edit(&spec)
				}
				if c.says == "" {
					// Of two problems with one cause, only the first has SQL for its fix.
					if problems := requireProblems(t, mysqlFindings(t, spec).Checks, c.want); len(problems) > 0 {
						m.Exec(strings.ReplaceAll(problems[0].Fix, "<columns>", "id"))
						requireProblems(t, mysqlFindings(t, spec).Checks, "")
					}
					return
				}
				problems := requireProblems(t, mysqlFindings(t, spec).Checks, c.want)
				if c.want != "" && !strings.Contains(problems.String(), c.says) {
					t.Errorf("got %q, want %q", problems, c.says)
				}
			})
		}
	})
}

func TestMySQLWildcardAndBrowsePassOverShadowTables(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		m := harness.SharedMySQL(t, flavor, preflightTable+`
			CREATE TABLE _t_gho LIKE t; CREATE TABLE _mine_old LIKE t; CREATE VIEW v AS SELECT 1;
			CREATE TABLE old (id int PRIMARY KEY) ENGINE=MyISAM;
			CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)`)
		spec := harness.SpecFor(m.URL, "*", "_mine_old")
		spec.ExcludeTables = []string{"child"}
		found := mysqlFindings(t, spec)
		requireSelected(t, found, "_mine_old t")
		requireProblems(t, found.Checks, "warn:tables warn:tables")
		if got := fmt.Sprint(found.Tables[0].Columns, found.Tables[0].Keyed); got != "map[email:0 id:0 note:0] true" {
			t.Errorf("got %s", got)
		}

		request := connectors.CatalogRequest{Source: spec.Source, ColumnsOf: []string{m.Database + ".t"}}
		catalog := harness.Must(
			preflight.Browse(t.Context(), request, new(net.Dialer).DialContext, source.PreflightOptions{}))(t)
		requireProblems(t, catalog.Checks, "")
		for i, want := range []struct{ table, problems string }{
			{"child [id] []", unlessCascadesAreLogged(flavor, "warn:cascades")},
			{"old [id] []", "fail:tables"},
			{"t [id] [id email note]", ""},
		} {
			table := catalog.Tables[i]
			var columns []string
			for _, column := range table.Columns {
				columns = append(columns, column.Name)
			}
			if got := fmt.Sprint(table.Name, " ", table.Key, columns); got != m.Database+"."+want.table {
				t.Errorf("got %s, want %s", got, want.table)
			}
			requireProblems(t, table.Checks, want.problems)
		}
	})
}

func TestMySQLDiscoveryRevealsNoRenamedTable(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE t (id int PRIMARY KEY);
		CREATE TABLE users (id int PRIMARY KEY, name text, ssn text);
		CREATE TABLE secrets (id int PRIMARY KEY, pin text, card text)`
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		for name, c := range map[string]struct{ change, selected, failed string }{
			"a new table":       {"CREATE TABLE later LIKE secrets", "later t users", ""},
			"a renamed column":  {"ALTER TABLE users RENAME COLUMN ssn TO tax_id", "t users", ""},
			"a hiding table":    {"RENAME TABLE users TO people", "t", "tables"},
			"with its column":   {"ALTER TABLE users RENAME COLUMN ssn TO tax_id, RENAME TO people", "t", "tables"},
			"an excluded table": {"RENAME TABLE secrets TO plain", "t users", ""},
			"a swapped one": {
				"CREATE TABLE fresh LIKE secrets; RENAME TABLE secrets TO plain, fresh TO secrets", "t users", "",
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				m := harness.SharedMySQL(t, flavor, schema)
				spec := m.Spec(harness.WithTables(harness.Excluding("users", "ssn"), connectors.TableEntry{Name: "*"}))
				spec.ExcludeTables = []string{"secrets"}
				spec = spec.WithDefaults()
				saved := mysqlFindings(t, spec)
				router := provision.Router{Naming: connectors.Naming{Spec: spec}}
				routes := router.Route(saved.Tables, &saved.Checks)
				requireProblems(t, saved.Checks, "")

				// The time of a table's creation is in whole seconds.
				m.Await("SELECT max(CREATE_TIME) < now() - INTERVAL 1 SECOND FROM information_schema.TABLES "+
					"WHERE TABLE_SCHEMA = ?", m.Database)
				m.Exec(c.change)
				found := runMySQLPreflight(t, spec,
					source.PreflightOptions{Running: true, Routes: routes, Excluded: saved.Excluded})
				requireSelected(t, found, c.selected)
				harness.RequireFailed(t, found.Checks.Report(), strings.Fields(c.failed)...)
			})
		}
	})
}

func TestMySQLPreflightEstimatesASnapshotThatMayNotFit(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		// Each row has 128 random bytes in hex, which cannot be compressed to less than that.
		m := harness.SharedMySQL(t, flavor, preflightTable+`
			INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
			SELECT a.i * 100 + b.i, '', concat(sha2(rand(), 512), sha2(rand(), 512)) FROM n a, n b; ANALYZE TABLE t`)
		for name, c := range map[string]struct {
			choice                    connectors.Choice
			rows, leastEach, mostEach int64
		}{
			"whole":          {connectors.Choice{}, 10_000, 128, 200},
			"without a text": {connectors.Choice{Exclude: []string{"note"}}, 10_000, 7, 20},
			"the first rows": {connectors.Choice{Where: "id < 1000"}, 1000, 128, 200},
		} {
			spec := m.Spec(harness.WithTables(connectors.TableEntry{Name: "t", Choice: c.choice}))
			found := runMySQLPreflight(t, spec, source.PreflightOptions{Room: 1})
			requireProblems(t, found.Checks, "")
			got := found.Snapshot
			each := int64(got.Bytes) / max(got.Rows, 1)
			// The planner takes a range to be about twice its size.
			if got.Rows < c.rows/2 || got.Rows > 3*c.rows || each < c.leastEach || each > c.mostEach {
				t.Errorf("%s: estimated %d rows of %d bytes", name, got.Rows, each)
			}
		}
	})
}
