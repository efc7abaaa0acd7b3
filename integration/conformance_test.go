package integration

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
)

var wholeConformance = flag.Bool("conformance", false, "compare with Debezium under every setting, and not just a few")

// conformanceCase is one setting of Debezium's, and Headgate's for the same.
type conformanceCase struct {
	settings string
	format   connectors.FormatOptions
	core     bool
}

// In nanoseconds, Debezium fails at a delete from a table with a required timestamp.
var conformanceCases = []conformanceCase{
	{"", connectors.FormatOptions{}, true},
	{
		"decimal.handling.mode=string time.precision.mode=isostring interval.handling.mode=string binary.handling.mode=hex hstore.handling.mode=map",
		connectors.FormatOptions{Decimals: "string", Times: "isostring", Intervals: "string", Binary: "hex", HStore: "map"},
		true,
	},
	{"decimal.handling.mode=double time.precision.mode=connect binary.handling.mode=base64", connectors.FormatOptions{Decimals: "double", Times: "connect", Binary: "base64"}, false},
	{"time.precision.mode=adaptive_time_microseconds binary.handling.mode=base64-url-safe", connectors.FormatOptions{Times: "adaptive_time_microseconds", Binary: "base64-url-safe"}, false},
	{"time.precision.mode=microseconds tombstones.on.delete=false", connectors.FormatOptions{Times: "microseconds", NoTombstones: true}, false},
	{"time.precision.mode=nanoseconds table.exclude.list=public.required key.converter.schemas.enable=false", connectors.FormatOptions{Times: "nanoseconds", KeySchemas: new(false)}, false},
	{"key.converter.schemas.enable=false value.converter.schemas.enable=false extended.headers.enabled=false", connectors.FormatOptions{}, false},
}

// everyOperation sends every row through the stream as an insert, an update and a delete, and changes keys.
const everyOperation = `DO $$ DECLARE name text; BEGIN
	FOR name IN SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relowner = current_role::regrole ORDER BY 1 LOOP
		EXECUTE format('CREATE TEMP TABLE kept AS TABLE %1$s; DELETE FROM %1$s; INSERT INTO %1$s TABLE kept; DROP TABLE kept', name);
	END LOOP;
	UPDATE scalars SET t = t; UPDATE times SET d = d; UPDATE whole SET v = 'new'; UPDATE whole SET id = id + 10; UPDATE "Odd Keys" SET n = n + 10 WHERE v < 3;
END $$`

func TestRecordsAreDebeziumsByteForByte(t *testing.T) {
	t.Parallel()
	source := newSourceFrom(t, must(extendedPostgres())(t), `CREATE TABLE zz (id serial PRIMARY KEY)`, "max_connections=200")
	for _, extension := range []string{"hstore", "citext", "ltree", "postgis", "vector"} {
		source.admin.exec(`CREATE EXTENSION ` + extension)
	}
	source.exec(string(must(os.ReadFile("testdata/debezium/types.sql"))(t)), string(must(os.ReadFile("testdata/debezium/extensions.sql"))(t)))
	tables := query[[]string](source.database, `SELECT array_agg('public.' || quote_ident(tablename) ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public' AND tableowner = current_role`)
	worker := startConnect(t)

	t.Run("differences", func(t *testing.T) { requireDocumentedDifferences(t, worker) })

	runs := map[string]*solo{}
	for _, c := range conformanceCases {
		if !c.core && !*wholeConformance {
			continue
		}
		s := newSolo(t, source, named(tables...), partitions(3))
		s.spec.Format, s.spec.Messages = c.format, true
		s.spec.Format.Dialect, s.spec.Format.Schemas = connectors.Debezium, !strings.Contains(c.settings, "value.converter.schemas.enable=false")
		s.spec.Format.ContextHeaders = !strings.Contains(c.settings, "extended.headers.enabled=false")
		worker.runAside(debeziumConfig(source, s.name, strings.Fields(c.settings)...))
		s.catchUp()
		worker.awaitStreaming(source, s.name)
		runs[c.settings] = s
	}
	source.exec(everyOperation, `SELECT pg_logical_emit_message(true, 'prefix', '\xfbff'::bytea)`)
	end := source.currentLSN()

	var total comparison
	for settings, s := range runs {
		s.catchUp()
		worker.await(source, s.name, `confirmed_flush_lsn > '`+end.String()+`'`, `INSERT INTO zz DEFAULT VALUES`)
		t.Run(cmp.Or(settings, "defaults"), func(t *testing.T) {
			for _, topic := range []string{"Odd_Keys", "defaults", "extended", "lists", "required", "scalars", "shapes", "times", "whole"} {
				if !strings.Contains(settings, "exclude.list=public."+topic) {
					total.compare(t, s.partitioned(theirs+s.topic(topic)), s.partitioned(s.topic(topic)))
				}
			}
			total.compare(t, [][]*kgo.Record{slices.Concat(s.partitioned(theirs + s.name + ".message")...)}, s.partitioned(s.name + ".message")[:1])
			s.catchUp("--verify")
		})
	}
	t.Logf("%d settings, %d records and %d values were compared.", len(runs), total.records, total.values)
}

