package sources

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestMySQLHealsWhatChangesRowsWithoutEvents(t *testing.T) {
	const partitioned = `CREATE TABLE orders (id int PRIMARY KEY, v varchar(9)) PARTITION BY RANGE (id) (
		PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN MAXVALUE);`
	const spare = "CREATE TABLE spare (id int PRIMARY KEY, v varchar(9));"
	for name, c := range map[string]struct{ sql, records string }{
		"a truncate":            {"TRUNCATE orders; INSERT INTO orders VALUES (1, 'x'); TRUNCATE TABLE `orders`", "t c1 t"},
		"a truncated partition": {"ALTER TABLE orders TRUNCATE PARTITION p0", "d1"},
		"a dropped partition":   {"ALTER TABLE orders DROP PARTITION p0", "d1"},
		"an exchanged partition": {spare + `INSERT INTO spare VALUES (1, 'x');
			ALTER TABLE orders EXCHANGE PARTITION p0 WITH TABLE spare`, "u1"},
		"a narrower type":     {"SET sql_mode = ''; ALTER TABLE orders MODIFY v varchar(1)", "u1 u2"},
		"a wider type":        {"ALTER TABLE orders MODIFY id bigint, MODIFY v text", ""},
		"a rebuild":           {"ALTER TABLE orders FORCE; OPTIMIZE TABLE orders; CREATE INDEX i ON orders (v)", ""},
		"a computed column":   {"ALTER TABLE orders ADD n int AS (id * 2)", "u1 u2"},
		"a column made again": {"ALTER TABLE orders DROP v; ALTER TABLE orders ADD v varchar(9)", "u1 u2"},
		"a minimal row image": {"SET binlog_row_image = MINIMAL; UPDATE orders SET v = 'x' WHERE id = 2", "u2"},
		"a table made again":  {"DROP TABLE orders;" + partitioned + "INSERT INTO orders VALUES (2, 'x')", "d1 d2 c2"},
		"an online schema change": {`CREATE TABLE _orders_gho (id int PRIMARY KEY, v varchar(9), n int);
			INSERT INTO _orders_gho SELECT id, v, NULLIF(id, 1) FROM orders;
			RENAME TABLE orders TO _orders_del, _orders_gho TO orders; DROP TABLE _orders_del`, "u2"},
		"an unlogged migration": {`SET sql_log_bin = 0; ALTER TABLE orders ADD n int DEFAULT 4; SET sql_log_bin = 1;
			INSERT INTO orders VALUES (3, 'x', 5)`, "c3 u1 u2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
				server := harness.SharedMySQL(t, flavor, mysqlUsers+partitioned+fillOrders(2))
				s := streamMySQL(server, connectors.TableEntry{Name: "orders", OnDrop: connectors.DeleteOnDrop})
				s.restart(func() { s.Exec(c.sql) })
				s.settle()
				s.requireNoAlert()
				later := s.records()[2:]
				if got := harness.SortedSummary(later); got != strings.Join(slices.Sorted(strings.FieldsSeq(c.records)), " ") {
					t.Errorf("the records are %q, want %q", harness.Summarize(later), c.records)
				}
			})
		})
	}
}

func TestMySQLAnnouncesANewColumnsConstant(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlTables+fillOrders(2)))
		s.restart(func() {
			s.Exec(`ALTER TABLE orders ADD COLUMN n int NOT NULL DEFAULT -7 AFTER id, ADD s varchar(9) DEFAULT 'it''s';
				ALTER TABLE orders ALTER n SET DEFAULT 1; UPDATE orders SET v = 'x' WHERE id = 1`)
		})
		s.settle()
		s.requireChanges("r1 r2 u1")
		announced := string(s.Kafka.Records(string(connectors.SchemaChanges))[0].Value)
		if !strings.Contains(announced, `"default":-7`) || !strings.Contains(announced, `"default":"it's"`) {
			t.Errorf("the schema change is %s", announced)
		}
	})
}

func TestMySQLAsksBeforeItDeletesAPartitionsRows(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlUsers+
			"CREATE TABLE orders (id int PRIMARY KEY, v text) PARTITION BY HASH (id) PARTITIONS 2;"+fillOrders(2)))
		s.Exec("ALTER TABLE orders TRUNCATE PARTITION p0")
		s.awaitNotice(tenants.ConnectorGap, "1 row that the table lacks")
		s.requireChanges("r1 r2")
	})
}

