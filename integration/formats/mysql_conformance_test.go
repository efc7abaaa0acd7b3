package formats

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// Only adaptive_time_microseconds can hold a TIME that is no time of day.
const timesOfDay = "table.exclude.list=shop.durations | "

var mysqlCases = []conformanceCase{
	{name: "defaults"},
	{
		name:     "strings",
		settings: timesOfDay + "decimal.handling.mode=string | time.precision.mode=isostring | binary.handling.mode=hex",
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
			column.mask.with.5.chars=shop.texts.t | message.key.columns=shop.keyless:n`,
	},
	{
		name: "flatten",
		settings: `key.converter.schemas.enable=false | value.converter.schemas.enable=false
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
	for _, table := range []string{"numbers", "texts", "times", "durations", "zeros", "shapes", "defaults", "keyless"} {
		statements = append(statements, fmt.Sprintf(`CREATE TABLE kept.%[1]s LIKE %[1]s;
			INSERT INTO kept.%[1]s SELECT * FROM %[1]s;
			BEGIN; DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM kept.%[1]s; COMMIT`, table))
	}
	return append(statements, "UPDATE numbers SET ti = 3", "UPDATE texts SET c = 'new'", "UPDATE times SET y = 2000",
		"UPDATE zeros SET y = 0", "UPDATE computed SET n = 5",
		"UPDATE keyless SET v = 'b'", "UPDATE unique_key SET code = 'c' WHERE n = 1",
		"UPDATE `Odd-Keys` SET n = n + 10 WHERE n < 3")
}

func TestHeadgateDoesAsDebeziumDoesOnMySQL(t *testing.T) {
	if !*wholeConformance {
		t.Skip("it runs with -conformance")
	}
	worker := harness.StartKafkaConnect(t)
	for _, flavor := range harness.MySQLFlavors() {
		t.Run(string(flavor), func(t *testing.T) {
			t.Run("formats", func(t *testing.T) { compareOnMySQL(t, worker.In(t), flavor) })
			t.Run("takeover", func(t *testing.T) { requireMySQLTakeoverUnderLoad(t, worker.In(t), flavor) })
		})
	}
}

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
	var total comparison
	for name, s := range runs {
		s.CatchUp()
		worker.AwaitBinlogRead(source, s.Name, mysqlNudge)
		t.Run(name, func(t *testing.T) { total.compareTopics(t, s) })
		harness.Must(worker.Try(http.MethodDelete, "/connectors/"+s.Name, ""))(t)
	}
	t.Logf("%d cases, %d records and %d values were compared.", total.cases, total.records, total.values)
}
