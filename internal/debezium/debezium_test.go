package debezium

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
)

const usual = "name=shop\nconnector.class=" + string(Postgres) + "\ntopic.prefix=shop\n" +
	"database.hostname=db\ndatabase.user=cdc\ndatabase.dbname=app\n"

func convert(t *testing.T, more string) Conversion {
	t.Helper()
	config, err := ParseConfig(usual + strings.ReplaceAll(more, `\`, `\\`))
	if err != nil {
		t.Fatal(err)
	}
	return Convert(config)
}

func TestPropertiesBecomeASpec(t *testing.T) {
	for _, test := range []struct{ properties, want string }{
		{"", `"tables":["*.*"],"excludeTables":["*.spatial_ref_sys"]`},
		{"database.password=p@ss/#? w", `"url":"postgres://cdc:p%40ss%2F%23%3F%20w@db:5432/app?sslmode=prefer"`},
		{"schema.include.list=a, b_\\d", `"tables":["a.*","/(?:b_\\d)\\..*/"]`},
		{
			`table.include.list=public.a,^public\.b$,public.Mixed,public\.c_\d{1,2}`,
			`"tables":["public.a","public.b","/public.Mixed/","/public\\.c_\\d{1,2}/"]`,
		},
		{
			"table.include.list=a.x,b.y,b.z.*\nschema.exclude.list=a",
			`"tables":["b.y","/b.z.*/"],"excludeTables":["/a\\..*/",`,
		},
		{"table.include.list=a.x,b.y,a.z.*\nschema.include.list=b", `"tables":["b.y"],`},
		{"column.exclude.list=public.Users.ssn", `"tables":["*.*",{"name":"public.\"Users\"","exclude":["ssn"]}]`},
		{"publication.autocreate.mode=no_tables", `prefer","publication":"dbz_publication"}`},
		{"publication.name=theirs", `prefer","debeziumPublication":"theirs"}`},
		{"snapshot.mode=when_needed\nskipped.operations=none", `},"onGap":"recopy"`},
		{
			"value.converter=io.confluent.connect.avro.AvroConverter\n" +
				"value.converter.schema.registry.url=https://r\n" +
				"value.converter.basic.auth.user.info=u:p:w",
			`"encoding":"avro","keyEncoding":"json","registry":"https://u:p%3Aw@r"`,
		},
		{
			"transforms=u\n" +
				"transforms.u.type=io.debezium.transforms.ExtractNewRecordState\n" +
				"transforms.u.delete.handling.mode=rewrite",
			`"flatten":{"deletes":"rewrite"}`,
		},
	} {
		c := convert(t, test.properties)
		if got, _ := json.Marshal(c.Spec.WithoutDefaults()); c.Err() != nil || !strings.Contains(string(got), test.want) {
			t.Errorf("%s\ngives %v and %s,\nwhich lacks %s", test.properties, c.Err(), got, test.want)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for properties, want := range map[string]string{
		`column.exclude.list=.*\.password`:                              "column.exclude.list: name each column in full",
		"table.include.list=public.a\ncolumn.exclude.list=public.b.ssn": "public.b is not among the tables",
		"column.include.list=public.a.id":                               "column.include.list: name each table",
		"table.include.list=public.(?!tmp).*":                           "table.include.list: write it in RE2's syntax",
		"table.include.list=.*_log\nschema.include.list=a":              "schema.include.list: have each entry",
		"database.sslrootcert=/etc/ca.pem":                              "PEM text",
		"database.password=${file:/secrets:password}":                   "config providers",
		"schema.exclude.list=^a$|^b$":                                   "without ^ and $",
		"producer.override.partitioner.class=Mine":                      "partitioner.class: Headgate runs no Java",
		"skipped.operations=u":                                          "skipped.operations: choose t or none",
		"time.precision.mode=structured":                                "time.precision.mode: choose one of",
		"money.fraction.digits=3":                                       "money.fraction.digits: remove it",
		"tombstones.on.delete=no":                                       "choose one of true, false",
		"transforms=a\ntransforms.a.type=com.example.Mine":              "transforms.a.type: use RegexRouter",
		"transforms=a\ntransforms.a.type=io.debezium.transforms.Filter\ntransforms.a.condition=value.after.tags.any { " +
			"it }": "scripts are run as CEL",
		"transforms=a\ntransforms.a.type=io.debezium.transforms.ExtractNewRecordState\n" +
			"transforms.a.drop.fields.from.key=true": "transforms.a.drop.fields.from.key",
	} {
		if err := convert(t, properties).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, and not %s", properties, err, want)
		}
	}
}

func TestExclusionIsNeverNarrowerThanDebeziums(t *testing.T) {
	for properties, table := range map[string]connectors.TableName{
		"schema.exclude.list=^audit$":       {Schema: "audit", Name: "t"},
		"schema.exclude.list=^(audit|hr)$":  {Schema: "HR", Name: "t"},
		"table.exclude.list=public.secrets": {Schema: "public", Name: "Secrets"},
		"table.exclude.list=audit.*":        {Schema: "audit_old", Name: "t"},
	} {
		if c := convert(t, properties); c.Err() != nil || !c.Spec.Syntax().MatchesAny(c.Spec.ExcludeTables)(table) {
			t.Errorf("%s gives %q, %v", properties, c.Spec.ExcludeTables, c.Err())
		}
	}
}

func TestConfigIsReadInEachOfItsForms(t *testing.T) {
	want := Config{"name": "a", "tasks.max": "1", "x": "${1} b"}
	for _, text := range []string{
		`{"name": "a", "config": {"tasks.max": 1, "x": "${1} b", "y": null}, "tasks": []}`,
		` {"name": "a", "tasks.max": "1", "x": "${1} b"}`,
		"# comment\r\nname = a\r\ntasks.max: 1\r\nx=${1} \\\r\n   b\r\n",
	} {
		if got, err := ParseConfig(text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestRedactedConfigHoldsNoSecret(t *testing.T) {
	for name, value := range (Config{
		"database.password":                    "hunter2",
		"database.sslkey":                      "-----BEGIN hunter2",
		"producer.override.sasl.jaas.config":   "hunter2",
		"value.converter.basic.auth.user.info": "u:hunter2",
		"key.converter.schema.registry.url":    "https://u:hunter2@r,https://u:hunter2@s",
	}).Redacted() {
		if strings.Contains(value, "hunter2") {
			t.Errorf("%s is %s", name, value)
		}
	}
}

func TestOffsetSaysOnlyWhatWasSurelySent(t *testing.T) {
	for _, test := range []struct {
		text string
		want *connectors.Offset
	}{
		{
			`{"lsn":30,"lsn_proc":30,"lsn_commit":20,"txId":7,"messageType":"UPDATE","lsn_events_processed":2}`,
			&connectors.Offset{Commit: 20, TxID: 7, LSN: 30, Events: 2},
		},
		{`{"lsn":30,"lsn_commit":20,"txId":7,"messageType":"BEGIN"}`, &connectors.Offset{Commit: 20}},
		{`{"lsn":30,"txId":7,"messageType":"INSERT"}`, &connectors.Offset{Commit: 30, TxID: 7, LSN: 30}},
		{`{"lsn":30,"txId":7}`, nil},
		{`{"lsn":30,"txId":7,"snapshot":"INITIAL","snapshot_completed":true}`, &connectors.Offset{}},
		{`{"lsn":30,"txId":7,"snapshot":"INITIAL","snapshot_completed":false}`, nil},
		{`{"lsn":30,"lsn_commit":20,"incremental_snapshot_collections":"[{\"id\":\"public.a\"}]"}`, nil},
		{`{"offsets":[{"partition":{"server":"other"},"offset":{"lsn":30,"lsn_commit":30}}]}`, nil},
	} {
		got, err := Postgres.ParseOffset(test.text, "shop")
		if !cmp.Equal(got, test.want) || (err == nil) != (test.want != nil) {
			t.Errorf("%s gives %+v, %v", test.text, got, err)
		}
	}
}

func TestPropertyThatCannotChangeIsNamed(t *testing.T) {
	old, _ := ParseConfig(usual + "binary.handling.mode=hex")
	config, _ := ParseConfig(
		usual + "decimal.handling.mode=string\nheartbeat.interval.ms=5000\nslot.name=debezium\npublication.name=other",
	)
	var named []string
	for _, fault := range config.Unchangeable(old) {
		named = append(named, fault.Field)
	}
	if want := []string{"binary.handling.mode", "decimal.handling.mode", "publication.name"}; !cmp.Equal(named, want) {
		t.Errorf("got %q, want %q", named, want)
	}
}
