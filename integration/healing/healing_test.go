package healing

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// silentCase is a table t, statements that are run between two looks at the catalog, and the records that follow by
// default.
type silentCase struct {
	schema, statements string
	// summary is sorted. vanished counts the rows whose deletion is asked about.
	summary  string
	vanished int
	// waits is part of the reason for which the table needs a copy under onGap: wait, or empty if it needs none.
	waits string
}

func silentCases() []silentCase {
	const (
		plain = `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, n int, m mood);
			INSERT INTO t VALUES (1, 1, 'ok'), (11, 0, NULL)`
		split = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
			CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 1), (11, 1);
			CREATE TABLE t2 (LIKE t INCLUDING ALL); INSERT INTO t2 VALUES (21, 1)`
		attach = `ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (20) TO (30)`
		added  = `"w" was added with a value`
	)
	return []silentCase{
		{plain, `ALTER TABLE t ADD w int NOT NULL DEFAULT 7`, ``, 0, added},
		{plain, `ALTER TABLE t ADD w int DEFAULT 7|INSERT INTO t VALUES (2)`, `c2`, 0, added},
		{plain, `ALTER TABLE t ADD w serial`, `u1 u11`, 0, added},
		{plain, `ALTER TABLE t ADD w int DEFAULT 7|VACUUM FULL t`, `u1 u11`, 0, added},
		{plain, `ALTER TABLE t ALTER n TYPE bigint`, ``, 0, `"n" was retyped`},
		{plain, `ALTER TABLE t ALTER id TYPE bigint`, ``, 0, `"id" was retyped`},
		{plain, `ALTER TABLE t ALTER n TYPE int USING n * 100`, `u1`, 0, `"n" was retyped or rewritten`},
		{plain, `ALTER TABLE t ALTER id TYPE int USING id * 100`, `r100 r1100`, 2, `"id" was retyped or rewritten`},
		{plain, `ALTER TABLE t DROP n, ADD n int`, `u1 u11`, 0, `now stands for another column`},
		{plain, `ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'`, `u1`, 0, `type of the column "m"`},
		{
			plain, `DROP TABLE t|CREATE TABLE t (id int PRIMARY KEY, n int)|INSERT INTO t VALUES (5), (11)`, `r5 u11`, 1,
			`made anew`,
		},
		{plain, `CREATE TABLE next (LIKE t INCLUDING ALL); INSERT INTO next TABLE t|ALTER TABLE t RENAME TO old;
			ALTER TABLE next RENAME TO t`, ``, 0, `made anew`},
		{
			plain, `VACUUM FULL t|CLUSTER t USING t_pkey|ALTER TYPE mood ADD VALUE 'new'|ALTER TABLE t REPLICA IDENTITY FULL`,
			``, 0, ``,
		},
		{plain, `TRUNCATE t|INSERT INTO t VALUES (2)`, `c2 t`, 0, ``},

		// What is done and undone, or hidden by the next statement.
		{plain, `ALTER TABLE t SET UNLOGGED|UPDATE t SET n = 5 WHERE id = 1; INSERT INTO t VALUES (2);
			DELETE FROM t WHERE id = 11|ALTER TABLE t SET LOGGED`, `r2 u1`, 1, `unlogged`},
		{plain, `ALTER TABLE t SET UNLOGGED|ALTER TABLE t SET LOGGED`, ``, 0, ``},
		{
			plain, `TRUNCATE t; INSERT INTO t VALUES (2, 2); ALTER TABLE t ALTER n TYPE int USING n * 100`, `c2 t u2`, 0,
			`"n" was retyped or rewritten`,
		},
		{
			plain, `TRUNCATE t; ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (2); ALTER TABLE t SET LOGGED`, `r2 t`, 0,
			`truncated`,
		},
		{
			plain + `; CREATE TABLE parent (LIKE t) PARTITION BY RANGE (id)`,
			`ALTER TABLE parent ATTACH PARTITION t DEFAULT|INSERT INTO t VALUES (2)|ALTER TABLE parent DETACH PARTITION t`, `r2`,
			0, `a partition for a while`,
		},
		{
			plain, `ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'|INSERT INTO t
				VALUES (2, 2, 'fine')|ALTER TYPE mood RENAME VALUE 'fine' TO 'ok'`, `c2 u2`, 0, `altered for a while`,
		},
		{
			plain + `; ALTER TABLE t REPLICA IDENTITY FULL`,
			`ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 9); DELETE FROM t WHERE n = 9;
				ALTER TABLE t ADD PRIMARY KEY (id)`, `-1 -1 c1 d1 d1 r1`, 0, `without its primary key`,
		},

		{split, `TRUNCATE t0`, ``, 1, `partition was truncated`},
		{split, `TRUNCATE t0; INSERT INTO t VALUES (2)`, `c2`, 1, `partition was truncated`},
		{split, `TRUNCATE t; INSERT INTO t VALUES (2); TRUNCATE t0`, `c2 t`, 1, `truncated`},
		{
			split, `CREATE TABLE t3 PARTITION OF t DEFAULT; INSERT INTO t VALUES (99); TRUNCATE t3`, `c99`, 1,
			`may have been truncated`,
		},
		{
			split, `CREATE TABLE t3 PARTITION OF t DEFAULT|INSERT INTO t VALUES (99)|DROP TABLE t3`, `c99`, 1,
			`detached or dropped`,
		},
		{split, `BEGIN; SAVEPOINT s; TRUNCATE t; RELEASE s; INSERT INTO t VALUES (2); COMMIT`, `c2 t`, 0, ``},
		{split, `CREATE TABLE t3 PARTITION OF t DEFAULT; INSERT INTO t VALUES (99)`, `c99`, 0, ``},
		{
			split + `|CREATE TABLE t3 PARTITION OF t DEFAULT|REVOKE SELECT ON t0 FROM app`, `VACUUM FULL t|DROP TABLE t3`, ``, 0,
			``,
		},
		{split, `ALTER TABLE t ADD w text DEFAULT 'new'`, ``, 0, added},
		{split, attach, `r21`, 0, `partition was attached`},
		{split, `DELETE FROM t2|` + attach, ``, 0, ``},
		// As pg_partman moves rows out of a default partition.
		{
			split + `; DELETE FROM t2; CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (22, 2)`,
			`WITH moved AS (DELETE FROM rest RETURNING *) INSERT INTO t2 TABLE moved; ` + attach, `-22 d22 r22`, 0,
			`partition was attached`,
		},
		{split, `DROP TABLE t1`, ``, 1, `detached or dropped`},
		{
			split, `ALTER TABLE t DETACH PARTITION t0|UPDATE t0 SET n = 2|ALTER TABLE t ATTACH PARTITION t0 FOR VALUES
				FROM (0) TO (10)`, `u1`, 0, `detached and attached`,
		},
	}
}

