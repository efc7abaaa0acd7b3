package debezium

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
)

const (
	forMySQL   = "connector.class=MySqlConnector\n"
	forMariaDB = "connector.class=" + string(MariaDB) + "\n"
)

func TestBinlogPropertiesBecomeASpec(t *testing.T) {
	for properties, want := range map[string]string{
		forMySQL:   `{"url":"mysql://cdc@db:3306/?sslmode=prefer"},"tables":["*.*"],`,
		forMariaDB: `mysql://cdc@db:3306/?sslmode=disable`,

		forMySQL + "database.ssl.mode=VERIFY_IDENTITY":                   `sslmode=verify-full`,
		forMariaDB + "database.ssl.mode=trust":                           `sslmode=require`,
		forMySQL + "database.server.id=5":                                `"times":"adaptive_time_microseconds"`,
		forMySQL + "schema.history.internal.kafka.topic=h":               `"cascades":"repair"`,
		forMySQL + "snapshot.mode=schema_only":                           `"snapshot":{"mode":"never"}`,
		forMySQL + "database.whitelist=shop,My-Shop":                     `"tables":["shop.*","/My-Shop\\..*/"]`,
		forMySQL + "database.exclude.list=hr":                            `"tables":["*.*"],"excludeTables":["/hr\\..*/"],`,
		forMySQL + "signal.data.collection=`shop`.`Signals`":             `"signalTable":"shop.\"Signals\""`,
		forMySQL + "database.include.list=a\ntable.include.list=a.x,b.y": `"tables":["a.x"],`,
		forMySQL + "table.include.list=my-shop.Users\ncolumn.include.list=my-shop.Users.id": `"tables":[` +
			`{"name":"\"my-shop\".\"Users\"","columns":["id"]}]`,
	} {
		c := convert(t, properties)
		if got, _ := json.Marshal(c.Spec.WithoutDefaults()); c.Err() != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s\ngives %v and %s,\nwhich lacks %s", properties, c.Err(), got, want)
		}
	}
}

func TestBinlogPropertyThatProtectsDataIsRefusedWithAnotherWay(t *testing.T) {
	removal := regexp.MustCompile(`(?i)remove|delete|leave it out`)
	for _, property := range []string{
		"schema.include.list=shop", "schema.blacklist=hr", "gtid.source.excludes=.*", "gtid.source.includes=a",
		"database.include.list=", "database.exclude.list=${HIDDEN}", "database.blacklist= ,",
		"database.ssl.truststore=/trust.jks", "database.sslmode=require", "database.useSSL=true", "driver.sslMode=REQUIRED",
		"database.ssl.mode=trust", "include.query=true", "table.ignore.builtin=false", "time.precision.mode=adaptive",
	} {
		name, _, _ := strings.Cut(property, "=")
		err := convert(t, forMySQL+property).Err()
		if err == nil || removal.MatchString(err.Error()) || !strings.HasPrefix(err.Error(), name+":") {
			t.Errorf("%s gives %v", property, err)
		}
	}
}

func TestEndOfDebeziumsSchemaChangesIsToldWithoutTheProperty(t *testing.T) {
	for _, finding := range convert(t, forMySQL).Findings {
		if finding.Property == "include.schema.changes" && strings.Contains(finding.Note, "no more records") {
			return
		}
	}
	t.Error("there is no such finding")
}

func TestBinlogOffsetIsTakenAsItIs(t *testing.T) {
	for text, want := range map[string]*connectors.Offset{
		`{"ts_sec":1,"file":"b.000002","pos":40,"gtids":"0-1-7","row":3,"server_id":1,"event":2}`: {
			GTIDs: "0-1-7", File: "b.000002", Pos: 40, Event: 2, Row: 3,
		},
		`{"offsets":[{"partition":{"server":"shop"},"offset":{"file":"b.000002","pos":40}}]}`: {File: "b.000002", Pos: 40},

		`{"file":"b.000002","pos":40,"gtids":"0-1-7","snapshot":"INITIAL"}`: nil,
		`{"file":"b.000002","pos":40,"snapshot":true}`:                      nil,
		`{"lsn":30,"lsn_commit":20}`:                                        nil,
	} {
		if got, err := MariaDB.ParseOffset(text, "shop"); !cmp.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}
