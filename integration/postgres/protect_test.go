package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// awaitWritable waits until the source takes a statement.
func awaitWritable(s *harness.Source, sql string) {
	s.TB.Helper()
	harness.Eventually(s.TB, func() error {
		return s.With(func(conn *pgx.Conn) error {
			_, err := conn.Exec(s.TB.Context(), sql)
			return err
		})
	})
}

func TestTableWhoseWritesOurPublicationWouldBreakLeavesItAndReturns(t *testing.T) {
	t.Parallel()
	const plain = `CREATE TABLE @ (id int PRIMARY KEY, n int); INSERT INTO @ VALUES (1, 1);`
	cases := []struct{ table, harm, cure, fix string }{
		{
			"none", `ALTER TABLE none REPLICA IDENTITY NOTHING`, `ALTER TABLE none REPLICA IDENTITY DEFAULT`,
			"REPLICA IDENTITY DEFAULT",
		},
		{
			"unkeyed", `ALTER TABLE unkeyed DROP CONSTRAINT unkeyed_pkey`, `ALTER TABLE unkeyed ADD PRIMARY KEY (id)`,
			"has no primary key",
		},
		{
			"split", `ALTER TABLE split_parts.p0 REPLICA IDENTITY NOTHING`,
			`ALTER TABLE split_parts.p0 REPLICA IDENTITY DEFAULT`, "split_parts.p0",
		},
		{
			"filtered", `ALTER TABLE filtered REPLICA IDENTITY DEFAULT`, `ALTER TABLE filtered REPLICA IDENTITY FULL`,
			"REPLICA IDENTITY FULL",
		},
	}
	p := harness.NewPipelineFrom(harness.NewestSource(t,
		harness.ForEach(plain, "none", "unkeyed", "filtered", "sound")+harness.ForEach(harness.PartitionedByTen, "split")+
			`ALTER TABLE filtered REPLICA IDENTITY FULL; INSERT INTO filtered VALUES (2, -1)`), tenants.Overrides{},
		harness.WithTables(connectors.TableEntry{Name: "public.*"},
			connectors.TableEntry{Name: "filtered", Choice: connectors.Choice{Where: "n > 0"}}))
	for _, c := range cases {
		p.Source.Exec(c.harm)
	}
	for _, c := range cases {
		awaitWritable(p.Source, `UPDATE `+c.table+` SET n = 2 WHERE id = 1`)
		p.Tenant.AwaitActivity(tenants.ConnectorGap, "taken public."+c.table+" out of its publication", c.fix)
		p.AwaitNeedsSnapshot(c.table)
	}
	p.Source.Exec(`UPDATE sound SET n = 2`)
	harness.RequireChanges(t, p.SettledRecords("sound"), "r1 u1")

	for _, c := range cases {
		p.Source.Exec(`UPDATE `+c.table+` SET n = 3 WHERE id = 1`, c.cure)
	}
	for _, table := range []string{"none", "unkeyed", "filtered"} {
		p.AwaitChanges(table, "r1 u1")
	}
	p.AwaitHealthy()
	p.RequireVerified()

	// Without its column, a filter takes the table out of the publication and cannot be put back.
	p.Source.Exec(`ALTER TABLE filtered DROP n CASCADE`)
	p.AwaitNeedsSnapshot("filtered", "no longer takes the row filter")

	// No worker looks at a paused connector's source, but the sweep does.
	p.Pause()
	p.Source.Exec(cases[0].harm)
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Tenant.AwaitActivity(tenants.ConnectorGap, "is not running", "public.none", "REPLICA IDENTITY DEFAULT")
	p.Source.Exec(`UPDATE none SET n = 4`, cases[0].cure)
	p.Resume()
	p.AwaitChanges("none", "r1 u1 u1")
}

func TestOwnersPublicationThatBreaksWritesIsToldOfWithItsFixAndLeftAlone(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables+`; CREATE PUBLICATION owners FOR TABLE t, d`,
		func(spec *connectors.Spec) { spec.Source.Publication = "owners" })
	p.Source.Exec(`ALTER TABLE t REPLICA IDENTITY NOTHING`)
	p.Tenant.AwaitActivity(tenants.ConnectorGap, "updates and deletes of public.t fail",
		`ALTER TABLE "public"."t" REPLICA IDENTITY DEFAULT;`)
	if published := harness.Query[int](p.Source.Database, `SELECT count(*) FROM pg_publication_tables`); published != 2 {
		t.Errorf("the owner's publication has %d tables", published)
	}
	p.Source.Exec(`INSERT INTO t VALUES (2)`, `ALTER TABLE t REPLICA IDENTITY DEFAULT`)
	p.AwaitChanges("t", "r1 r2")
	p.AwaitHealthy()
}
