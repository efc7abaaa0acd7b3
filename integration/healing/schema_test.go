package healing

import (
	"os"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestColumnsChangeWhileStreaming(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t,
		`CREATE TABLE t (id int PRIMARY KEY, v varchar(5), gone int); INSERT INTO t VALUES (1, 'a', 1)`)
	p.Source.Exec(`ALTER TABLE t ADD w int;
		INSERT INTO t VALUES (2, 'b', 2, 2)`, `ALTER TABLE t RENAME v TO name; INSERT INTO t VALUES (3, 'c', 3, 3)`,
		`ALTER TABLE t ALTER name TYPE text;
			INSERT INTO t VALUES (4, 'longer', 4, 4)`, `ALTER TABLE t DROP gone; INSERT INTO t VALUES (5, 'e', 5)`,
		`ALTER TABLE t ALTER w SET DEFAULT 1, ALTER name SET NOT NULL; CREATE INDEX ON t (w)`)
	harness.RequireValues(t, p.SettledRecords("t"), `{"id":1,"v":"a","gone":1}`, `{"id":2,"v":"b","gone":2,"w":2}`,
		`{"id":3,"name":"c","gone":3,"w":3}`,
		`{"id":4,"name":"longer","gone":4,"w":4}`, `{"id":5,"name":"e","w":5}`)

	// A change is told even if no row follows it.
	p.Source.Exec(`ALTER TABLE t ADD last date`)
	p.Tenant.AwaitActivity(tenants.SchemaChanged, `added the column "last"`)
	p.Tenant.RequireActivity(tenants.SchemaChanged, `added the column "w" of type integer`,
		`renamed the column from "v" to "name"`, "from character varying(5) to text", `dropped the column "gone"`, "last")
	harness.RequireValues(t, p.MetadataRecords(connectors.SchemaChanges), "column-added",
		`"kind":"column-renamed","column":"name","from":"v"`, "column-retyped", "column-dropped",
		`{"name":"last","type":"date"}]`)
	p.RequireVerified()
	p.Tenant.RequireActivity(tenants.ConnectorGap)
}

func TestTopicFollowsARenamedTableAndOneMadeAnewNeedsACopy(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables, harness.WithTableNames("t", "d"), harness.WaitOnGap)
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(`ALTER TABLE t RENAME TO u`, `INSERT INTO u VALUES (2)`)
	harness.RequireValues(t, p.SettledRecords("t"), `"table":"t"`, `"table":"u"`)
	p.AwaitStatus(func(s connectors.Status) bool {
		return s.Topics[1].Table == "public.u" && s.Topics[1].Name == p.Topic("t")
	})

	p.Source.Exec(`DROP TABLE u`)
	p.AwaitNeedsSnapshot("u", "was dropped")
	p.Source.Exec(harness.SimpleTable, `INSERT INTO t VALUES (3)`, `INSERT INTO d VALUES (2)`)
	p.AwaitNeedsSnapshot("t", "made anew")
	harness.RequireChanges(t, p.SettledRecords("d"), "r1 c2")
	harness.RequireChanges(t, p.Records("t"), "r1 c2")

	p.Resnapshot()
	p.Source.Exec(`INSERT INTO t VALUES (4)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2 t r3 c4")
	harness.RequireChanges(t, p.Records("d"), "r1 c2")
	harness.RequireValues(t, p.MetadataRecords(connectors.SchemaChanges), "table-renamed", "table-dropped")
}

func TestUnderAWildcardARebuiltTableTakesItsTopicAndADroppedOneIsLetGo(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables+`; CREATE TABLE next (LIKE t INCLUDING ALL); INSERT INTO next VALUES (7);
		CREATE TABLE untouched AS TABLE t; ALTER TABLE untouched ADD PRIMARY KEY (id)`)
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(`DROP TABLE t, d; ALTER TABLE next RENAME TO t`)
	p.AwaitNeedsSnapshot("t", "made anew")
	p.AwaitNeedsSnapshot("d", "was dropped")
	p.Resnapshot()
	if status := p.Status(); len(status.Topics) != 2 || status.Reason != "" {
		t.Errorf("the status is %+v", status)
	}
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 r7 d1 -1")
	harness.RequireChanges(t, p.Records("untouched"), "r1")
	harness.Must(p.Tenant.API.DeleteTopic(t.Context(), p.Tenant.Name, p.Topic("d")))(t)
}

func TestLaterPartitionWithoutTheKeyIsNoticed(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t,
		harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL) PARTITION BY LIST (id)`))
	s.CatchUp()
	s.Source.Exec(`CREATE TABLE t1 PARTITION OF t DEFAULT; CREATE UNIQUE INDEX by_v ON t1 (v);
		ALTER TABLE t1 REPLICA IDENTITY USING INDEX by_v`,
		`INSERT INTO t VALUES (1, 'a'), (2, 'b')`, `DELETE FROM t WHERE id = 1`)
	s.RequireFailure(nil, "replica identity")
	harness.RequireChanges(t, s.Records("t"), "c1 c2")
	s.Source.Exec(`ALTER TABLE t1 REPLICA IDENTITY DEFAULT`)
	s.CatchUp("--recopy")
	s.RequireEqual("t")
}

func TestTruncateThatIsSkippedIsToldInTheActivity(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables,
		func(spec *connectors.Spec) { spec.Truncates = connectors.SkipTruncates })
	p.Source.Exec(`TRUNCATE t; INSERT INTO t VALUES (2)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2")
	p.Tenant.AwaitActivity(tenants.TableTruncated, "public.t")
	p.Verify(connectors.VerificationRequest{Repair: true})
	harness.RequireChanges(t, p.Records("t"), "r1 c2 d1 -1")
}

// That version's walsender goes on treating a table as it did before it was attached or detached.
func TestAttachedAndDetachedPartitionsAreFollowedOnPostgres14(t *testing.T) {
	t.Parallel()
	p := harness.NewPipelineFrom(harness.NewSourceFrom(t,
		harness.Must(localstack.FindPostgres(t.Context(), os.Stderr, 14))(t),
		`CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE t1 (LIKE t INCLUDING ALL)`),
		tenants.Overrides{}, harness.WithTableNames("t"), harness.RecopyOnGap)
	for i, step := range [][2]string{
		{
			`INSERT INTO t VALUES (1); INSERT INTO t1 VALUES (11)|ALTER TABLE t ATTACH PARTITION t1 FOR VALUES
				FROM (10) TO (20)`, `INSERT INTO t VALUES (12), (2)`,
		},
		{`ALTER TABLE t DETACH PARTITION t0`, `INSERT INTO t0 VALUES (3); INSERT INTO t VALUES (13)`},
	} {
		p.Source.Exec(strings.Split(step[0], "|")...)
		p.Site.Control.Await(`SELECT count(*) = $1 FROM activity WHERE message LIKE '%is complete.'`, i+2)
		p.Source.Exec(step[1])
		p.Source.RequireTable("t", harness.Fold(t, p.SettledRecords("t"), false))
	}
}