func TestMySQLTakesUpATableThatIsBack(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlTables+fillOrders(2)))
		for i, c := range []struct{ away, alert, table, back string }{
			{"RENAME TABLE orders TO away", "was dropped", "away", "ALTER TABLE away RENAME TO orders"},
			{"ALTER TABLE orders ENGINE=MyISAM", "engine MyISAM", "orders", "ALTER TABLE orders ENGINE=InnoDB"},
		} {
			s.Exec(c.away)
			s.awaitNotice(tenants.ConnectorGap, c.alert)
			s.Exec(fmt.Sprintf("UPDATE %s SET v = 'away %d' WHERE id = 1", c.table, i), c.back)
			s.Await(func() error { return harness.Unless(len(s.records()) == 3+i, "the table is not healed") })
			s.requireEqual()
		}
	})
}

func TestMySQLMaskFollowsItsColumn(t *testing.T) {
	const write = "UPDATE orders SET v = CONCAT(v, '+');"
	for name, sql := range map[string]string{
		"a rename":                "ALTER TABLE orders RENAME COLUMN email TO mail",
		"a change under ANSI":     `SET sql_mode = 'ANSI_QUOTES'; ALTER TABLE "orders" CHANGE "EMAIL" "a""b" text FIRST`,
		"a swap of names":         "ALTER TABLE orders CHANGE email note text, CHANGE note email text",
		"a rename and a new name": "ALTER TABLE orders /*!50000 CHANGE email mail text, */ ADD email text",
		"a rename in a copy": `CREATE TABLE _orders_new LIKE orders; ALTER TABLE _orders_new CHANGE email mail text;
			INSERT INTO _orders_new SELECT * FROM orders; RENAME TABLE orders TO _orders_old, _orders_new TO orders`,
		"an unlogged rename": "SET sql_log_bin = 0; ALTER TABLE orders CHANGE email mail text",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
				server := harness.SharedMySQL(t, flavor, mysqlUsers+`
					CREATE TABLE orders (id int PRIMARY KEY, v text, email text, note text);
					INSERT INTO orders VALUES (1, 'shown', 'secret', 'plain')`)
				// New columns are sent, so only the mask can hide one.
				s := streamMySQL(server, connectors.TableEntry{Name: "orders", Choice: connectors.Choice{
					Mask: map[string]connectors.Mask{"email": connectors.Redact}, NewColumns: "send",
				}})
				s.restart(func() {
					s.Exec(write + sql)
					s.Exec(write)
				})
				s.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Tables: []string{`.*\.orders`}})
				s.settle()
				records := s.records()
				harness.RequireNoneHolds(t, records, "secret")
				harness.RequireValues(t, records[len(records)-1:], "shown++")
			})
		})
	}
}

func TestMySQLMendsCascadesThatAreNotLogged(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		// Neither of the two tables above orders is captured.
		server := harness.SharedMySQL(t, flavor, mysqlUsers+`
			CREATE TABLE regions (id int PRIMARY KEY, name text);
			CREATE TABLE shops (id int PRIMARY KEY, region int, FOREIGN KEY (region) REFERENCES regions (id) ON DELETE CASCADE);
			CREATE TABLE orders (id int PRIMARY KEY, shop int,
				FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
			INSERT INTO regions VALUES (1, 'a'), (2, 'b'); INSERT INTO shops VALUES (1, 1), (2, 2), (3, 2);
			INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3)`)
		s := streamMySQL(server, connectors.TableEntry{Name: "orders", Cascades: connectors.RepairCascades})
		s.Exec("UPDATE regions SET name = 'c'; UPDATE shops SET region = 2 WHERE id = 1")
		s.catchUp()
		if status := s.Status(); strings.Contains(fmt.Sprint(status.Tables, status.Notifications), "cascade") {
			t.Errorf("a change that cannot cascade has led to %+v", status)
		}
		for _, sql := range []string{
			"DELETE FROM shops WHERE id = 1",
			"UPDATE shops SET id = 9 WHERE id = 2",
			"DELETE FROM regions WHERE id = 2",
		} {
			s.Exec(sql)
			s.requireEqual()
		}
		s.requireNoAlert()
	})
}

