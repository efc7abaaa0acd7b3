package integration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestColumnsChangeWhileStreaming(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, `CREATE TABLE t (id int PRIMARY KEY, v varchar(5), gone int); INSERT INTO t VALUES (1, 'a', 1)`)
	p.source.exec(`ALTER TABLE t ADD w int; INSERT INTO t VALUES (2, 'b', 2, 2)`, `ALTER TABLE t RENAME v TO name; INSERT INTO t VALUES (3, 'c', 3, 3)`,
		`ALTER TABLE t ALTER name TYPE text; INSERT INTO t VALUES (4, 'longer', 4, 4)`, `ALTER TABLE t DROP gone; INSERT INTO t VALUES (5, 'e', 5)`,
		`ALTER TABLE t ALTER w SET DEFAULT 1, ALTER name SET NOT NULL; CREATE INDEX ON t (w)`)
	requireValues(t, p.settled("t"), `{"id":1,"v":"a","gone":1}`, `{"id":2,"v":"b","gone":2,"w":2}`, `{"id":3,"name":"c","gone":3,"w":3}`,
		`{"id":4,"name":"longer","gone":4,"w":4}`, `{"id":5,"name":"e","w":5}`)

	// A change is told even if no row follows it.
	p.source.exec(`ALTER TABLE t ADD last date`)
	p.tenant.awaitTold(tenants.SchemaChanged, `added the column "last"`)
	p.tenant.requireTold(tenants.SchemaChanged, `added the column "w" of type integer`, `renamed the column from "v" to "name"`, "from character varying(5) to text", `dropped the column "gone"`, "last")
	requireValues(t, p.side(connectors.SchemaChanges), "column-added", `"kind":"column-renamed","column":"name","from":"v"`, "column-retyped", "column-dropped", `{"name":"last","type":"date"}]`)
	p.requireVerified()
	p.tenant.requireTold(tenants.ConnectorGap)
}

// silentCase is a table t, and what is done to it. Where reason is empty, no copy may be called for.
type silentCase struct{ schema, statements, reason string }

