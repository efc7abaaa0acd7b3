package integration

import (
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func count(records []record, op string) int {
	return len(slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Op != op }))
}

func TestCopyJoinsTheStreamWithNoSeamUnderLiveWrites(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, ledgerSchema+`; INSERT INTO t (id) SELECT generate_series(0, 20000, 2)`)
	load := source.startWorkload(400)
	acrossSlot := source.begin(`INSERT INTO t (id) VALUES (-1)`)
	c := site.newTenant().connect(specFor(source.url, "t"))
	c.await(connectors.Retrying, "open transaction")
	check(t, acrossSlot.Commit(t.Context()))
	c.awaitProvisioned()

	acrossCopy := source.begin(`INSERT INTO t (id) VALUES (-2)`)
	site.startWorker()
	c.await(connectors.Retrying, "open transaction")
	check(t, acrossCopy.Commit(t.Context()))
	c.await(connectors.Streaming)
	load.awaitMore(200)
	load.stop()

	source.awaitConfirmed(c.slot)
	records := c.records("t")
	source.requireTable("t", fold(t, records, true))
	if copied := count(records, "r"); copied < 9000 || count(records[:copied], "r") != copied || count(records, "u") == 0 {
		t.Errorf("want the copy and then the stream; got %d rows and %d updates", copied, count(records, "u"))
	}
	if slots := query[int](source.database, `SELECT count(*) FROM pg_replication_slots`); slots != 1 {
		t.Errorf("%d slots; the copy's own should be gone", slots)
	}
}

// slowCopy is a provisioned connector with no worker yet, whose buffer is a small part of its table.
func slowCopy(t *testing.T, schema string, edits ...func(*connectors.Spec)) *pipeline {
	t.Helper()
	p := &pipeline{site: newSite(t), source: newSource(t, schema)}
	spec := specFor(p.source.url, "public.*")
	for _, edit := range edits {
		edit(&spec)
	}
	p.connector = p.site.onboard("", tenants.Overrides{WriteBytesPerSecond: new(tenants.MiB)}).connect(spec)
	p.awaitProvisioned()
	return p
}

// stallCopy starts a worker, and returns when its copy has committed some rows and is stuck.
func (p *pipeline) stallCopy() {
	p.tb.Helper()
	stall := p.site.kafka.inject(hold, recordsAfterACommit())
	p.worker = p.site.startWorker()
	stall.awaitHit(p.tb)
}

func TestKilledCopyGoesOnFromItsKey(t *testing.T) {
	t.Parallel()
	// By citext's order "B" comes after "a". By text's it would not, and rows would be skipped.
	p := slowCopy(t, `CREATE EXTENSION citext; CREATE DOMAIN name_t AS citext;
		CREATE TABLE t (name name_t, id int, v text, PRIMARY KEY (name, id));
		INSERT INTO t SELECT name, id, repeat('x', 200) FROM unnest('{a,B,c}'::text[]) name, generate_series(1, 8000) id;
		CREATE TABLE untouched (id int PRIMARY KEY); INSERT INTO untouched VALUES (1), (2)`)
	p.stallCopy()
	eventually(t, func() error {
		s := p.status()
		return unless(s.State == connectors.Snapshotting && copyingAny(s) && s.Copy.Table == "public.t", "the status is %+v", s)
	})
	p.worker.kill()
	p.site.kafka.heal()
	p.source.exec(`DELETE FROM t WHERE id IN (1, 8000)`, `UPDATE t SET v = 'new' WHERE id IN (2, 7999)`, `DELETE FROM untouched WHERE id = 1`)
	p.site.startWorker()
	if status := p.await(connectors.Streaming); status.Copy != nil {
		t.Errorf("the copy is over, but the status has %+v", status.Copy)
	}

	records := p.settled("t")
	p.source.requireTable("t", fold(t, records, false))
	copied := map[string]bool{}
	for _, r := range records {
		if r.Op == "r" && copied[r.Key] {
			t.Fatalf("%s was copied twice", r.Key)
		}
		copied[r.Key] = copied[r.Key] || r.Op == "r"
	}
	if !copied[`{"name":"a","id":1}`] || count(records, "d") != 6 || count(records, "u") != 6 {
		t.Errorf("want the first rows copied before the kill, and each change once; got %d deletes, %d updates", count(records, "d"), count(records, "u"))
	}
	requireStory(t, p.records("untouched"), "r2")
}