// runSilentCases gives each case a schema of its own under one connector, which also shows that one table's doubt is no
// other's.
// It returns the last message of the run that follows the statements, and how many records each topic had before it.
func runSilentCases(
	t *testing.T, cases []silentCase, edit ...func(*connectors.Spec),
) (s *harness.Standalone, failure string, before []int) {
	inSchema := func(i int, statements string) []string {
		return append([]string{fmt.Sprintf(`CREATE SCHEMA IF NOT EXISTS s%d; SET search_path = s%[1]d`, i)},
			strings.Split(statements, "|")...)
	}
	s = harness.NewStandalone(t, harness.NewSource(t, `SELECT`),
		append(edit, harness.WithTableNames("*.t"),
			func(spec *connectors.Spec) { spec.Source.Publication = "everything" })...)
	for i, c := range cases {
		s.Source.Exec(inSchema(i, c.schema)...)
		before = append(before, harness.Query[int](s.Source.Admin, fmt.Sprintf(`SELECT count(*) FROM s%d.t`, i)))
	}
	s.Source.Admin.Exec(`CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root)`)
	s.CatchUp()
	for i, c := range cases {
		s.Source.Exec(inSchema(i, c.statements)...)
	}
	_, log, _ := s.Try("--until-caught-up")
	_, failure, _ = strings.Cut("\n"+log, "\nheadgate: ")
	return s, failure, before
}

