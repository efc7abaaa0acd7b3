package formats

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

const (
	// Debezium spreads the records of a table without a key over its partitions, so that has a case of its own.
	keyed = "table.exclude.list=shop.keyless | "
	// Not every mode can hold a TIME that is no time of day.
	timesOfDay = "table.exclude.list=shop.keyless,shop.durations | "
)

var mysqlCases = []conformanceCase{
	{name: "defaults", settings: keyed},
	{
		name: "one partition",
		settings: `table.include.list=shop.keyless,shop.zz | skipped.operations=none
			topic.creation.default.partitions=1`,
	},
	{
		name: "strings",
		settings: timesOfDay + `decimal.handling.mode=string | time.precision.mode=isostring | binary.handling.mode=hex
			provide.transaction.metadata=true`,
	},
	{
		name: "connect",
		settings: timesOfDay + `decimal.handling.mode=double | time.precision.mode=connect | binary.handling.mode=base64
			schema.name.adjustment.mode=avro | field.name.adjustment.mode=avro | tombstones.on.delete=false`,
	},
	{
		name: "microseconds",
		settings: timesOfDay + `time.precision.mode=microseconds | bigint.unsigned.handling.mode=precise
			column.exclude.list=shop.numbers.f | column.truncate.to.2.chars=shop.texts.v
			column.mask.with.5.chars=shop.texts.t | message.key.columns=shop.computed:id,n`,
	},
	{
		name: "flatten",
		settings: keyed + `key.converter.schemas.enable=false | value.converter.schemas.enable=false
			transforms=f | transforms.f.type=io.debezium.transforms.ExtractNewRecordState
			transforms.f.delete.tombstone.handling.mode=rewrite | transforms.f.add.fields=op,db,table`,
	},
}

const (
	mysqlNudgeTable = `CREATE TABLE zz (id int AUTO_INCREMENT PRIMARY KEY); INSERT INTO zz VALUES ();`
	mysqlNudge      = `INSERT INTO zz VALUES ()`
)

// everyMySQLOperation sends every row through the stream as a delete, an insert and an update, and changes keys.
func everyMySQLOperation() []string {
	statements := []string{"SET sql_mode = ''", "CREATE DATABASE kept"}
	for _, table := range []string{"numbers", "texts", "times", "durations", "zeros", "shapes", "defaults"} {
		statements = append(statements, fmt.Sprintf(`CREATE TABLE kept.%[1]s LIKE %[1]s;
			INSERT INTO kept.%[1]s SELECT * FROM %[1]s;
			BEGIN; DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM kept.%[1]s; COMMIT`, table))
	}
	return append(statements, "UPDATE numbers SET ti = 3", "UPDATE texts SET c = 'new'", "UPDATE times SET y = 2000",
		"UPDATE computed SET n = 5",
		"INSERT INTO keyless VALUES (2, 'b')", "UPDATE keyless SET v = 'c'",
		"UPDATE unique_key SET code = 'c' WHERE n = 1",
		"UPDATE `Odd-Keys` SET n = n + 10 WHERE n < 3",
		// Debezium gives a truncate the number of the last row before it.
		mysqlNudge, "TRUNCATE keyless")
}

func TestHeadgateDoesAsDebeziumDoesOnMySQL(t *testing.T) {
	if !*wholeConformance {
		t.Skip("it runs with -conformance")
	}
	worker := harness.StartKafkaConnect(t)
	for _, flavor := range harness.MySQLFlavors() {
		t.Run(string(flavor), func(t *testing.T) {
			t.Run("formats", func(t *testing.T) { compareOnMySQL(t, worker.In(t), flavor) })
			t.Run("differences", func(t *testing.T) { requireDocumentedMySQLDifferences(t, worker.In(t), flavor) })
			t.Run("takeover", func(t *testing.T) { requireMySQLTakeoverUnderLoad(t, worker.In(t), flavor) })
		})
	}
}

// snapshotDetails matches what differs in the source block of a snapshot's row, since Headgate reads it in a chunk.
var snapshotDetails = regexp.MustCompile(
	`"snapshot":"(true|first\w*|last\w*|incremental)"|"gtid":null,"file":"[^"]*","pos":\d+`)

