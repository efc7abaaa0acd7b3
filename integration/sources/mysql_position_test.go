package sources

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
	"github.com/headgate-cdc/headgate/integration/harness"
)

var huge = flag.Bool("huge", false, "also test a transaction of over 4 GiB, and one of a million rows")

func TestMySQLSendsAnXATransactionAtItsCommit(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables))
		prepare := func(name string, id int) *harness.MySQLSession {
			session := s.Connect()
			session.Exec(fmt.Sprintf("XA START %[1]s; INSERT INTO orders VALUES (%d, 'x'); XA END %[1]s; XA PREPARE %[1]s",
				name, id))
			return session
		}
		abandoned, kept := prepare("'a'", 1), prepare("'b', 'branch', 7", 2)
		s.Exec("INSERT INTO orders VALUES (3, 'x'); FLUSH BINARY LOGS")
		s.requireChanges("c3")
		s.restart(func() { abandoned.Exec("XA ROLLBACK 'a'") })
		s.Exec("INSERT INTO orders VALUES (4, 'x')")
		s.requireChanges("c3 c4")
		s.restart(func() { kept.Exec("XA COMMIT 'b', 'branch', 7") })
		s.Exec("XA START 'a'; INSERT INTO orders VALUES (5, 'x'); XA END 'a'; XA COMMIT 'a' ONE PHASE")
		s.requireChanges("c3 c4 c2 c5")
		s.restart(func() {})
		s.requireChanges("c3 c4 c2 c5")
		if notifications := s.Status().Notifications; strings.Contains(fmt.Sprint(notifications), "XA") {
			t.Errorf("a table was doubted: %+v", notifications)
		}

		// A transaction that was prepared before the connector began is found by a comparison.
		early := prepare("'c'", 6)
		later := streamMySQL(s.MySQL)
		early.Exec("XA COMMIT 'c'")
		later.requireEqual()
	})
}

func TestMySQLSendsNoRowThatWasRolledBack(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlTables+"CREATE TABLE plain (id int) ENGINE=MyISAM"))
		s.Exec("BEGIN; INSERT INTO orders VALUES (-1, 'x'); SAVEPOINT s; INSERT INTO orders VALUES (-2, 'x'); COMMIT")
		// What cannot be rolled back makes the server log the rows that are.
		for i, lasting := range []string{"CREATE TEMPORARY TABLE scratch (id int);", "INSERT INTO plain VALUES (1);"} {
			s.Exec(fmt.Sprintf("BEGIN; %s INSERT INTO orders VALUES (%d, 'x'); SAVEPOINT `s 1`; %s"+
				"CREATE TEMPORARY TABLE more (id int); ROLLBACK TO `S 1`; COMMIT", lasting, -3-i, fillOrders(30000)))
			s.Exec("BEGIN;" + lasting + fillOrders(30000) + "ROLLBACK")
		}
		s.requireChanges("c-1 c-2 c-3 c-4")
	})
}

// interruptHalfway runs a transaction of some rows, and has Kafka fail for the pipeline that has sent a part of it.
func (s *mysqlScene) interruptHalfway(rows int, transaction string) {
	var isFailing atomic.Bool
	s.Stop()
	s.Config.BufferBytes = 256 << 10
	s.Kafka.Fault = func() error {
		if isFailing.Load() && len(s.Kafka.Records(sourcetest.Orders)) > rows/10 {
			return errors.New("injected fault")
		}
		return nil
	}
	isFailing.Store(true)
	s.Kafka.SendTime = 20 * time.Millisecond
	s.Exec(transaction)
	s.Start()
	s.awaitReason("error of its own")
	s.Stop()
	s.Kafka.SendTime = 0
	isFailing.Store(false)
	if sent := len(s.Kafka.Records(sourcetest.Orders)); sent >= rows {
		s.TB.Fatalf("all %d rows were sent at once", sent)
	}
}

func (s *mysqlScene) requireIDsInOrder(rows int) {
	s.TB.Helper()
	s.catchUp()
	records := s.Kafka.Records(sourcetest.Orders)
	for i, record := range records {
		if want := fmt.Sprintf(`{"id":%d}`, i+1); string(record.Key) != want {
			s.TB.Fatalf("the key %s stands where %s should", record.Key, want)
		}
	}
	if len(records) != rows {
		s.TB.Fatalf("there are %d records, want %d", len(records), rows)
	}
}

