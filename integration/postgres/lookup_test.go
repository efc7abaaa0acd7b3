package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

const documents = `CREATE TABLE @ (id int PRIMARY KEY, n int, who text, doc text);
	ALTER TABLE @ ALTER doc SET STORAGE EXTERNAL;
	INSERT INTO @ SELECT g, 0, 'public', repeat('a', 10000) FROM generate_series(1, %d) g;`

// describeDocuments gives each record that has a row as its op, id, n, and its document's first letter or "?" for none.
func describeDocuments(records []harness.Record) string {
	var words []string
	for _, r := range records {
		if doc := r.After["doc"]; doc != nil {
			words = append(words, fmt.Sprintf("%s%s:%s%c", r.Op, r.After["id"], r.After["n"], doc[1]))
		} else if r.After != nil && r.Headers["headgate.unchanged"] == `["doc"]` {
			words = append(words, fmt.Sprintf("%s%s:%s?", r.Op, r.After["id"], r.After["n"]))
		}
	}
	return strings.Join(words, " ")
}

func TestRecordHasOnlyALargeValueThatTheRowHadAtThatChange(t *testing.T) {
	t.Parallel()
	const count, rewrite = `UPDATE @ SET n = n + 1`, `UPDATE @ SET doc = repeat('b', 10000)`
	cases := []struct{ statements, want string }{
		{count + `|` + count, `u1:1a u1:2a`},
		{count + `|` + rewrite + `|` + count, `u1:1? u1:1b u1:2b`},
		{count + `;` + rewrite, `u1:1? u1:1b`},
		{rewrite + `|` + count + `|UPDATE @ SET doc = repeat('c', 10000)`, `u1:0b u1:1b u1:1c`},
		{count + `|DELETE FROM @|INSERT INTO @ VALUES (1, 5, '', repeat('b', 10000))`, `u1:1? c1:5b`},
		{count + `|TRUNCATE @|INSERT INTO @ VALUES (1, 5, '', repeat('b', 10000))|` + count, `u1:1? c1:5b u1:6b`},
		{count + `|UPDATE @ SET id = 2|INSERT INTO @ VALUES (1, 5, '', repeat('b', 10000))`, `u1:1? c2:1a c1:5b`},
		// The row's xmin is a subtransaction, which the stream does not name.
		{`BEGIN; SAVEPOINT s; ` + count + `; COMMIT`, `u1:1a`},
		// The row's xmin is the update's, and its value is not.
		{count + `; ALTER TABLE @ ALTER doc TYPE text USING upper(doc)`, `u1:1? u1:1A`},
		// No later change brings the value, so a comparison does.
		{count + `; ALTER TABLE @ ALTER n TYPE int USING n + 0`, `u1:1? u1:1a`},
	}
	var names []string
	for i := range cases {
		names = append(names, fmt.Sprint("t", i))
	}
	s := harness.NewStandalone(t, harness.NewSource(t, harness.ForEach(fmt.Sprintf(documents, 1), names...)))
	s.CatchUp()
	for i, c := range cases {
		s.Source.Exec(strings.Split(harness.ForEach(c.statements, names[i]), "|")...)
	}
	s.CatchUp("--verify")
	for i, c := range cases {
		if got := describeDocuments(s.Records(names[i])[1:]); got != c.want {
			t.Errorf("%s: got %s, want %s", c.statements, got, c.want)
		}
	}
}

func TestLookUpSendsNoLaterValuePastAFilter(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.ForEach(fmt.Sprintf(documents, 200), "t"), func(spec *connectors.Spec) {
		spec.Transforms = []connectors.Transform{{Filter: &connectors.Filter{Condition: `value.after.who == 'public'`}}}
	})
	conn := p.Source.Session()
	for id := range 200 {
		harness.Must(conn.Exec(t.Context(), `UPDATE t SET n = 1 WHERE id = $1`, id+1))(t)
		harness.Must(conn.Exec(t.Context(), `UPDATE t SET who = 'private', doc = repeat('secret', 2000) WHERE id = $1`,
			id+1))(t)
	}
	records := p.SettledRecords("t")
	harness.RequireNoneHolds(t, records, "secret")
	if len(records) != 400 {
		t.Errorf("the topic has %d records", len(records))
	}
}

func TestEveryUpdateOfATransactionThatOutgrowsTheQueueHasItsLargeValue(t *testing.T) {
	t.Parallel()
	const rows = 12000
	s := harness.NewStandalone(t,
		harness.NewSource(t, harness.ForEach(strings.ReplaceAll(fmt.Sprintf(documents, rows), "10000)", "2100)"), "t")),
		func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	s.CatchUp()
	s.Source.Exec(`UPDATE t SET n = 1; UPDATE t SET doc = repeat('b', 2100) WHERE id = 1`)
	s.CatchUp()
	words := strings.Fields(describeDocuments(s.Records("t")))
	complete := len(words)
	words = slices.DeleteFunc(words, func(word string) bool { return strings.HasSuffix(word, ":1a") })
	if got := strings.Join(words, " "); complete != rows+1 || got != "u1:1? u1:1b" {
		t.Errorf("of %d records, those without the old value are %.200s", complete, got)
	}
}

func TestSchemaHasDebeziumsPlaceholderForALargeValueThatIsNotKnown(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t,
		harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, n int, doc text, raw bytea, list text[]);
		ALTER TABLE t ALTER doc SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL, ALTER list SET STORAGE EXTERNAL;
		INSERT INTO t SELECT 1, 0, a, a::bytea, ARRAY[a] FROM repeat('a', 10000) a`),
		func(spec *connectors.Spec) { spec.Format.Schemas = true })
	s.CatchUp()
	s.Source.Exec(`UPDATE t SET n = 1`, `DELETE FROM t`)
	s.CatchUp("--verify")
	harness.RequireValues(t, s.Records("t")[1:2],
		`"doc":"__debezium_unavailable_value","raw":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",`+
			`"list":["__debezium_unavailable_value"]`)
}

func TestLookUpBehindALockIsToldOfAndGivenUpBeforeTheWALBudget(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.ForEach(fmt.Sprintf(documents, 1), "t", "d"), harness.WaitOnGap,
		func(spec *connectors.Spec) { spec.MaxWALBytes = new(9 * tenants.MiB) })
	var lock pgx.Tx
	p.RestartWorker(func() {
		p.Source.Exec(`UPDATE t SET n = 1`, `INSERT INTO d VALUES (2)`)
		lock = p.Source.Begin(`LOCK t`)
	})
	p.Await(connectors.Retrying, "look up a large value in public.t")
	p.Source.WriteWAL(4)
	harness.RequireChanges(t, p.SettledRecords("d"), "r1 c2")
	harness.Check(t, lock.Rollback(t.Context()))
	p.AwaitChanges("t", "r1 u1 u1")
	if got := describeDocuments(p.Records("t")); got != "r1:0a u1:1? u1:1a" {
		t.Errorf("got %s", got)
	}
}
