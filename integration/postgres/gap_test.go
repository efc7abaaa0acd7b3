package postgres

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// promote starts the stopped server as a standby and promotes it, which begins a new timeline.
func promote(s *harness.Source) {
	startAsStandby(s)
	s.Admin.Exec(`SELECT pg_promote()`)
}

func startAsStandby(s *harness.Source) {
	s.TB.Helper()
	signal := filepath.Join(s.Server.DataDir(), "standby.signal")
	harness.Check(s.TB, errors.Join(os.WriteFile(signal, nil, 0o600), localstack.GiveToPostgres(signal)))
	s.Start()
}

// Each case delivers row 1, stops the worker, and does something that can lose changes. One request then heals it.
func TestGapsWhileStoppedAreAnnounced(t *testing.T) {
	t.Parallel()
	stopped := func(statements ...string) func(*harness.Pipeline) {
		return func(p *harness.Pipeline) {
			p.Deliver(1)
			p.Worker.Terminate()
			p.Source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			for _, sql := range statements {
				p.Source.Admin.Exec(os.Expand(sql, func(string) string { return p.Slot }))
			}
		}
	}
	restored := func(then func(*harness.Source)) func(*harness.Pipeline) {
		return func(p *harness.Pipeline) {
			restore := p.Source.DiskSnapshot()
			p.Source.WriteWAL(2)
			stopped()(p)
			restore()
			then(p.Source)
		}
	}
	const insert, dropSlot = `INSERT INTO t VALUES (2)`, `SELECT pg_drop_replication_slot('$slot')`

	for name, c := range map[string]struct {
		harm   func(*harness.Pipeline)
		reason string
	}{
		"slot dropped": {stopped(insert, dropSlot), "is gone"},
		"slot made anew": {
			stopped(insert, dropSlot, `SELECT pg_create_logical_replication_slot('$slot', 'pgoutput')`),
			"ahead of what was delivered",
		},
		"slot advanced": {
			stopped(insert, `SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())`), "ahead of what was delivered",
		},
		"slot invalidated": {func(p *harness.Pipeline) {
			stopped(insert)(p)
			p.Source.Server.Stop()
			p.Source.Server.Settings = append(p.Source.Server.Settings, "max_slot_wal_keep_size=1MB")
			p.Source.Start()
			p.Source.WriteWAL(50)
			p.Source.Admin.Exec(`CHECKPOINT`)
		}, "max_slot_wal_keep_size"},
		"publication made anew": {
			stopped(`DROP PUBLICATION $slot`, insert, `SET ROLE app; CREATE PUBLICATION $slot FOR TABLE t`), "publication",
		},
		"publication away and back": {
			stopped(`ALTER PUBLICATION $slot RENAME TO away`, insert, `ALTER PUBLICATION away RENAME TO $slot`), "publication",
		},
		"publication narrowed for a while": {
			stopped(`ALTER PUBLICATION $slot SET (publish = 'update')`, insert,
				`ALTER PUBLICATION $slot SET (publish = 'insert, update, delete, truncate')`), "publication",
		},
		"table attached to a published one": {stopped(
			`CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY LIST (id); ALTER PUBLICATION $slot ADD TABLE root;
				ALTER TABLE root ATTACH PARTITION t DEFAULT`,
		), "became a partition"},
		"table out and in": {
			stopped(`ALTER PUBLICATION $slot DROP TABLE t`, insert, `ALTER PUBLICATION $slot ADD TABLE t`), "public.t",
		},
		"table made anew": {stopped(`DROP TABLE t`, `SET ROLE app; `+harness.SimpleTable, insert), "public.t was dropped"},
		"key changed": {
			stopped(`UPDATE t SET v = ''`, `ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)`), "key of public.t",
		},

		"restored, with less WAL than before": {restored(func(s *harness.Source) { s.Start() }), "restored"},
		"restored, with other changes at the old positions": {restored(func(s *harness.Source) {
			s.Start()
			s.Exec(insert)
			s.WriteWAL(5)
		}), "restored"},
		"restored, with no change at the old positions": {restored(func(s *harness.Source) {
			s.Start()
			s.WriteWAL(5)
		}), "restored"},
		"restored to after the last change but before the idle position": {func(p *harness.Pipeline) {
			p.Deliver(1)
			p.Source.WriteWAL(1)
			p.Source.AwaitConfirmed(p.Slot)
			// Advancing a slot, even by nothing, has its position saved to disk at shutdown.
			p.Worker.Terminate()
			p.Source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			p.Source.Admin.Exec(`SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots`)
			restore := p.Source.DiskSnapshot()
			p.Worker = p.Site.StartWorker()
			p.Source.WriteWAL(2)
			p.Source.AwaitConfirmed(p.Slot)
			p.Worker.Terminate()
			restore()
			p.Source.Start()
			p.Source.Exec(insert)
			p.Source.WriteWAL(5)
		}, "restored"},
		"a lagging standby promoted": {restored(func(s *harness.Source) {
			promote(s)
			s.WriteWAL(5)
		}), "timeline 2"},
		"another server at the address": {func(p *harness.Pipeline) {
			stopped()(p)
			p.Source.Server.Stop()
			harness.Check(p.TB, os.RemoveAll(p.Source.Server.DataDir()))
			p.Source.Start()
			harness.Must(p.Source.Server.EnsureDatabase(p.TB.Context(), "app", harness.SourcePassword))(p.TB)
			p.Source.Exec(harness.SimpleTable)
		}, "another PostgreSQL server"},

		"checkpoint deleted": {func(p *harness.Pipeline) {
			stopped()(p)
			harness.Must(harness.KafkaAdmin(p.TB).DeleteTopic(p.TB.Context(),
				"_headgate."+p.Tenant.Name+"."+p.Slot[len("headgate_"):]))(p.TB)
		}, "checkpoint is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewPipeline(t, harness.SimpleTable, harness.WithTableNames("t"), harness.WaitOnGap)
			c.harm(p)
			p.Source.Exec(`INSERT INTO t VALUES (3, '')`)
			p.Site.StartWorker()
			p.Await(connectors.NeedsCopy, c.reason)
			p.Tenant.AwaitActivity(tenants.ConnectorGap, c.reason)
			// One table's gap leaves the stream running.
			if !strings.Contains(c.reason, "public.t") && c.reason != "became a partition" {
				p.Site.Control.Await(`SELECT worker_id IS NULL FROM connector_details`)
				harness.RequireChanges(t, p.Records("t"), "c1")
			}

			p.Resnapshot()
			p.Source.RequireTable("t", harness.Fold(t, p.Records("t"), false))
		})
	}
}

