//go:build consumers

package healing

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// consumedTable has 6,000 rows. The workload writes to the first liveKeys of them, in two partitions.
// Flink needs every old row, so each partition logs whole rows.
const (
	replicaTable  = `CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 0, v text)`
	consumedTable = replicaTable + ` PARTITION BY RANGE (id);
		CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (1000);
		CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (1000) TO (4000);
		CREATE TABLE t_old PARTITION OF t FOR VALUES FROM (4000) TO (6000);
		CREATE TABLE t_markers PARTITION OF t FOR VALUES FROM (9000) TO (10000);
		ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE t_low REPLICA IDENTITY FULL;
		ALTER TABLE t_high REPLICA IDENTITY FULL;
		ALTER TABLE t_old REPLICA IDENTITY FULL; ALTER TABLE t_markers REPLICA IDENTITY FULL;
		INSERT INTO t SELECT g, g % 100, md5(g::text) FROM generate_series(0, 5999) g`
	liveKeys = 2000
	// markersAtOnce is enough rows to reach each of the topic's partitions.
	markersAtOnce = 30
)

// consumed is a pipeline whose topic of three partitions is read by consumers that we did not write.
type consumed struct {
	*harness.Pipeline
	// migrated has a replica that its owner alters, and evolving one that the sink adds columns to.
	migrated, evolving *jdbcSink
	flink              *flinkJob
	// rounds counts the calls of requireRight.
	rounds int
}

// newConsumed returns once every consumer has the first copy. Both kinds need Debezium's schemas; all else is by
// default, but for edit.
func newConsumed(t *testing.T, edit ...func(*connectors.Spec)) *consumed {
	t.Helper()
	edit = append(edit, harness.WithTableNames("t"), harness.WithPartitions(3),
		harness.WithFormat(connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true}))
	c := &consumed{Pipeline: harness.NewPipeline(t, consumedTable, edit...)}
	c.flink = startFlink(t, c.Connector)
	worker := startConnectForSinks(t)
	c.migrated = startJDBCSink(worker, c.Connector, replicaTable, "none")
	c.evolving = startJDBCSink(worker, c.Connector, replicaTable, "basic")
	c.requireRight()
	return c
}

func (c *consumed) sinks() []*jdbcSink { return []*jdbcSink{c.migrated, c.evolving} }

// awaitSound waits until no table is being checked or copied. Nobody is there to answer a request for a copy.
func (c *consumed) awaitSound() {
	c.TB.Helper()
	c.AwaitStatus(func(s connectors.Status) bool {
		if s.Topics[0].State == connectors.NeedsCopy {
			c.TB.Fatalf("the table waits for a person: %s", s.Topics[0].Reason)
		}
		return s.State == connectors.Streaming && s.Topics[0].State == ""
	})
}

// awaitHealed waits until the last record of each key has the n that the table has. Writes must have stopped.
func (c *consumed) awaitHealed() {
	c.TB.Helper()
	want := harness.Query[map[int]int64](c.Source.Database, `SELECT coalesce(json_object_agg(id, n), '{}') FROM t`)
	harness.Eventually(c.TB, func() error {
		c.awaitSound()
		got := c.foldTopic()
		return harness.Unless(maps.Equal(got, want),
			"the topic has %d rows and the table %d, or their values differ", len(got), len(want))
	})
	c.awaitSound()
}

// foldTopic returns each row's n by its id. A truncate stands for the rows of its partition.
func (c *consumed) foldTopic() map[int]int64 {
	type numbered struct {
		ID int
		N  int64
	}
	partitions := map[int32]map[int]int64{}
	c.Tenant.Scan(c.Topic("t"), func(r *kgo.Record) {
		if r.Value == nil {
			return
		}
		var value struct {
			Payload struct {
				Op            string
				Before, After numbered
			}
		}
		harness.Check(c.TB, json.Unmarshal(r.Value, &value))
		change := value.Payload
		if partitions[r.Partition] == nil || change.Op == "t" {
			partitions[r.Partition] = map[int]int64{}
		}
		switch change.Op {
		case "d":
			delete(partitions[r.Partition], change.Before.ID)
		case "r", "c", "u":
			partitions[r.Partition][change.After.ID] = change.After.N
		}
	})
	all := map[int]int64{}
	for _, rows := range partitions {
		maps.Copy(all, rows)
	}
	return all
}

