package healing

import (
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestPutAddsAndRemovesTablesAndCopiesOnlyTheNewOnes(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables, harness.WithTableNames("t"))
	generation := harness.Query[int](p.Site.Control, `SELECT generation FROM connectors`)
	harness.Check(t, p.Put(func(*connectors.Spec) {}))
	if harness.Query[int](p.Site.Control, `SELECT generation FROM connectors`) != generation {
		t.Error("the same spec counted as a change")
	}

	// Rows of a transaction that is open as the table is added would be in neither stream nor copy.
	open := p.Source.Begin(`INSERT INTO d VALUES (2)`)
	harness.Check(t, p.Put(harness.WithTableNames("t", "d")))
	p.AwaitStatus(func(s connectors.Status) bool { return strings.Contains(s.Pending, "open transaction") })
	p.Source.Exec(`SET lock_timeout = '10s'; INSERT INTO d VALUES (3); INSERT INTO t VALUES (2)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2")
	harness.Must(open.Exec(t.Context(), `INSERT INTO d VALUES (4)`))(t)
	harness.Check(t, open.Commit(t.Context()))
	p.Edit(harness.WithTableNames("t", "d"))
	p.Source.Exec(`INSERT INTO d VALUES (5)`)
	harness.RequireChanges(t, p.SettledRecords("d"), "r1 r2 r3 r4 c5")

	p.Edit(harness.WithTableNames("d"))
	p.Source.Exec(`DELETE FROM t WHERE id = 1`, `INSERT INTO d VALUES (6)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2")
	published := harness.Query[string](p.Source.Database, `SELECT string_agg(tablename, ' ') FROM pg_publication_tables`)
	if published != "d" || len(p.Topics) != 1 {
		t.Errorf("the publication has %q, and the status %v", published, p.Topics)
	}

	p.Edit(harness.WithTableNames("t", "d"))
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2 t r2")
	harness.RequireChanges(t, p.Records("d"), "r1 r2 r3 r4 c5 c6")
	p.RequireVerified()
}

func TestPutOfAMaskTakesEffectAtOnceAndTheRowsThatItsFilterHidesAreAskedAbout(t *testing.T) {
	t.Parallel()
	p := harness.NewPipelineFrom(harness.NewestSource(t, usersSchema+`;`+harness.SimpleTable), tenants.Overrides{})
	filtered := hidingUsers
	filtered.Where = "region = 1"
	p.Pause()
	p.Source.Exec(`UPDATE users SET id = id`)
	harness.Check(t,
		p.Put(harness.WithTables(connectors.TableEntry{Name: "users", Choice: filtered}, connectors.TableEntry{Name: "t"})))
	p.Resume()
	status := p.AwaitNeedsSnapshot("users", "spec has changed")
	if status.State != connectors.Streaming || !strings.Contains(status.Reason, "1 of the 2 tables") {
		t.Errorf("the status is %+v", status)
	}
	p.Resnapshot()
	records := p.SettledRecords("users")
	// Under REPLICA IDENTITY FULL, each of the two updates follows the correction of its row.
	harness.RequireChanges(t, records, "r1 r2 u1 u1 u2 u2 d2 -2")
	harness.RequireValues(t, records[6:7], `{"before":{"id":2,`)
	requireNothingHidden(t, records[2:])
	harness.RequireChanges(t, p.Records("t"), "")
	p.RequireVerified()
}

func TestPutChangesThePasswordAndRefusesWhatCannotChange(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables)
	elsewhere := harness.NewSource(t, harness.TwoTables)
	for words, edit := range map[string]func(*connectors.Spec){
		"topics.delimiter: this change needs a new connector": func(spec *connectors.Spec) { spec.Topics.Delimiter = "_" },
		"snapshot.mode: this change needs": func(spec *connectors.Spec) {
			spec.Snapshot.Mode = connectors.SnapshotOnly
		},
		"has 1 partitions":              harness.WithPartitions(2),
		"public.missing does not exist": harness.WithTableNames("t", "missing"),
		"does not have the connector's slot": func(spec *connectors.Spec) {
			spec.Source.URL = elsewhere.URL
		},
		// The stored password goes to no other address than its own.
		"password authentication failed": func(spec *connectors.Spec) {
			spec.Source = connectors.Source{URL: elsewhere.URL}.Redacted()
		},
	} {
		harness.RequireProblem(t, p.Put(edit), http.StatusUnprocessableEntity, words)
	}

	p.RestartWorker(func() { p.Source.Admin.Exec(`INSERT INTO t VALUES (2); ALTER ROLE app PASSWORD 'another'`) })
	p.Await(connectors.Blocked, "password")
	p.Source.URL = p.Source.Server.URL("app", "another", "app")
	p.Edit(func(spec *connectors.Spec) { spec.Source.URL = p.Source.URL })
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2")
}

func TestNewTableThatMatchesAWildcardIsCheckedPublishedAndCopied(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{MaxPartitions: new(3)}, harness.SimpleTable,
		func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	p.Site.KeepRunning(harness.CatchUpSchedule)
	awaitTables := func(topics, skipped int) connectors.Status {
		t.Helper()
		return p.AwaitStatus(func(s connectors.Status) bool {
			return len(s.Topics) == topics && len(s.Skipped) == skipped && s.Pending == "" && s.State == connectors.Streaming
		})
	}
	p.Source.Exec(`CREATE TABLE d (id int PRIMARY KEY); INSERT INTO d VALUES (1); CREATE TABLE keyless (id int);
		INSERT INTO keyless VALUES (7)`)
	skipped := awaitTables(2, 1).Skipped[0]
	if skipped.Table != "public.keyless" || !strings.Contains(skipped.Reason, "REPLICA IDENTITY FULL") {
		t.Errorf("skipped %+v", skipped)
	}
	p.Source.Exec(`UPDATE keyless SET id = 8`, `INSERT INTO d VALUES (2)`)
	harness.RequireChanges(t, p.SettledRecords("d"), "r1 c2")

	p.Source.Exec(`ALTER TABLE keyless REPLICA IDENTITY FULL`)
	awaitTables(3, 0)
	harness.RequireValues(t, p.Records("keyless"), `"after":{"id":8}`)

	p.Source.Exec(`CREATE TABLE beyond (id int PRIMARY KEY)`)
	awaitTables(3, 1)
	p.Source.Exec(`DROP TABLE beyond`)
	awaitTables(3, 0)
	p.Tenant.RequireActivity(tenants.TableAdded, "public.d", "public.keyless")
	p.Tenant.RequireActivity(tenants.TableSkipped, "public.keyless", "maxPartitions")
}
