package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/tenants"
)

// askConnect sends a request as a script for Kafka Connect would, with any password in the URL.
func askConnect(tb testing.TB, method, url, body string) (int, string) {
	tb.Helper()
	request := must(http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body)))(tb)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(tb, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(tb))
}

func (t *tenant) connectURL() string {
	return strings.Replace(t.site.url, "://", "://any:"+t.APIKey+"@", 1) + "/v1/tenants/" + t.Name + "/connect"
}

// outline gives the names and types in a JSON value, by an array's first element. It passes over a config, and what Kafka has added lately.
func outline(v gjson.Result) string {
	if v.IsArray() {
		return "[" + outline(v.Get("0")) + "]"
	}
	if !v.IsObject() {
		return strings.NewReplacer("True", "Bool", "False", "Bool").Replace(v.Type.String())
	}
	var members []string
	for name, member := range v.ForEach {
		switch name.Str {
		case "version", "trace":
		case "config", "offset", "default_value", "recommended_values", "dependents", "configs":
			members = append(members, name.Str)
		default:
			members = append(members, name.Str+":"+outline(member))
		}
	}
	return "{" + strings.Join(slices.Sorted(slices.Values(members)), " ") + "}"
}

// requireConnectsAnswers sends one script to both, and compares the statuses and the outlines.
func requireConnectsAnswers(t *testing.T, worker *connect) {
	site := newSite(t)
	site.startWorker()
	tenant, name := site.newTenant(), "Shop_"+site.id
	var answers [2][]string
	for side, url := range []string{worker.url, tenant.connectURL()} {
		source := newSource(t, simpleTable+`; INSERT INTO t VALUES (1)`)
		properties := debeziumConfig(source, name, "slot.name=shop", "publication.name=shop")
		config, one := string(must(json.Marshal(properties))(t)), "/connectors/"+name
		creation, validation := fmt.Sprintf(`{"name":%q,"config":%s}`, name, config), "/connector-plugins/PostgresConnector/config/validate"
		// A step whose method is a state waits for it.
		for _, step := range [][3]string{
			{"GET", "/"},
			{"GET", "/health"},
			{"GET", "/connector-plugins"},
			{"GET", "/connector-plugins/PostgresConnector/config"},
			{"PUT", validation, config},
			{"GET", one},
			{"GET", one + "/status"},
			{"PUT", one + "/pause"},
			{"DELETE", one},
			{"PATCH", one + "/config", "{}"},
			{"POST", "/connectors", strings.Replace(creation, `"database.hostname"`, `"database.host"`, 1)},
			{"POST", "/connectors", creation},
			{"POST", "/connectors", creation},
			{"RUNNING"},
			{"GET", "/connectors"},
			{"GET", one},
			{"GET", one + "/status"},
			{"GET", one + "/tasks"},
			{"GET", one + "/tasks/0/status"},
			{"GET", one + "/tasks/1/status"},
			{"GET", one + "/topics"},
			{"GET", one + "/offsets"},
			{"DELETE", one + "/offsets"},
			{"PUT", one + "/topics/reset"},
			{"PUT", one + "/config", strings.Replace(config, `"name":"`, `"name":"x`, 1)},
			{"PUT", one + "/config", config},
			{"PATCH", one + "/config", `{"heartbeat.interval.ms":"5000"}`},
			{"RUNNING"},
			{"POST", one + "/restart"},
			{"POST", one + "/restart?includeTasks=true&onlyFailed=true"},
			{"POST", one + "/tasks/0/restart"},
			{"RUNNING"},
			{"PUT", one + "/pause"},
			{"PAUSED"},
			{"PUT", one + "/resume"},
			{"RUNNING"},
			{"PUT", one + "/stop"},
			{"STOPPED"},
			{"GET", one + "/status"},
			{"DELETE", one + "/offsets"},
			{"DELETE", one},
			{"GET", one},
		} {
			if step[1] == "" {
				eventually(t, func() error {
					_, status := askConnect(t, "GET", url+one+"/status", "")
					_, offsets := askConnect(t, "GET", url+one+"/offsets", "")
					state := cmp.Or(gjson.Get(status, "tasks.0.state").Str, gjson.Get(status, "connector.state").Str)
					return unless(state == step[0] && gjson.Get(offsets, "offsets.0").Exists() && (state != "RUNNING" || gjson.Get(status, "tasks.0").Exists()), "the status is %s, and the offsets %s", status, offsets)
				})
				continue
			}
			status, body := askConnect(t, step[0], url+step[1], step[2])
			answers[side] = append(answers[side], fmt.Sprint(step[0], " ", step[1], " ", status, " ", outline(gjson.Parse(body))))
		}
	}
	for i, want := range answers[0] {
		if got := answers[1][i]; got != want {
			t.Errorf("Kafka Connect: %s\n     Headgate: %s", want, got)
		}
	}
}