// requireRight lets the consumers read all that the topic will get, and compares each with the source.
func (c *consumed) requireRight() {
	c.TB.Helper()
	c.awaitHealed()
	c.rounds++
	c.Source.Exec(fmt.Sprintf(`INSERT INTO t (id, n, v) SELECT 9000 + 100 * %d + g, 1, 'marker'
		FROM generate_series(1, %d) g`, c.rounds, markersAtOnce))
	c.Source.AwaitConfirmed(c.Slot)

	var faults []error
	for _, sink := range c.sinks() {
		sink.resume()
	}
	for _, sink := range c.sinks() {
		if err := errors.Join(sink.catchUp(), compareTables(c.Source, sink.replica)); err != nil {
			faults = append(faults, fmt.Errorf("JDBC sink %s: %w", sink.name, err))
		}
	}
	want := harness.Query[totals](c.Source.Database, `SELECT json_build_object('rows', count(*), 'sum', sum(n)) FROM t`)
	got, err := c.flink.awaitMarkers(harness.Query[int](c.Source.Database, `SELECT sum(id) FROM t WHERE v = 'marker'`))
	if err == nil {
		err = harness.Unless(got == want, "its totals are %+v, and the table's %+v", got, want)
	}
	if err != nil {
		faults = append(faults, fmt.Errorf("Flink SQL: %w", err))
	}
	harness.Check(c.TB, errors.Join(faults...))
}

// compareTables compares every column of two servers' tables t.
func compareTables(source, replica *harness.Source) error {
	const rowsByID = `SELECT coalesce(json_object_agg(id, to_jsonb(t)::text), '{}') FROM t`
	want := harness.Query[map[int]string](source.Database, rowsByID)
	got := harness.Query[map[int]string](replica.Database, rowsByID)
	if maps.Equal(want, got) {
		return nil
	}
	wrong, example := 0, "none"
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if got[id] != want[id] {
			wrong++
			example = want[id] + " as " + strconv.Quote(got[id])
		}
	}
	return fmt.Errorf("the replica has %d rows and the source %d, of which %d are missing or differ, such as %s", len(got),
		len(want), wrong, example)
}

func TestConsumersStayRightThroughOrdinaryMigrations(t *testing.T) {
	// The workload makes at most 300 transactions a second, so the longer pause outlasts a look at the catalog.
	for name, pause := range map[string]int64{"in quick succession": 50, "one at a time": 1500} {
		t.Run(name, func(t *testing.T) {
			c := newConsumed(t, harness.DeleteOnDrop)
			repack := installRepack(c.Source)
			writes := c.Source.StartWorkloadOf(liveKeys, false)
			writes.AwaitMore(100)
			for _, sink := range c.sinks() {
				sink.stop()
			}

			// Writes go on between each migration and its healing. Their old rows then differ from the topic's last
			// records, or have none there, and Flink subtracts the old row that it is given.
			//
			// No record carries a constant default to the rows that exist, so a replica's column needs that default too.
			const addColumn, widen = `ALTER TABLE t ADD flag boolean NOT NULL DEFAULT true`, `ALTER TABLE t ALTER n TYPE bigint`
			c.migrated.replica.Exec(addColumn, widen)
			c.evolving.replica.Exec(widen)
			for _, migrate := range []func(){
				func() { c.Source.Exec(addColumn) },
				func() { c.Source.Exec(widen) },
				func() { c.Source.Exec(`ALTER TABLE t ALTER n TYPE bigint USING n + 5000000000`) },
				func() { repack("t_low") },
				func() {
					c.Source.Exec(`CREATE TABLE t_new (LIKE t INCLUDING ALL); ALTER TABLE t_new REPLICA IDENTITY FULL`,
						`INSERT INTO t_new (id, n) SELECT g, g FROM generate_series(6000, 6999) g`,
						`ALTER TABLE t ATTACH PARTITION t_new FOR VALUES FROM (6000) TO (7000)`,
						`UPDATE t SET n = n + 1 WHERE id BETWEEN 6000 AND 6009`, `DELETE FROM t WHERE id BETWEEN 6010 AND 6012`)
				},
				func() { c.Source.Exec(`DROP TABLE t_old`) },
			} {
				migrate()
				writes.AwaitMore(pause)
			}
			writes.Stop()
			c.requireRight()
		})
	}
}

func TestConsumersStayRightThroughATruncate(t *testing.T) {
	c := newConsumed(t)
	for _, sink := range c.sinks() {
		sink.stop()
	}
	c.Source.Exec(`UPDATE t SET n = n + 1 WHERE id < 100`,
		`TRUNCATE t; INSERT INTO t SELECT g, 7, 'again' FROM generate_series(0, 999) g`,
		`INSERT INTO t SELECT g, 9, 'later' FROM generate_series(1000, 2999) g`,
		`UPDATE t SET n = n + 1 WHERE id % 10 = 0`)
	c.requireRight()
}
