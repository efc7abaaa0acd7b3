package postgres

import (
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestCopyJoinsTheStreamWithNoSeamUnderLiveWrites(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.AuditedSchema+`; INSERT INTO t (id) SELECT generate_series(0, 20000, 2)`)
	load := source.StartWorkload(400)
	acrossSlot := source.Begin(`INSERT INTO t (id) VALUES (-1)`)
	c := site.NewTenant().CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Retrying, "open transaction")
	harness.Check(t, acrossSlot.Commit(t.Context()))
	c.AwaitProvisioned()

	acrossCopy := source.Begin(`INSERT INTO t (id) VALUES (-2)`)
	site.StartWorker()
	c.Await(connectors.Retrying, "open transaction")
	harness.Check(t, acrossCopy.Commit(t.Context()))
	c.Await(connectors.Streaming)
	load.AwaitMore(200)
	load.Stop()

	source.AwaitConfirmed(c.Slot)
	records := c.Records("t")
	source.RequireTable("t", harness.Fold(t, records, true))
	copied := harness.Count(records, "r")
	if copied < 9000 || harness.Count(records[:copied], "r") != copied || harness.Count(records, "u") == 0 {
		t.Errorf("want the copy and then the stream; got %d rows and %d updates", copied, harness.Count(records, "u"))
	}
	if slots := harness.Query[int](source.Database, `SELECT count(*) FROM pg_replication_slots`); slots != 1 {
		t.Errorf("%d slots; the copy's own should be gone", slots)
	}
}

// slowCopy is a provisioned connector with no worker yet, whose buffer is a small part of its table.
func slowCopy(t *testing.T, schema string, edits ...func(*connectors.Spec)) *harness.Pipeline {
	t.Helper()
	p := &harness.Pipeline{Site: harness.NewSite(t), Source: harness.NewSource(t, schema)}
	spec := harness.SpecFor(p.Source.URL, "public.*")
	for _, edit := range edits {
		edit(&spec)
	}
	p.Connector = p.Site.Onboard("", tenants.Overrides{WriteBytesPerSecond: new(tenants.MiB)}).CreateConnector(spec)
	p.AwaitProvisioned()
	return p
}

// stallCopy starts a worker, and returns when its copy has committed some rows and is stuck.
func stallCopy(p *harness.Pipeline) {
	p.TB.Helper()
	stall := p.Site.Kafka.Inject(harness.Hold, harness.RecordsAfterACommit())
	p.Worker = p.Site.StartWorker()
	stall.AwaitHit(p.TB)
}

func TestKilledCopyGoesOnFromItsKey(t *testing.T) {
	t.Parallel()
	// By citext's order "B" comes after "a". By text's it would not, and rows would be skipped.
	p := slowCopy(t, `CREATE EXTENSION citext; CREATE DOMAIN name_t AS citext;
		CREATE TABLE t (name name_t, id int, v text, PRIMARY KEY (name, id));
		INSERT INTO t SELECT name, id, repeat('x', 200) FROM unnest('{a,B,c}'::text[]) name, generate_series(1, 8000) id;
		CREATE TABLE untouched (id int PRIMARY KEY); INSERT INTO untouched VALUES (1), (2)`)
	stallCopy(p)
	harness.Eventually(t, func() error {
		s := p.Status()
		return harness.Unless(s.State == connectors.Snapshotting && harness.SnapshotHasRows(s) && s.Copy.Table == "public.t",
			"the status is %+v", s)
	})
	p.Worker.Kill()
	p.Site.Kafka.Heal()
	p.Source.Exec(`DELETE FROM t WHERE id IN (1, 8000)`, `UPDATE t SET v = 'new' WHERE id IN (2, 7999)`,
		`DELETE FROM untouched WHERE id = 1`)
	p.Site.StartWorker()
	if status := p.Await(connectors.Streaming); status.Copy != nil {
		t.Errorf("the copy is over, but the status has %+v", status.Copy)
	}

	records := p.SettledRecords("t")
	p.Source.RequireTable("t", harness.Fold(t, records, false))
	copied := map[string]bool{}
	for _, r := range records {
		if r.Op == "r" && copied[r.Key] {
			t.Fatalf("%s was copied twice", r.Key)
		}
		copied[r.Key] = copied[r.Key] || r.Op == "r"
	}
	if !copied[`{"name":"a","id":1}`] || harness.Count(records, "d") != 6 || harness.Count(records, "u") != 6 {
		t.Errorf("want the first rows copied before the kill, and each change once; got %d deletes, %d updates",
			harness.Count(records, "d"), harness.Count(records, "u"))
	}
	harness.RequireChanges(t, p.Records("untouched"), "r2")
}