func TestMySQLHealsWritesThatWereLoggedAsStatements(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables+fillOrders(2)+`
			CREATE TABLE mysql.rds_heartbeat2 (id int PRIMARY KEY, value bigint); CREATE TABLE other (id int PRIMARY KEY);
			CREATE TRIGGER passes_on AFTER INSERT ON other FOR EACH ROW UPDATE orders SET v = 'triggered' WHERE id = 2`))
		const asStatement = "SET binlog_format = STATEMENT;"
		s.Exec(asStatement + "INSERT INTO mysql.rds_heartbeat2 (id, value) VALUES (1, 5) ON DUPLICATE KEY UPDATE value = 5")
		s.settle()
		if notifications := fmt.Sprint(s.Status().Notifications); strings.Contains(notifications, "statement") {
			t.Errorf("a provider's heartbeat has led to %s", notifications)
		}
		s.Exec(asStatement + "UPDATE orders SET v = 'x' WHERE id = 1")
		s.requireEqual()
		s.Exec(asStatement + "INSERT INTO other VALUES (1)")
		s.requireEqual()
		s.requireChanges("r1 r2 u1 u2")
	})
}

func TestMySQLStreamsCompressedEventsAndItsOwnKindsOfColumn(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		columns := "INDEX ((id + 1))"
		session := "SET binlog_transaction_compression = ON, binlog_row_value_options = PARTIAL_JSON;"
		later := "ALTER TABLE orders ADD u binary(16); UPDATE orders SET u = x'ff00'"
		if flavor.IsMariaDB() {
			columns = "UNIQUE (v)"
			session = ""
			later = "ALTER TABLE orders ADD u uuid; UPDATE orders SET u = '123e4567-e89b-12d3-a456-426600000000'"
		}
		server := harness.NewMySQL(t, flavor, mysqlUsers+"CREATE TABLE other (v longtext);"+
			"CREATE TABLE orders (id int PRIMARY KEY, v text, b binary(16), j json, "+columns+")",
			"--loose-log-bin-compress", "--loose-log-bin-compress-min-len=10", "--loose-binlog-alter-two-phase")
		s := streamMySQL(server)
		s.restart(func() {
			s.Exec(session + `INSERT INTO orders VALUES (1, REPEAT('x', 500), x'fffe80', '{"a": 1, "b": 2, "c": "long enough"}');
				UPDATE orders SET j = JSON_SET(j, '$.a', 5, '$.b', 6);
				INSERT INTO other SELECT REPEAT('x', 100000) FROM ` + numbers(300) + ";" + later)
		})
		s.settle()
		harness.RequireValues(t, s.records(), `"b":"//6AAAAAAAAAAAAAAAAAAA=="`, `{\"a\": 5, \"b\": 6,`, `"u":"`)
		harness.RequireNoneHolds(t, s.records(), "DB_ROW_HASH")
	})
}

func TestMySQLSendsNoHiddenTableUnderTheNameOfAnother(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.SharedMySQL(t, flavor, mysqlTables+"INSERT INTO users VALUES (1, 'secret')"),
			connectors.TableEntry{Name: "users", Choice: connectors.Choice{Exclude: []string{"v"}}})
		const swap = "RENAME TABLE orders TO spare, users TO orders, spare TO users;"
		s.Exec(swap + "INSERT INTO orders VALUES (2, 'secret')")
		s.awaitNotice(tenants.ConnectorGap, "hides less")
		s.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Stale: true})
		s.awaitNotice(tenants.ConnectorGap, "hides less")
		s.Verify()
		harness.RequireNoneHolds(t, s.records(), "secret")
	})
}

func TestMySQLMaskFollowsASwapOfNamesBeforeTheFirstSnapshot(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.SharedMySQL(t, flavor,
			mysqlUsers+"CREATE TABLE orders (email text, note text); INSERT INTO orders VALUES ('secret', 'plain')")
		s := newMySQLScene(server, connectors.Spec{Tables: []connectors.TableEntry{
			{Name: "orders", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"email": connectors.Redact}}},
		}})
		s.Exec("ALTER TABLE orders RENAME COLUMN email TO note, RENAME COLUMN note TO email")
		s.run()
		s.settle()
		harness.RequireNoneHolds(t, s.records(), "secret")
	})
}

func TestMySQLTakesNoTruncateOfATemporaryTableForItsNamesakes(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := streamMySQL(harness.NewMySQL(t, flavor, mysqlTables+fillOrders(2)))
		s.Exec("SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE orders (id int); TRUNCATE orders")
		s.settle()
		s.requireChanges("r1 r2")
	})
}
