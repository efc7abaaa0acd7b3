package controlplane

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestConnectsAPIKeepsSecretsTenantsAndSpecs(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1, 'a')`)
	url := p.Tenant.ConnectURL() + "/connectors/"
	other := p.Site.Onboard("b", tenants.Overrides{})
	ask := func(want int, method, url string, config map[string]string, words ...string) string {
		t.Helper()
		status, answer := harness.AskConnect(t, method, url, string(harness.Must(json.Marshal(config))(t)))
		if status != want || !harness.ContainsAll(answer, words...) || strings.Contains(answer, harness.SourcePassword) {
			t.Fatalf("%s gave %d %s, and not %d with %q", method, status, answer, want, words)
		}
		return answer
	}
	config := harness.DebeziumConfig(p.Source, "inventory", "column.exclude.list=public.t.v",
		"value.converter.schemas.enable=false")
	wrong := maps.Clone(config)
	wrong["snapshot.mod"] = "never"
	wrong["column.mask.hash.SHA-256.with.salt.x"] = "public.t.v"
	wrong["database.password"] = "${file:/etc/passwd:x}"
	ask(400, "PUT", url+"inventory/config", wrong, "3 error", "did you mean snapshot.mode", "mask: hash",
		"config providers")
	ask(200, "PUT", p.Tenant.ConnectURL()+"/connector-plugins/"+string(debezium.Postgres)+"/config/validate", wrong,
		`"error_count":3`)
	ask(201, "PUT", url+"inventory/config", config)

	c := &harness.Connector{TB: t, Tenant: p.Tenant, Name: "inventory", Prefix: p.Tenant.Name + ".inventory"}
	c.Await(connectors.Streaming)
	records := c.Records("t")
	if len(records) != 1 || records[0].After["v"] != nil ||
		!harness.ContainsAll(records[0].Key+records[0].Value, `"name":"inventory.public.t.Key"`, `"name":"inventory",`) {
		t.Errorf("the records are %+v", records)
	}
	var shown map[string]string
	harness.Check(t, json.Unmarshal([]byte(ask(200, "GET", url+"inventory/config", nil, debezium.Hidden)), &shown))
	shown["provide.transaction.metadata"] = "true"
	ask(200, "PUT", url+"inventory/config", shown)
	c.AwaitStatus(func(s connectors.Status) bool { return harness.NothingPending(s) && len(s.SideTopics) == 3 })
	ask(400, "PATCH", url+"inventory/config", map[string]string{"database.port": "1"}, "database.hostname")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"slot.name": "other"}, "slot.name")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"decimal.handling.mode": "string"},
		"decimal.handling.mode: this change")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"database.password": "wrong"}, "password in the config")
	ask(400, "PUT", url+p.Name+"/config", harness.DebeziumConfig(p.Source, p.Name), "has a spec")
	ask(200, "GET", url+"?expand=status&expand=info", nil, `"inventory":{"status"`, `"`+p.Name+`":{"status"`)

	ask(404, "GET", strings.Replace(url, p.Tenant.APIKey, other.APIKey, 1)+"inventory", nil, "no tenant")
	ask(401, "GET", strings.Replace(url, p.Tenant.APIKey, "wrong", 1), nil, "password")
	ask(403, "PUT", strings.Replace(url, p.Tenant.APIKey, p.Site.ReadOnlyKey(p.Tenant.Name), 1)+"inventory/stop", nil,
		"read-only")
}

func TestConnectsAPICopiesEveryTableOnAResetOfOffsets(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables, harness.WithTableNames("t", "d"), harness.WaitOnGap)
	p.Source.Exec(`ALTER TABLE d ADD more int DEFAULT 1`)
	p.AwaitNeedsSnapshot("d", "without events")
	for _, step := range [][2]string{{"PUT", "stop"}, {"DELETE", "offsets"}, {"PUT", "resume"}} {
		status, answer := harness.AskConnect(t, step[0], p.Tenant.ConnectURL()+"/connectors/shop/"+step[1], "")
		if status >= 300 {
			t.Fatal(answer)
		}
	}
	harness.Eventually(t, func() error {
		return harness.Unless(len(p.Records("t")) == 2, "the table that needed no copy has had none")
	})
	p.RequireVerified()
}

func TestConnectsAPITakesOverFromAnOffset(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1); CREATE PUBLICATION old FOR TABLE t`)
	site.StartWorker()
	tenant := site.NewTenant().AwaitActive()
	c := &harness.Connector{TB: t, Tenant: tenant, Name: "old", Prefix: tenant.Name + ".old"}
	harness.Must(harness.KafkaAdmin(t).CreateTopic(t.Context(), 2, 1, nil, c.Topic("t")))(t)
	source.Exec(`SELECT pg_create_logical_replication_slot('old', 'pgoutput')`, `INSERT INTO t VALUES (2)`)
	// Its last change is one of a key, of which it may have sent only the delete.
	source.Exec(`ALTER TABLE t REPLICA IDENTITY FULL`,
		`INSERT INTO t VALUES (3); UPDATE t SET id = 4 WHERE id = 3; INSERT INTO t VALUES (5)`)
	offset := harness.Query[string](source.Database,
		`SELECT json_build_object('lsn', lsn - '0/0', 'lsn_commit', lsn - '0/0', 'txId', xid::text::int8, 'messageType',
			'UPDATE')::text
		FROM pg_logical_slot_peek_binary_changes('old', NULL, NULL, 'proto_version', '1', 'publication_names', 'old')
		WHERE get_byte(data, 0) = ascii('U')`)

	config := harness.Must(json.Marshal(harness.DebeziumConfig(source, "old", "topic.prefix="+c.Prefix,
		"key.converter.schemas.enable=false", "value.converter.schemas.enable=false")))(t)
	for _, step := range [][3]string{
		{"POST", "", fmt.Sprintf(`{"name":"old","initial_state":"STOPPED","config":%s}`, config)},
		{"PATCH", "/old/offsets", fmt.Sprintf(`{"offsets":[{"partition":{"server":%q},"offset":%s}]}`, c.Prefix, offset)},
		{"PUT", "/old/resume"},
	} {
		status, answer := harness.AskConnect(t, step[0], tenant.ConnectURL()+"/connectors"+step[1], step[2])
		if status >= 300 {
			t.Fatal(answer)
		}
	}
	if status := c.Await(connectors.Streaming); status.Slot != "old" || status.Topics[0].Partitions != 2 {
		t.Errorf("the status is %+v", status)
	}
	source.AwaitConfirmed("old")
	harness.RequireChanges(t, slices.SortedStableFunc(slices.Values(c.Records("t")),
		func(a, b harness.Record) int { return strings.Compare(a.Key, b.Key) }), "d3 -3 c4 c5")

	c.Pause()
	_, answer := harness.AskConnect(t, "GET", tenant.ConnectURL()+"/connectors/old/status", "")
	if !strings.Contains(answer, "PAUSED") {
		t.Errorf("its stop has outlasted a resume: %s", answer)
	}
	// After a gap it begins anew with a slot of its own, and that offset no longer counts.
	source.Exec(`SELECT pg_drop_replication_slot('old')`)
	c.Resume()
	c.Await(connectors.NeedsCopy)
	c.Resnapshot()
	c.RequireVerified()
	c.Delete()
	c.AwaitGone()
	if left := source.Leftovers(); len(left) != 1 || !strings.Contains(left[0], "old") {
		t.Errorf("beside its publication, the source has %q", left)
	}
}
