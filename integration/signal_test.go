package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSignalTableIsObeyedOnceAndAMalformedSignalStopsNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables+`; INSERT INTO t VALUES (2); CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048))`,
		named("t", "d"), func(spec *connectors.Spec) { spec.SignalTable = "signals" })
	send := func(id, kind, data string) {
		p.source.exec(fmt.Sprintf(`INSERT INTO signals VALUES ('%s', '%s', nullif($$%s$$, ''))`, id, kind, data))
	}
	copies := 1
	awaitCopy := func() {
		copies++
		eventually(t, func() error {
			done := slices.DeleteFunc(p.tenant.told(tenants.CopyChanged), func(a tenants.Activity) bool { return !strings.Contains(a.Message, "complete") })
			return unless(len(done) == copies, "the copies are %+v", done)
		})
	}
	send("bad-1", "execute-snapshot", `{"data-collections": [`)
	send("bad-2", "execute-snapshto", ``)
	send("bad-3", "execute-snapshot", `{"data-collections": ["public.none"]}`)
	send("bad-4", "execute-snapshot", `{"data-collections": ["public.t"], "additional-conditions": [{"data-collection": "public.t", "filter": "1=1; DROP TABLE t"}]}`)
	send("1", "log", `Reached {}`)
	send("2", "log", `{"message": "Also {}"}`)
	send("3", "execute-snapshot", `{"data-collections": ["public\\.(t|x)"], "type": "INCREMENTAL", "additional-conditions": [{"data-collection": "public.t", "filter": "id = 2"}]}`)
	awaitCopy()
	send("4", "execute-snapshot", `{"data-collections": ["\"public\".\"d\""], "type": "blocking", "additional-conditions": [{"data-collection": "public.d", "filter": "SELECT * FROM public.d WHERE id = 1"}]}`)
	awaitCopy()
	p.restartWorker(func() {
		send("5", "pause-snapshot", ``)
		send("6", "execute-snapshot", `{"data-collections": ["public.*"]}`)
		send("7", "stop-snapshot", `{"data-collections": ["public.t"]}`)
		send("8", "resume-snapshot", ``)
		send("9", "schema-changes", `{}`)
		p.source.exec(`UPDATE signals SET data = data`, `DELETE FROM signals`)
	})
	awaitCopy()

	requireStory(t, p.settled("t"), "r1 r2 r2")
	requireValues(t, p.records("d"), `"snapshot":"true"`, `"snapshot":"true"`, `"snapshot":"incremental"`)
	requireValues(t, p.side(connectors.SchemaChanges), `"name":"d"`, `"name":"t"`)
	p.tenant.requireTold(tenants.SignalRefused, "write it as JSON", "choose one of", "selects none", "one SQL condition")
	p.tenant.requireTold(tenants.SignalLogged, "Reached 0/", "Also 0/")

	status, answer := p.site.request(http.MethodPost, "/v1/tenants/"+p.tenant.Name+"/connectors/shop/signals", p.tenant.APIKey, `{"type": "log", "data": "plain"}`)
	if status != http.StatusAccepted || len(p.topics) != 2 {
		t.Errorf("got %d %s", status, answer)
	}
	p.tenant.awaitTold(tenants.SignalLogged, "plain")
	_, err := p.tenant.api.Signal(t.Context(), p.tenant.Name, p.name, connectors.Signal{Type: connectors.ExecuteSnapshot})
	requireProblem(t, err, http.StatusUnprocessableEntity, "data.data-collections")
}

func TestTransactionsMessagesAndHeartbeatsComeWhenAskedFor(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, twoTables))
	s.catchUp()
	s.source.exec(`SELECT pg_logical_emit_message(true, 'unasked', ''); UPDATE t SET v = 'a'`)
	s.catchUp()
	s.spec.Transactions, s.spec.Messages, s.spec.Heartbeat = true, true, new(tenants.Duration(time.Second))
	s.catchUp()
	s.source.exec(`INSERT INTO t VALUES (2), (3); SELECT pg_logical_emit_message(true, 'inside', 'hello'); INSERT INTO d VALUES (2)`,
		`BEGIN; SELECT pg_logical_emit_message(false, 'outside', '\x00ff'::bytea), pg_logical_emit_message(true, 'undone', ''); ROLLBACK`, `DELETE FROM d WHERE id = 1`)
	s.catchUp()
	// A source that crashes replays what it had confirmed.
	s.source.server.Crash()
	s.source.start()
	s.stream()
	beats := len(s.side(connectors.Heartbeats))
	eventually(t, func() error {
		return unless(len(s.side(connectors.Heartbeats)) > beats+1, "the heartbeats have stopped")
	})

	requireValues(t, s.records("t"), `"transaction":null`, `"transaction":null`, `"total_order":1,"data_collection_order":1`, `"total_order":2,"data_collection_order":2`)
	requireValues(t, s.records("d")[1:3], `"total_order":3,"data_collection_order":1`, `"total_order":1,"data_collection_order":1`)
	requireValues(t, s.side(connectors.Transactions), `"BEGIN"`,
		`"event_count":3,"data_collections":[{"data_collection":"public.t","event_count":2},{"data_collection":"public.d","event_count":1}]`, `"BEGIN"`, `"event_count":1`)
	requireValues(t, s.side(connectors.Messages), `"message":{"prefix":"inside","content":"aGVsbG8="}`, `"message":{"prefix":"outside","content":"AP8="}`)
}
