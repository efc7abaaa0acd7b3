package sources

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// stalledKafka is one that stops answering until it is released.
type stalledKafka struct {
	awaitStall, release func()
}

// stallKafkaAt has Kafka stall once the table orders has some records. The connector must not be running.
func (s *mysqlScene) stallKafkaAt(records int) stalledKafka {
	var isStalled atomic.Bool
	released := make(chan struct{})
	s.Kafka.Fault = func() error {
		if len(s.Kafka.Records(sourcetest.Orders)) >= records {
			isStalled.Store(true)
			select {
			case <-released:
			case <-s.TB.Context().Done():
			}
		}
		return nil
	}
	return stalledKafka{
		awaitStall: func() {
			s.Await(func() error { return harness.Unless(isStalled.Load(), "Kafka has not stalled") })
		},
		release: func() { close(released) },
	}
}

// writeUntilStreaming starts the connector, and runs one statement after another until its snapshot has ended.
func (s *mysqlScene) writeUntilStreaming(statement func(i int) string) {
	session := s.Connect()
	s.Start()
	for i := 1; s.Status().State != connectors.Streaming; i++ {
		session.Exec(statement(i))
		if i == 1_000_000 {
			s.TB.Fatalf("the snapshot does not end: %+v", s.Status())
		}
	}
}

func TestMySQLCopiesNoRowThatItHasStreamedAsNew(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.SharedMySQL(t, flavor,
			mysqlTables+"INSERT INTO orders SELECT n * 1000, 'old' FROM "+numbers(5000))
		s := newMySQLScene(server, connectors.Spec{})
		// The new rows fall all over the table, before and behind the chunk at hand.
		s.writeUntilStreaming(func(i int) string {
			return fmt.Sprintf("INSERT IGNORE INTO orders VALUES (%d, 'new')", i*1_299_709%6_000_000)
		})
		s.requireEqual()
		sent := len(s.records())
		s.restart(func() {})
		s.requireEqual()
		if again := len(s.records()) - sent; again > 0 {
			t.Errorf("%d records were sent after a restart", again)
		}
	})
}

func TestMySQLCopiesInTheOrderOfAnyKey(t *testing.T) {
	const letters = "CONCAT(ELT(n % 4 + 1, 'a', 'B', 'é', 'Z'), n)"
	for name, table := range map[string]struct{ columns, key string }{
		"text without case": {"id varchar(9) CHARSET utf8mb4 COLLATE utf8mb4_general_ci PRIMARY KEY", letters},
		"latin1 prefix":     {"id text CHARSET latin1, PRIMARY KEY (id(8))", letters},
		"enum and bytes":    {"e enum('z', 'a', 'm'), b varbinary(4), PRIMARY KEY (e, b)", "n % 3 + 1, CHAR(0, n)"},
		"descending part":   {"a int, b float, PRIMARY KEY (a, b DESC)", "n % 7, n / 3"},
		"unique time":       {"at datetime(3) NOT NULL UNIQUE", "'2024-01-01' + INTERVAL n * 1500 MICROSECOND"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
				const rows = 400
				s := newMySQLScene(harness.SharedMySQL(t, flavor, fmt.Sprintf(`%s
					CREATE TABLE orders (n int, v int, %s); INSERT INTO orders SELECT n, 0, %s FROM %s`,
					mysqlUsers, table.columns, table.key, numbers(rows))), connectors.Spec{})
				s.writeUntilStreaming(func(i int) string { return fmt.Sprintf("UPDATE orders SET v = %d WHERE n = %d", i, i%9) })
				s.settle()
				if keys := len(harness.Fold(t, s.records(), false)); keys != rows || harness.Count(s.records(), "r") > rows {
					t.Errorf("%d keys have %d rows of the snapshot, want %d", keys, harness.Count(s.records(), "r"), rows)
				}
			})
		})
	}
}

func TestMySQLSendsNoOlderRowAfterACommitThatWaitsForAReplica(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		flags := []string{"--plugin-load-add=semisync_source.so", "--rpl-semi-sync-source-timeout=3600000"}
		setting := "SET GLOBAL rpl_semi_sync_source_enabled = "
		if flavor.IsMariaDB() {
			flags = []string{"--rpl-semi-sync-master-timeout=3600000", "--rpl-semi-sync-master-wait-point=AFTER_SYNC"}
			setting = "SET GLOBAL rpl_semi_sync_master_enabled = "
		}
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables+fillOrders(2), flags...))
		s.Exec(setting + "ON")
		var writer sync.WaitGroup
		writer.Go(func() { _ = s.Try("UPDATE orders SET v = 'new' WHERE id = 1") })
		s.Await(func() error { return harness.Unless(len(s.records()) == 3, "the update has not been streamed") })

		// Not even a new pipeline takes the server for one that lacks the commit.
		s.restart(func() {})
		s.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Tables: []string{`.*\.orders`}})
		asked := func() (count int) {
			_, _ = fmt.Sscan(s.Query("SHOW GLOBAL STATUS LIKE 'Com_begin'")[0][1], &count)
			return count
		}
		before := asked()
		s.Await(func() error { return harness.Unless(asked() > before+20, "the chunk has not been tried") })
		s.Exec(setting + "OFF")
		writer.Wait()
		s.AwaitStreaming()
		s.requireChanges("r1 r2 u1 r1 r2")
		harness.RequireValues(t, s.records()[3:4], `"v":"new"`)
	})
}

