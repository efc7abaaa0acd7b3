package postgres

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestIncrementalSnapshotIsPausedKilledAndResumedWithoutARepeat(t *testing.T) {
	t.Parallel()
	// At this rate the copy would outlast our patience, so it cannot end before the rate is raised.
	p := harness.NewLimitedPipeline(t, tenants.Overrides{WriteBytesPerSecond: new(16 * tenants.KiB)}, `
		CREATE TABLE t (a text COLLATE "POSIX", b uuid, n int, noise text, PRIMARY KEY (a, b));
		INSERT INTO t SELECT chr(65 + g % 50), md5(g::text)::uuid, g,
			encode(sha512(int4send(g)) || sha512(int4send(-g)) || sha512(int8send(g)), 'hex') FROM generate_series(1, 12000) g;
			ANALYZE`,
		func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	p.Snapshot(connectors.SnapshotRequest{})
	c := p.AwaitStatus(func(s connectors.Status) bool {
		return harness.SnapshotHasRows(s) && s.Copy.SecondsLeft != nil
	}).Copy
	if c.Type != "incremental" || c.Rows+c.RowsLeft != 12000 {
		t.Errorf("the progress is %+v", c)
	}
	p.Signal(connectors.PauseSnapshot, "")
	paused := p.Await(connectors.Streaming).Copy
	p.Source.Exec(`UPDATE t SET n = 0 WHERE a IN ('A', 'r') AND n <= 1200`)
	if records := p.SettledRecords("t"); !paused.Paused || harness.Count(records, "r") != int(paused.Rows) ||
		harness.Count(records, "u") != 48 {
		t.Fatalf("paused at %+v, with %d rows and %d updates", paused, harness.Count(records, "r"),
			harness.Count(records, "u"))
	}

	p.Signal(connectors.ResumeSnapshot, "")
	p.AwaitStatus(func(s connectors.Status) bool { return harness.SnapshotHasRows(s) && s.Copy.Rows > paused.Rows })
	p.Worker.Kill()
	p.Site.Control.Exec(`DELETE FROM workers`)
	p.Tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(tenants.GiB)})
	const nextXID = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text`
	p.Source.Admin.Exec(`ALTER SYSTEM SET autovacuum = off`, `SELECT pg_reload_conf()`, `VACUUM ANALYZE`)
	before := harness.Query[string](p.Source.Admin, nextXID)
	p.Site.StartWorker()
	p.Await(connectors.Streaming)
	if after := harness.Query[string](p.Source.Admin, nextXID); after != before {
		t.Errorf("the source's transactions went from %s to %s, so something was written", before, after)
	}
	records := p.Records("t")
	p.Source.RequireTable("t", harness.Fold(t, records, false))
	if harness.Count(records, "r") != 12000 || records[0].Source.Snapshot != "incremental" {
		t.Errorf("%d rows were copied, as %q", harness.Count(records, "r"), records[0].Source.Snapshot)
	}
}

func TestSnapshotTakesAConditionAndCanBeStopped(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables+`; INSERT INTO t VALUES (2), (3)`)
	copyOf := func(request connectors.SnapshotRequest) {
		p.Snapshot(request)
		p.Await(connectors.Streaming)
	}
	copyOf(connectors.SnapshotRequest{Tables: []string{"t"}, Where: "id > 1"})
	copyOf(connectors.SnapshotRequest{Tables: []string{"public.t"}, Where: "id = 1", Type: "blocking"})
	copyOf(connectors.SnapshotRequest{Tables: []string{"t"}, Where: "1 / (id - id) = 1"})
	p.Tenant.AwaitActivity(tenants.SignalRefused, "refuses its condition")

	p.Signal(connectors.PauseSnapshot, "")
	p.Signal(connectors.ExecuteSnapshot, `{"data-collections": ["public.*"]}`)
	p.Signal(connectors.StopSnapshot, `{"data-collections": ["public.t"]}`)
	p.Signal(connectors.ResumeSnapshot, "")
	p.Await(connectors.Streaming)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 r2 r3 r2 r3 r1")
	harness.RequireChanges(t, p.Records("d"), "r1 r1")

	_, err := p.Tenant.API.Snapshot(t.Context(), p.Tenant.Name, p.Name,
		connectors.SnapshotRequest{Tables: []string{"d", "typo"}})
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "tables[1]: it selects none")
	_, err = p.Tenant.API.Snapshot(t.Context(), p.Tenant.Name, p.Name, connectors.SnapshotRequest{Where: "true) OR (true"})
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "where: ")
}

// A commit that waits for a synchronous standby is in the stream before any snapshot sees it.
func TestCopyAndLookUpWaitForAStreamedTransactionToBeVisible(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, n int, b text);
		ALTER TABLE t ALTER b SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, 'small')`,
		"synchronous_standby_names=nobody", "synchronous_commit=local")
	s := harness.NewStandalone(t, source)
	s.CatchUp()
	const waiting = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	commitUnseen := func(sql string) {
		conn := source.Session()
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = conn.Exec(t.Context(), `SET synchronous_commit = on; `+sql)
		}()
		t.Cleanup(func() { <-done })
		source.Admin.Await(`SELECT count(*) = 1 ` + waiting)
	}
	// revealLater waits until the run has twice taken a snapshot of its own that cannot have seen the commit.
	revealLater := func() {
		for range 2 {
			source.Admin.Await(`SELECT count(*) > 0 FROM pg_stat_activity
				WHERE application_name LIKE 'headgate%' AND query = 'COMMIT' AND query_start > $1::text::timestamptz`,
				harness.Query[string](source.Admin, `SELECT now()::text`))
		}
		source.Admin.Exec(`SELECT pg_cancel_backend(pid) ` + waiting)
	}

	commitUnseen(`UPDATE t SET n = 1`)
	s.CatchUp()
	run := s.Start("--recopy", "--until-caught-up")
	revealLater()
	<-run.Done()
	harness.RequireValues(t, s.Records("t"), `"n":0`, `"n":1`, `"n":1`)

	// The inserts push the value out of the cache.
	commitUnseen(`UPDATE t SET b = repeat('x', 9000);
		INSERT INTO t SELECT g, 0, repeat('y', 9000) FROM generate_series(2, 1001) g; UPDATE t SET n = 2 WHERE id = 1`)
	run = s.Start("--until-caught-up")
	revealLater()
	<-run.Done()
	harness.RequireValues(t, slices.Delete(s.Records("t")[3:], 1, 1001), `"n":1,"b":"xxx`, `"n":2,"b":"xxx`)
}

