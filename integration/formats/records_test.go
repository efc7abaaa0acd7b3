package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestEveryKindOfChange(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1, 'a')`)
	p.Source.Exec(`INSERT INTO t VALUES (2, NULL)`, `UPDATE t SET v = 'b' WHERE id = 1`,
		`UPDATE t SET id = 3 WHERE id = 1`,
		`DELETE FROM t WHERE id = 2`, `TRUNCATE t; INSERT INTO t VALUES (1, 'c')`,
		`ALTER TABLE t ADD w int; UPDATE t SET w = 7`)
	var got []string
	for _, r := range p.SettledRecords("t") {
		delete(r.Headers, "headgate.id")
		got = append(got, fmt.Sprintf("%s %s %s %s %s", r.Op, r.Key, r.Before, r.After, r.Headers))
	}
	if diff := cmp.Diff([]string{
		`r {"id":1} map[] map[id:1 v:"a"] map[]`,
		`c {"id":2} map[] map[id:2 v:null] map[]`,
		`u {"id":1} map[] map[id:1 v:"b"] map[]`,
		`d {"id":1} map[id:1] map[] map[__debezium.newkey:{"id":3}]`,
		`- {"id":1} map[] map[] map[__debezium.newkey:{"id":3}]`,
		`c {"id":3} map[] map[id:3 v:"b"] map[__debezium.oldkey:{"id":1}]`,
		`d {"id":2} map[id:2] map[] map[]`,
		`- {"id":2} map[] map[] map[]`,
		`t  map[] map[] map[]`,
		`c {"id":1} map[] map[id:1 v:"c"] map[]`,
		`u {"id":1} map[] map[id:1 v:"c" w:7] map[]`,
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTruncateReachesEveryPartitionOfEveryTable(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; CREATE TABLE d (id int PRIMARY KEY)`, harness.WithPartitions(3),
		func(spec *connectors.Spec) {
			spec.Topics.Compact = true
			spec.Topics.Delimiter = "_"
			spec.Truncates = connectors.EmitTruncates
		})
	p.Source.Exec(`INSERT INTO t SELECT generate_series(1, 20);
		INSERT INTO d SELECT generate_series(1, 20)`, `TRUNCATE t, d; INSERT INTO t VALUES (1)`)
	for _, table := range []string{"t", "d"} {
		if want := p.Tenant.Name + "_shop_public_" + table; p.Topic(table) != want {
			t.Errorf("the topic is %s, want %s", p.Topic(table), want)
		}
		records := p.SettledRecords(table)
		if harness.Count(records, "t") != 3 {
			t.Errorf("%d truncates", harness.Count(records, "t"))
		}
		p.Source.RequireTable(table, harness.Fold(t, records, true))
	}
}

func TestRowKeepsItsKeyAndPartition(t *testing.T) {
	t.Parallel()
	schema := ""
	for _, table := range []string{"plain", "whole"} {
		schema += fmt.Sprintf(`CREATE TABLE %[1]s (v text, b text, a text, PRIMARY KEY (a, b) INCLUDE (v));
			INSERT INTO %[1]s (a, b) VALUES ('a:b', 'c'), ('a', 'b:c');`, table)
	}
	p := harness.NewPipeline(t, schema+`ALTER TABLE whole REPLICA IDENTITY FULL`, harness.WithPartitions(7))
	// More partitions must not move a key.
	harness.Check(t, harness.Must(harness.KafkaAdmin(t).CreatePartitions(t.Context(), 4, p.Topic("whole")))(t).Error())
	p.RestartWorker(func() {})
	for _, table := range []string{"plain", "whole"} {
		p.Source.Exec(`UPDATE `+table+` SET v = 'x'`, `DELETE FROM `+table)
		got := map[string]string{}
		for _, r := range p.SettledRecords(table) {
			got[fmt.Sprint(r.Key, " in ", r.Partition)] += r.Op
		}
		// The partitions are what Kafka's Java client gives for these keys.
		diff := cmp.Diff(map[string]string{`{"a":"a:b","b":"c"} in 5`: "rud-", `{"a":"a","b":"b:c"} in 5`: "rud-"}, got)
		if diff != "" {
			t.Errorf("%s: %s", table, diff)
		}
	}
}