func TestWhateverChangesRowsWithoutEventsNeedsACopy(t *testing.T) {
	t.Parallel()
	const (
		plain = `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, n int, m mood); INSERT INTO t VALUES (1, 1, 'ok'), (11, 1, 'ok')`
		split = `CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 1), (11, 1); CREATE TABLE t2 (LIKE t INCLUDING ALL); INSERT INTO t2 VALUES (21, 1)`
		attach = `ALTER TABLE t ATTACH PARTITION t2 FOR VALUES FROM (20) TO (30)`
	)
	emptiedAndAttached := silentCase{split, `DELETE FROM t2|` + attach + `|INSERT INTO t VALUES (22)`, ``}
	cases := []silentCase{
		{plain, `ALTER TABLE t ADD w int DEFAULT 7`, `"w" was added with a value`},
		{plain, `ALTER TABLE t ADD w serial`, `"w" was added with a value`},
		{plain, `ALTER TABLE t ADD w int DEFAULT 7|VACUUM FULL t`, `"w" was added with a value`},
		{plain, `ALTER TABLE t ALTER n TYPE bigint USING n * 100`, `"n" was retyped`},
		{plain, `ALTER TABLE t ALTER n TYPE int USING n * 100`, `"n" was retyped or rewritten`},
		{plain, `ALTER TABLE t ALTER id TYPE int USING id * 100`, `"id" was retyped or rewritten`},
		{plain, `ALTER TABLE t DROP n, ADD n int`, `now stands for another column`},
		{plain, `ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'`, `type of the column "m"`},
		{plain, `ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n)`, `key of`},
		{plain, `ALTER TABLE t RENAME id TO key`, `key of`},
		{plain, `DROP TABLE t|CREATE TABLE t (id int PRIMARY KEY)|INSERT INTO t VALUES (5)`, `made anew`},
		{plain, `CREATE TABLE next (LIKE t INCLUDING ALL)|ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t`, `made anew`},
		{plain, `VACUUM FULL t|CLUSTER t USING t_pkey|ALTER TYPE mood ADD VALUE 'new'|ALTER TABLE t REPLICA IDENTITY FULL`, ``},
		{plain + `|ALTER TABLE t ADD w int NOT NULL DEFAULT 7|ALTER TABLE t ALTER w DROP DEFAULT`, `VACUUM FULL t|VACUUM FREEZE t|ANALYZE t`, ``},
		{plain, `ALTER TABLE t ADD w int DEFAULT 7|INSERT INTO t VALUES (2)`, `"w" was added with a value`},
		{plain, `TRUNCATE t|INSERT INTO t VALUES (2)`, ``},
		{split, `TRUNCATE t0`, `partition was truncated`},
		{split, `TRUNCATE t0; INSERT INTO t VALUES (2)`, `partition was truncated`},
		{split, `TRUNCATE t|INSERT INTO t VALUES (2)|TRUNCATE t0`, `partition was truncated`},
		{split, `TRUNCATE t0|INSERT INTO t VALUES (2)|VACUUM FULL t`, `partition was truncated`},
		{split, `BEGIN; SAVEPOINT s; TRUNCATE t0; RELEASE s; INSERT INTO t VALUES (2); COMMIT|GRANT SELECT ON t0 TO public`, `partition was truncated`},
		{split, `CREATE TABLE t3 PARTITION OF t DEFAULT|INSERT INTO t VALUES (99)|TRUNCATE t3`, `partition was truncated`},
		{split, `CREATE TABLE t3 PARTITION OF t DEFAULT|INSERT INTO t VALUES (99)|DROP TABLE t3`, `detached or dropped`},
		{split, `BEGIN; CREATE TABLE t3 (LIKE t); SAVEPOINT s; INSERT INTO t3 VALUES (98); RELEASE s; ALTER TABLE t ATTACH PARTITION t3 DEFAULT; COMMIT|INSERT INTO t VALUES (99)`, `partition was attached`},
		{split, `CREATE TABLE t3 (LIKE t); INSERT INTO t3 VALUES (99); ALTER TABLE t ATTACH PARTITION t3 DEFAULT; REVOKE ALL ON t3 FROM app|GRANT UPDATE ON t3 TO app`, `partition was attached`},
		{split, `BEGIN; SAVEPOINT s; TRUNCATE t; RELEASE s; INSERT INTO t VALUES (2); COMMIT`, ``},
		{split, `CREATE TABLE t3 PARTITION OF t DEFAULT; INSERT INTO t VALUES (99)`, ``},
		{split + `|CREATE TABLE t3 PARTITION OF t DEFAULT|REVOKE SELECT ON t0 FROM app`, `VACUUM FULL t|DROP TABLE t3`, ``},
		emptiedAndAttached,
		{split, attach, `partition was attached`},
		{split, `ALTER TABLE t DETACH PARTITION t0`, `detached or dropped`},
		{split, `DROP TABLE t1`, `detached or dropped`},
		{split, `ALTER TABLE t DETACH PARTITION t0|DELETE FROM t0|ALTER TABLE t ATTACH PARTITION t0 FOR VALUES FROM (0) TO (10)`, `detached and attached`},
		{split, `CREATE TABLE t3 PARTITION OF t DEFAULT|INSERT INTO t VALUES (99)|UPDATE t SET id = 12 WHERE id = 1|VACUUM FULL t1`, ``},
		{split, `DELETE FROM t2|` + attach + `|INSERT INTO t VALUES (22)|TRUNCATE t`, ``},
	}
	// One connector has them all, each in a schema of its own, which also shows that one table's damage is no other's.
	inSchema := func(i int, statements string) []string {
		return append([]string{fmt.Sprintf(`CREATE SCHEMA IF NOT EXISTS s%d; SET search_path = s%[1]d`, i)}, strings.Split(statements, "|")...)
	}
	s := newSolo(t, newSource(t, `SELECT`), named("*.t"))
	if query[bool](s.source.database, `SELECT current_setting('server_version_num')::int < 150000`) { // which does not send that insert
		cases[slices.Index(cases, emptiedAndAttached)].reason = "partition was attached"
	}
	for i, c := range cases {
		s.source.exec(inSchema(i, c.schema)...)
	}
	s.catchUp()
	for i, c := range cases {
		s.source.exec(inSchema(i, c.statements)...)
	}

	_, log, _ := s.try("--until-caught-up")
	_, failure, _ := strings.Cut(log, "headgate: ")
	for i, c := range cases {
		reason := regexp.MustCompile(fmt.Sprintf(`.*\bs%d\.t\b.*`, i)).FindString(failure)
		if (reason == "") != (c.reason == "") || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got %q, want %q", c.statements, reason, c.reason)
		}
	}
	// The copy must also mend what happens after it was found to be needed.
	s.source.exec(inSchema(slices.IndexFunc(cases, func(c silentCase) bool { return c.statements == attach }), `DROP TABLE t0`)...)
	s.catchUp("--recopy", "--verify")
	for i := range cases {
		s.source.requireTable(fmt.Sprintf("s%d.t", i), fold(t, s.recordsOf(fmt.Sprintf("%s.s%d.t", s.name, i)), false))
	}
}