func TestConnectsAPIKeepsSecretsTenantsAndSpecs(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1, 'a')`)
	url, other := p.tenant.connectURL()+"/connectors/", p.site.onboard("b", tenants.Overrides{})
	ask := func(want int, method, url string, config map[string]string, words ...string) string {
		t.Helper()
		status, answer := askConnect(t, method, url, string(must(json.Marshal(config))(t)))
		if status != want || !containsAll(answer, words...) || strings.Contains(answer, sourcePassword) {
			t.Fatalf("%s gave %d %s, and not %d with %q", method, status, answer, want, words)
		}
		return answer
	}
	config := debeziumConfig(p.source, "inventory", "column.exclude.list=public.t.v", "value.converter.schemas.enable=false")
	wrong := maps.Clone(config)
	wrong["snapshot.mod"], wrong["column.mask.hash.SHA-256.with.salt.x"], wrong["database.password"] = "never", "public.t.v", "${file:/etc/passwd:x}"
	ask(400, "PUT", url+"inventory/config", wrong, "3 error", "did you mean snapshot.mode", "mask: hash", "config providers")
	ask(200, "PUT", p.tenant.connectURL()+"/connector-plugins/"+debezium.Class+"/config/validate", wrong, `"error_count":3`)
	ask(201, "PUT", url+"inventory/config", config)

	c := &connector{tb: t, tenant: p.tenant, name: "inventory", prefix: p.tenant.Name + ".inventory"}
	c.await(connectors.Streaming)
	if records := c.records("t"); len(records) != 1 || records[0].After["v"] != nil || !containsAll(records[0].Key+records[0].Value, `"name":"inventory.public.t.Key"`, `"name":"inventory",`) {
		t.Errorf("the records are %+v", records)
	}
	var shown map[string]string
	check(t, json.Unmarshal([]byte(ask(200, "GET", url+"inventory/config", nil, debezium.Hidden)), &shown))
	shown["provide.transaction.metadata"] = "true"
	ask(200, "PUT", url+"inventory/config", shown)
	c.awaitStatus(func(s connectors.Status) bool { return nothingPending(s) && len(s.SideTopics) == 3 })
	ask(400, "PATCH", url+"inventory/config", map[string]string{"database.port": "1"}, "database.hostname")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"slot.name": "other"}, "slot.name")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"decimal.handling.mode": "string"}, "decimal.handling.mode: this change")
	ask(400, "PATCH", url+"inventory/config", map[string]string{"database.password": "wrong"}, "password in the config")
	ask(400, "PUT", url+p.name+"/config", debeziumConfig(p.source, p.name), "has a spec")
	ask(200, "GET", url+"?expand=status&expand=info", nil, `"inventory":{"status"`, `"`+p.name+`":{"status"`)

	ask(404, "GET", strings.Replace(url, p.tenant.APIKey, other.APIKey, 1)+"inventory", nil, "no tenant")
	ask(401, "GET", strings.Replace(url, p.tenant.APIKey, "wrong", 1), nil, "password")
	ask(403, "PUT", strings.Replace(url, p.tenant.APIKey, p.site.readOnlyKey(p.tenant.Name), 1)+"inventory/stop", nil, "read-only")
}

func TestConnectsAPICopiesEveryTableOnAResetOfOffsets(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables, named("t", "d"), waiting)
	p.source.exec(`ALTER TABLE d ADD more int DEFAULT 1`)
	p.awaitStale("d", "without events")
	for _, step := range [][2]string{{"PUT", "stop"}, {"DELETE", "offsets"}, {"PUT", "resume"}} {
		if status, answer := askConnect(t, step[0], p.tenant.connectURL()+"/connectors/shop/"+step[1], ""); status >= 300 {
			t.Fatal(answer)
		}
	}
	eventually(t, func() error { return unless(len(p.records("t")) == 2, "the table that needed no copy has had none") })
	p.requireVerified()
}

func TestConnectsAPITakesOverFromAnOffset(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable+`; INSERT INTO t VALUES (1); CREATE PUBLICATION old FOR TABLE t`)
	site.startWorker()
	tenant := site.newTenant().awaitActive()
	c := &connector{tb: t, tenant: tenant, name: "old", prefix: tenant.Name + ".old"}
	must(kafkaAdmin(t).CreateTopic(t.Context(), 2, 1, nil, c.topic("t")))(t)
	source.exec(`SELECT pg_create_logical_replication_slot('old', 'pgoutput')`, `INSERT INTO t VALUES (2)`)
	// Its last change is one of a key, of which it may have sent only the delete.
	source.exec(`ALTER TABLE t REPLICA IDENTITY FULL`, `INSERT INTO t VALUES (3); UPDATE t SET id = 4 WHERE id = 3; INSERT INTO t VALUES (5)`)
	offset := query[string](source.database, `SELECT json_build_object('lsn', lsn - '0/0', 'lsn_commit', lsn - '0/0', 'txId', xid::text::int8, 'messageType', 'UPDATE')::text
		FROM pg_logical_slot_peek_binary_changes('old', NULL, NULL, 'proto_version', '1', 'publication_names', 'old') WHERE get_byte(data, 0) = ascii('U')`)

	config := must(json.Marshal(debeziumConfig(source, "old", "topic.prefix="+c.prefix, "key.converter.schemas.enable=false", "value.converter.schemas.enable=false")))(t)
	for _, step := range [][3]string{
		{"POST", "", fmt.Sprintf(`{"name":"old","initial_state":"STOPPED","config":%s}`, config)},
		{"PATCH", "/old/offsets", fmt.Sprintf(`{"offsets":[{"partition":{"server":%q},"offset":%s}]}`, c.prefix, offset)},
		{"PUT", "/old/resume"},
	} {
		if status, answer := askConnect(t, step[0], tenant.connectURL()+"/connectors"+step[1], step[2]); status >= 300 {
			t.Fatal(answer)
		}
	}
	if status := c.await(connectors.Streaming); status.Slot != "old" || status.Topics[0].Partitions != 2 {
		t.Errorf("the status is %+v", status)
	}
	source.awaitConfirmed("old")
	requireStory(t, slices.SortedStableFunc(slices.Values(c.records("t")), func(a, b record) int { return strings.Compare(a.Key, b.Key) }), "d3 -3 c4 c5")

	c.pause()
	if _, answer := askConnect(t, "GET", tenant.connectURL()+"/connectors/old/status", ""); !strings.Contains(answer, "PAUSED") {
		t.Errorf("its stop has outlasted a resume: %s", answer)
	}
	// After a gap it begins anew with a slot of its own, and that offset no longer counts.
	source.exec(`SELECT pg_drop_replication_slot('old')`)
	c.resume()
	c.await(connectors.NeedsCopy)
	c.copyAnew()
	c.requireVerified()
	c.delete()
	c.awaitGone()
	if left := source.leftovers(); len(left) != 1 || !strings.Contains(left[0], "old") {
		t.Errorf("beside its publication, the source has %q", left)
	}
}
