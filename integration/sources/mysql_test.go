package sources

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql"
	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	mysqlUsers  = `CREATE TABLE users (id int PRIMARY KEY, v text);`
	mysqlTables = mysqlUsers + `CREATE TABLE orders (id int PRIMARY KEY, v text);`
)

func TestMySQLKeepsThePromises(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		sourcetest.Run(t, func(t *testing.T, test func(*testing.T, sourcetest.Database)) {
			if purgesLog := strings.Contains(t.Name(), "lost_log"); purgesLog {
				test(t, newMySQLDatabase(harness.NewMySQL(t, flavor, mysqlTables)))
			} else {
				test(t, newMySQLDatabase(harness.SharedMySQL(t, flavor, mysqlTables)))
			}
		})
	})
}

// mysqlDatabase is the sourcetest.Database of MySQL and MariaDB.
type mysqlDatabase struct {
	*harness.MySQL
	// added has, by table, the columns that have been added.
	added map[string][]string
}

func newMySQLDatabase(server *harness.MySQL) *mysqlDatabase {
	return &mysqlDatabase{MySQL: server, added: map[string][]string{}}
}

func (d *mysqlDatabase) Provision(spec connectors.Spec) pipeline.Config {
	spec.Source.URL = d.URL
	connector := provision.Connector{
		ID: connectors.ID(rand.Text()), Spec: spec, Adapter: mysql.Adapter{}, Dial: new(net.Dialer).DialContext,
	}
	found, err := connector.Adapter.Preflight(d.TB.Context(), spec, connector.Dial, source.PreflightOptions{})
	harness.Check(d.TB, err)
	if failed := found.Checks.Failed(); len(failed) > 0 {
		d.TB.Fatal(failed)
	}
	resolved := connectors.ResolvedSpec{Naming: connectors.Naming{Spec: spec.Redacted()}, SignalTable: found.SignalTable}
	for _, table := range found.Tables {
		resolved.Routes = append(resolved.Routes, connectors.Route{ID: table.ID, Table: table.Name})
	}
	return connector.PipelineConfig(resolved)
}

// statements returns the SQL for some changes, in the tables whose names have a prefix before theirs.
// The suite's names and values need no quoting.
func (d *mysqlDatabase) statements(prefix string, changes []sourcetest.Change) string {
	var sql strings.Builder
	for _, c := range changes {
		if c.Value == "" {
			fmt.Fprintf(&sql, "DELETE FROM %s WHERE id = %d;", prefix+c.Table, c.ID)
			continue
		}
		values := "v = '" + c.Value + "'"
		for _, column := range d.added[c.Table] {
			values += ", " + column + " = '" + c.Value + "'"
		}
		fmt.Fprintf(&sql, "INSERT INTO %s SET id = %d, %s ON DUPLICATE KEY UPDATE %[3]s;", prefix+c.Table, c.ID, values)
	}
	return sql.String()
}

func (d *mysqlDatabase) Commit(changes ...sourcetest.Change) {
	d.Exec("BEGIN;" + d.statements("", changes) + "COMMIT")
}

// CommitSilently changes a copy of the table, and swaps the two as an online schema change does.
func (d *mysqlDatabase) CommitSilently(changes ...sourcetest.Change) {
	d.Exec(fmt.Sprintf(`CREATE TABLE new_%[1]s LIKE %[1]s;
		BEGIN; INSERT INTO new_%[1]s SELECT * FROM %[1]s; %[2]s COMMIT;
		RENAME TABLE %[1]s TO old, new_%[1]s TO %[1]s; DROP TABLE old`, changes[0].Table, d.statements("new_", changes)))
}

func (d *mysqlDatabase) Truncate(table string) { d.Exec("TRUNCATE " + table) }