func TestTopicFollowsARenamedTableAndOneMadeAnewNeedsACopy(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables, named("t", "d"))
	p.site.keepRunning(catchUp)
	p.source.exec(`ALTER TABLE t RENAME TO u`, `INSERT INTO u VALUES (2)`)
	requireValues(t, p.settled("t"), `"table":"t"`, `"table":"u"`)
	p.awaitStatus(func(s connectors.Status) bool {
		return s.Topics[1].Table == "public.u" && s.Topics[1].Name == p.topic("t")
	})

	p.source.exec(`DROP TABLE u`)
	p.awaitStale("u", "was dropped")
	p.source.exec(simpleTable, `INSERT INTO t VALUES (3)`, `INSERT INTO d VALUES (2)`)
	p.awaitStale("t", "made anew")
	requireStory(t, p.settled("d"), "r1 c2")
	requireStory(t, p.records("t"), "r1 c2")

	p.copyAnew()
	p.source.exec(`INSERT INTO t VALUES (4)`)
	requireStory(t, p.settled("t"), "r1 c2 t r3 c4")
	requireStory(t, p.records("d"), "r1 c2")
	requireValues(t, p.side(connectors.SchemaChanges), "table-renamed", "table-dropped")
}

func TestUnderAWildcardARebuiltTableTakesItsTopicAndADroppedOneIsLetGo(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables+`; CREATE TABLE next (LIKE t INCLUDING ALL); INSERT INTO next VALUES (7); CREATE TABLE untouched AS TABLE t; ALTER TABLE untouched ADD PRIMARY KEY (id)`)
	p.site.keepRunning(catchUp)
	p.source.exec(`DROP TABLE t, d; ALTER TABLE next RENAME TO t`)
	p.awaitStale("t", "made anew")
	p.awaitStale("d", "was dropped")
	p.copyAnew()
	if status := p.status(); len(status.Topics) != 2 || status.Reason != "" {
		t.Errorf("the status is %+v", status)
	}
	requireStory(t, p.settled("t"), "r1 t r7")
	requireStory(t, p.records("untouched"), "r1")
	must(p.tenant.api.DeleteTopic(t.Context(), p.tenant.Name, p.topic("d")))(t)
}

func TestLaterPartitionWithoutTheKeyIsNoticed(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, `CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL) PARTITION BY LIST (id)`))
	s.catchUp()
	s.source.exec(`CREATE TABLE t1 PARTITION OF t DEFAULT; CREATE UNIQUE INDEX by_v ON t1 (v); ALTER TABLE t1 REPLICA IDENTITY USING INDEX by_v`,
		`INSERT INTO t VALUES (1, 'a'), (2, 'b')`, `DELETE FROM t WHERE id = 1`)
	s.requireFailure(nil, "replica identity")
	requireStory(t, s.records("t"), "c1 c2")
	s.source.exec(`ALTER TABLE t1 REPLICA IDENTITY DEFAULT`)
	s.catchUp("--recopy")
	s.requireEqual("t")
}

func TestTruncateThatIsSkippedIsToldInTheActivity(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables, func(spec *connectors.Spec) { spec.Truncates = connectors.SkipTruncates })
	p.source.exec(`TRUNCATE t; INSERT INTO t VALUES (2)`)
	requireStory(t, p.settled("t"), "r1 c2")
	p.tenant.awaitTold(tenants.TableTruncated, "public.t")
	p.verify(connectors.VerificationRequest{Repair: true})
	requireStory(t, p.records("t"), "r1 c2 d1 -1")
}

// That version's walsender goes on treating a table as it did before it was attached or detached.
func TestAttachedAndDetachedPartitionsAreFollowedOnPostgres14(t *testing.T) {
	t.Parallel()
	p := newPipelineFrom(newSourceFrom(t, must(localstack.FindPostgres(t.Context(), os.Stderr, 14))(t),
		`CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE t1 (LIKE t INCLUDING ALL)`),
		tenants.Overrides{}, named("t"), recopying)
	for i, step := range [][2]string{
		{`INSERT INTO t VALUES (1); INSERT INTO t1 VALUES (11)|ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (10) TO (20)`, `INSERT INTO t VALUES (12), (2)`},
		{`ALTER TABLE t DETACH PARTITION t0`, `INSERT INTO t0 VALUES (3); INSERT INTO t VALUES (13)`},
	} {
		p.source.exec(strings.Split(step[0], "|")...)
		p.site.control.await(`SELECT count(*) = $1 FROM activity WHERE message LIKE '%is complete.'`, i+2)
		p.source.exec(step[1])
		p.source.requireTable("t", fold(t, p.settled("t"), false))
	}
}
