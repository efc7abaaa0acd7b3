package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestKeepalivesConfirmNothingThatKafkaLacks(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	blocked := p.site.kafka.inject(hold, everything)
	before := p.source.lsn(`INSERT INTO t VALUES (1) RETURNING pg_current_wal_insert_lsn()::text`)
	p.source.writeWAL(1)
	blocked.awaitHit(t)
	p.source.awaitStatusUpdates()
	if confirmed := p.source.confirmedLSN(p.slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}
	p.worker.kill()
	p.site.kafka.heal()
	p.site.startWorker()
	requireStory(t, p.settled("t"), "c1")
}

func TestStalledPartitionHoldsBackLaterTransactions(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable, partitions(2))
	p.source.exec(`INSERT INTO t SELECT generate_series(1, 8)`)
	idIn := map[int32]string{}
	for _, r := range p.settled("t") {
		idIn[r.Partition] = string(r.After["id"])
	}

	stalled := p.site.kafka.inject(hold, func(r kafkaRequest) bool { return slices.Contains(r.produced(), 0) })
	before := p.source.lsn(`UPDATE t SET v = 'first' WHERE id = ` + idIn[0] + ` RETURNING pg_current_wal_insert_lsn()::text`)
	p.source.exec(`UPDATE t SET v = 'second' WHERE id = ` + idIn[1])
	stalled.awaitHit(t)
	p.source.awaitStatusUpdates()
	if confirmed := p.source.confirmedLSN(p.slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}
	p.worker.kill()
	p.site.kafka.heal()
	p.site.startWorker()
	records := p.settled("t")
	if len(records) != 10 {
		t.Errorf("%d records, want 8 inserts and 2 updates", len(records))
	}
	p.source.requireTable("t", fold(t, records, true))
}

func TestTransactionThatBeganEarlyAndCommitsLateArrives(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	early := p.source.begin(`INSERT INTO t VALUES (1)`)
	p.source.exec(`INSERT INTO t VALUES (2)`)
	p.source.writeWAL(1)
	p.source.awaitConfirmed(p.slot)
	p.restartWorker(func() { check(t, early.Commit(t.Context())) })

	records := p.settled("t")
	requireStory(t, records, "c2 c1")
	if records[1].Source.LSN >= records[0].Source.LSN {
		t.Error("row 1 should have the lower LSN, or this test shows nothing")
	}
}

func TestTransactionThatCommitsJustWhereTheCheckpointEndsArrives(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	var story []string
	// The server may put a record of its own between the two commits; then we try again.
	for id, adjacent := 1, false; !adjacent; id += 2 {
		if id > 20 {
			t.Fatal("the commits never came back to back")
		}
		early := p.source.begin(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		p.source.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id+1))
		p.source.awaitConfirmed(p.slot)
		var confirmed string
		p.restartWorker(func() {
			check(t, early.Commit(t.Context()))
			confirmed = fmt.Sprintf("%d:", p.source.confirmedLSN(p.slot))
		})
		records := p.settled("t")
		story = append(story, fmt.Sprintf("c%d c%d", id+1, id))
		requireStory(t, records, strings.Join(story, " "))
		adjacent = strings.HasPrefix(records[len(records)-1].Headers["headgate.id"], confirmed)
	}
}

func TestCrashedSourceReplaysWithoutRepeats(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	var story []string
	// The server may just have saved the slot's position; then we try again.
	for id, wentBack := 1, false; !wentBack; id += 2 {
		if id > 20 {
			t.Fatal("the slot never went back")
		}
		p.source.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		committed := p.source.currentLSN()
		p.source.awaitConfirmed(p.slot)
		p.restartWorker(func() {
			p.source.server.Crash()
			p.source.start()
			wentBack = p.source.confirmedLSN(p.slot) < committed
			p.source.exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id+1))
		})
		story = append(story, fmt.Sprintf("c%d c%d", id, id+1))
		requireStory(t, p.settled("t"), strings.Join(story, " "))
	}
}

func TestFailedWriteKeepsAKeysOrder(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.source.exec(`INSERT INTO t VALUES (1, '0')`)
	p.source.awaitConfirmed(p.slot)

	failing := p.site.kafka.inject(cut, anyRecords)
	before := p.source.lsn(`UPDATE t SET v = '1' RETURNING pg_current_wal_insert_lsn()::text`)
	failing.awaitHit(t)
	p.source.exec(`UPDATE t SET v = '2'`, `UPDATE t SET v = '3'`)
	if status := p.await(connectors.Retrying, "Kafka"); status.LagSeconds < 10 {
		t.Errorf("lagSeconds is %v after Kafka has refused for 15 s", status.LagSeconds)
	}
	if confirmed := p.source.confirmedLSN(p.slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}

	p.site.kafka.heal()
	var values []string
	for _, r := range p.settled("t") {
		values = append(values, string(r.After["v"]))
	}
	if got := strings.Join(values, ""); got != `"0""1""2""3"` {
		t.Errorf("got %s", got)
	}
	p.await(connectors.Streaming)
}

func TestIdleSlotAdvancesWithoutEvents(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.source.writeWAL(100)
	p.source.awaitConfirmed(p.slot)
	(&database{t, p.source.server.SuperuserURL("postgres")}).writeWAL(100)
	requireStory(t, p.settled("t"), "")
	p.worker.requireUninterrupted(t)
}

func TestStatusTellsRetainedWALFromLagAndNamesTheTransaction(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	old := p.source.begin(`INSERT INTO t VALUES (1)`)
	p.source.writeWAL(100)
	eventually(t, func() error {
		s := p.status()
		named := s.OldestTransaction != nil && s.OldestTransaction.PID == int32(old.Conn().PgConn().PID()) && s.OldestTransaction.Role == "app"
		return unless(s.State == connectors.Streaming && s.RetainedWALBytes > 100e6 && s.LagBytes < 1e6 && s.LagSeconds < 1 && named, "the status is %+v", s)
	})
	check(t, old.Commit(t.Context()))
	requireStory(t, p.settled("t"), "c1")
}

func TestSourceShutsDownWhileWeStream(t *testing.T) {
	t.Parallel()
	for name, kafkaDown := range map[string]bool{"with Kafka up": false, "with Kafka down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, simpleTable)
			p.source.exec(`INSERT INTO t VALUES (1)`)
			p.source.awaitConfirmed(p.slot)
			if kafkaDown {
				p.site.kafka.inject(hold, everything)
			}
			p.source.exec(`INSERT INTO t VALUES (2)`, `CREATE TABLE other (a int)`)

			p.source.requireCleanShutdown()
			p.site.kafka.heal()
			p.source.start()
			p.source.exec(`INSERT INTO t VALUES (3)`)
			requireStory(t, p.settled("t"), "c1 c2 c3")
		})
	}
}
