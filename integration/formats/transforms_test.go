package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func transformed(transforms ...connectors.Transform) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Transforms = transforms }
}

// textsOf returns a topic's records as KEY=VALUE.
func textsOf(t *harness.Tenant, topic string) (texts []string) {
	t.Scan(topic, func(r *kgo.Record) { texts = append(texts, fmt.Sprintf("%s=%s", r.Key, r.Value)) })
	return texts
}

func requireTexts(t *harness.Tenant, topic string, want ...string) {
	t.TB.Helper()
	if got := textsOf(t, topic); !slices.Equal(got, want) {
		t.TB.Fatalf("%s has %q, and not %q", topic, got, want)
	}
}

func emit(kind string, id int) string {
	return fmt.Sprintf(`INSERT INTO outbox (aggregatetype, aggregateid) VALUES (%s, %d);`, kind, id)
}

func TestOutboxStaysInItsNamespaceAndLimitAndIsNeverCopiedUnasked(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{MaxPartitions: new(3)},
		harness.OutboxTable+emit("'a'", 1)+emit("'b.c'", 2), harness.RecopyOnGap,
		transformed(connectors.Transform{
			Outbox: &connectors.Outbox{ExpandJSON: true, Topic: &connectors.Rewrite{Regex: ".*", Replacement: "$0"}},
		}),
		func(spec *connectors.Spec) { spec.Topics.Delimiter = "_" })
	victim := p.Site.Onboard("b", tenants.Overrides{})
	own := p.Tenant.Name + "_"
	p.Source.Exec(emit("'a'", 3)+emit("'"+victim.Name+".x/é'", 4)+`DELETE FROM outbox WHERE aggregateid = 3;
		UPDATE outbox SET payload = NULL`, emit("'fourth'", 5), emit("'a'", 6))
	p.Await(connectors.Blocked, "maxPartitions")
	requireTexts(p.Tenant, own+"a", "1={}", "3={}")
	requireTexts(p.Tenant, own+"b_c", "2={}")
	requireTexts(p.Tenant, own+victim.Name+"_x__", "4={}")

	p.Edit(func(spec *connectors.Spec) { spec.OnBadRecord = connectors.DeadLetter })
	p.Source.Exec(emit("repeat('x', 300)", 7), emit("NULL", 8), emit("'fifth'", 9), `TRUNCATE outbox`, emit("'a'", 10),
		`ALTER TABLE outbox ADD seen float DEFAULT random()`)
	p.Source.AwaitConfirmed(p.Slot)
	harness.RequireValues(t, p.RecordsOf(own+p.Name+"_dead-letters"), "maxPartitions", "1 to 249 characters", "finds null",
		"maxPartitions")

	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Snapshot(connectors.SnapshotRequest{})
	p.Tenant.AwaitActivity(tenants.CopyChanged, "is not copied")
	p.RestartWorker(func() { p.Source.Exec(`SELECT pg_drop_replication_slot('` + p.Slot + `')`) })
	p.Tenant.AwaitActivity(tenants.ConnectorGap, "goes on from now")
	p.Await(connectors.Streaming)
	requireTexts(p.Tenant, own+"a", "1={}", "3={}", "6={}", "10={}")

	p.Snapshot(connectors.SnapshotRequest{Tables: []string{"outbox"}})
	status := p.AwaitStatus(func(s connectors.Status) bool {
		return harness.NothingPending(s) && s.State == connectors.Streaming
	})
	requireTexts(p.Tenant, own+"a", "1={}", "3={}", "6={}", "10={}", "10={}")
	if len(status.RoutedTopics) != 3 ||
		strings.Contains(strings.Join(append(status.RoutedTopics, status.SideTopics...), ""), ".") {
		t.Errorf("the status is %+v", status)
	}
}