// A table that is rewritten after a snapshot was exported looks empty to it.
func TestRewriteAsACopyBeginsLosesNoRow(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]string{
		"retyped": `ALTER TABLE t ALTER id TYPE bigint`, "refilled": `TRUNCATE t; INSERT INTO t VALUES (1), (2)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := slowCopy(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2)`)
			blocker := p.Source.Begin(`CREATE TEMP TABLE holds_up_the_export ()`)
			p.Worker = p.Site.StartWorker()
			p.Await(connectors.Retrying, "open transaction")
			p.Worker.Signal(syscall.SIGSTOP)
			harness.Check(t, blocker.Commit(t.Context()))
			p.Source.Admin.Await(`SELECT bool_or(temporary AND confirmed_flush_lsn IS NOT NULL) FROM pg_replication_slots`)
			p.Source.Exec(rewrite)
			p.Worker.Signal(syscall.SIGCONT)
			p.Worker.AwaitLog(t, "being altered")
			p.Await(connectors.Streaming)
			p.Source.RequireTable("t", harness.Fold(t, p.SettledRecords("t"), false))
		})
	}
}

func TestConsistentCopyGivesWayToTheWALBudget(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	harness.Check(t, p.Put(func(spec *connectors.Spec) { spec.MaxWALBytes = new(9 * tenants.MiB) }))
	p.Site.Control.Await(`SELECT NOT outdated FROM connectors`)
	stallCopy(p)
	p.Source.WriteWAL(4)
	p.Source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name LIKE '% copy'`)
	p.Site.Kafka.Heal()
	p.Worker.AwaitLog(t, "nearing maxWalBytes")
	p.Await(connectors.Streaming)
	records := p.SettledRecords("t")
	p.RequireKeys("t", 1, 15000)
	first := records[0].Source.Snapshot
	last := records[len(records)-1].Source.Snapshot
	if first != "true" || last != "incremental" {
		t.Errorf("the copy began as %q and ended as %q", first, last)
	}
}

func TestGapOfACompactedTopicIsHealedByDeletesAndByItselfIfAsked(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2), (3)`, harness.RecopyOnGap,
		func(spec *connectors.Spec) { spec.Topics.Compact = true })
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.RestartWorker(func() {
		p.Source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
		p.Source.Exec(`DELETE FROM t WHERE id = 2`, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	})
	p.Tenant.AwaitActivity(tenants.CopyRequested, "onGap")
	p.Await(connectors.Streaming)
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 r2 r3 r1 r3 d2 -2")
	p.Tenant.RequireActivity(tenants.ConnectorGap, "is gone")
}

func TestSnapshotOnlyCopiesAndKeepsNoSlot(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.TwoTables)
	site.StartWorker()
	site.KeepRunning(harness.CatchUpSchedule)
	spec := harness.SpecFor(source.URL, "t")
	spec.Snapshot.Mode = connectors.SnapshotOnly
	c := site.NewTenant().CreateConnector(spec)
	c.Await(connectors.Paused, "copy is complete")
	source.AwaitNoLeftovers()
	_, err := c.Tenant.API.Resume(t.Context(), c.Tenant.Name, c.Name)
	harness.RequireProblem(t, err, http.StatusConflict, "snapshot.mode is only")

	source.Exec(`UPDATE t SET id = 2`)
	c.Snapshot(connectors.SnapshotRequest{})
	c.Await(connectors.Paused, "copy is complete")
	source.AwaitNoLeftovers()
	harness.RequireChanges(t, c.Records("t"), "r1 t r2")
}
