package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func transformed(transforms ...connectors.Transform) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Transforms = transforms }
}

// texts returns a topic's records as KEY=VALUE.
func (t *tenant) texts(topic string) (texts []string) {
	t.scan(topic, func(r *kgo.Record) { texts = append(texts, fmt.Sprintf("%s=%s", r.Key, r.Value)) })
	return texts
}

func (t *tenant) requireTexts(topic string, want ...string) {
	t.tb.Helper()
	if got := t.texts(topic); !slices.Equal(got, want) {
		t.tb.Fatalf("%s has %q, and not %q", topic, got, want)
	}
}

const outboxTable = `CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype text, aggregateid int NOT NULL, payload jsonb DEFAULT '{}');`

func emit(kind string, id int) string {
	return fmt.Sprintf(`INSERT INTO outbox (aggregatetype, aggregateid) VALUES (%s, %d);`, kind, id)
}

func TestOutboxStaysInItsNamespaceAndLimitAndIsNeverCopiedUnasked(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{MaxPartitions: new(3)}, outboxTable+emit("'a'", 1)+emit("'b.c'", 2), recopying,
		transformed(connectors.Transform{Outbox: &connectors.Outbox{ExpandJSON: true, Topic: &connectors.Rewrite{Regex: ".*", Replacement: "$0"}}}),
		func(spec *connectors.Spec) { spec.Topics.Delimiter = "_" })
	victim := p.site.onboard("b", tenants.Overrides{})
	own := p.tenant.Name + "_"
	p.source.exec(emit("'a'", 3)+emit("'"+victim.Name+".x/é'", 4)+`DELETE FROM outbox WHERE aggregateid = 3; UPDATE outbox SET payload = NULL`, emit("'fourth'", 5), emit("'a'", 6))
	p.await(connectors.Blocked, "maxPartitions")
	p.tenant.requireTexts(own+"a", "1={}", "3={}")
	p.tenant.requireTexts(own+"b_c", "2={}")
	p.tenant.requireTexts(own+victim.Name+"_x__", "4={}")

	p.edit(func(spec *connectors.Spec) { spec.OnBadRecord = connectors.DeadLetter })
	p.source.exec(emit("repeat('x', 300)", 7), emit("NULL", 8), emit("'fifth'", 9), `TRUNCATE outbox`, emit("'a'", 10), `ALTER TABLE outbox ADD seen float DEFAULT random()`)
	p.source.awaitConfirmed(p.slot)
	requireValues(t, p.recordsOf(own+p.name+"_dead-letters"), "maxPartitions", "1 to 249 characters", "finds null", "maxPartitions")

	p.site.keepRunning(catchUp)
	p.snapshot(connectors.SnapshotRequest{})
	p.tenant.awaitTold(tenants.CopyChanged, "is not copied")
	p.restartWorker(func() { p.source.exec(`SELECT pg_drop_replication_slot('` + p.slot + `')`) })
	p.tenant.awaitTold(tenants.ConnectorGap, "goes on from now")
	p.await(connectors.Streaming)
	p.tenant.requireTexts(own+"a", "1={}", "3={}", "6={}", "10={}")

	p.snapshot(connectors.SnapshotRequest{Tables: []string{"outbox"}})
	status := p.awaitStatus(func(s connectors.Status) bool { return nothingPending(s) && s.State == connectors.Streaming })
	p.tenant.requireTexts(own+"a", "1={}", "3={}", "6={}", "10={}", "10={}")
	if len(status.RoutedTopics) != 3 || strings.Contains(strings.Join(append(status.RoutedTopics, status.SideTopics...), ""), ".") {
		t.Errorf("the status is %+v", status)
	}
}

