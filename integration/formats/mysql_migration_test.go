package formats

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// startMySQLLoad commits transactions of several statements and many rows, until stop is called.
// No key changes, since a change of key at Debezium's offset is sent again.
func startMySQLLoad(source *harness.MySQL) (stop func()) {
	ctx, cancel := context.WithCancel(source.TB.Context())
	ended := make(chan error, 1)
	session := source.Connect()
	go func() {
		var err error
		for i := 0; err == nil && ctx.Err() == nil; i++ {
			compression := ""
			if !source.Flavor.IsMariaDB() {
				compression = fmt.Sprintf("SET binlog_transaction_compression = %d, binlog_rows_query_log_events = %d", i%2, i/2%2)
			}
			// The pause sets a pace that Debezium cannot quite keep, so that it is stopped within a transaction.
			err = session.Try(compression, fmt.Sprintf(`BEGIN; UPDATE t SET n = n + 1 WHERE id %% 3 = %[1]d %% 3;
				INSERT INTO zz VALUES (); DELETE FROM t WHERE id = %[1]d %% 100; SAVEPOINT s;
				INSERT INTO t VALUES (%[1]d %% 100, 'again', 0); UPDATE t SET n = n + 1 WHERE id %% 2 = 0; COMMIT;
				DO SLEEP(0.1)`, i))
		}
		ended <- err
	}()
	return func() {
		cancel()
		harness.Check(source.TB, <-ended)
	}
}

// await returns all that the consumer has read, once that meets a condition.
func (c *consumer) await(tb testing.TB, holds func([]harness.Record) bool) (records []harness.Record) {
	tb.Helper()
	harness.Eventually(tb, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		records = slices.Clone(c.records)
		return harness.Unless(holds(records), "%d records have come", len(records))
	})
	return records
}

func isDebeziums(r harness.Record) bool { return strings.Contains(r.Value, `"version":"3.7.1.Final"`) }

// readToTheEnd inserts rows for every partition, and returns all that has been read once they have come.
func (c *consumer) readToTheEnd(source *harness.MySQL, firstID int) []harness.Record {
	const count = 20
	mark := fmt.Sprintf("last %d", firstID)
	source.Exec(fmt.Sprintf("INSERT INTO t SELECT id + %d, '%s', 0 FROM t ORDER BY id LIMIT %d", firstID, mark, count))
	return c.await(source.TB, func(records []harness.Record) bool {
		isOther := func(r harness.Record) bool { return string(r.After["v"]) != strconv.Quote(mark) }
		return len(slices.DeleteFunc(slices.Clone(records), isOther)) >= count
	})
}

var lastNumber = regexp.MustCompile(`\d+$`)

// awaitStoredOffset returns the offsets of a stopped connector, which Debezium stores a moment after it has stopped.
func awaitStoredOffset(worker *harness.KafkaConnect, tenant *harness.Tenant, name string) (offsets string) {
	number := func(gtids gjson.Result) int64 { return gjson.Parse(lastNumber.FindString(gtids.Str)).Int() }
	harness.Eventually(worker.TB, func() error {
		var last [3]int64 // These are a record's transaction, its place, and the time at which it was made.
		var lastRow int64
		tenant.Scan(name+".shop.t", func(r *kgo.Record) {
			record := connectors.Payload(r.Value)
			at := [3]int64{number(record.Get("source.gtid")), record.Get("source.pos").Int(), record.Get("ts_ns").Int()}
			if slices.Compare(at[:], last[:]) > 0 {
				last, lastRow = at, record.Get("source.row").Int()
			}
		})
		offsets = harness.Must(worker.Try(http.MethodGet, "/connectors/"+name+"/offsets", ""))(worker.TB)
		offset := gjson.Get(offsets, "offsets.0.offset")
		isLast := number(offset.Get("gtids"))+1 == last[0] && offset.Get("row").Int() == lastRow+1
		return harness.Unless(isLast, "the last record is the row %d at %v, and the offsets are %s", lastRow, last, offsets)
	})
	return offsets
}