func TestMySQLGoesOnInTheMiddleOfATransactionOnAPromotedReplica(t *testing.T) {
	rows := 20000
	if *huge {
		rows = 1000000
	}
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		primary := harness.NewMySQL(t, flavor, mysqlTables)
		// The replica divides the rows among other events, and compresses them.
		replica := primary.NewReplica("--binlog-row-event-max-size=1024", "--loose-log-bin-compress",
			"--loose-binlog-transaction-compression")
		s := streamMySQL(primary)
		s.catchUp()
		s.interruptHalfway(rows, fillOrders(rows))
		replica.AwaitCaughtUp(primary)
		primary.Kill()
		replica.Promote()

		s.MySQL = replica
		s.Config.Source.URL = strings.Replace(replica.URL, "@", fmt.Sprint("@127.0.0.1:", primary.Server.Port, ","), 1)
		s.Start()
		s.requireIDsInOrder(rows)
	})
}

func TestMySQLReadsPastFourGiBOfOneFile(t *testing.T) {
	if !*huge {
		t.Skip("it writes 12 GiB for each server: pass -huge")
	}
	const rows = 4400
	for _, flavor := range harness.MySQLFlavors() {
		t.Run(string(flavor), func(t *testing.T) {
			server := harness.NewMySQL(t, flavor, mysqlUsers+"CREATE TABLE orders (id int PRIMARY KEY, v text, big longblob)")
			s := streamMySQL(server, connectors.TableEntry{Name: "orders", Choice: connectors.Choice{Exclude: []string{"big"}}})
			s.interruptHalfway(rows, "INSERT INTO orders SELECT n, REPEAT('v', 500), REPEAT('x', 1 << 20) FROM "+
				numbers(rows)+" ORDER BY n")
			s.Start()
			s.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Tables: []string{`.*\.users`}})
			s.AwaitStreaming()
			s.requireIDsInOrder(rows)
		})
	}
}

func TestMySQLKeepsHolesOriginsAndTagsOfItsGTIDs(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables))
		const other = "SET gtid_next = 'fedcba98-7654-3210-fedc-ba9876543210:"
		before := []string{other + "1'", other + "3'", other + "4'"}
		after := []string{other + "2'", other + "5'"}
		switch {
		case flavor.IsMariaDB():
			before = []string{"SET gtid_domain_id = 7", "SET gtid_seq_no = 500", "SET gtid_domain_id = 7, server_id = 99"}
			after = []string{"SET gtid_domain_id = 8", "SET gtid_domain_id = 7"}
		case flavor != harness.MySQL80:
			before[2] = other + "a_tag:70000'"
		}
		id := 0
		for _, sessions := range [][]string{before, after} {
			for _, setting := range sessions {
				id++
				s.Exec(fmt.Sprintf("%s; INSERT INTO orders VALUES (%d, 'x')", setting, id))
			}
			s.Await(func() error { return harness.Unless(len(s.records()) >= id, "a row has not come") })
			s.restart(func() {})
		}
		s.requireChanges("c1 c2 c3 c4 c5")
		if flavor == harness.MySQL84 && !strings.Contains(s.records()[2].Value, `3210:a_tag:70000"`) {
			t.Errorf("the record is %s", s.records()[2].Value)
		}
	})
}

func TestMySQLFindsThatItsServerHasAnotherHistory(t *testing.T) {
	writePast := func(server *harness.MySQL) {
		for id := 100; id < 120; id++ {
			server.Exec(fmt.Sprintf("INSERT INTO orders VALUES (%d, 'other')", id))
		}
	}
	for name, diverge := range map[string]func(s *mysqlScene) (reason string){
		"restored": func(s *mysqlScene) string {
			restore := s.DiskSnapshot()
			s.run()
			s.catchUp()
			s.Stop()
			restore()
			s.MySQL.Start()
			return "lacks transactions"
		},
		"restored and written past the checkpoint": func(s *mysqlScene) string {
			restore := s.DiskSnapshot()
			s.run()
			s.catchUp()
			s.Stop()
			restore()
			s.MySQL.Start()
			writePast(s.MySQL)
			return "another transaction"
		},
		"reset before any change was streamed": func(s *mysqlScene) string {
			s.run()
			s.Stop()
			harness.Eventually(s.TB, func() error {
				if s.Try("RESET BINARY LOGS AND GTIDS") == nil {
					return nil
				}
				return s.Try("RESET MASTER")
			})
			writePast(s.MySQL)
			return "another transaction"
		},
		"a promoted replica lacks a commit": func(s *mysqlScene) string {
			replica := s.NewReplica()
			replica.Promote()
			s.run()
			s.catchUp()
			s.Stop()
			writePast(replica)
			s.Config.Source.URL = replica.URL
			return "promoted replica"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
				s := newMySQLScene(harness.NewMySQL(t, flavor, mysqlTables), connectors.Spec{})
				s.requireGap(diverge(s))
			})
		})
	}
}

