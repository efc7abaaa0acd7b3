package formats

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/debezium"
)

var wholeConformance = flag.Bool("conformance", false, "compare with Debezium under every setting, and not just a few")

// conformanceCase is some properties, with | or a new line between them. A core case runs without -conformance.
type conformanceCase struct {
	name, settings string
	core           bool
}

// In nanoseconds, Debezium fails at a delete from a table with a required timestamp.
var formatCases = []conformanceCase{
	{"defaults", "", true},
	{
		"strings",
		"decimal.handling.mode=string | time.precision.mode=isostring | interval.handling.mode=string | " +
			"binary.handling.mode=hex | hstore.handling.mode=map", true,
	},
	{"connect", "decimal.handling.mode=double | time.precision.mode=connect | binary.handling.mode=base64", false},
	{"micro times", "time.precision.mode=adaptive_time_microseconds | binary.handling.mode=base64-url-safe", false},
	{"microseconds", "time.precision.mode=microseconds | tombstones.on.delete=false", false},
	{
		"nanoseconds",
		"time.precision.mode=nanoseconds | table.exclude.list=public.required | key.converter.schemas.enable=false", false,
	},
	{
		"no schemas",
		"key.converter.schemas.enable=false | value.converter.schemas.enable=false | extended.headers.enabled=false", false,
	},
	{"avro names", "schema.name.adjustment.mode=avro | field.name.adjustment.mode=avro", false},
	{"escaped names", "schema.name.adjustment.mode=avro_unicode | field.name.adjustment.mode=avro_unicode", false},
}

const (
	flattening = `transforms=f
		transforms.f.type=io.debezium.transforms.ExtractNewRecordState
		table.exclude.list=public.outbox
	`
	merging = `transforms=m
		transforms.m.type=io.debezium.transforms.ByLogicalTableRouter
		transforms.m.topic.regex=(.*)day_\d
		transforms.m.topic.replacement=$1days
	`
	outboxing = `transforms=o
		transforms.o.type=io.debezium.transforms.outbox.EventRouter
		transforms.o.route.topic.replacement=NAME.event.${routedByValue}
		transforms.o.predicate=p
		predicates=p
		predicates.p.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
		predicates.p.pattern=.*outbox
	`
)

var transformCases = []conformanceCase{
	{"merge", merging, true},
	{"merge with a key of its own", merging + `transforms.m.key.field.name=day
		transforms.m.key.field.regex=.*_(\d)
		transforms.m.key.field.replacement=$1`, false},
	{"merge with shared keys", merging + "transforms.m.key.enforce.uniqueness=false", false},
	{"route", `transforms=r
		transforms.r.type=org.apache.kafka.connect.transforms.RegexRouter
		transforms.r.regex=([^.]+)\.public\.(?<table>.*)
		transforms.r.replacement=$1_${table}`, false},
	{"flatten", flattening, false},
	{"flatten without schemas", flattening + "value.converter.schemas.enable=false", false},
	{"flatten to tombstones", flattening + "transforms.f.delete.tombstone.handling.mode=delete-to-tombstone", false},
	{"flatten and drop", flattening + "transforms.f.delete.tombstone.handling.mode=drop", false},
	{"flatten and rewrite", flattening + `transforms.f.delete.tombstone.handling.mode=rewrite-with-tombstone
		transforms.f.add.fields=op,table,source.db:database,source.ts_ms,after.region
		transforms.f.add.headers=op,schema:in
		transforms.f.add.headers.prefix=h_
		transforms=f,k
		transforms.k.type=org.apache.kafka.connect.transforms.ExtractField$Key
		transforms.k.field=id
		message.prefix.exclude.list=.*`, true},
	{"flatten and route", flattening + `transforms.f.delete.tombstone.handling.mode=rewrite
		transforms.f.route.by.field=region
		table.exclude.list=
		table.include.list=public.orders
		transforms=f,r
		transforms.r.type=org.apache.kafka.connect.transforms.RegexRouter
		transforms.r.regex=(eu)
		transforms.r.replacement=NAME.$1
		transforms=f,r,s
		transforms.s.type=org.apache.kafka.connect.transforms.RegexRouter
		transforms.s.regex=(us)
		transforms.s.replacement=NAME.$1`, false},
	{"outbox", outboxing, false},
	{"outbox as text", outboxing + `table.include.list=public.outbox
		key.converter=org.apache.kafka.connect.storage.StringConverter
		value.converter=org.apache.kafka.connect.storage.StringConverter
		transforms.o.route.tombstone.on.empty.payload=true`, false},
	{"outbox expanded", outboxing + `transforms.o.table.expand.json.payload=true
		transforms.o.table.fields.additional.placement=kind:header:type,part:partition`, true},
	{"outbox with fields", outboxing + `transforms.o.table.fields.additional.placement=kind:envelope:type
		transforms.o.table.field.event.timestamp=at
		value.converter.schemas.enable=false`, false},
	{"filter", `transforms=f
		transforms.f.type=io.debezium.transforms.Filter
		transforms.f.language=jsr223.groovy
		transforms.f.topic.regex=.*orders
		transforms.f.condition=value.op == 'd' ? true : value.after.region == 'eu'`, false},
	{"content routing", `transforms=c
		transforms.c.type=io.debezium.transforms.ContentBasedRouter
		transforms.c.language=jsr223.groovy
		transforms.c.topic.expression=value.op == 'u' ? 'NAME.updates' : null
		transforms.c.null.handling.mode=drop`, false},
	{"no tombstones", `transforms=f
		transforms.f.type=org.apache.kafka.connect.transforms.Filter
		transforms.f.predicate=p
		predicates=p
		predicates.p.type=org.apache.kafka.connect.transforms.predicates.RecordIsTombstone
		key.converter=org.apache.kafka.connect.storage.StringConverter`, false},
	{"columns", `column.exclude.list=public.orders.amount
		column.truncate.to.1.chars=public.orders.region
		column.mask.with.5.chars=public.orders.note
		message.key.columns=public.day_1:v,id`, false},
	{"signals", `signal.data.collection=public.signals
		read.only=true
		table.include.list=public.orders`, false},
	{"underscores", "topic.delimiter=_", false},
}

