package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// promote starts the stopped server as a standby and promotes it, which begins a new timeline.
func (s *sourceServer) promote() {
	s.startAsStandby()
	s.admin.exec(`SELECT pg_promote()`)
}

func (s *sourceServer) startAsStandby() {
	s.tb.Helper()
	signal := filepath.Join(s.server.DataDir(), "standby.signal")
	check(s.tb, errors.Join(os.WriteFile(signal, nil, 0o600), localstack.GiveToPostgres(signal)))
	s.start()
}

func (p *pipeline) deliver(id int) {
	p.source.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
	p.source.awaitConfirmed(p.slot)
}

// Each case delivers row 1, stops the worker, and does something that can lose changes. One request then heals it.
func TestGapsWhileStoppedAreAnnounced(t *testing.T) {
	t.Parallel()
	stopped := func(statements ...string) func(*pipeline) {
		return func(p *pipeline) {
			p.deliver(1)
			p.worker.stop()
			p.source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			for _, sql := range statements {
				p.source.admin.exec(os.Expand(sql, func(string) string { return p.slot }))
			}
		}
	}
	restored := func(then func(*sourceServer)) func(*pipeline) {
		return func(p *pipeline) {
			restore := p.source.diskSnapshot()
			p.source.writeWAL(2)
			stopped()(p)
			restore()
			then(p.source)
		}
	}
	const insert, dropSlot = `INSERT INTO t VALUES (2)`, `SELECT pg_drop_replication_slot('$slot')`

	for name, c := range map[string]struct {
		harm   func(*pipeline)
		reason string
	}{
		"slot dropped":   {stopped(insert, dropSlot), "is gone"},
		"slot made anew": {stopped(insert, dropSlot, `SELECT pg_create_logical_replication_slot('$slot', 'pgoutput')`), "ahead of what was delivered"},
		"slot advanced":  {stopped(insert, `SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())`), "ahead of what was delivered"},
		"slot invalidated": {func(p *pipeline) {
			stopped(insert)(p)
			p.source.server.Stop()
			p.source.server.Settings = append(p.source.server.Settings, "max_slot_wal_keep_size=1MB")
			p.source.start()
			p.source.writeWAL(50)
			p.source.admin.exec(`CHECKPOINT`)
		}, "max_slot_wal_keep_size"},
		"publication made anew": {stopped(`DROP PUBLICATION $slot`, insert, `SET ROLE app; CREATE PUBLICATION $slot FOR TABLE t`), "publication"},
		"publication away and back": {
			stopped(`ALTER PUBLICATION $slot RENAME TO away`, insert, `ALTER PUBLICATION away RENAME TO $slot`), "publication",
		},
		"publication narrowed for a while": {
			stopped(`ALTER PUBLICATION $slot SET (publish = 'update')`, insert, `ALTER PUBLICATION $slot SET (publish = 'insert, update, delete, truncate')`), "publication",
		},
		"table attached to a published one": {stopped(
			`CREATE TABLE root (LIKE t INCLUDING ALL) PARTITION BY LIST (id); ALTER PUBLICATION $slot ADD TABLE root; ALTER TABLE root ATTACH PARTITION t DEFAULT`,
		), "became a partition"},
		"table out and in": {stopped(`ALTER PUBLICATION $slot DROP TABLE t`, insert, `ALTER PUBLICATION $slot ADD TABLE t`), "public.t"},
		"table made anew":  {stopped(`DROP TABLE t`, `SET ROLE app; `+simpleTable, insert), "public.t was dropped"},
		"key changed":      {stopped(`UPDATE t SET v = ''`, `ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)`), "key of public.t"},

		"restored, with less WAL than before": {restored(func(s *sourceServer) { s.start() }), "restored"},
		"restored, with other changes at the old positions": {restored(func(s *sourceServer) {
			s.start()
			s.exec(insert)
			s.writeWAL(5)
		}), "restored"},
		"restored, with no change at the old positions": {restored(func(s *sourceServer) {
			s.start()
			s.writeWAL(5)
		}), "restored"},
		"restored to after the last change but before the idle position": {func(p *pipeline) {
			p.deliver(1)
			p.source.writeWAL(1)
			p.source.awaitConfirmed(p.slot)
			// Advancing a slot, even by nothing, has its position saved to disk at shutdown.
			p.worker.stop()
			p.source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			p.source.admin.exec(`SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots`)
			restore := p.source.diskSnapshot()
			p.worker = p.site.startWorker()
			p.source.writeWAL(2)
			p.source.awaitConfirmed(p.slot)
			p.worker.stop()
			restore()
			p.source.start()
			p.source.exec(insert)
			p.source.writeWAL(5)
		}, "restored"},
		"a lagging standby promoted": {restored(func(s *sourceServer) {
			s.promote()
			s.writeWAL(5)
		}), "timeline 2"},
		"another server at the address": {func(p *pipeline) {
			stopped()(p)
			p.source.server.Stop()
			check(p.tb, os.RemoveAll(p.source.server.DataDir()))
			p.source.start()
			must(p.source.server.EnsureDatabase(p.tb.Context(), "app", sourcePassword))(p.tb)
			p.source.exec(simpleTable)
		}, "another PostgreSQL server"},

		"checkpoint deleted": {func(p *pipeline) {
			stopped()(p)
			must(kafkaAdmin(p.tb).DeleteTopic(p.tb.Context(), "_headgate."+p.tenant.Name+"."+p.slot[len("headgate_"):]))(p.tb)
		}, "checkpoint is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, simpleTable, named("t"), waiting)
			c.harm(p)
			p.source.exec(`INSERT INTO t VALUES (3, '')`)
			p.site.startWorker()
			p.await(connectors.NeedsCopy, c.reason)
			p.tenant.awaitTold(tenants.ConnectorGap, c.reason)
			if !strings.Contains(c.reason, "public.t") && c.reason != "became a partition" { // one table's gap leaves the stream running
				p.site.control.await(`SELECT worker_id IS NULL FROM connectors`)
				requireStory(t, p.records("t"), "c1")
			}

			p.copyAnew()
			p.source.requireTable("t", fold(t, p.records("t"), false))
		})
	}
}