func TestValuesAreExactAndTheSameInCopyAndStream(t *testing.T) {
	t.Parallel()
	cases := []struct{ sqlType, literal, want string }{
		{"bool", "true", `true`},
		{"int2", "-32768", `-32768`},
		{"int8", "9007199254740993", `9007199254740993`},
		{"float8", "0.30000000000000004", `0.30000000000000004`},
		{"float4", "1e20", `1e+20`},
		{"float8", "NaN", `"NaN"`},
		{"float8", "-Infinity", `"-Infinity"`},
		{"numeric", "12345678901234567890.000000000100", `"12345678901234567890.000000000100"`},
		{"money", "-1234.5", `"-1234.50"`},
		{"text", "a\"\\\n\x01é客", `"a\"\\\n\u0001é客"`},
		{"text", "", `""`},
		{"char(4)", "a", `"a   "`},
		{"bytea", `\x00ff`, `"AP8="`},
		{"bytea", ``, `""`},
		{"date", "2024-03-04", `"2024-03-04"`},
		{"date", "0044-03-15 BC", `"-0043-03-15"`},
		{"date", "-infinity", `"-infinity"`},
		{"time", "24:00", `"24:00:00"`},
		{"timestamp", "2024-03-04 05:06:07.5", `"2024-03-04T05:06:07.5"`},
		{"timestamp", "0001-01-01 BC", `"0000-01-01T00:00:00"`},
		{"timestamptz", "2024-03-04 10:36:07.5+05:30", `"2024-03-04T05:06:07.5Z"`},
		{"timestamptz", "12345-01-01 00:00Z", `"+12345-01-01T00:00:00Z"`},
		{"timestamptz", "0044-03-15 12:00Z BC", `"-0043-03-15T12:00:00Z"`},
		{"timestamptz", "infinity", `"infinity"`},
		{"interval", "1 day 02:00:00.5", `"P1DT2H0.5S"`},
		{"jsonb", `{"n":9007199254740993}`, `"{\"n\": 9007199254740993}"`},
		{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
		{"inet", "10.0.0.1", `"10.0.0.1"`},
		{"mood", "ok", `"ok"`},
		{"positive", "7", `7`},
		{"int4range", "[1,5)", `"[1,5)"`},
		{"int2vector", "1 2", `"1 2"`},
		{"text[]", `{"a,b",NULL,"NULL","","\"{\\"}`, `["a,b",null,"NULL","","\"{\\"]`},
		{"int[]", "{{1,2},{3,4}}", `[[1,2],[3,4]]`},
		{"positive[]", "[0:1]={7,8}", `[7,8]`},
		{"bool[]", "{}", `[]`},
		{"bytea[]", `{"\\x00ff"}`, `["AP8="]`},
		{"timestamptz[]", `{"2024-03-04 05:06:07Z"}`, `["2024-03-04T05:06:07Z"]`},
		{"box[]", "{(1,1),(0,0);(3,3),(2,2)}", `["(1,1),(0,0)","(3,3),(2,2)"]`},
	}
	var columns, values, names []string
	for i, c := range cases {
		names = append(names, fmt.Sprint("c", i))
		columns = append(columns, names[i]+" "+c.sqlType)
		values = append(values, "'"+c.literal+"'")
	}
	p := harness.NewPipeline(t, fmt.Sprintf(`CREATE TYPE mood AS ENUM ('ok');
		CREATE DOMAIN positive AS int CHECK (VALUE > 0);
		CREATE TABLE t (id int PRIMARY KEY, %s, twice int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO t VALUES (1, %s);
		ALTER ROLE app SET DateStyle = 'SQL, DMY'; ALTER ROLE app SET TimeZone = 'Asia/Kolkata';
		ALTER ROLE app SET IntervalStyle = sql_standard;
		ALTER ROLE app SET extra_float_digits = 0; ALTER ROLE app SET bytea_output = escape;
		ALTER ROLE app SET client_encoding = LATIN1`,
		strings.Join(columns, ", "), strings.Join(values, ", ")))
	p.Source.Exec(`INSERT INTO t SELECT 2, ` + strings.Join(names, ", ") + ` FROM t`)

	records := p.SettledRecords("t")
	harness.RequireChanges(t, records, "r1 c2")
	for _, r := range records {
		for i, c := range cases {
			if got := string(r.After[names[i]]); got != c.want {
				t.Errorf("op %s, %s %q: got %s, want %s", r.Op, c.sqlType, c.literal, got, c.want)
			}
		}
		if generated, sent := r.After["twice"]; sent {
			t.Errorf("op %s has the generated column, as %s", r.Op, generated)
		}
	}
}

func TestRolledBackSavepointOfASpilledTransactionSendsNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSourceFrom(t, harness.ExtendedPostgres(t), harness.SimpleTable,
		"logical_decoding_work_mem=64kB"))
	s.CatchUp()
	const insert = `INSERT INTO t SELECT g, repeat('x', 100) FROM generate_series(%d, %d) g;`
	s.Source.Exec(fmt.Sprintf(`BEGIN;`+insert+`SAVEPOINT s;`+insert+`SAVEPOINT nested; TRUNCATE t; ROLLBACK TO s;`+insert+
		`COMMIT`, 1, 1000, 2001, 3000, 1001, 1001),
		fmt.Sprintf(`BEGIN;`+insert+`ROLLBACK`, 3001, 5000))
	s.CatchUp()
	s.RequireKeys("t", 1, 1001)
}