func compareOnMySQL(t *testing.T, worker *harness.KafkaConnect, flavor harness.MySQLFlavor) {
	source := harness.NewMySQL(t, flavor, "SET time_zone = '+00:00';"+mysqlNudgeTable+testdata(t, "mysql_types.sql"))
	runs := map[string]*harness.Standalone{}
	for _, one := range mysqlCases {
		s, config := harness.NewMySQLTwin(t, source, one.settings)
		worker.RunAside(config)
		s.CatchUp()
		worker.AwaitBinlogRead(source, s.Name, mysqlNudge)
		runs[one.name] = s
	}
	source.Exec(everyMySQLOperation()...)
	total := comparison{ignored: snapshotDetails}
	for name, s := range runs {
		s.CatchUp()
		worker.AwaitBinlogRead(source, s.Name, mysqlNudge)
		t.Run(name, func(t *testing.T) { total.compareTopics(t, s) })
		harness.Must(worker.Try(http.MethodDelete, "/connectors/"+s.Name, ""))(t)
	}
	t.Logf("%d cases, %d records and %d values were compared.", total.cases, total.records, total.values)
}

// requireDocumentedMySQLDifferences holds both sides to what docs/debezium.md says of them.
func requireDocumentedMySQLDifferences(t *testing.T, worker *harness.KafkaConnect, flavor harness.MySQLFlavor) {
	const values = `1.2345678, '2024-03-04 05:06:07.12', '{"a": [1, 2]}', '0001-02-03', NULL`
	source := harness.NewMySQL(t, flavor, mysqlNudgeTable+`CREATE TABLE lossy (id int PRIMARY KEY, f float,
		ts timestamp(3) NULL, j json, ancient date, defaulted int DEFAULT 7, y year);
		SET time_zone = '+00:00'; INSERT INTO lossy VALUES (1, `+values+`, NULL)`)
	s, config := harness.NewMySQLTwin(t, source, "topic.creation.default.partitions=1")
	worker.RunAside(config)
	s.CatchUp()
	worker.AwaitBinlogRead(source, s.Name, mysqlNudge)
	source.Exec(`ALTER TABLE lossy ADD flag boolean; SET time_zone = '+00:00', sql_mode = '';
		INSERT INTO lossy VALUES (2, `+values+`, 0, true)`,
		`XA START 'x'; INSERT INTO lossy (id) VALUES (3); XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'`)
	s.CatchUp()
	worker.AwaitBinlogRead(source, s.Name, mysqlNudge)

	const padded = `"2024-03-04T05:06:07.120Z"`
	// Each has a column in Debezium's snapshot and stream, and then in Headgate's.
	wanted := map[string][4]string{
		"f":         {`1.23457`, `1.2345678`, `1.2345678`, `1.2345678`},
		"ts":        {`"2024-03-04T05:06:07.12Z"`, padded, padded, padded},
		"j":         {`"{\"a\": [1, 2]}"`, `"{\"a\":[1,2]}"`, `"{\"a\": [1, 2]}"`, `"{\"a\": [1, 2]}"`},
		"ancient":   {`11356`, `11356`, `-719129`, `-719129`},
		"defaulted": {`7`, `7`, `null`, `null`},
		"y":         {`null`, `1900`, `null`, `0`},
		"flag":      {``, `true`, ``, `1`},
	}
	if flavor.IsMariaDB() {
		delete(wanted, "j") // It is plain text there.
	}
	debezium := slices.Concat(partitionedRecords(s, harness.DebeziumPrefix+s.Topic("lossy"))...)
	headgate := slices.Concat(partitionedRecords(s, s.Topic("lossy"))...)
	if len(debezium) != 3 || len(headgate) != 2 {
		t.Fatalf("Debezium has sent %d records and Headgate %d, but only Debezium sends the XA's",
			len(debezium), len(headgate))
	}
	for column, want := range wanted {
		var got [4]string
		for i, record := range slices.Concat(debezium[:2], headgate) {
			got[i] = connectors.Payload(record.Value).Get("after." + column).Raw
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", column, got, want)
		}
	}
	harness.Must(worker.Try(http.MethodDelete, "/connectors/"+s.Name, ""))(t)
}