func TestPromotionThatLosesNothingIsNoGap(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.deliver(1)
	p.source.server.Stop()
	p.source.startAsStandby()
	p.await(connectors.Retrying, "standby")
	p.source.admin.exec(`SELECT pg_promote()`)
	p.deliver(2)
	p.restartWorker(func() { p.source.exec(`INSERT INTO t VALUES (3)`) })
	requireStory(t, p.settled("t"), "c1 c2 c3")
}

func TestDeletedTopicIsAGapThatLasts(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.deliver(1)
	admin := kafkaAdmin(t)
	must(admin.DeleteTopic(t.Context(), p.topic("t")))(t)
	before := p.source.lsn(`INSERT INTO t VALUES (2) RETURNING pg_current_wal_insert_lsn()::text`)
	p.await(connectors.NeedsCopy, p.topic("t"), "was deleted")
	if confirmed := p.source.confirmedLSN(p.slot); confirmed > before {
		t.Errorf("confirmed %s, past %s", confirmed, before)
	}

	// Neither a new topic of that name nor a pause and resume passes for a cure.
	must(admin.CreateTopic(t.Context(), 1, 1, nil, p.topic("t")))(t)
	must(p.tenant.api.Pause(t.Context(), p.tenant.Name, p.name))(t)
	_, err := p.tenant.api.Resume(t.Context(), p.tenant.Name, p.name)
	requireProblem(t, err, http.StatusConflict, "/snapshots")
	p.await(connectors.NeedsCopy, "was deleted")
	requireStory(t, p.records("t"), "")

	// Its consumers hold rows that the topic no longer shows, so even an empty one begins with a truncate.
	p.copyAnew()
	requireStory(t, p.records("t"), "t r1 r2")
}

func TestPublicationNarrowedWhileStreamingIsAGap(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; CREATE TABLE signals (id text PRIMARY KEY, type text, data text)`,
		named("t"), func(spec *connectors.Spec) { spec.SignalTable = "signals" })
	// The signal has the table looked at before the publication's turn comes.
	p.source.exec(`INSERT INTO signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["public.t"]}');
		ALTER PUBLICATION ` + p.slot + ` SET (publish = 'insert')`)
	p.await(connectors.NeedsCopy, "publication", "options")
	if reason := p.status().Topics[0].Reason; reason != "" {
		t.Errorf("the table is blamed: %s", reason)
	}
}