// requireDocumentedDifferences holds both sides to what docs/debezium.md says of them.
func requireDocumentedDifferences(t *testing.T, worker *connect) {
	source := newSource(t, string(must(os.ReadFile("testdata/debezium/differences.sql"))(t))+`CREATE TABLE zz (id serial PRIMARY KEY)`)
	s := newSolo(t, source, named("lossy"))
	s.spec.Format = connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true}
	worker.runAside(debeziumConfig(source, s.name))
	s.catchUp()
	worker.awaitStreaming(source, s.name)
	source.exec(`INSERT INTO lossy VALUES (1, NULL, 'n', '(1,a)', '{1 day}', repeat('x', 3000), 1, 'infinity', '-infinity', '0044-03-15 12:00+00 BC')`, `UPDATE lossy SET small = 2`)
	s.catchUp()
	worker.await(source, s.name, `confirmed_flush_lsn > '`+source.currentLSN().String()+`'`, `INSERT INTO zz DEFAULT VALUES`)
	update := func(topic string) gjson.Result {
		return connectors.Payload(slices.Concat(s.partitioned(topic)...)[1].Value).Get("after")
	}
	debezium, headgate := update(theirs+s.topic("lossy")), update(s.topic("lossy"))
	for column, want := range map[string][2]string{
		"defaulted": {`"default"`, `null`}, "nm": {`null`, `"n"`}, "composite": {``, `"(1,a)"`}, "intervals": {``, `[86400000000]`},
		"large": {`"__debezium_unavailable_value"`, `"` + strings.Repeat("x", 3000) + `"`}, "forever": {`2146033979`, `2146033979`},
		"never": {`-9223372036854775808`, `-9223372036854775808`}, "bc": {`"-0043-03-15T12:00:00.000000Z"`, `"-0043-03-15T12:00:00.000000Z"`},
	} {
		if got := [2]string{debezium.Get(column).Raw, headgate.Get(column).Raw}; got != want {
			t.Errorf("%s: got %.60q, want %.60q", column, got, want)
		}
	}
}

// partitioned returns a topic's records, by partition.
func (s *solo) partitioned(topic string) [][]*kgo.Record {
	partitions := make([][]*kgo.Record, 3)
	s.tenant.scan(topic, func(r *kgo.Record) { partitions[r.Partition] = append(partitions[r.Partition], r) })
	return partitions
}

// incomparable matches the clocks, versions and positions in a value.
var incomparable = regexp.MustCompile(`"(ts_[mun]s|lsn|txId)":(\d+|null)|"(sequence|version)":"(\\"|[^"])*"`)

type comparison struct{ records, values int }

func (c *comparison) compare(t *testing.T, debezium, headgate [][]*kgo.Record) {
	t.Helper()
	told := map[string]bool{}
	differ := func(topic, what, theirs, ours string) {
		if theirs != ours && !told[what] {
			told[what] = true
			t.Errorf("%s: %s\nDebezium: %.700s\nHeadgate: %.700s", topic, what, theirs, ours)
		}
	}
	if len(slices.Concat(debezium...)) == 0 {
		t.Fatal("Debezium has sent nothing")
	}
	for partition, records := range debezium {
		if len(records) != len(headgate[partition]) {
			t.Errorf("%s: the partition %d has %d records, and Headgate's %d", slices.Concat(debezium...)[0].Topic, partition, len(records), len(headgate[partition]))
			continue
		}
		for i, theirs := range records {
			ours := headgate[partition][i]
			differ(ours.Topic, "the key", string(theirs.Key), string(ours.Key))
			differ(ours.Topic, "the headers", comparableHeaders(theirs), comparableHeaders(ours))
			a, b := incomparable.ReplaceAll(theirs.Value, []byte(`"":0`)), incomparable.ReplaceAll(ours.Value, []byte(`"":0`))
			same := true
			for i, part := range partsOf(a) {
				if other := partsOf(b); i < len(other) && part != other[i] {
					same = false
					differ(ours.Topic, part[0], part[1], other[i][1])
				}
			}
			if same {
				differ(ours.Topic, "the value", string(a), string(b))
			}
			c.records++
			c.values += len(connectors.Payload(a).Get("before").Map()) + len(connectors.Payload(a).Get("after").Map())
		}
	}
}

// partsOf names the pieces of a value, so that a difference can be told briefly.
func partsOf(value []byte) (parts [][2]string) {
	for _, field := range gjson.GetBytes(value, "schema.fields.1.fields").Array() {
		parts = append(parts, [2]string{"the schema of " + field.Get("field").Str, field.Raw})
	}
	for _, side := range []string{"before", "after", "source"} {
		for name, member := range connectors.Payload(value).Get(side).ForEach {
			parts = append(parts, [2]string{side + "." + name.Str, member.Raw})
		}
	}
	return parts
}

func comparableHeaders(r *kgo.Record) (text string) {
	for _, h := range r.Headers {
		if strings.HasSuffix(h.Key, ".runId") {
			h.Value = nil
		}
		if !strings.HasPrefix(h.Key, "headgate.") {
			text += fmt.Sprintf("%s=%s ", h.Key, h.Value)
		}
	}
	return text
}
