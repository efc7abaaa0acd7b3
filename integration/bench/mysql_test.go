package bench

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// mySQLSchema has a table like harness.NarrowTable, and a procedure that commits its rows so many at a time.
const mySQLSchema = `
CREATE TABLE t (id bigint PRIMARY KEY, customer integer, total decimal(12, 2), paid boolean,
	placed_at timestamp(6) NULL, token char(36), status varchar(20), note varchar(60));
CREATE TABLE steps (i integer PRIMARY KEY);
CREATE PROCEDURE add_rows(next_id bigint, last_id bigint, per_transaction integer)
BEGIN
	WHILE next_id <= last_id DO
		INSERT INTO t
		SELECT n, n % 50000, n % 100000 / 100, n % 3 = 0, sysdate(6), left(sha2(n, 256), 36), 'placed',
			concat('note ', left(sha2(-n, 256), 32))
		FROM (SELECT next_id + i AS n FROM steps WHERE i < per_transaction) AS numbers;
		SET next_id = next_id + per_transaction;
	END WHILE;
END`

// mostPerTransaction is the number of rows in the table steps.
const mostPerTransaction = 1000

// mySQL is a database on MySQL or MariaDB.
type mySQL struct {
	*harness.MySQL
	// bare is the client of the baselines.
	bare *mydb.DB
}

func benchMySQL(tb testing.TB, flavor harness.MySQLFlavor) mySQL {
	tb.Helper()
	redoLog := "--innodb-redo-log-capacity=512M"
	if flavor.IsMariaDB() {
		redoLog = "--innodb-log-file-size=512M"
	}
	server := harness.NewMySQL(tb, flavor, mySQLSchema,
		redoLog, "--innodb-buffer-pool-size=1G", "--innodb-flush-log-at-trx-commit=0")
	steps := make([]string, mostPerTransaction)
	for i := range steps {
		steps[i] = fmt.Sprintf("(%d)", i)
	}
	server.Exec("INSERT INTO steps VALUES " + strings.Join(steps, ","))

	withoutTLS := connectors.Source{URL: server.URL + "?sslmode=disable"}
	bare := harness.Must(mydb.Open(withoutTLS, new(net.Dialer).DialContext))(tb)
	tb.Cleanup(bare.Close)
	return mySQL{server, bare}
}

func (m mySQL) schema() string { return m.Database }

func (m mySQL) config(name string, settings []string) map[string]string {
	own := []string{
		"table.include.list=" + m.Database + ".t",
		// Debezium cannot resume without its history of schemas.
		"schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename=" + filepath.Join(m.TB.TempDir(), "history"),
		// It would otherwise hold a whole table in memory if the server's statistics were out of date.
		"min.row.count.to.stream.results=0",
	}
	// MariaDB's connector uses no TLS by default.
	if !m.Flavor.IsMariaDB() {
		own = append(own, "database.ssl.mode=disabled", "database.allowPublicKeyRetrieval=true")
	}
	return m.DebeziumConfig(name, slices.Concat(own, settings)...)
}

// startStreaming tells the feed's session from those of other readers by its being newer.
func (m mySQL) startStreaming(f *feed) {
	newest := m.Value("SELECT connection_id()")
	f.start()
	m.Await("SELECT count(*) > 0 FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%' AND ID > " + newest)
}

// awaitStopped asks Kafka Connect, since the server notices that a reader has gone only when it next sends something.
func (m mySQL) awaitStopped(c *harness.KafkaConnect, name string) {
	harness.Eventually(m.TB, func() error {
		status, err := c.Try(http.MethodGet, "/connectors/"+name+"/status", "")
		isStopped := gjson.Get(status, "connector.state").Str == "STOPPED" && !gjson.Get(status, "tasks.0").Exists()
		return cmp.Or(err, harness.Unless(isStopped, "the status of %s is %.6000s", name, status))
	})
}

// forget has nothing to do, since a reader of the binlog leaves nothing on the server.
func (mySQL) forget(string) {}

func (m mySQL) fill(rows, perTransaction int) idRange {
	last := harness.Must(strconv.Atoi(m.Value("SELECT coalesce(max(id), 0) FROM t")))(m.TB)
	added := idRange{last + 1, last + rows}
	m.Exec(fmt.Sprintf("CALL add_rows(%d, %d, %d)", added.first, added.last, perTransaction))
	return added
}

func (m mySQL) fillAndDrain(f *figures, rows, perTransaction int) idRange {
	// The server then need not search through the earlier rounds for the place where a reader begins.
	m.Exec("FLUSH BINARY LOGS")
	before := harness.Must(mydb.Read(m.TB.Context(), m.bare, mydb.ReadExecuted))(m.TB)
	added := m.fill(rows, perTransaction)

	reader := mydb.Replica{ServerID: 1, UUID: uuid.New()}
	dump := harness.Must(m.bare.OpenDump(m.TB.Context(), reader, before))(m.TB)
	defer dump.Close()
	began := time.Now()
	for commits := 0; commits < rows/perTransaction; {
		// Must would take longer than the reading does.
		raw, err := dump.Next()
		if err != nil {
			m.TB.Fatal(err)
		}
		if e, _ := binlog.ParseHeader(raw); e.Type == binlog.XID {
			commits++
		}
	}
	f.add("bare client, rows/s", float64(rows)/time.Since(began).Seconds())
	return added
}

func (m mySQL) analyze() { m.Query("ANALYZE TABLE t") }

func (m mySQL) scan(f *figures, rows int) {
	conn := harness.Must(m.bare.Connect(m.TB.Context()))(m.TB)
	defer conn.Close()
	began := time.Now()
	harness.Check(m.TB, conn.Exec(m.TB.Context(), "SELECT * FROM "+m.Database+".t"))
	f.add("bare client, rows/s", float64(rows)/time.Since(began).Seconds())
}
