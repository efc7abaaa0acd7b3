package integration

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func copyingAny(s connectors.Status) bool { return s.Copy != nil && s.Copy.Rows > 0 }

func TestIncrementalSnapshotIsPausedKilledAndResumedWithoutARepeat(t *testing.T) {
	t.Parallel()
	// At this rate the copy would outlast our patience, so it cannot end before the rate is raised.
	p := newLimitedPipeline(t, tenants.Overrides{WriteBytesPerSecond: new(16 * tenants.KiB)}, `
		CREATE TABLE t (a text COLLATE "POSIX", b uuid, n int, noise text, PRIMARY KEY (a, b));
		INSERT INTO t SELECT chr(65 + g % 50), md5(g::text)::uuid, g, encode(sha512(int4send(g)) || sha512(int4send(-g)) || sha512(int8send(g)), 'hex') FROM generate_series(1, 12000) g; ANALYZE`,
		func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	p.snapshot(connectors.SnapshotRequest{})
	if c := p.awaitStatus(func(s connectors.Status) bool { return copyingAny(s) && s.Copy.SecondsLeft != nil }).Copy; c.Type != "incremental" || c.Rows+c.RowsLeft != 12000 {
		t.Errorf("the progress is %+v", c)
	}
	p.signal(connectors.PauseSnapshot, "")
	paused := p.await(connectors.Streaming).Copy
	p.source.exec(`UPDATE t SET n = 0 WHERE a IN ('A', 'r') AND n <= 1200`)
	if records := p.settled("t"); !paused.Paused || count(records, "r") != int(paused.Rows) || count(records, "u") != 48 {
		t.Fatalf("paused at %+v, with %d rows and %d updates", paused, count(records, "r"), count(records, "u"))
	}

	p.signal(connectors.ResumeSnapshot, "")
	p.awaitStatus(func(s connectors.Status) bool { return copyingAny(s) && s.Copy.Rows > paused.Rows })
	p.worker.kill()
	p.site.control.exec(`DELETE FROM workers`)
	p.tenant.setLimits(tenants.Overrides{WriteBytesPerSecond: new(tenants.GiB)})
	const nextXID = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text`
	p.source.admin.exec(`ALTER SYSTEM SET autovacuum = off`, `SELECT pg_reload_conf()`, `VACUUM ANALYZE`)
	before := query[string](p.source.admin, nextXID)
	p.site.startWorker()
	p.await(connectors.Streaming)
	if after := query[string](p.source.admin, nextXID); after != before {
		t.Errorf("the source's transactions went from %s to %s, so something was written", before, after)
	}
	records := p.records("t")
	p.source.requireTable("t", fold(t, records, false))
	if count(records, "r") != 12000 || records[0].Source.Snapshot != "incremental" {
		t.Errorf("%d rows were copied, as %q", count(records, "r"), records[0].Source.Snapshot)
	}
}

func TestSnapshotTakesAConditionAndCanBeStopped(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables+`; INSERT INTO t VALUES (2), (3)`)
	copyOf := func(request connectors.SnapshotRequest) {
		p.snapshot(request)
		p.await(connectors.Streaming)
	}
	copyOf(connectors.SnapshotRequest{Tables: []string{"t"}, Where: "id > 1"})
	copyOf(connectors.SnapshotRequest{Tables: []string{"public.t"}, Where: "id = 1", Type: "blocking"})
	copyOf(connectors.SnapshotRequest{Tables: []string{"t"}, Where: "1 / (id - id) = 1"})
	p.tenant.awaitTold(tenants.SignalRefused, "refuses its condition")

	p.signal(connectors.PauseSnapshot, "")
	p.signal(connectors.ExecuteSnapshot, `{"data-collections": ["public.*"]}`)
	p.signal(connectors.StopSnapshot, `{"data-collections": ["public.t"]}`)
	p.signal(connectors.ResumeSnapshot, "")
	p.await(connectors.Streaming)
	requireStory(t, p.settled("t"), "r1 r2 r3 r2 r3 r1")
	requireStory(t, p.records("d"), "r1 r1")

	_, err := p.tenant.api.Snapshot(t.Context(), p.tenant.Name, p.name, connectors.SnapshotRequest{Tables: []string{"d", "typo"}})
	requireProblem(t, err, http.StatusUnprocessableEntity, "tables[1]: it selects none")
	_, err = p.tenant.api.Snapshot(t.Context(), p.tenant.Name, p.name, connectors.SnapshotRequest{Where: "true) OR (true"})
	requireProblem(t, err, http.StatusUnprocessableEntity, "where: ")
}

// A commit that waits for a synchronous standby is in the stream before any snapshot sees it.
func TestCopyAndLookUpWaitForAStreamedTransactionToBeVisible(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE TABLE t (id int PRIMARY KEY, n int, b text); ALTER TABLE t ALTER b SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, 'small')`,
		"synchronous_standby_names=nobody", "synchronous_commit=local")
	s := newSolo(t, source)
	s.catchUp()
	const waiting = `FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	commitUnseen := func(sql string) {
		conn, done := source.session(), make(chan struct{})
		go func() {
			defer close(done)
			_, _ = conn.Exec(t.Context(), `SET synchronous_commit = on; `+sql)
		}()
		t.Cleanup(func() { <-done })
		source.admin.await(`SELECT count(*) = 1 ` + waiting)
	}
	// revealLater waits until the run has twice taken a snapshot of its own that cannot have seen the commit.
	revealLater := func() {
		for range 2 {
			source.admin.await(`SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name LIKE 'headgate%' AND query = 'COMMIT' AND query_start > $1::text::timestamptz`,
				query[string](source.admin, `SELECT now()::text`))
		}
		source.admin.exec(`SELECT pg_cancel_backend(pid) ` + waiting)
	}

	commitUnseen(`UPDATE t SET n = 1`)
	s.catchUp()
	run := s.start("--recopy", "--until-caught-up")
	revealLater()
	<-run.Done()
	requireValues(t, s.records("t"), `"n":0`, `"n":1`, `"n":1`)

	// The inserts push the value out of the cache.
	commitUnseen(`UPDATE t SET b = repeat('x', 9000); INSERT INTO t SELECT g, 0, repeat('y', 9000) FROM generate_series(2, 1001) g; UPDATE t SET n = 2 WHERE id = 1`)
	run = s.start("--until-caught-up")
	revealLater()
	<-run.Done()
	requireValues(t, slices.Delete(s.records("t")[3:], 1, 1001), `"n":1,"b":"xxx`, `"n":2,"b":"xxx`)
}

// A table that is rewritten after a snapshot was exported looks empty to it.
func TestRewriteAsACopyBeginsLosesNoRow(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]string{"retyped": `ALTER TABLE t ALTER id TYPE bigint`, "refilled": `TRUNCATE t; INSERT INTO t VALUES (1), (2)`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := slowCopy(t, simpleTable+`; INSERT INTO t VALUES (1), (2)`)
			blocker := p.source.begin(`CREATE TEMP TABLE holds_up_the_export ()`)
			p.worker = p.site.startWorker()
			p.await(connectors.Retrying, "open transaction")
			p.worker.Signal(syscall.SIGSTOP)
			check(t, blocker.Commit(t.Context()))
			p.source.admin.await(`SELECT bool_or(temporary AND confirmed_flush_lsn IS NOT NULL) FROM pg_replication_slots`)
			p.source.exec(rewrite)
			p.worker.Signal(syscall.SIGCONT)
			p.worker.awaitLog(t, "being altered")
			p.await(connectors.Streaming)
			p.source.requireTable("t", fold(t, p.settled("t"), false))
		})
	}
}

func TestConsistentCopyGivesWayToTheWALBudget(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	check(t, p.put(func(spec *connectors.Spec) { spec.MaxWALBytes = new(9 * tenants.MiB) }))
	p.site.control.await(`SELECT NOT outdated FROM connectors`)
	p.stallCopy()
	p.source.writeWAL(4)
	p.source.admin.await(`SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name LIKE '% copy'`)
	p.site.kafka.heal()
	p.worker.awaitLog(t, "nearing maxWalBytes")
	p.await(connectors.Streaming)
	records := p.settled("t")
	p.requireKeys("t", 1, 15000)
	if first, last := records[0].Source.Snapshot, records[len(records)-1].Source.Snapshot; first != "true" || last != "incremental" {
		t.Errorf("the copy began as %q and ended as %q", first, last)
	}
}

func TestGapOfACompactedTopicIsHealedByDeletesAndByItselfIfAsked(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1), (2), (3)`, recopying, func(spec *connectors.Spec) { spec.Topics.Compact = true })
	p.site.keepRunning(catchUp)
	p.restartWorker(func() {
		p.source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
		p.source.exec(`DELETE FROM t WHERE id = 2`, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	})
	p.tenant.awaitTold(tenants.CopyRequested, "onGap")
	p.await(connectors.Streaming)
	requireStory(t, p.settled("t"), "r1 r2 r3 r1 r3 d2 -2")
	p.tenant.requireTold(tenants.ConnectorGap, "is gone")
}

func TestSnapshotOnlyCopiesAndKeepsNoSlot(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, twoTables)
	site.startWorker()
	site.keepRunning(catchUp)
	spec := specFor(source.url, "t")
	spec.Snapshot.Mode = connectors.SnapshotOnly
	c := site.newTenant().connect(spec)
	c.await(connectors.Paused, "copy is complete")
	source.awaitNoLeftovers()
	_, err := c.tenant.api.Resume(t.Context(), c.tenant.Name, c.name)
	requireProblem(t, err, http.StatusConflict, "snapshot.mode is only")

	source.exec(`UPDATE t SET id = 2`)
	c.snapshot(connectors.SnapshotRequest{})
	c.await(connectors.Paused, "copy is complete")
	source.awaitNoLeftovers()
	requireStory(t, c.records("t"), "r1 t r2")
}