func TestMergedAndFlattenedTablesAreVerifiedAndHealed(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, `CREATE TABLE day_1 (id int PRIMARY KEY, v text);
		CREATE TABLE day_2 (LIKE day_1 INCLUDING ALL); CREATE TABLE day_x (id int);
		INSERT INTO day_1 VALUES (1, 'a'), (2, 'b'); INSERT INTO day_2 VALUES (1, 'c')`,
		harness.WithTableNames(`/public\.day_.*/`), func(spec *connectors.Spec) { spec.ExcludeTables = []string{"*_x"} },
		transformed(
			connectors.Transform{
				Merge: &connectors.Merge{
					Rewrite: connectors.Rewrite{Regex: `.*day_\d`, Replacement: "days"}, KeyField: "day",
					KeyValue: &connectors.Rewrite{Regex: `.*_(\d)`, Replacement: "$1"},
				},
			},
			connectors.Transform{Flatten: &connectors.Flatten{AddFields: []connectors.AddedField{{Field: "op"}}}},
		))
	topic := p.Tenant.Name + ".days"
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(`CREATE TABLE day_3 (LIKE day_1 INCLUDING ALL); INSERT INTO day_3 VALUES (1, 'd')`)
	status := p.AwaitStatus(func(s connectors.Status) bool {
		return len(s.Topics) == 3 && harness.NothingPending(s) && s.State == connectors.Streaming
	})
	if status.Topics[2].Name != topic || len(harness.Collect(t, p.Tenant.API.Topics(t.Context(), p.Tenant.Name))) != 2 ||
		len(status.Skipped) > 0 {
		t.Errorf("the status is %+v", status)
	}
	p.Source.Exec(`DELETE FROM day_1 WHERE id = 2`)
	p.RequireVerified()
	for event, err := range harness.Must(p.Tenant.API.Events(t.Context(), p.Tenant.Name, p.Name,
		connectors.Tail{Tables: []string{"day_2"}, Last: 10}))(t) {
		harness.Check(t, err)
		if string(event.Key) != `{"id":1,"day":"2"}` {
			t.Errorf("the tail of one table begins with %s", event.Key)
		}
		break
	}

	p.Source.Exec(`TRUNCATE day_2`)
	p.RequireVerified()
	requireTexts(p.Tenant, topic, `{"id":1,"day":"1"}={"id":1,"v":"a","__op":"r"}`,
		`{"id":2,"day":"1"}={"id":2,"v":"b","__op":"r"}`, `{"id":1,"day":"2"}={"id":1,"v":"c","__op":"r"}`,
		`{"id":1,"day":"3"}={"id":1,"v":"d","__op":"r"}`, `{"id":2,"day":"1"}=`, `{"id":1,"day":"2"}=`)

	harness.RequireProblem(t, p.Put(func(spec *connectors.Spec) { spec.Transforms = spec.Transforms[:1] }), 422,
		"transforms", "new connector")
	harness.Must(harness.KafkaAdmin(t).DeleteTopic(t.Context(), topic))(t)
	p.Await(connectors.NeedsCopy, "was deleted")
	p.Resnapshot()
	p.RequireVerified()
}

func TestExpressionThatFailsBlocksUntilItIsMended(t *testing.T) {
	t.Parallel()
	filter := func(condition string) func(*connectors.Spec) {
		return transformed(connectors.Transform{Filter: &connectors.Filter{Condition: condition}},
			connectors.Transform{RouteBy: &connectors.ContentRoute{Topic: `key.id > 10 ? 'large' : ''`}},
			connectors.Transform{ScalarKey: &connectors.ScalarKey{}})
	}
	p := harness.NewPipeline(t, harness.SimpleTable, filter(`value.after.v != 'secret'`))
	p.Source.Exec(`INSERT INTO t VALUES (1, 'a'), (2, 'secret'), (11, 'b')`, `DELETE FROM t`)
	p.Await(connectors.Blocked, "transforms[0]", "missing or null")
	harness.RequireProblem(t, p.Put(filter(`value.op +`)), 422, "transforms[0].filter.condition", "column")
	harness.Check(t, p.Put(filter(fmt.Sprintf("[%s1].all(a, [%[1]s1].all(b, a + b > 0))", strings.Repeat("1,", 100)))))
	p.Await(connectors.Blocked, "costs more than")
	p.Edit(filter(`key.id != 2`))
	p.Source.AwaitConfirmed(p.Slot)
	for topic, want := range map[string]string{
		p.Prefix + ".public.t": "c1 d1 -1 ", p.Tenant.Name + ".large": "c11 d11 -11 ",
	} {
		var summary string
		for _, r := range p.RecordsOf(topic) {
			summary += r.Op + r.Key + " "
		}
		if summary != want {
			t.Errorf("%s has %q, and not %q", topic, summary, want)
		}
	}
	if v := p.Verify(connectors.VerificationRequest{}); v.State != connectors.Inconclusive {
		t.Errorf("the verification is %+v", v)
	}
}
