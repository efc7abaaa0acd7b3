package integration

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// awaitWritable waits until the source takes a statement.
func (s *sourceServer) awaitWritable(sql string) {
	s.tb.Helper()
	eventually(s.tb, func() error {
		return s.with(func(conn *pgx.Conn) error {
			_, err := conn.Exec(s.tb.Context(), sql)
			return err
		})
	})
}

func TestTableWhoseWritesOurPublicationWouldBreakLeavesItAndReturns(t *testing.T) {
	t.Parallel()
	const plain = `CREATE TABLE @ (id int PRIMARY KEY, n int); INSERT INTO @ VALUES (1, 1);`
	cases := []struct{ table, harm, cure, fix string }{
		{"none", `ALTER TABLE none REPLICA IDENTITY NOTHING`, `ALTER TABLE none REPLICA IDENTITY DEFAULT`, "REPLICA IDENTITY DEFAULT"},
		{"unkeyed", `ALTER TABLE unkeyed DROP CONSTRAINT unkeyed_pkey`, `ALTER TABLE unkeyed ADD PRIMARY KEY (id)`, "has no primary key"},
		{"split", `ALTER TABLE split_parts.p0 REPLICA IDENTITY NOTHING`, `ALTER TABLE split_parts.p0 REPLICA IDENTITY DEFAULT`, "split_parts.p0"},
		{"filtered", `ALTER TABLE filtered REPLICA IDENTITY DEFAULT`, `ALTER TABLE filtered REPLICA IDENTITY FULL`, "REPLICA IDENTITY FULL"},
	}
	p := newPipelineFrom(newestSource(t, forEach(plain, "none", "unkeyed", "filtered", "sound")+forEach(partitionedByTen, "split")+
		`ALTER TABLE filtered REPLICA IDENTITY FULL; INSERT INTO filtered VALUES (2, -1)`), tenants.Overrides{},
		tables(connectors.TableEntry{Name: "public.*"}, connectors.TableEntry{Name: "filtered", Choice: connectors.Choice{Where: "n > 0"}}))
	for _, c := range cases {
		p.source.exec(c.harm)
	}
	for _, c := range cases {
		p.source.awaitWritable(`UPDATE ` + c.table + ` SET n = 2 WHERE id = 1`)
		p.tenant.awaitTold(tenants.ConnectorGap, "taken public."+c.table+" out of its publication", c.fix)
		p.awaitStale(c.table)
	}
	p.source.exec(`UPDATE sound SET n = 2`)
	requireStory(t, p.settled("sound"), "r1 u1")

	for _, c := range cases {
		p.source.exec(`UPDATE `+c.table+` SET n = 3 WHERE id = 1`, c.cure)
	}
	for _, table := range []string{"none", "unkeyed", "filtered"} {
		p.awaitStory(table, "r1 u1")
	}
	p.awaitSound()
	p.requireVerified()

	// Without its column, a filter takes the table out of the publication and cannot be put back.
	p.source.exec(`ALTER TABLE filtered DROP n CASCADE`)
	p.awaitStale("filtered", "no longer takes the row filter")

	// No worker looks at a paused connector's source, but the sweep does.
	p.pause()
	p.source.exec(cases[0].harm)
	p.site.run(sweep)
	p.tenant.awaitTold(tenants.ConnectorGap, "is not running", "public.none", "REPLICA IDENTITY DEFAULT")
	p.source.exec(`UPDATE none SET n = 4`, cases[0].cure)
	p.resume()
	p.awaitStory("none", "r1 u1 u1")
}

func TestOwnersPublicationThatBreaksWritesIsToldOfWithItsFixAndLeftAlone(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables+`; CREATE PUBLICATION owners FOR TABLE t, d`, func(spec *connectors.Spec) { spec.Source.Publication = "owners" })
	p.source.exec(`ALTER TABLE t REPLICA IDENTITY NOTHING`)
	p.tenant.awaitTold(tenants.ConnectorGap, "updates and deletes of public.t fail", `ALTER TABLE "public"."t" REPLICA IDENTITY DEFAULT;`)
	if published := query[int](p.source.database, `SELECT count(*) FROM pg_publication_tables`); published != 2 {
		t.Errorf("the owner's publication has %d tables", published)
	}
	p.source.exec(`INSERT INTO t VALUES (2)`, `ALTER TABLE t REPLICA IDENTITY DEFAULT`)
	p.awaitStory("t", "r1 r2")
	p.awaitSound()
}
