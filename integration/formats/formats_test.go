package formats

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestKafkasJSONConverterReadsEveryRecord(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, testdata(t, "types.sql"))
	runs := map[string]*harness.Standalone{}
	for _, dialect := range []string{"headgate", connectors.Debezium} {
		s := harness.NewStandalone(t, source, harness.WithFormat(connectors.FormatOptions{Dialect: dialect, Schemas: true}))
		s.Spec.Transactions = true
		s.Spec.Messages = true
		s.Spec.Heartbeat = new(tenants.Day)
		s.Args = []string{"--state-dir", t.TempDir()}
		s.CatchUp()
		runs[dialect] = s
	}
	// The null is from before the column was required.
	source.Exec(everyOperation, `SELECT pg_logical_emit_message(true, 'p', 'c')`,
		`INSERT INTO whole VALUES (3, NULL, 'early')`,
		`DELETE FROM whole WHERE v IS NULL`, `ALTER TABLE whole ALTER v SET NOT NULL`, `ALTER TABLE whole ADD extra int`,
		`TRUNCATE lists`)
	var texts strings.Builder
	for _, s := range runs {
		stdout, _ := s.CatchUp()
		for line := range strings.Lines(stdout) {
			for _, part := range gjson.GetMany(line, "key", "value") {
				if part.IsObject() {
					fmt.Fprintln(&texts, part.Raw)
				}
			}
		}
	}
	cmd := harness.Java(t.Context(), t, harness.QuickJVM, harness.DebeziumJars(t), "testdata/debezium/Read.java")
	cmd.Stdin = strings.NewReader(texts.String())
	out, err := cmd.CombinedOutput()
	if err != nil || !harness.ContainsAll(string(out), "n52=1.50", "after=Struct{id=3,w=early}", "status=END", "op=m",
		"op=t", "serverName=", "column-added") {
		t.Errorf("%v: %s", err, out[max(len(out)-3000, 0):])
	}
}

func TestKeysKeepTheirBytesThroughANewDefault(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TYPE kind AS ENUM ('a');
		CREATE TABLE t (id int, kind kind DEFAULT 'a', v text, PRIMARY KEY (id, kind)); INSERT INTO t VALUES (1), (2)`)
	s := harness.NewStandalone(t, source,
		harness.WithFormat(connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true}))
	s.CatchUp()
	source.Exec(`ALTER TYPE kind ADD VALUE 'b'`, `ALTER TABLE t ALTER id SET DEFAULT 7`,
		`UPDATE t SET v = 'x' WHERE id = 1`)
	s.CatchUp()
	records := s.Records("t")
	if len(records) != 3 || records[2].Key != records[0].Key || !strings.Contains(records[2].Value, `"allowed":"a,b"`) {
		t.Errorf("the records are %+v", records)
	}
	s.CatchUp("--verify")
}

func TestValueThatTheFormatCannotHoldIsNeverNulled(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, n numeric(5, 2), grid int[], far timestamp,
		long interval);
		INSERT INTO t (id, n) VALUES (1, 'NaN'); INSERT INTO t (id, grid) VALUES (2, '{{1},{2}}');
		INSERT INTO t (id, far) VALUES (3, '2300-01-01');
		INSERT INTO t (id, long) VALUES (4, '100000000 years'); INSERT INTO t (id) VALUES (5)`)
	s := harness.NewStandalone(t, source,
		harness.WithFormat(connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true, Times: "nanoseconds"}))
	s.RequireFailure(nil, `its column "n" holds a value for which the spec's format has no form`, `{"id":1}`)
	s.Spec.OnBadRecord = connectors.DeadLetter
	s.CatchUp()
	if letters, sent := s.MetadataRecords(connectors.DeadLetters), s.Records("t"); len(letters) != 4 || len(sent) != 1 {
		t.Errorf("the letters are %+v, and the records %+v", letters, sent)
	}
}