func lineAbout(i int, text string) string {
	return regexp.MustCompile(fmt.Sprintf(`.*\bs%d\.t\b.*`, i)).FindString(text)
}

func recordsInSchema(s *harness.Standalone, i int) []harness.Record {
	return s.RecordsOf(fmt.Sprintf("%s.s%d.t", s.Name, i))
}

func TestWhateverChangesRowsWithoutEventsIsRepairedByJustTheDifferences(t *testing.T) {
	t.Parallel()
	cases := silentCases()
	s, failure, before := runSilentCases(t, cases)
	for i, c := range cases {
		if got := harness.SortedSummary(recordsInSchema(s, i)[before[i]:]); got != c.summary {
			t.Errorf("%s: got the records %q, want %q", c.statements, got, c.summary)
		}
		got := lineAbout(i, failure)
		if (got == "") != (c.vanished == 0) || got != "" && !strings.Contains(got, fmt.Sprintf("has %d row", c.vanished)) {
			t.Errorf("%s: got %q, want a question about %d rows", c.statements, got, c.vanished)
		}
	}

	s.CatchUp("--recopy", "--verify")
	for i, c := range cases {
		records := recordsInSchema(s, i)
		if got, want := len(records), before[i]+len(strings.Fields(c.summary))+2*c.vanished; got != want {
			t.Errorf("%s: the answer has left %q, want only a delete and a tombstone for each vanished row", c.statements,
				harness.Summarize(records))
		}
		if c.vanished > 0 {
			s.Source.RequireTable(fmt.Sprintf("s%d.t", i), harness.Fold(t, records, false))
		}
	}
}

func TestUnderOnGapWaitWhateverChangesRowsWithoutEventsNeedsACopy(t *testing.T) {
	t.Parallel()
	cases := silentCases()
	s, failure, _ := runSilentCases(t, cases, harness.WaitOnGap)
	for i, c := range cases {
		if got := lineAbout(i, failure); (got == "") != (c.waits == "") || !strings.Contains(got, c.waits) {
			t.Errorf("%s: got %q, want %q", c.statements, got, c.waits)
		}
	}
	// The copy must also mend what happens after it was found to be needed.
	s.Source.Exec(fmt.Sprintf(`DROP TABLE s%d.t0`,
		slices.IndexFunc(cases, func(c silentCase) bool { return c.summary == "r21" })))
	s.CatchUp("--recopy", "--verify")
	for i := range cases {
		s.Source.RequireTable(fmt.Sprintf("s%d.t", i), harness.Fold(t, recordsInSchema(s, i), false))
	}
}

func acceptRemoval(c *harness.Connector, tables ...string) {
	c.TB.Helper()
	harness.Must(c.Tenant.API.Accept(c.TB.Context(), c.Tenant.Name, c.Name,
		connectors.AcceptRequest{Tables: tables}))(c.TB)
	c.AwaitStatus(harness.NothingPending)
}