func TestAwkwardNamesGetDistinctTopicsThatLast(t *testing.T) {
	t.Parallel()
	names := []string{`public."a b"`, `public.a$b`, `public.a_b`, `public."客户"`, `public."订单"`, `"a.b".c`, `a."b.c"`}
	schema := `CREATE SCHEMA a; CREATE SCHEMA "a.b";`
	for i, name := range names {
		schema += fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY); INSERT INTO %[1]s VALUES (%d);`, name, i)
	}
	p := harness.NewPipeline(t, schema, harness.WithTableNames(names[:2]...))
	before := p.Topics
	p.Edit(harness.WithTableNames("*.*"))
	other := p.Site.Onboard("-b", tenants.Overrides{}).CreateConnector(harness.SpecFor(p.Source.URL, "*.*"))
	other.Await(connectors.Streaming)
	for _, c := range []*harness.Connector{p.Connector, other} {
		for i, name := range names {
			topic := c.Topics[slices.IndexFunc(c.Topics, func(topic connectors.Topic) bool { return topic.Table == name })]
			harness.RequireChanges(t, c.RecordsOf(topic.Name), fmt.Sprint("r", i))
		}
	}
	if !slices.Contains(p.Topics, before[0]) || !slices.Contains(p.Topics, before[1]) {
		t.Errorf("the topics %v have become %v", before, p.Topics)
	}
}

func TestPartitionedTableIsOneTopic(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
		ALTER TABLE t REPLICA IDENTITY FULL;
		CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
		INSERT INTO t VALUES (1, 'a')`)
	p.Source.Exec(`UPDATE t SET v = 'b'`, `UPDATE t SET id = 2`)
	records := p.SettledRecords("t")
	harness.RequireChanges(t, records, "r1 u1 d1 -1 c2")
	if v, sent := records[2].Before["v"]; sent || len(p.Topics) != 1 {
		t.Errorf("%d topics; the partition logged only its key, yet the old row has v = %s", len(p.Topics), v)
	}
}

func TestOversizedRecordBlocksUntilTheLimitIsRaised(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.Exec(`INSERT INTO t VALUES (1)`,
		`INSERT INTO t SELECT 424242, string_agg(md5(g::text), '')
			FROM generate_series(1, 100000) g`, `INSERT INTO t VALUES (3)`)
	p.Await(connectors.Blocked, "public.t", `{"id":424242}`, "maxRecordBytes")
	harness.RequireChanges(t, p.Records("t"), "c1")
	if strings.Contains(p.Worker.Log(), "424242") {
		t.Error("the log holds a row's key")
	}

	harness.Must(p.Site.Operator.SetLimits(t.Context(), p.Tenant.Name,
		tenants.Overrides{MaxRecordBytes: new(4 * tenants.MiB)}))(t)
	harness.RequireChanges(t, p.SettledRecords("t"), "c1 c424242 c3")
}