// everyOperation sends every row through the stream as an insert, an update and a delete, and changes keys.
const everyOperation = `DO $$ DECLARE name text; BEGIN
	FOR name IN SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
		AND relowner = current_role::regrole ORDER BY 1 LOOP
		EXECUTE format('CREATE TEMP TABLE kept AS TABLE %1$s; DELETE FROM %1$s; INSERT INTO %1$s TABLE kept; DROP TABLE kept',
			name);
	END LOOP;
	UPDATE scalars SET t = t; UPDATE times SET d = d; UPDATE whole SET v = 'new'; UPDATE whole SET id = id + 10;
	UPDATE "Odd Keys" SET n = n + 10 WHERE v < 3;
END $$`

func TestHeadgateDoesAsDebeziumDoes(t *testing.T) {
	t.Parallel()
	worker := harness.StartKafkaConnect(t)
	var total comparison
	t.Run("formats", func(t *testing.T) {
		source := harness.NewSourceFrom(t, harness.ExtendedPostgres(t), nudgeTable, "max_connections=200",
			"max_replication_slots=60", "max_wal_senders=60")
		for _, extension := range []string{"hstore", "citext", "ltree", "postgis", "vector"} {
			source.Admin.Exec(`CREATE EXTENSION ` + extension)
		}
		source.Exec(testdata(t, "types.sql"), testdata(t, "extensions.sql"))
		total.run(t, worker.In(t), source, formatCases, everyOperation,
			`SELECT pg_logical_emit_message(true, 'prefix', '\xfbff'::bytea)`)
	})
	t.Run("transforms", func(t *testing.T) {
		source := harness.NewSource(t, nudgeTable+testdata(t, "transforms.sql"), "max_connections=200",
			"max_replication_slots=60", "max_wal_senders=60")
		total.run(t, worker.In(t), source, transformCases, strings.Split(testdata(t, "changes.sql"), "\n\n")...)
	})
	t.Logf("%d cases, %d records and %d values were compared.", total.cases, total.records, total.values)
	t.Run("differences", func(t *testing.T) { requireDocumentedDifferences(t, worker.In(t)) })
	t.Run("properties", func(t *testing.T) {
		for _, class := range debezium.Classes {
			requireEveryPropertyKnown(t, worker.In(t), class)
		}
	})
	t.Run("requests", func(t *testing.T) { requireConnectsAnswers(t, worker.In(t)) })
	t.Run("takeover", func(t *testing.T) { requireTakeoverUnderLoad(t, worker.In(t)) })
}

