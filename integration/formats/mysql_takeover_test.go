package formats

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// lastTransactionAt returns the offset that Debezium has within the last transaction, but for event and row.
func lastTransactionAt(source *harness.MySQL, before string) connectors.Offset {
	files := source.Query("SHOW BINARY LOGS")
	offset := connectors.Offset{GTIDs: before, File: files[len(files)-1][0]}
	field := 4 // MySQL's begins where its GTID ends, and MariaDB's with that.
	if source.Flavor.IsMariaDB() {
		field = 1
	}
	for _, e := range source.Query("SHOW BINLOG EVENTS IN '" + offset.File + "'") {
		if e[2] == "Gtid" {
			offset.Pos = harness.Must(strconv.ParseUint(e[field], 10, 64))(source.TB)
		}
	}
	return offset
}

// sentChanges lists the operation and the id of each record but the tombstones.
func sentChanges(records []harness.Record) string {
	var changes []string
	for _, r := range records {
		if r.Op != "-" {
			changes = append(changes, r.Op+connectors.Payload([]byte(r.Key)).Get("id").Raw)
		}
	}
	return strings.Join(changes, " ")
}

// The offsets here are as TestHeadgateDoesAsDebeziumDoesOnMySQL finds them in Debezium itself.
func TestMySQLTakeoverSendsExactlyWhatFollowsTheOffset(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		source := harness.NewMySQL(t, flavor, `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY);
			INSERT INTO t VALUES (1); FLUSH BINARY LOGS; INSERT INTO t VALUES (2)`)
		// Each statement is a table map and its rows, so the rows are in the events 2, 4, 6 and 8.
		const transaction = `BEGIN; INSERT INTO other VALUES (%[1]d); INSERT INTO t VALUES (%[1]d1), (%[1]d2), (%[1]d3);
			UPDATE t SET id = %[1]d4 WHERE id = %[1]d3; INSERT INTO t VALUES (%[1]d5); COMMIT`
		var offsets []connectors.Offset
		for i, setting := range []string{"", "/*!80020 SET binlog_transaction_compression = ON */"} {
			before := source.GTIDs()
			if flavor.IsMariaDB() {
				setting = ""
			}
			source.Exec(setting, fmt.Sprintf(transaction, i+1))
			offsets = append(offsets, lastTransactionAt(source, before))
		}
		const first, second = "c11 c12 c13 d13 c14 c15 ", "c21 c22 c23 d23 c24 c25"
		at := func(offset connectors.Offset, event, row uint64) connectors.Offset {
			offset.Event, offset.Row = event, row
			return offset
		}
		elsewhere, withoutGTIDs := at(offsets[0], 8, 1), at(offsets[0], 4, 1)
		elsewhere.Pos++
		withoutGTIDs.GTIDs = ""

		for _, test := range []struct {
			name   string
			offset connectors.Offset
			want   string
		}{
			{"within an event", at(offsets[0], 4, 2), "c13 d13 c14 c15 " + second},
			{"at a change of key", at(offsets[0], 6, 1), "d13 c14 c15 " + second},
			{"after a heartbeat", at(offsets[0], 6, 0), "c15 " + second},
			{"within a compressed transaction", at(offsets[1], 4, 1), "c22 c23 d23 c24 c25"},
			{"of another server", elsewhere, first + second},
			{"without GTIDs", withoutGTIDs, "c12 c13 d13 c14 c15 " + second},
		} {
			t.Run(test.name, func(t *testing.T) {
				s := harness.NewMySQLStandalone(t, source.For(t), func(spec *connectors.Spec) {
					spec.Tables = []connectors.TableEntry{{Name: "t", Partitions: 1}}
					spec.Source.Offset = &test.offset
					spec.Transactions = true
				})
				s.CatchUp()
				records := s.Records("t")
				if got := sentChanges(records); got != test.want {
					t.Fatalf("got %s, want %s", got, test.want)
				}
				// The numbers include what Debezium has sent, and both records of the change of key.
				harness.RequireValues(t, records[len(records)-2:], `"total_order":5`, `"total_order":6`)
			})
		}
		t.Run("by Kafka Connect's API", func(t *testing.T) {
			requireTakeoverByAPI(t, source.For(t), at(offsets[1], 6, 0), "c25")
		})
	})
}

func requireTakeoverByAPI(t *testing.T, source *harness.MySQL, offset connectors.Offset, want string) {
	site := harness.NewSite(t)
	site.StartWorker()
	tenant := site.NewTenant()
	ask := func(status int, method, path, body string) string {
		t.Helper()
		got, answer := harness.AskConnect(t, method, tenant.ConnectURL()+path, body)
		if got != status {
			t.Fatalf("%s %s gives %d: %s", method, path, got, answer)
		}
		return answer
	}
	prefix := tenant.Name + ".shop"
	properties := source.DebeziumConfig("shop", "topic.prefix="+prefix, "table.include.list=shop.t")
	config := string(harness.Must(json.Marshal(properties))(t))
	validation := ask(http.StatusOK, "PUT", "/connector-plugins/"+properties["connector.class"]+"/config/validate", config)
	if gjson.Get(validation, "error_count").Int() != 0 {
		t.Fatal(gjson.Get(validation, "configs.#.value.errors|@flatten"))
	}
	ask(http.StatusCreated, "POST", "/connectors", `{"name":"shop","initial_state":"STOPPED","config":`+config+`}`)
	given := fmt.Sprintf(`{"offsets":[{"partition":{"server":%q},"offset":%s}]}`, prefix,
		harness.Must(json.Marshal(offset))(t))
	ask(http.StatusOK, "PATCH", "/connectors/shop/offsets", given)
	ask(http.StatusAccepted, "PUT", "/connectors/shop/resume", "")

	harness.Eventually(t, func() error {
		offsets := ask(http.StatusOK, "GET", "/connectors/shop/offsets", "")
		return harness.Unless(gjson.Get(offsets, "offsets.0.offset.gtids").Str == source.GTIDs(), "it is at %s", offsets)
	})
	c := &harness.Connector{TB: t, Tenant: tenant, Name: "shop", Prefix: prefix, Schema: "shop"}
	records := c.Records("t")
	for i := range records {
		records[i].Op = connectors.Payload([]byte(records[i].Value)).Get("op").Str
	}
	if got := sentChanges(records); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