func TestMySQLCopyKeepsNoStatementWaitingWhileKafkaStalls(t *testing.T) {
	for name, key := range map[string]string{"in chunks": "PRIMARY KEY", "without a key": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
				// The rows outgrow the network's buffers, so a scan of them all stays open.
				s := newMySQLScene(harness.NewMySQL(t, flavor, mysqlUsers+"CREATE TABLE orders (id int "+key+", v text);"+
					"INSERT INTO orders SELECT n, REPEAT('x', 4000) FROM "+numbers(4000)), connectors.Spec{})
				s.Config.BufferBytes = 256 << 10
				kafka := s.stallKafkaAt(100)
				s.Start()
				kafka.awaitStall()
				if key != "" {
					// The table innodb_trx would not do, since it is refreshed only after a pause between two readings.
					s.Await(func() error {
						status := s.Query("SHOW ENGINE INNODB STATUS")[0][2]
						return harness.Unless(!strings.Contains(status, ", ACTIVE "), "a transaction is open")
					})
				}
				s.Exec("SET lock_wait_timeout = 10; ALTER TABLE orders ADD n int; UPDATE orders SET n = 1 WHERE id = 1")
				kafka.release()
				s.AwaitStreaming()
				s.settle()
			})
		})
	}
}

func TestMySQLCopiesATableWithoutAKeyExactly(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.SharedMySQL(t, flavor, mysqlUsers+"CREATE TABLE orders (id int, v text);"+fillOrders(1000))
		s := newMySQLScene(server, connectors.Spec{})
		s.writeUntilStreaming(func(i int) string { return fmt.Sprintf("INSERT INTO orders VALUES (%d, 'new')", i%3) })
		s.settle()
		var rows []harness.Row
		for _, r := range s.records() {
			rows = append(rows, r.After)
		}
		s.RequireTable("orders", rows)
	})
}

func TestMySQLFiltersRowsAlikeInCopyAndStream(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlTables+"INSERT INTO orders VALUES (1, 'open'), (2, 'Draft')"),
			connectors.TableEntry{Name: "orders", Choice: connectors.Choice{Where: "V <> 'draft'"}})
		s.Exec(`INSERT INTO orders VALUES (3, 'DRAFT'), (4, NULL), (5, 'open');
			UPDATE orders SET v = 'draft' WHERE id = 1; UPDATE orders SET v = 'open' WHERE id = 2`)
		s.requireChanges("r1 c5 d1 c2")

		// The filter follows its column, and not the name.
		s.restart(func() {
			s.Exec(`ALTER TABLE orders RENAME COLUMN v TO state, ADD v text;
				INSERT INTO orders VALUES (6, 'draft', 'open'), (7, 'open', NULL)`)
		})
		s.settle()
		harness.RequireNoneHolds(t, s.records(), "raft")
		if summary := harness.Summarize(s.records()); !strings.Contains(summary, "c7") || strings.Contains(summary, "6") {
			t.Errorf("the records are %s", summary)
		}

		s.Exec("ALTER TABLE orders DROP state, DROP v; INSERT INTO orders VALUES (8)")
		s.awaitNotice(tenants.ConnectorGap, "row filter")
		s.catchUp()
		harness.RequireNoneHolds(t, s.records(), `"id":8`)
	})
}

func TestMySQLTakesSignalsFromATable(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.SharedMySQL(t, flavor,
			mysqlTables+fillOrders(3)+"CREATE TABLE signals (id varchar(42) PRIMARY KEY, type text, data text)")
		s := newMySQLScene(server, connectors.Spec{SignalTable: "signals"})
		s.run()
		signal := func(id, condition string) {
			s.Exec(fmt.Sprintf(`INSERT INTO signals VALUES ('%s', 'execute-snapshot', '{"data-collections": ["%s.orders"],
				"additional-conditions": [{"data-collection": "%[2]s.orders", "filter": "%s"}]}')`, id, s.Database, condition))
		}
		signal("wrong", "missing = 1")
		s.awaitNotice(tenants.SignalRefused, "refuses its condition")
		signal("right", "id > 2")
		s.catchUp()
		s.AwaitStreaming()
		s.requireChanges("r1 r2 r3 r3")
	})
}

func TestMySQLStreamsTheOtherTablesWhileAKeylessOneHasNoQuietMoment(t *testing.T) {
	t.Parallel()
	server := harness.NewMySQL(t, harness.MySQL84, mysqlUsers+"CREATE TABLE orders (id int, v text);"+fillOrders(2))
	// A session that owns a GTID looks like a commit that is under way.
	committing := server.Connect()
	committing.Exec("SET gtid_next = 'fedcba98-7654-3210-fedc-ba9876543210:1'")
	s := newMySQLScene(server, connectors.Spec{})
	s.Start()
	s.requireChanges("")
	committing.Close()
	s.AwaitStreaming()
	if read := harness.Count(s.records(), "r"); read != 2 {
		t.Errorf("%d rows were read", read)
	}
}

func TestMySQLStreamsTheOtherTablesWhenAKeylessOneCannotBeCopied(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.SharedMySQL(t, flavor, mysqlUsers+"CREATE TABLE orders (id int, v text);"+fillOrders(2))
		s := newMySQLScene(server, connectors.Spec{})
		s.Exec("ALTER TABLE orders ENGINE=MyISAM")
		s.Start()
		s.awaitNotice(tenants.ConnectorGap, "engine MyISAM")
		s.requireChanges("")
	})
}