// nudgeTable has Debezium confirm its position, which it does only with a record. It comes last by name, as a
// snapshot's last row.
const nudgeTable, nudge = `CREATE TABLE zz (id serial PRIMARY KEY,
	region text DEFAULT 'eu');`, `INSERT INTO zz DEFAULT VALUES; SELECT pg_logical_emit_message(true, 'nudge', '')`

func testdata(tb testing.TB, name string) string {
	return string(harness.Must(os.ReadFile("testdata/debezium/" + name))(tb))
}

// run has both sides copy a source and stream some changes, under each case.
func (c *comparison) run(
	t *testing.T, worker *harness.KafkaConnect, source *harness.Source, cases []conformanceCase, changes ...string,
) {
	runs := map[string]*harness.Standalone{}
	for _, one := range cases {
		if one.core || *wholeConformance {
			s, config := harness.NewTwin(t, source, one.settings)
			worker.RunAside(config)
			s.CatchUp()
			worker.AwaitStreaming(source, s.Name)
			runs[one.name] = s
		}
	}
	source.Exec(changes...)
	end := source.CurrentLSN()
	for _, s := range runs {
		s.CatchUp()
	}
	for name, s := range runs {
		worker.Await(source, s.Name, `confirmed_flush_lsn > '`+end.String()+`'`, nudge)
		t.Run(name, func(t *testing.T) { c.compareTopics(t, s) })
		harness.Must(worker.Try(http.MethodDelete, "/connectors/"+s.Name, ""))(t)
	}
}

