package integration

import (
	"os"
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

func TestTopicFollowsARenamedTableAndOneMadeAnewNeedsACopy(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables, named("t", "d"), waiting)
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
	requireStory(t, p.settled("t"), "r1 r7 d1 -1")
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