func (d *mysqlDatabase) AddColumn(table, column string) {
	d.Exec(fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s text", table, column))
	d.added[table] = append(d.added[table], column)
}

func (d *mysqlDatabase) Drop(table string) { d.Exec("DROP TABLE " + table) }

// LoseLog purges all files but a new one. The server keeps a file for a moment after its last use.
func (d *mysqlDatabase) LoseLog() {
	d.Exec("FLUSH BINARY LOGS")
	harness.Eventually(d.TB, func() error {
		files := d.Query("SHOW BINARY LOGS")
		if len(files) == 1 {
			return nil
		}
		_ = d.Try("PURGE BINARY LOGS TO '" + files[len(files)-1][0] + "'")
		return fmt.Errorf("the server has %d binlog files", len(files))
	})
}

// mysqlScene is the pipeline between a real server and a Kafka in memory, for the tables orders and users.
type mysqlScene struct {
	*mysqlDatabase
	*sourcetest.Connector
}

// newMySQLScene provisions a connector, and does not start it.
func newMySQLScene(server *harness.MySQL, spec connectors.Spec) *mysqlScene {
	db := newMySQLDatabase(server)
	spec.Source.URL = server.URL
	return &mysqlScene{db, sourcetest.NewConnector(server.TB, db, &sourcetest.Kafka{}, spec)}
}

// streamMySQL returns a running connector whose first snapshot has ended. Any entries are the spec's.
func streamMySQL(server *harness.MySQL, entries ...connectors.TableEntry) *mysqlScene {
	s := newMySQLScene(server, connectors.Spec{Tables: entries})
	s.run()
	return s
}

func (s *mysqlScene) run() {
	s.Start()
	s.AwaitStreaming()
}

// restart stops the pipeline, runs meanwhile, and starts another.
func (s *mysqlScene) restart(meanwhile func()) {
	s.Stop()
	meanwhile()
	s.Start()
}

// records returns those of the table orders.
func (s *mysqlScene) records() []harness.Record {
	var records []harness.Record
	for _, raw := range s.Kafka.Records(sourcetest.Orders) {
		r := harness.Record{Key: string(raw.Key), Value: string(raw.Value), Op: "-"}
		if raw.Value != nil {
			harness.Check(s.TB, json.Unmarshal(raw.Value, &r))
			records = append(records, r)
		}
	}
	return records
}

// catchUp waits until all that has been committed is in Kafka, by means of a new row in the table users.
func (s *mysqlScene) catchUp() {
	s.TB.Helper()
	id := s.Value("SELECT COALESCE(MAX(id), 0) + 1 FROM users")
	s.Exec("INSERT INTO users (id) VALUES (" + id + ")")
	s.Await(func() error {
		records := s.Kafka.Records(sourcetest.Users)
		return harness.Unless(len(records) > 0 && string(records[len(records)-1].Key) == `{"id":`+id+`}`,
			"the stream has not caught up")
	})
}

// requireChanges checks all records of the table orders, as harness.Summarize has them, but for tombstones.
func (s *mysqlScene) requireChanges(want string) {
	s.TB.Helper()
	s.catchUp()
	harness.RequireChanges(s.TB, s.records(), want)
}

// settle waits until every doubt has been dealt with, and has a verification agree.
func (s *mysqlScene) settle() {
	s.TB.Helper()
	s.catchUp()
	s.AwaitStreaming()
	if result := s.Verify(); result.State != connectors.Equal {
		s.TB.Fatalf("the verification ends %+v\nThe pipeline is %+v", result, s.Status())
	}
}

// requireEqual is settle that also compares the table orders, whose columns are integers and text, with its records.
// Each must follow from those before it.
func (s *mysqlScene) requireEqual() {
	s.TB.Helper()
	s.settle()
	s.RequireTable(sourcetest.Orders, harness.Fold(s.TB, s.records(), true))
}

// requireGap starts a pipeline, which must end in a gap and send nothing.
func (s *mysqlScene) requireGap(reason string) {
	s.TB.Helper()
	sent := len(s.records())
	if err := s.Start()(); !connectors.IsGap(err) || !strings.Contains(err.Error(), reason) {
		s.TB.Fatalf("the pipeline ends with %v, and not a gap that says %q", err, reason)
	}
	if now := len(s.records()); now != sent {
		s.TB.Fatalf("%d records were sent past the gap", now-sent)
	}
}

// awaitNotice waits for a notification of a kind that holds a text.
func (s *mysqlScene) awaitNotice(kind tenants.Kind, text string) {
	s.TB.Helper()
	s.AwaitNotification(func(n connectors.Notification) bool {
		return n.Kind == kind && strings.Contains(n.Message, text)
	})
}

func (s *mysqlScene) requireNoAlert() {
	s.TB.Helper()
	isAlert := func(n connectors.Notification) bool { return n.Kind == tenants.ConnectorGap }
	if notifications := s.Status().Notifications; slices.ContainsFunc(notifications, isAlert) {
		s.TB.Fatalf("there is an alert among %+v", notifications)
	}
}

// awaitReason waits until the status gives a reason that holds a text.
func (s *mysqlScene) awaitReason(text string) {
	s.TB.Helper()
	s.Await(func() error {
		return harness.Unless(strings.Contains(s.Status().Reason, text), "the reason lacks %q", text)
	})
}

// numbers returns a derived table of the numbers n from 1 to a count of at most a million.
func numbers(count int) string {
	const digits = "(SELECT 0 d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 " +
		"UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum, tables := "1", []string{}
	for power := 1; power < count; power *= 10 {
		sum += fmt.Sprintf(" + %d * p%[1]d.d", power)
		tables = append(tables, fmt.Sprint(digits, " p", power))
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s HAVING n <= %d) numbers", sum, strings.Join(tables, ", "), count)
}

// fillOrders returns a statement that inserts the ids from 1 to a count, in order.
func fillOrders(count int) string {
	return "INSERT INTO orders (id, v) SELECT n, CONCAT('v', n) FROM " + numbers(count) + " ORDER BY n;"
}