func TestRowsThatVanishAreDeletedOnlyAsOnDropOrAPersonSays(t *testing.T) {
	t.Parallel()
	names := []string{"answered", "accepted", "deleting", "keeping"}
	p := harness.NewPipeline(t, harness.ForEach(harness.PartitionedByTen, names...), harness.WithPartitions(3),
		harness.WithTables(connectors.TableEntry{Name: "public.*"},
			connectors.TableEntry{Name: "deleting", OnDrop: connectors.DeleteOnDrop},
			connectors.TableEntry{Name: "keeping", OnDrop: connectors.KeepOnDrop}))
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(harness.ForEach(`DROP TABLE @_parts.p0;`, names...))
	p.AwaitNeedsSnapshot("answered", "detached or dropped", "1 row that the table lacks")
	p.AwaitNeedsSnapshot("accepted", "1 row")
	p.AwaitChanges("deleting", "r1 r11 r21 d1 -1")
	p.Tenant.AwaitActivity(tenants.ConnectorGap, "that the table lacks", "accept")

	// While a table waits, its changes flow.
	p.Source.Exec(`UPDATE answered SET n = 2 WHERE id = 11`)
	p.AwaitChanges("answered", "r1 r11 r21 u11")
	acceptRemoval(p.Connector, "accepted")
	p.Snapshot(connectors.SnapshotRequest{})
	p.AwaitHealthy()
	p.AwaitChanges("answered", "r1 r11 r21 u11 d1 -1")

	// The rows that were accepted are not asked about again, and others are.
	p.Source.Exec(harness.ForEach(`ALTER TABLE @ ALTER n TYPE int USING n + id / 20;`, "accepted", "keeping"))
	p.AwaitChanges("accepted", "r1 r11 r21 u21")
	p.AwaitChanges("keeping", "r1 r11 r21 u21")
	p.AwaitHealthy()
	v := p.Verify(connectors.VerificationRequest{Tables: []string{"keeping"}, Repair: true})
	if v.State != connectors.Equal || v.Kept != 1 {
		t.Errorf("the verification of an archive has found %+v", v)
	}
	p.Source.Exec(`DROP TABLE accepted_parts.p1`)
	p.AwaitNeedsSnapshot("accepted", "2 rows")
	p.Worker.RequireUninterrupted(t)
}

// requireCountAndSum does what Flink does with debezium-json: each record takes back its before, and adds its after.
func requireCountAndSum(s *harness.Source, table string, records []harness.Record) {
	s.TB.Helper()
	var got [2]int
	for _, r := range records {
		if r.Op == "t" || (r.Op == "u" || r.Op == "d") && r.Before == nil {
			s.TB.Fatalf("a consumer that sums cannot take the record %s", r.Value)
		}
		for sign, values := range map[int]harness.Row{-1: r.Before, 1: r.After} {
			if values != nil {
				got[0] += sign
				got[1] += sign * harness.Must(strconv.Atoi(string(values["n"])))(s.TB)
			}
		}
	}
	want := harness.Query[[2]int](s.Database, `SELECT json_build_array(count(*), coalesce(sum(n), 0)) FROM `+table)
	if got != want {
		s.TB.Fatalf("the records count and sum to %d, and the table to %d: %s", got, want, harness.Summarize(records))
	}
}

func TestHealingKeepsAConsumerThatCountsAndSumsRight(t *testing.T) {
	t.Parallel()
	const full = `ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE t_parts.p0 REPLICA IDENTITY FULL;
		ALTER TABLE t_parts.p1 REPLICA IDENTITY FULL; ALTER TABLE t_parts.p2 REPLICA IDENTITY FULL`
	s := harness.NewStandalone(t, harness.NewSource(t, harness.ForEach(harness.PartitionedByTen, "t")+full),
		harness.WithPartitions(3), harness.DeleteOnDrop)
	s.CatchUp()
	// Each change follows its DDL before any comparison can.
	for _, statements := range []string{
		`ALTER TABLE t ADD flag bool NOT NULL DEFAULT false; UPDATE t SET n = n + 1 WHERE id = 1`,
		`UPDATE t SET n = n + 1 WHERE id = 11; ALTER TABLE t ALTER n TYPE bigint USING n * 100;
			UPDATE t SET n = n + 1 WHERE id = 11; DELETE FROM t WHERE id = 21`,
		`CREATE TABLE t_parts.p3 (LIKE t INCLUDING ALL); ALTER TABLE t_parts.p3 REPLICA IDENTITY FULL;
			INSERT INTO t_parts.p3 VALUES (31, 3), (32, 4), (33, 5);
			ALTER TABLE t ATTACH PARTITION t_parts.p3 DEFAULT; UPDATE t SET n = 9 WHERE id = 31; DELETE FROM t WHERE id = 32`,
		`TRUNCATE t_parts.p3; INSERT INTO t VALUES (31, 6)`,
		`DROP TABLE t_parts.p0`,
		`TRUNCATE t; INSERT INTO t VALUES (11, 7), (12, 8)`,
	} {
		s.Source.Exec(statements)
		s.CatchUp()
		requireCountAndSum(s.Source, "t", s.Records("t"))
	}

	// So does healing a gap of the whole connector.
	s.Source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`,
		`UPDATE t SET n = 70 WHERE id = 11; DELETE FROM t WHERE id = 12; INSERT INTO t VALUES (13, 1)`)
	s.RequireFailure(nil, "--recopy")
	s.CatchUp("--recopy", "--verify")
	requireCountAndSum(s.Source, "t", s.Records("t"))
}

func TestRewrittenColumnIsCorrectedAlthoughItIsDroppedLater(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, n int);
		ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 38)`), harness.DeleteOnDrop)
	s.CatchUp()
	// By the time that the update is read, the catalog cannot say which of its dropped columns was m.
	s.Source.Exec(`ALTER TABLE t ALTER n TYPE bigint USING n + 1`, `ALTER TABLE t RENAME n TO m`,
		`UPDATE t SET m = 25`, `ALTER TABLE t DROP m`, `ALTER TABLE t ADD other bigint`, `ALTER TABLE t DROP other`)
	s.CatchUp()

	var steps []string
	for _, r := range s.Records("t") {
		if after, has := r.After["m"]; has {
			steps = append(steps, string(r.Before["m"])+">"+string(after))
		}
	}
	if got, want := strings.Join(steps, " "), ">39 39>25"; got != want {
		t.Errorf("m went %s, want %s", got, want)
	}
}

