package postgres

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSignalTableIsObeyedOnceAndAMalformedSignalStopsNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables+`; INSERT INTO t VALUES (2);
		CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048))`,
		harness.WithTableNames("t", "d"), func(spec *connectors.Spec) { spec.SignalTable = "signals" })
	send := func(id, kind, data string) {
		p.Source.Exec(fmt.Sprintf(`INSERT INTO signals VALUES ('%s', '%s', nullif($$%s$$, ''))`, id, kind, data))
	}
	copies := 1
	awaitCopy := func() {
		copies++
		harness.Eventually(t, func() error {
			done := slices.DeleteFunc(p.Tenant.Activity(tenants.CopyChanged), func(a tenants.Activity) bool {
				return !strings.Contains(a.Message, "complete")
			})
			return harness.Unless(len(done) == copies, "the copies are %+v", done)
		})
	}
	send("bad-1", "execute-snapshot", `{"data-collections": [`)
	send("bad-2", "execute-snapshto", ``)
	send("bad-3", "execute-snapshot", `{"data-collections": ["public.none"]}`)
	send("bad-4", "execute-snapshot",
		`{"data-collections": ["public.t"], "additional-conditions": [{"data-collection": "public.t", "filter": "1=1; `+
			`DROP TABLE t"}]}`)
	send("1", "log", `Reached {}`)
	send("2", "log", `{"message": "Also {}"}`)
	send("3", "execute-snapshot",
		`{"data-collections": ["public\\.(t|x)"], "type": "INCREMENTAL", "additional-conditions": [{"data-collection": `+
			`"public.t", "filter": "id = 2"}]}`)
	awaitCopy()
	send("4", "execute-snapshot",
		`{"data-collections": ["\"public\".\"d\""], "type": "blocking", "additional-conditions": [{"data-collection": `+
			`"public.d", "filter": "SELECT * FROM public.d WHERE id = 1"}]}`)
	awaitCopy()
	p.RestartWorker(func() {
		send("5", "pause-snapshot", ``)
		send("6", "execute-snapshot", `{"data-collections": ["public.*"]}`)
		send("7", "stop-snapshot", `{"data-collections": ["public.t"]}`)
		send("8", "resume-snapshot", ``)
		send("9", "schema-changes", `{}`)
		p.Source.Exec(`UPDATE signals SET data = data`, `DELETE FROM signals`)
	})
	awaitCopy()

	harness.RequireChanges(t, p.SettledRecords("t"), "r1 r2 r2")
	harness.RequireValues(t, p.Records("d"), `"snapshot":"true"`, `"snapshot":"true"`, `"snapshot":"incremental"`)
	harness.RequireValues(t, p.MetadataRecords(connectors.SchemaChanges), `"name":"d"`, `"name":"t"`)
	p.Tenant.RequireActivity(tenants.SignalRefused, "write it as JSON", "choose one of", "selects none",
		"one SQL condition")
	p.Tenant.RequireActivity(tenants.SignalLogged, "Reached 0/", "Also 0/")

	status, answer := p.Site.Request(http.MethodPost, "/v1/tenants/"+p.Tenant.Name+"/connectors/shop/signals",
		p.Tenant.APIKey, `{"type": "log", "data": "plain"}`)
	if status != http.StatusAccepted || len(p.Topics) != 2 {
		t.Errorf("got %d %s", status, answer)
	}
	p.Tenant.AwaitActivity(tenants.SignalLogged, "plain")
	_, err := p.Tenant.API.Signal(t.Context(), p.Tenant.Name, p.Name, connectors.Signal{Type: connectors.ExecuteSnapshot})
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "data.data-collections")
}

func TestTransactionsMessagesAndHeartbeatsComeWhenAskedFor(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.TwoTables))
	s.CatchUp()
	s.Source.Exec(`SELECT pg_logical_emit_message(true, 'unasked', ''); UPDATE t SET v = 'a'`)
	s.CatchUp()
	s.Spec.Transactions = true
	s.Spec.Messages = true
	s.Spec.Heartbeat = new(tenants.Duration(time.Second))
	s.CatchUp()
	s.Source.Exec(`INSERT INTO t VALUES (2), (3); SELECT pg_logical_emit_message(true, 'inside', 'hello');
		INSERT INTO d VALUES (2)`,
		`BEGIN; SELECT pg_logical_emit_message(false, 'outside', '\x00ff'::bytea),
			pg_logical_emit_message(true, 'undone', ''); ROLLBACK`, `DELETE FROM d WHERE id = 1`)
	s.CatchUp()
	// A source that crashes replays what it had confirmed.
	s.Source.Server.Crash()
	s.Source.Start()
	s.Stream()
	beats := len(s.MetadataRecords(connectors.Heartbeats))
	harness.Eventually(t, func() error {
		return harness.Unless(len(s.MetadataRecords(connectors.Heartbeats)) > beats+1, "the heartbeats have stopped")
	})

	harness.RequireValues(t, s.Records("t"), `"transaction":null`, `"transaction":null`,
		`"total_order":1,"data_collection_order":1`, `"total_order":2,"data_collection_order":2`)
	harness.RequireValues(t, s.Records("d")[1:3], `"total_order":3,"data_collection_order":1`,
		`"total_order":1,"data_collection_order":1`)
	harness.RequireValues(t, s.MetadataRecords(connectors.Transactions), `"BEGIN"`,
		`"event_count":3,"data_collections":[{"data_collection":"public.t","event_count":2},{"data_collection":"public.d",`+
			`"event_count":1}]`, `"BEGIN"`, `"event_count":1`)
	harness.RequireValues(t, s.MetadataRecords(connectors.Messages), `"message":{"prefix":"inside","content":"aGVsbG8="}`,
		`"message":{"prefix":"outside","content":"AP8="}`)
}