func TestMySQLGoesOnAfterFilesThatItHasReadArePurged(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables+fillOrders(2)+"CREATE TABLE other (id int PRIMARY KEY)"))
		s.Exec("INSERT INTO other VALUES (1)")
		s.Await(func() error {
			checkpoint := string(s.Kafka.Checkpoint()["position"])
			return harness.Unless(strings.Contains(checkpoint, `"position":"`+s.GTIDs()), "the checkpoint is %s", checkpoint)
		})
		s.restart(s.LoseLog)
		s.Exec("INSERT INTO orders VALUES (3, 'x')")
		s.requireChanges("r1 r2 c3")
	})
}

func TestMySQLReadersDoNotThrowEachOtherOff(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.NewMySQL(t, flavor, mysqlTables)
		replica := server.NewReplica()
		first, second := streamMySQL(server), streamMySQL(server)
		readers := func() string {
			return server.Value("SELECT GROUP_CONCAT(id ORDER BY id) FROM information_schema.processlist " +
				"WHERE command LIKE 'Binlog Dump%'")
		}
		before := readers()
		server.Exec("INSERT INTO orders VALUES (1, 'x')")
		first.requireChanges("c1")
		second.requireChanges("c1")
		replica.AwaitCaughtUp(server)
		if after := readers(); after != before || strings.Count(after, ",") != 2 {
			t.Errorf("the readers' sessions were %s, and are %s", before, after)
		}

		// MySQL tells its readers apart by their UUIDs, so only MariaDB lets two clash.
		for _, s := range []*mysqlScene{first, second} {
			s.restart(func() { s.Config.Source.URL, _, _ = strings.Cut(s.URL, "?"); s.Config.Source.URL += "?server_id=77" })
		}
		if flavor.IsMariaDB() {
			first.awaitReason("has the server id 77")
		}
		server.Exec("INSERT INTO orders VALUES (2, 'x')")
		first.requireChanges("c1 c2")
	})
}

func TestMySQLWaitsWhileTheServerLogsTooLittleAndThenHeals(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables+fillOrders(3)))
		s.Exec("SET GLOBAL binlog_row_metadata = MINIMAL")
		s.awaitReason("binlog_row_metadata = MINIMAL")
		s.Exec("UPDATE orders SET v = 'unnamed' WHERE id = 1; SET GLOBAL binlog_row_metadata = FULL")
		s.requireEqual()
		s.requireChanges("r1 r2 r3 u1")
	})
}

func TestMariaDBThatLogsNotWhatItAppliesIsAGap(t *testing.T) {
	t.Parallel()
	server := harness.NewMySQL(t, harness.MariaDB, mysqlTables, "--skip-log-slave-updates")
	promoted := server.NewReplica()
	s := streamMySQL(server)
	s.Stop()
	promoted.Promote()
	server.Follow(promoted.Server.Port)
	promoted.Exec("INSERT INTO orders VALUES (1, 'x')")
	server.Await("SELECT COUNT(*) = 1 FROM orders")
	s.requireGap("log_slave_updates")
}

func TestMariaDBGoesOnPastTheEndOfAFileThatACrashHasTorn(t *testing.T) {
	for name, lostBytes := range map[string]int64{"between two events": 31, "within an event": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := streamMySQL(harness.NewMySQL(t, harness.MariaDB, mysqlTables+"CREATE TABLE other (id int PRIMARY KEY)"))
			s.Exec("INSERT INTO orders VALUES (1, 'x')")
			s.requireChanges("c1")
			s.restart(func() {
				// The file is cut where the commit of this transaction begins, or within that event.
				s.Exec("INSERT INTO other VALUES (1)")
				status := s.Query("SHOW MASTER STATUS")[0]
				s.Kill()
				size := harness.Must(strconv.ParseInt(status[1], 10, 64))(t)
				harness.Check(t, os.Truncate(filepath.Join(s.Server.DataDir(), status[0]), size-lostBytes))
				s.MySQL.Start()
				s.Exec("INSERT INTO orders VALUES (2, 'x')")
			})
			s.Await(func() error { return harness.Unless(len(s.records()) == 2, "the row has not come") })
			harness.RequireChanges(t, s.records(), "c1 c2")
		})
	}
}

func TestMySQLTransactionWithoutAGTIDIsAGap(t *testing.T) {
	t.Parallel()
	s := streamMySQL(harness.NewMySQL(t, harness.MySQL84, mysqlTables))
	s.Stop()
	s.Exec(`SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE;
		INSERT INTO orders VALUES (1, 'x'); SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON`)
	s.requireGap("without a GTID")
}