func TestConstantDefaultIsAnnouncedAndAVerificationClearsADoubt(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)`)
	p.Source.Exec(`ALTER TABLE t ADD flag bool NOT NULL DEFAULT false, ADD tags text[] DEFAULT '{a,"b c"}',
		ADD at timestamptz DEFAULT '2020-01-01 00:00+01'`)
	p.RequireVerified()
	harness.RequireValues(t, p.MetadataRecords(connectors.SchemaChanges),
		`{"kind":"column-added","column":"flag","to":"boolean","default":false},`+
			`{"kind":"column-added","column":"tags","to":"text[]","default":["a","b c"]},`+
			`{"kind":"column-added","column":"at","to":"timestamp with time zone","default":"2019-12-31T23:00:00Z"}`)
	harness.RequireChanges(t, p.Records("t"), "r1")

	p.Edit(harness.WaitOnGap)
	p.Source.Exec(`ALTER TABLE t ALTER n TYPE bigint`)
	p.AwaitNeedsSnapshot("t", "retyped")
	p.RequireVerified()
	p.AwaitHealthy()
	p.Source.Exec(`ALTER TABLE t ALTER n TYPE int USING n + 1`)
	p.AwaitNeedsSnapshot("t", "retyped")
	p.Verify(connectors.VerificationRequest{Repair: true})
	p.AwaitHealthy()
	harness.RequireValues(t, p.Records("t")[1:], `{"before":{"id":1,"n":1},"after":{"id":1,"n":2,"flag":false`)
}

func TestWidenedKeyKeepsItsBytesUnderASchema(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1, 'a')`),
		harness.WithPartitions(3), func(spec *connectors.Spec) { spec.Format.Schemas = true })
	s.CatchUp()
	s.Source.Exec(`ALTER TABLE t ALTER id TYPE bigint`, `UPDATE t SET v = 'b'; INSERT INTO t VALUES (5000000000)`)
	s.CatchUp("--verify")
	keys := map[string]int{}
	for _, r := range s.Records("t") {
		keys[regexp.MustCompile(`int\d\d`).FindString(r.Key)+" "+connectors.Payload([]byte(r.Key)).Raw]++
	}
	if want := `map[int32 {"id":1}:2 int64 {"id":5000000000}:1]`; fmt.Sprint(keys) != want {
		t.Errorf("the keys are %v, want %s", keys, want)
	}
}

// expireRecords deletes all that a table's topic has.
func expireRecords(c *harness.Connector, table string) {
	c.TB.Helper()
	admin := harness.KafkaAdmin(c.TB)
	ends := harness.Must(admin.ListEndOffsets(c.TB.Context(), c.Topic(table)))(c.TB)
	harness.Check(c.TB, harness.Must(admin.DeleteRecords(c.TB.Context(), ends.Offsets()))(c.TB).Error())
}