const binlogReaders = `SELECT (SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%')`

func requireMySQLTakeoverUnderLoad(t *testing.T, worker *harness.KafkaConnect, flavor harness.MySQLFlavor) {
	site := harness.NewSite(t)
	source := harness.NewMySQL(t, flavor, mysqlNudgeTable+`CREATE TABLE t (id int PRIMARY KEY, v text, n int);
		INSERT INTO t WITH RECURSIVE ids (id) AS (SELECT 0 UNION SELECT id + 1 FROM ids WHERE id < 599)
		SELECT id, 'first', 0 FROM ids`)
	process := site.StartWorker()
	tenant, name := site.NewTenant(), "old"+site.ID
	tenant.Change(tenants.Change{TopicPrefixes: &[]string{name + "."}})
	config := source.DebeziumConfig(name, "table.include.list=shop.t", "max.batch.size=7",
		"tombstones.on.delete=false", "topic.creation.default.partitions=4")
	worker.Run(config)
	// Without its global lock, Debezium's own snapshot is exact only while nothing is written.
	source.Await(binlogReaders + " = 1")
	reader := startConsumer(t, name+".shop.t")
	stopLoad := startMySQLLoad(source)
	reader.await(t, func(records []harness.Record) bool { return len(records) > 3000 })

	harness.Must(worker.Try(http.MethodPut, "/connectors/"+name+"/stop", ""))(t)
	source.Await(binlogReaders + " = 0")
	offsets := awaitStoredOffset(worker, tenant, name)
	headgate := newCLI(tenant)
	file := writeTemporary(t, "config.json", string(harness.Must(json.Marshal(config))(t)))
	if _, err := headgate("import", "-f", file); err == nil || !strings.Contains(err.Error(), "give its --offsets") {
		t.Fatalf("an import without offsets gave %v", err)
	}
	spec := harness.Must(headgate("import", "-f", file, "--offsets", writeTemporary(t, "offsets.json", offsets)))(t)
	harness.Must(headgate("apply", "-f", writeTemporary(t, "spec.yaml", spec), "--wait"))(t)
	reader.await(t, func(records []harness.Record) bool { return !isDebeziums(records[len(records)-1]) })
	process.Terminate()
	site.StartWorker()
	stopLoad()

	records := reader.readToTheEnd(source, 1000)
	source.RequireTable("t", harness.Fold(t, records, true))
	requireKeysStay(t, records)
	firstOwn := slices.IndexFunc(records, func(r harness.Record) bool { return !isDebeziums(r) })
	t.Logf("Debezium has sent about %d of %d records, up to %s. Headgate went on with %s.", firstOwn, len(records),
		offsets, connectors.Payload([]byte(records[firstOwn].Value)).Get("source|{gtid,pos,row}"))
	c := &harness.Connector{TB: t, Tenant: tenant, Name: name}
	c.RequireVerified()

	// The way back, as the manual has it.
	harness.Eventually(t, func() error {
		_, offsets = harness.AskConnect(t, http.MethodGet, tenant.ConnectURL()+"/connectors/"+name+"/offsets", "")
		return harness.Unless(gjson.Get(offsets, "offsets.0.offset.gtids").Str == source.GTIDs(), "it is at %s", offsets)
	})
	c.Pause()
	source.Exec("UPDATE t SET n = n + 1 WHERE id < 50")
	config["snapshot.mode"] = "recovery"
	worker.Run(config)
	_, err := worker.Try(http.MethodPatch, "/connectors/"+name+"/offsets", offsets)
	_, resumeErr := worker.Try(http.MethodPut, "/connectors/"+name+"/resume", "")
	harness.Check(t, cmp.Or(err, resumeErr))
	worker.AwaitBinlogRead(source, name, "UPDATE t SET n = n + 1 WHERE id = 0")
	source.RequireTable("t", harness.Fold(t, reader.readToTheEnd(source, 2000), true))
	harness.Must(worker.Try(http.MethodDelete, "/connectors/"+name, ""))(t)
}