func TestInterruptedCopyOfAKeylessTableStartsOverBehindATruncate(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, `CREATE TABLE t (n int, v text); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	p.stallCopy()
	p.restartWorker(func() {
		p.site.kafka.heal()
		p.source.exec(`DELETE FROM t WHERE n = 1`, `INSERT INTO t VALUES (2, 'again')`)
	})
	p.await(connectors.Streaming)

	records := p.settled("t")
	truncate := slices.IndexFunc(records, func(r record) bool { return r.Op == "t" })
	if truncate < 1 {
		t.Fatalf("the truncate is at %d", truncate)
	}
	var rows []row
	for _, r := range records[truncate+1:] {
		rows = append(rows, r.After)
	}
	p.source.requireTable("t", rows)
}

func TestCopyGivesWayToAnAlterTable(t *testing.T) {
	t.Parallel()
	for name, alteration := range map[string]string{"key retyped": `ALTER id TYPE bigint`, "rows rewritten": `ADD w int DEFAULT 7, ALTER id TYPE int USING -id`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := slowCopy(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`, deleting)
			p.stallCopy()
			// Kafka stays stalled, so only giving way can end the wait before the copy times out.
			began := time.Now()
			tx := p.source.begin(`SET lock_timeout = '10s'; LOCK t`)
			t.Logf("the lock took %s", time.Since(began))
			must(tx.Exec(t.Context(), `ALTER TABLE t `+alteration))(t)
			check(t, tx.Commit(t.Context()))
			p.site.kafka.heal()
			p.worker.awaitLog(t, "gave way")
			p.awaitSound()
			p.source.requireTable("t", fold(t, p.settled("t"), false))
		})
	}
}

func TestCopyOutlastsTheRolesTimeouts(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 1900)`)
	p.source.admin.exec(`DO $$ DECLARE setting text; BEGIN
		FOR setting IN SELECT name FROM pg_settings WHERE name ~ '^(statement|idle_in_transaction_session|idle_session|transaction)_timeout$' LOOP
			EXECUTE format('ALTER ROLE app SET %s = 1000', setting);
		END LOOP; END $$`)
	const ourSession = `SELECT bool_or(state = $1 AND state_change < now() - $2::text::interval) FROM pg_stat_activity
		WHERE application_name LIKE 'headgate% copy'`

	var writes atomic.Int64 // of which the first is for reading the checkpoint
	p.site.kafka.inject(hold, func(r kafkaRequest) bool { return r.is(kmsg.Produce) && writes.Add(1) > 1 })
	p.worker = p.site.startWorker()
	p.source.admin.await(ourSession, "idle in transaction", "2s")
	p.site.kafka.inject(hold, anyRecords)
	p.source.admin.await(ourSession, "active", "3s")
	p.site.kafka.heal()

	p.await(connectors.Streaming)
	p.worker.requireUninterrupted(t)
	if copied := count(p.records("t"), "r"); copied != 15000 {
		t.Errorf("%d rows were copied", copied)
	}
}

func TestRowSecurityNeverEmptiesACopy(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable+`; INSERT INTO t VALUES (1), (2), (3); CREATE PUBLICATION p FOR TABLE t`)
	source.admin.exec(`CREATE ROLE cdc LOGIN REPLICATION PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc; GRANT SELECT ON t TO cdc`)
	spec := specFor(source.server.URL("cdc", "x", "app"), "t")
	spec.Source.Publication = "p"
	tenant := site.newTenant()
	c := tenant.connect(spec)
	c.awaitProvisioned()

	source.exec(`ALTER TABLE t ENABLE ROW LEVEL SECURITY`)
	fix := requireFailed(t, tenant.check(spec), "row_security")[0].Fix
	site.startWorker()
	c.await(connectors.Blocked, "row security", "BYPASSRLS")
	requireStory(t, c.records("t"), "")

	source.admin.exec(fix)
	c.await(connectors.Streaming)
	requireStory(t, c.records("t"), "r1 r2 r3")
}

func TestSnapshotNeverSendsOnlyNewChanges(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`, func(spec *connectors.Spec) { spec.Snapshot.Mode = connectors.SnapshotNever })
	p.source.exec(`INSERT INTO t VALUES (2)`)
	requireStory(t, p.settled("t"), "c2")
}

func TestSuccessorEndsTheCopyOfAFrozenWorker(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	p.stallCopy()
	p.worker.Signal(syscall.SIGSTOP)
	p.site.kafka.heal()
	p.site.startWorker()
	p.await(connectors.Streaming)
	p.source.exec(`SET lock_timeout = '10s'; ALTER TABLE t ADD w int`)
}