func TestHealingATopicWhoseRecordsHaveExpired(t *testing.T) {
	t.Parallel()
	names := []string{"rewritten", "asking", "deleting"}
	p := harness.NewLimitedPipeline(t, tenants.Overrides{StorageBytes: new(32 * tenants.MiB)},
		harness.ForEach(harness.PartitionedByTen, names...)+`CREATE TABLE large (id int PRIMARY KEY, v text);
		INSERT INTO large SELECT generate_series(1, 400)`, harness.WithTables(connectors.TableEntry{Name: "public.*"},
			connectors.TableEntry{Name: "deleting", OnDrop: connectors.DeleteOnDrop}))
	for _, name := range names {
		expireRecords(p.Connector, name)
	}
	p.Source.Exec(`UPDATE rewritten SET n = 2 WHERE id = 1`, `VACUUM FULL asking`,
		`ALTER TABLE rewritten ALTER n TYPE int USING n * 2; DROP TABLE asking_parts.p0, deleting_parts.p0;
		ALTER TABLE large ALTER v TYPE text USING repeat('x', 100000)`)
	p.AwaitChanges("rewritten", "u1 u1 r11 r21")
	p.AwaitNeedsSnapshot("asking", "whose records have expired")
	p.AwaitChanges("deleting", "t r11 r21")
	p.AwaitNeedsSnapshot("large", "does not fit the tenant's storageBytes")
	harness.RequireChanges(t, p.Records("asking"), "")
	if sent := len(p.Records("large")); sent != 400 {
		t.Errorf("the topic of the large table has %d records", sent)
	}
}

func TestWithoutKafkaRowsAreSentAgainAndNoneIsDeletedUnasked(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.ForEach(harness.PartitionedByTen, "t")))
	s.Args = []string{"--state-dir", t.TempDir()}
	s.CatchUp()
	for _, step := range [][2]string{
		{`VACUUM FULL t`, ``},
		{`ALTER TABLE t ADD w int DEFAULT 7`, ``},
		{`ALTER TABLE t ALTER n TYPE int USING 2`, `r1 r11 r21`},
	} {
		s.Source.Exec(step[0])
		stdout, _ := s.CatchUp()
		harness.RequireChanges(t, slices.DeleteFunc(harness.Printed(t, stdout),
			func(r harness.Record) bool { return r.Op == "-" }), step[1])
	}
	s.Source.Exec(`DROP TABLE t_parts.p0`)
	harness.RequireChanges(t, harness.Printed(t, s.RequireFailure(nil, "rows that the table lacks")), "")
	stdout, _ := s.CatchUp("--recopy")
	harness.RequireChanges(t, harness.Printed(t, stdout), "t r11 r21")
}