// compareTopics compares all that a run has sent with what its twin has, once both have caught up.
func (c *comparison) compareTopics(t *testing.T, s *harness.Standalone) {
	s.TB = t
	topics := func(prefix string) (names []string) {
		for topic := range harness.Must(harness.KafkaAdmin(t).ListTopics(t.Context()))(t) {
			name, ok := strings.CutPrefix(topic, prefix)
			// The two differ in which of the nudges they have read.
			hasNudges := strings.HasSuffix(name, "zz") || strings.HasSuffix(name, ".transaction")
			if ok && strings.HasPrefix(name, s.Name) && !hasNudges &&
				len(slices.Concat(partitionedRecords(s, topic)...)) > 0 {
				names = append(names, name)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	harness.Eventually(t, func() error { // an incremental snapshot can outlast the stream
		debezium := topics(harness.DebeziumPrefix)
		headgate := topics("")
		return harness.Unless(len(headgate) > 0 && slices.Equal(debezium, headgate),
			"Debezium's topics are %q, and Headgate's %q", debezium, headgate)
	})
	for _, topic := range topics("") {
		debezium := partitionedRecords(s, harness.DebeziumPrefix+topic)
		headgate := partitionedRecords(s, topic)
		if strings.HasSuffix(topic, "message") { // which has one partition here
			debezium, headgate = [][]*kgo.Record{slices.Concat(debezium...)}, headgate[:1]
		}
		c.compare(t, debezium, headgate)
	}
	c.cases++
	if len(s.Spec.Transforms) == 0 {
		s.CatchUp("--verify")
	}
}

func requireEveryPropertyKnown(t *testing.T, worker *harness.KafkaConnect, class debezium.Class) {
	config := debezium.Config{}
	withoutDefault := map[string]bool{}
	for _, definition := range gjson.Parse(harness.Must(worker.Try(http.MethodGet,
		"/connector-plugins/"+string(class)+"/config", ""))(t)).Array() {
		if name := definition.Get("name").Str; !strings.Contains(name, "(d+)") { // which stands for many
			config[name] = definition.Get("default_value").Str
			withoutDefault[name] = definition.Get("default_value").Type == gjson.Null
		}
	}
	config["connector.class"] = string(class)
	if class.ReadsBinlog() {
		// These connectors list PostgreSQL's default, which they do not use, and which would rename their topics.
		delete(config, "topic.naming.strategy")
	}
	manual := string(harness.Must(os.ReadFile("../../docs/debezium.md"))(t))
	for _, finding := range debezium.Convert(config).Findings {
		required := strings.Contains(finding.Note, "give it a value")
		emptyRule := withoutDefault[finding.Property] && strings.HasPrefix(finding.Note, "it is empty")
		if finding.Verdict == debezium.Refused && !required && !emptyRule {
			t.Errorf("%s is refused with its default, %q: %s", finding.Property, config[finding.Property], finding.Note)
		}
		config[finding.Property] += "x"
	}
	config["connector.class"] = string(class)
	for _, finding := range debezium.Convert(config).Findings {
		if strings.Contains(finding.Note, "not known") {
			t.Errorf("%s is not known", finding.Property)
		}
	}
	names := class.Properties()
	for _, group := range class.Catalog() {
		names = append(group.Properties(), names...)
	}
	for _, name := range names {
		if name != "headgate.spec" && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/debezium.md lacks %s", name)
		}
	}
	t.Logf("%s has %d properties.", class, len(config))
}

// requireDocumentedDifferences holds both sides to what docs/debezium.md says of them.
func requireDocumentedDifferences(t *testing.T, worker *harness.KafkaConnect) {
	source := harness.NewSource(t, nudgeTable+testdata(t, "differences.sql"))
	s, config := harness.NewTwin(t, source, "")
	worker.RunAside(config)
	s.CatchUp()
	worker.AwaitStreaming(source, s.Name)
	source.Exec(`INSERT INTO lossy VALUES (1, NULL, 'n', '(1,a)', '{1 day}', repeat('x', 3000), 1, 'infinity', '-infinity',
		'0044-03-15 12:00+00 BC')`, `UPDATE lossy SET small = 2`)
	s.CatchUp()
	worker.Await(source, s.Name, `confirmed_flush_lsn > '`+source.CurrentLSN().String()+`'`, nudge)
	update := func(topic string) gjson.Result {
		return connectors.Payload(slices.Concat(partitionedRecords(s, topic)...)[1].Value).Get("after")
	}
	debezium := update(harness.DebeziumPrefix + s.Topic("lossy"))
	headgate := update(s.Topic("lossy"))
	for column, want := range map[string][2]string{
		"defaulted": {`"default"`, `null`}, "nm": {`null`, `"n"`}, "composite": {``, `"(1,a)"`},
		"intervals": {``, `[86400000000]`},
		"large":     {`"__debezium_unavailable_value"`, `"` + strings.Repeat("x", 3000) + `"`},
		"forever":   {`2146033979`, `2146033979`},
		"never":     {`-9223372036854775808`, `-9223372036854775808`},
		"bc":        {`"-0043-03-15T12:00:00.000000Z"`, `"-0043-03-15T12:00:00.000000Z"`},
	} {
		if got := [2]string{debezium.Get(column).Raw, headgate.Get(column).Raw}; got != want {
			t.Errorf("%s: got %.60q, want %.60q", column, got, want)
		}
	}
}

// partitionedRecords returns a topic's records, by partition.
func partitionedRecords(s *harness.Standalone, topic string) [][]*kgo.Record {
	partitions := make([][]*kgo.Record, 3)
	s.Tenant.Scan(topic, func(r *kgo.Record) {
		if !bytes.Contains(r.Value, []byte("nudge")) {
			partitions[r.Partition] = append(partitions[r.Partition], r)
		}
	})
	return partitions
}

// incomparable matches the clocks, versions and positions in a value.
var incomparable = regexp.MustCompile(`"(\w*ts_[mun]s|lsn|txId)":(\d+|null)|"(sequence|version)":"(\\"|[^"])*"`)

type comparison struct {
	cases, records, values int
	// ignored is nil, or matches what else may differ in a value.
	ignored *regexp.Regexp
}

func (c *comparison) comparable(value []byte) []byte {
	if c.ignored != nil {
		value = c.ignored.ReplaceAll(value, []byte(`"":0`))
	}
	return incomparable.ReplaceAll(value, []byte(`"":0`))
}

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
			t.Errorf("%s: the partition %d has %d records, and Headgate's %d", slices.Concat(debezium...)[0].Topic, partition,
				len(records), len(headgate[partition]))
			continue
		}
		for i, theirs := range records {
			ours := headgate[partition][i]
			differ(ours.Topic, "the key", string(theirs.Key), string(ours.Key))
			differ(ours.Topic, "the headers", comparableHeaders(theirs), comparableHeaders(ours))
			a := c.comparable(theirs.Value)
			b := c.comparable(ours.Value)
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
			if time.Since(theirs.Timestamp) > 50*time.Minute { // which a column has given
				differ(ours.Topic, "the time", theirs.Timestamp.String(), ours.Timestamp.String())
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