func TestPromotionThatLosesNothingIsNoGap(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Deliver(1)
	p.Source.Server.Stop()
	startAsStandby(p.Source)
	p.Await(connectors.Retrying, "standby")
	p.Source.Admin.Exec(`SELECT pg_promote()`)
	p.Deliver(2)
	p.RestartWorker(func() { p.Source.Exec(`INSERT INTO t VALUES (3)`) })
	harness.RequireChanges(t, p.SettledRecords("t"), "c1 c2 c3")
}

func TestDeletedTopicIsAGapThatLasts(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Deliver(1)
	admin := harness.KafkaAdmin(t)
	harness.Must(admin.DeleteTopic(t.Context(), p.Topic("t")))(t)
	before := p.Source.LSN(`INSERT INTO t VALUES (2) RETURNING pg_current_wal_insert_lsn()::text`)
	p.Await(connectors.NeedsCopy, p.Topic("t"), "was deleted")
	if confirmed := p.Source.ConfirmedLSN(p.Slot); confirmed > before {
		t.Errorf("confirmed %s, past %s", confirmed, before)
	}

	// Neither a new topic of that name nor a pause and resume passes for a cure.
	harness.Must(admin.CreateTopic(t.Context(), 1, 1, nil, p.Topic("t")))(t)
	harness.Must(p.Tenant.API.Pause(t.Context(), p.Tenant.Name, p.Name))(t)
	_, err := p.Tenant.API.Resume(t.Context(), p.Tenant.Name, p.Name)
	harness.RequireProblem(t, err, http.StatusConflict, "/snapshots")
	p.Await(connectors.NeedsCopy, "was deleted")
	harness.RequireChanges(t, p.Records("t"), "")

	// Its consumers hold rows that the topic no longer shows, so even an empty one begins with a truncate.
	p.Resnapshot()
	harness.RequireChanges(t, p.Records("t"), "t r1 r2")
}

func TestPublicationNarrowedWhileStreamingIsAGap(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`,
		harness.WithTableNames("t"), func(spec *connectors.Spec) { spec.SignalTable = "signals" })
	// The signal has the table looked at before the publication's turn comes.
	p.Source.Exec(`INSERT INTO signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["public.t"]}');
		ALTER PUBLICATION ` + p.Slot + ` SET (publish = 'insert')`)
	p.Await(connectors.NeedsCopy, "publication", "options")
	if reason := p.Status().Topics[0].Reason; reason != "" {
		t.Errorf("the table is blamed: %s", reason)
	}
}