func TestOneMigrationOfManySchemasIsOneEntryAndHoldsUpNoOtherTenant(t *testing.T) {
	t.Parallel()
	const schemas = 20
	p := harness.NewPipeline(t, harness.InEverySchema(schemas,
		`CREATE SCHEMA @; CREATE TABLE @.t (id int PRIMARY KEY, n int);
			INSERT INTO @.t VALUES (1, 1), (2, 0)`), harness.WithTableNames("*.t"))
	neighbour := &harness.Pipeline{
		Site: p.Site, Source: harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 10)`),
	}
	neighbour.Connector = p.Site.Onboard("b",
		tenants.Overrides{}).CreateConnector(harness.SpecFor(neighbour.Source.URL, "t"))
	neighbour.Await(connectors.Streaming)

	p.Source.Exec(harness.InEverySchema(schemas, `ALTER TABLE @.t ALTER n TYPE bigint USING n * 2`))
	p.AwaitStatus(func(s connectors.Status) bool { return s.Topics[schemas-1].State == connectors.Checking })
	// The last table to be compared is locked, and so is every verification's, while the other tenant is served.
	lock := p.Source.Begin(`LOCK s9.t`)
	for range 2 {
		harness.Must(p.Tenant.API.Verify(t.Context(), p.Tenant.Name, p.Name,
			connectors.VerificationRequest{Tables: []string{"s9.t"}}))(t)
	}
	neighbour.RequireVerified()
	harness.Check(t, lock.Rollback(t.Context()))

	p.Tenant.AwaitActivity(tenants.TableChecked)
	p.Tenant.RequireActivity(tenants.TableChecked, "20 tables were compared")
	p.Tenant.RequireActivity(tenants.TableChecked, "20 rows sent again, and 0 deletes")
	p.Tenant.RequireActivity(tenants.SchemaChanged, "The same holds for 19 other tables")
	p.Tenant.RequireActivity(tenants.ConnectorGap)
}

func TestAlteredPublicationIsADoubtAboutItsTablesAndNoGap(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.TwoTables+`; CREATE PUBLICATION owners FOR TABLE t, d`),
		func(spec *connectors.Spec) { spec.Source.Publication = "owners" })
	s.CatchUp()
	s.Source.Exec(`ALTER PUBLICATION owners SET (publish = 'insert')`, `UPDATE t SET v = 'unseen'`,
		`ALTER PUBLICATION owners SET (publish = 'insert, update, delete, truncate')`)
	s.RequireEqual("t", "d")
	harness.RequireChanges(t, s.Records("t"), "r1 u1")
}

func TestTableThatLeavesItsPublishedSchemaAndReturnsIsRepaired(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewestSource(t, harness.TwoTables+`; CREATE SCHEMA away`),
		func(spec *connectors.Spec) { spec.Source.Publication = "owners" })
	s.Source.Admin.Exec(`CREATE PUBLICATION owners FOR TABLES IN SCHEMA public`)
	s.CatchUp()
	s.Source.Exec(`ALTER TABLE t SET SCHEMA away`, `UPDATE away.t SET v = 'unseen'`,
		`ALTER TABLE away.t SET SCHEMA public`)
	s.RequireEqual("t", "d")
}

func TestTableThatCannotBeComparedIsCopiedOrAskedAboutAndNoSharedKeyIsDeleted(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, team int, n int);
		ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1, 1), (2, 1, 2);
		CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1)`),
		harness.WithTables(connectors.TableEntry{Name: "t", Choice: connectors.Choice{Key: []string{"team"}}},
			connectors.TableEntry{Name: "keyless"}))
	s.CatchUp()
	expireRecords(s.Connector, "keyless")
	s.Source.Exec(`ALTER TABLE t ALTER n TYPE int USING n * 2; INSERT INTO t VALUES (3, 1, 3);
		ALTER TABLE keyless ALTER n TYPE int USING 2`)
	s.RequireFailure(nil, "public.keyless", "rows that the table lacks")
	s.Source.Exec(`ALTER TABLE t ALTER n TYPE int USING n * 2`)
	s.CatchUp("--recopy")
	s.Source.RequireTable("keyless", harness.Fold(t, s.Records("keyless"), false))
	if records := s.Records("t"); harness.Count(records, "d") > 0 || harness.Count(records, "r") < 5 {
		t.Errorf("the topic of shared keys tells %s", harness.Summarize(records))
	}
}

func TestArchiveOutlastsAGap(t *testing.T) {
	t.Parallel()
	for _, onGap := range []string{connectors.Repair, connectors.Recopy} {
		s := harness.NewStandalone(t, harness.NewSource(t, harness.ForEach(harness.PartitionedByTen, "t")),
			func(spec *connectors.Spec) {
				spec.OnGap = onGap
				spec.OnDrop = connectors.KeepOnDrop
			})
		s.CatchUp()
		s.Source.Exec(`DROP TABLE t_parts.p0`, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`,
			`UPDATE t SET n = 2`)
		s.CatchUp("--recopy")
		got := fmt.Sprintf("%s", harness.Fold(t, s.Records("t"), false))
		if strings.Count(got, "n:2") != 2 || !strings.Contains(got, "id:1 n:1") {
			t.Errorf("under %s the topic has %s", onGap, got)
		}
	}
}