func TestMergedAndFlattenedTablesAreVerifiedAndHealed(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, `CREATE TABLE day_1 (id int PRIMARY KEY, v text); CREATE TABLE day_2 (LIKE day_1 INCLUDING ALL); CREATE TABLE day_x (id int);
		INSERT INTO day_1 VALUES (1, 'a'), (2, 'b'); INSERT INTO day_2 VALUES (1, 'c')`,
		named(`/public\.day_.*/`), func(spec *connectors.Spec) { spec.ExcludeTables = []string{"*_x"} }, transformed(
			connectors.Transform{Merge: &connectors.Merge{Rewrite: connectors.Rewrite{Regex: `.*day_\d`, Replacement: "days"}, KeyField: "day", KeyValue: &connectors.Rewrite{Regex: `.*_(\d)`, Replacement: "$1"}}},
			connectors.Transform{Flatten: &connectors.Flatten{AddFields: []connectors.AddedField{{Field: "op"}}}},
		))
	topic := p.tenant.Name + ".days"
	p.site.keepRunning(catchUp)
	p.source.exec(`CREATE TABLE day_3 (LIKE day_1 INCLUDING ALL); INSERT INTO day_3 VALUES (1, 'd')`)
	status := p.awaitStatus(func(s connectors.Status) bool {
		return len(s.Topics) == 3 && nothingPending(s) && s.State == connectors.Streaming
	})
	if status.Topics[2].Name != topic || len(collect(t, p.tenant.api.Topics(t.Context(), p.tenant.Name))) != 2 || len(status.Skipped) > 0 {
		t.Errorf("the status is %+v", status)
	}
	p.source.exec(`DELETE FROM day_1 WHERE id = 2`)
	p.requireVerified()
	for event, err := range must(p.tenant.api.Events(t.Context(), p.tenant.Name, p.name, connectors.Tail{Tables: []string{"day_2"}, Last: 10}))(t) {
		if check(t, err); string(event.Key) != `{"id":1,"day":"2"}` {
			t.Errorf("the tail of one table begins with %s", event.Key)
		}
		break
	}

	p.source.exec(`TRUNCATE day_2`)
	p.requireVerified()
	p.tenant.requireTexts(topic, `{"id":1,"day":"1"}={"id":1,"v":"a","__op":"r"}`, `{"id":2,"day":"1"}={"id":2,"v":"b","__op":"r"}`, `{"id":1,"day":"2"}={"id":1,"v":"c","__op":"r"}`,
		`{"id":1,"day":"3"}={"id":1,"v":"d","__op":"r"}`, `{"id":2,"day":"1"}=`, `{"id":1,"day":"2"}=`)

	requireProblem(t, p.put(func(spec *connectors.Spec) { spec.Transforms = spec.Transforms[:1] }), 422, "transforms", "new connector")
	must(kafkaAdmin(t).DeleteTopic(t.Context(), topic))(t)
	p.await(connectors.NeedsCopy, "was deleted")
	p.copyAnew()
	p.requireVerified()
}

func TestExpressionThatFailsBlocksUntilItIsMended(t *testing.T) {
	t.Parallel()
	filter := func(condition string) func(*connectors.Spec) {
		return transformed(connectors.Transform{Filter: &connectors.Filter{Condition: condition}}, connectors.Transform{RouteBy: &connectors.ContentRoute{Topic: `key.id > 10 ? 'large' : ''`}},
			connectors.Transform{ScalarKey: &connectors.ScalarKey{}})
	}
	p := newPipeline(t, simpleTable, filter(`value.after.v != 'secret'`))
	p.source.exec(`INSERT INTO t VALUES (1, 'a'), (2, 'secret'), (11, 'b')`, `DELETE FROM t`)
	p.await(connectors.Blocked, "transforms[0]", "missing or null")
	requireProblem(t, p.put(filter(`value.op +`)), 422, "transforms[0].filter.condition", "column")
	check(t, p.put(filter(fmt.Sprintf("[%s1].all(a, [%[1]s1].all(b, a + b > 0))", strings.Repeat("1,", 100)))))
	p.await(connectors.Blocked, "costs more than")
	p.edit(filter(`key.id != 2`))
	p.source.awaitConfirmed(p.slot)
	for topic, want := range map[string]string{p.prefix + ".public.t": "c1 d1 -1 ", p.tenant.Name + ".large": "c11 d11 -11 "} {
		var story string
		for _, r := range p.recordsOf(topic) {
			story += r.Op + r.Key + " "
		}
		if story != want {
			t.Errorf("%s has %q, and not %q", topic, story, want)
		}
	}
	if v := p.verify(connectors.VerificationRequest{}); v.State != connectors.Inconclusive {
		t.Errorf("the verification is %+v", v)
	}
}
