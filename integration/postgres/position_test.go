package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestKeepalivesConfirmNothingThatKafkaLacks(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	blocked := p.Site.Kafka.Inject(harness.Hold, harness.AnyRequest)
	before := p.Source.LSN(`INSERT INTO t VALUES (1) RETURNING pg_current_wal_insert_lsn()::text`)
	p.Source.WriteWAL(1)
	blocked.AwaitHit(t)
	p.Source.AwaitStatusUpdates()
	if confirmed := p.Source.ConfirmedLSN(p.Slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}
	p.Worker.Kill()
	p.Site.Kafka.Heal()
	p.Site.StartWorker()
	harness.RequireChanges(t, p.SettledRecords("t"), "c1")
}

func TestStalledPartitionHoldsBackLaterTransactions(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable, harness.WithPartitions(2))
	p.Source.Exec(`INSERT INTO t SELECT generate_series(1, 8)`)
	idIn := map[int32]string{}
	for _, r := range p.SettledRecords("t") {
		idIn[r.Partition] = string(r.After["id"])
	}

	stalled := p.Site.Kafka.Inject(harness.Hold,
		func(r harness.KafkaRequest) bool { return slices.Contains(r.Produced(), 0) })
	before := p.Source.LSN(`UPDATE t SET v = 'first' WHERE id = ` + idIn[0] +
		` RETURNING pg_current_wal_insert_lsn()::text`)
	p.Source.Exec(`UPDATE t SET v = 'second' WHERE id = ` + idIn[1])
	stalled.AwaitHit(t)
	p.Source.AwaitStatusUpdates()
	if confirmed := p.Source.ConfirmedLSN(p.Slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}
	p.Worker.Kill()
	p.Site.Kafka.Heal()
	p.Site.StartWorker()
	records := p.SettledRecords("t")
	if len(records) != 10 {
		t.Errorf("%d records, want 8 inserts and 2 updates", len(records))
	}
	p.Source.RequireTable("t", harness.Fold(t, records, true))
}

func TestTransactionThatBeganEarlyAndCommitsLateArrives(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	early := p.Source.Begin(`INSERT INTO t VALUES (1)`)
	p.Source.Exec(`INSERT INTO t VALUES (2)`)
	p.Source.WriteWAL(1)
	p.Source.AwaitConfirmed(p.Slot)
	p.RestartWorker(func() { harness.Check(t, early.Commit(t.Context())) })

	records := p.SettledRecords("t")
	harness.RequireChanges(t, records, "c2 c1")
	if records[1].Source.LSN >= records[0].Source.LSN {
		t.Error("row 1 should have the lower LSN, or this test shows nothing")
	}
}

func TestTransactionThatCommitsJustWhereTheCheckpointEndsArrives(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	var summary []string
	// The server may put a record of its own between the two commits; then we try again.
	for id, adjacent := 1, false; !adjacent; id += 2 {
		if id > 20 {
			t.Fatal("the commits never came back to back")
		}
		early := p.Source.Begin(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id+1))
		p.Source.AwaitConfirmed(p.Slot)
		var confirmed string
		p.RestartWorker(func() {
			harness.Check(t, early.Commit(t.Context()))
			confirmed = fmt.Sprintf("%d:", p.Source.ConfirmedLSN(p.Slot))
		})
		records := p.SettledRecords("t")
		summary = append(summary, fmt.Sprintf("c%d c%d", id+1, id))
		harness.RequireChanges(t, records, strings.Join(summary, " "))
		adjacent = strings.HasPrefix(records[len(records)-1].Headers["headgate.id"], confirmed)
	}
}

func TestCrashedSourceReplaysWithoutRepeats(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	var summary []string
	// The server may just have saved the slot's position; then we try again.
	for id, wentBack := 1, false; !wentBack; id += 2 {
		if id > 20 {
			t.Fatal("the slot never went back")
		}
		p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
		committed := p.Source.CurrentLSN()
		p.Source.AwaitConfirmed(p.Slot)
		p.RestartWorker(func() {
			p.Source.Server.Crash()
			p.Source.Start()
			wentBack = p.Source.ConfirmedLSN(p.Slot) < committed
			p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id+1))
		})
		summary = append(summary, fmt.Sprintf("c%d c%d", id, id+1))
		harness.RequireChanges(t, p.SettledRecords("t"), strings.Join(summary, " "))
	}
}

func TestFailedWriteKeepsAKeysOrder(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.Exec(`INSERT INTO t VALUES (1, '0')`)
	p.Source.AwaitConfirmed(p.Slot)

	failing := p.Site.Kafka.Inject(harness.Cut, harness.AnyRecords)
	before := p.Source.LSN(`UPDATE t SET v = '1' RETURNING pg_current_wal_insert_lsn()::text`)
	failing.AwaitHit(t)
	p.Source.Exec(`UPDATE t SET v = '2'`, `UPDATE t SET v = '3'`)
	if status := p.Await(connectors.Retrying, "Kafka"); status.LagSeconds < 10 {
		t.Errorf("lagSeconds is %v after Kafka has refused for 15 s", status.LagSeconds)
	}
	if confirmed := p.Source.ConfirmedLSN(p.Slot); confirmed > before {
		t.Fatalf("confirmed %s, past %s", confirmed, before)
	}

	p.Site.Kafka.Heal()
	var values []string
	for _, r := range p.SettledRecords("t") {
		values = append(values, string(r.After["v"]))
	}
	if got := strings.Join(values, ""); got != `"0""1""2""3"` {
		t.Errorf("got %s", got)
	}
	p.Await(connectors.Streaming)
}

func TestIdleSlotAdvancesWithoutEvents(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.WriteWAL(100)
	p.Source.AwaitConfirmed(p.Slot)
	(&harness.Database{TB: t, URL: p.Source.Server.SuperuserURL("postgres")}).WriteWAL(100)
	harness.RequireChanges(t, p.SettledRecords("t"), "")
	p.Worker.RequireUninterrupted(t)
}

func TestStatusTellsRetainedWALFromLagAndNamesTheTransaction(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	old := p.Source.Begin(`INSERT INTO t VALUES (1)`)
	p.Source.WriteWAL(100)
	harness.Eventually(t, func() error {
		s := p.Status()
		named := s.OldestTransaction != nil && s.OldestTransaction.PID == int32(old.Conn().PgConn().PID()) &&
			s.OldestTransaction.Role == "app"
		return harness.Unless(s.State == connectors.Streaming && s.RetainedWALBytes > 100e6 && s.LagBytes < 1e6 &&
			s.LagSeconds < 1 && named, "the status is %+v", s)
	})
	harness.Check(t, old.Commit(t.Context()))
	harness.RequireChanges(t, p.SettledRecords("t"), "c1")
}

func TestSourceShutsDownWhileWeStream(t *testing.T) {
	t.Parallel()
	for name, kafkaDown := range map[string]bool{"with Kafka up": false, "with Kafka down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewPipeline(t, harness.SimpleTable)
			p.Source.Exec(`INSERT INTO t VALUES (1)`)
			p.Source.AwaitConfirmed(p.Slot)
			if kafkaDown {
				p.Site.Kafka.Inject(harness.Hold, harness.AnyRequest)
			}
			p.Source.Exec(`INSERT INTO t VALUES (2)`, `CREATE TABLE other (a int)`)

			p.Source.RequireCleanShutdown()
			p.Site.Kafka.Heal()
			p.Source.Start()
			p.Source.Exec(`INSERT INTO t VALUES (3)`)
			harness.RequireChanges(t, p.SettledRecords("t"), "c1 c2 c3")
		})
	}
}