func TestInterruptedCopyOfAKeylessTableStartsOverBehindATruncate(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, `CREATE TABLE t (n int, v text); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	stallCopy(p)
	p.RestartWorker(func() {
		p.Site.Kafka.Heal()
		p.Source.Exec(`DELETE FROM t WHERE n = 1`, `INSERT INTO t VALUES (2, 'again')`)
	})
	p.Await(connectors.Streaming)

	records := p.SettledRecords("t")
	truncate := slices.IndexFunc(records, func(r harness.Record) bool { return r.Op == "t" })
	if truncate < 1 {
		t.Fatalf("the truncate is at %d", truncate)
	}
	var rows []harness.Row
	for _, r := range records[truncate+1:] {
		rows = append(rows, r.After)
	}
	p.Source.RequireTable("t", rows)
}

func TestCopyGivesWayToAnAlterTable(t *testing.T) {
	t.Parallel()
	for name, alteration := range map[string]string{
		"key retyped": `ALTER id TYPE bigint`, "rows rewritten": `ADD w int DEFAULT 7, ALTER id TYPE int USING -id`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := slowCopy(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`,
				harness.DeleteOnDrop)
			stallCopy(p)
			// Kafka stays stalled, so only giving way can end the wait before the copy times out.
			began := time.Now()
			tx := p.Source.Begin(`SET lock_timeout = '10s'; LOCK t`)
			t.Logf("the lock took %s", time.Since(began))
			harness.Must(tx.Exec(t.Context(), `ALTER TABLE t `+alteration))(t)
			harness.Check(t, tx.Commit(t.Context()))
			p.Site.Kafka.Heal()
			p.Worker.AwaitLog(t, "gave way")
			p.AwaitHealthy()
			p.Source.RequireTable("t", harness.Fold(t, p.SettledRecords("t"), false))
		})
	}
}

func TestCopyOutlastsTheRolesTimeouts(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 1900)`)
	p.Source.Admin.Exec(`DO $$ DECLARE setting text; BEGIN
		FOR setting IN SELECT name FROM pg_settings
		WHERE name ~ '^(statement|idle_in_transaction_session|idle_session|transaction)_timeout$' LOOP
			EXECUTE format('ALTER ROLE app SET %s = 1000', setting);
		END LOOP; END $$`)
	const ourSession = `SELECT bool_or(state = $1 AND state_change < now() - $2::text::interval) FROM pg_stat_activity
		WHERE application_name LIKE 'headgate% copy'`

	var writes atomic.Int64 // of which the first is for reading the checkpoint
	p.Site.Kafka.Inject(harness.Hold, func(r harness.KafkaRequest) bool { return r.Is(kmsg.Produce) && writes.Add(1) > 1 })
	p.Worker = p.Site.StartWorker()
	p.Source.Admin.Await(ourSession, "idle in transaction", "2s")
	p.Site.Kafka.Inject(harness.Hold, harness.AnyRecords)
	p.Source.Admin.Await(ourSession, "active", "3s")
	p.Site.Kafka.Heal()

	p.Await(connectors.Streaming)
	p.Worker.RequireUninterrupted(t)
	if copied := harness.Count(p.Records("t"), "r"); copied != 15000 {
		t.Errorf("%d rows were copied", copied)
	}
}

func TestRowSecurityNeverEmptiesACopy(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+
		`; INSERT INTO t VALUES (1), (2), (3); CREATE PUBLICATION p FOR TABLE t`)
	source.Admin.Exec(`CREATE ROLE cdc LOGIN REPLICATION PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc;
		GRANT SELECT ON t TO cdc`)
	spec := harness.SpecFor(source.Server.URL("cdc", "x", "app"), "t")
	spec.Source.Publication = "p"
	tenant := site.NewTenant()
	c := tenant.CreateConnector(spec)
	c.AwaitProvisioned()

	source.Exec(`ALTER TABLE t ENABLE ROW LEVEL SECURITY`)
	fix := harness.RequireFailed(t, tenant.Preflight(spec), "row_security")[0].Fix
	site.StartWorker()
	c.Await(connectors.Blocked, "row security", "BYPASSRLS")
	harness.RequireChanges(t, c.Records("t"), "")

	source.Admin.Exec(fix)
	c.Await(connectors.Streaming)
	harness.RequireChanges(t, c.Records("t"), "r1 r2 r3")
}

func TestSnapshotNeverSendsOnlyNewChanges(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`, func(spec *connectors.Spec) {
		spec.Snapshot.Mode = connectors.SnapshotNever
	})
	p.Source.Exec(`INSERT INTO t VALUES (2)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "c2")
}

func TestSuccessorEndsTheCopyOfAFrozenWorker(t *testing.T) {
	t.Parallel()
	p := slowCopy(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 15000), repeat('x', 200)`)
	stallCopy(p)
	p.Worker.Signal(syscall.SIGSTOP)
	p.Site.Kafka.Heal()
	p.Site.StartWorker()
	p.Await(connectors.Streaming)
	p.Source.Exec(`SET lock_timeout = '10s'; ALTER TABLE t ADD w int`)
}
