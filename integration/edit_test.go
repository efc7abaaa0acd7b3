package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const twoTables = simpleTable + `; CREATE TABLE d (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1); INSERT INTO d VALUES (1)`

func TestPutAddsAndRemovesTablesAndCopiesOnlyTheNewOnes(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables, named("t"))
	generation := query[int](p.site.control, `SELECT generation FROM connectors`)
	if check(t, p.put(func(*connectors.Spec) {})); query[int](p.site.control, `SELECT generation FROM connectors`) != generation {
		t.Error("the same spec counted as a change")
	}

	// Rows of a transaction that is open as the table is added would be in neither stream nor copy.
	open := p.source.begin(`INSERT INTO d VALUES (2)`)
	check(t, p.put(named("t", "d")))
	p.awaitStatus(func(s connectors.Status) bool { return strings.Contains(s.Pending, "open transaction") })
	p.source.exec(`SET lock_timeout = '10s'; INSERT INTO d VALUES (3); INSERT INTO t VALUES (2)`)
	requireStory(t, p.settled("t"), "r1 c2")
	must(open.Exec(t.Context(), `INSERT INTO d VALUES (4)`))(t)
	check(t, open.Commit(t.Context()))
	p.edit(named("t", "d"))
	p.source.exec(`INSERT INTO d VALUES (5)`)
	requireStory(t, p.settled("d"), "r1 r2 r3 r4 c5")

	p.edit(named("d"))
	p.source.exec(`DELETE FROM t WHERE id = 1`, `INSERT INTO d VALUES (6)`)
	requireStory(t, p.settled("t"), "r1 c2")
	if published := query[string](p.source.database, `SELECT string_agg(tablename, ' ') FROM pg_publication_tables`); published != "d" || len(p.topics) != 1 {
		t.Errorf("the publication has %q, and the status %v", published, p.topics)
	}

	p.edit(named("t", "d"))
	requireStory(t, p.settled("t"), "r1 c2 t r2")
	requireStory(t, p.records("d"), "r1 r2 r3 r4 c5 c6")
	p.requireVerified()
}

func TestPutOfAMaskTakesEffectAtOnceAndTheRowsThatItsFilterHidesAreAskedAbout(t *testing.T) {
	t.Parallel()
	p := newPipelineFrom(newestSource(t, usersSchema+`;`+simpleTable), tenants.Overrides{})
	filtered := hidingUsers
	filtered.Where = "region = 1"
	p.pause()
	p.source.exec(`UPDATE users SET id = id`)
	check(t, p.put(tables(connectors.TableEntry{Name: "users", Choice: filtered}, connectors.TableEntry{Name: "t"})))
	p.resume()
	if status := p.awaitStale("users", "spec has changed"); status.State != connectors.Streaming || !strings.Contains(status.Reason, "1 of the 2 tables") {
		t.Errorf("the status is %+v", status)
	}
	p.copyAnew()
	records := p.settled("users")
	// Under REPLICA IDENTITY FULL, each of the two updates follows the correction of its row.
	requireStory(t, records, "r1 r2 u1 u1 u2 u2 d2 -2")
	requireValues(t, records[6:7], `{"before":{"id":2,`)
	requireNothingHidden(t, records[2:])
	requireStory(t, p.records("t"), "")
	p.requireVerified()
}

func TestPutChangesThePasswordAndRefusesWhatCannotChange(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables)
	elsewhere := newSource(t, twoTables)
	for words, edit := range map[string]func(*connectors.Spec){
		"topics.delimiter: this change needs a new connector": func(spec *connectors.Spec) { spec.Topics.Delimiter = "_" },
		"snapshot.mode: this change needs":                    func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotOnly },
		"has 1 partitions":                                    partitions(2),
		"public.missing does not exist":                       named("t", "missing"),
		"does not have the connector's slot":                  func(spec *connectors.Spec) { spec.Source.URL = elsewhere.url },
		// The stored password goes to no other address than its own.
		"password authentication failed": func(spec *connectors.Spec) { spec.Source = connectors.Source{URL: elsewhere.url}.Redacted() },
	} {
		requireProblem(t, p.put(edit), http.StatusUnprocessableEntity, words)
	}

	p.restartWorker(func() { p.source.admin.exec(`INSERT INTO t VALUES (2); ALTER ROLE app PASSWORD 'another'`) })
	p.await(connectors.Blocked, "password")
	p.source.url = p.source.server.URL("app", "another", "app")
	p.edit(func(spec *connectors.Spec) { spec.Source.URL = p.source.url })
	requireStory(t, p.settled("t"), "r1 c2")
}

func TestNewTableThatMatchesAWildcardIsCheckedPublishedAndCopied(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{MaxPartitions: new(3)}, simpleTable, func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	p.site.keepRunning(catchUp)
	awaitTables := func(topics, skipped int) connectors.Status {
		t.Helper()
		return p.awaitStatus(func(s connectors.Status) bool {
			return len(s.Topics) == topics && len(s.Skipped) == skipped && s.Pending == "" && s.State == connectors.Streaming
		})
	}
	p.source.exec(`CREATE TABLE d (id int PRIMARY KEY); INSERT INTO d VALUES (1); CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (7)`)
	if skipped := awaitTables(2, 1).Skipped[0]; skipped.Table != "public.keyless" || !strings.Contains(skipped.Reason, "REPLICA IDENTITY FULL") {
		t.Errorf("skipped %+v", skipped)
	}
	p.source.exec(`UPDATE keyless SET id = 8`, `INSERT INTO d VALUES (2)`)
	requireStory(t, p.settled("d"), "r1 c2")

	p.source.exec(`ALTER TABLE keyless REPLICA IDENTITY FULL`)
	awaitTables(3, 0)
	requireValues(t, p.records("keyless"), `"after":{"id":8}`)

	p.source.exec(`CREATE TABLE beyond (id int PRIMARY KEY)`)
	awaitTables(3, 1)
	p.source.exec(`DROP TABLE beyond`)
	awaitTables(3, 0)
	p.tenant.requireTold(tenants.TableAdded, "public.d", "public.keyless")
	p.tenant.requireTold(tenants.TableSkipped, "public.keyless", "maxPartitions")
}
