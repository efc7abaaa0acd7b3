package formats

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestConfluentsPythonClientReadsAvroByTheBuiltInRegistry(t *testing.T) {
	t.Parallel()
	python := harness.PythonProgram(t, "confluent-kafka[avro]==2.16.2", "python")
	p := harness.NewPipeline(t, testdata(t, "types.sql"),
		harness.WithFormat(connectors.FormatOptions{Encoding: connectors.Avro, Dialect: connectors.Debezium}),
		func(spec *connectors.Spec) { spec.Transactions, spec.Name = true, "my-shop" })
	// A worker adds a schema with the control plane down.
	p.Site.Server.Terminate()
	p.Source.Exec(everyOperation, `ALTER TABLE whole ADD "new one" numeric(4, 1)`,
		`INSERT INTO whole VALUES (7, 'é', 'w', -1.5)`)
	p.Source.AwaitConfirmed(p.Slot)
	p.Site.StartServer()

	registry := p.Site.URL + "/v1/tenants/" + p.Tenant.Name + "/registry"
	out, err := exec.CommandContext(t.Context(), python, "testdata/read_avro.py", harness.Stack(t).Kafka.Address(),
		p.Tenant.Kafka.Username, p.Tenant.Kafka.Password, registry, p.Tenant.APIKey, p.Tenant.Name).CombinedOutput()
	for _, want := range []string{
		`'after': {'id': 7, 'v': 'é', 'w': 'w', 'new_one': Decimal('-1.5')}`, `'n52': Decimal('1.50')`, `'a_b': 'k1'`,
		`'i8': 9223372036854775807`, `'status': 'END'`, "{'id': 1} None",
		"whole-value has the versions [1, 2]", "registering: 42205",
	} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%v; %s is not in\n%s", err, want, out[max(len(out)-3000, 0):])
		}
	}
	other := p.Site.Onboard("b", tenants.Overrides{})
	for url, want := range map[string]string{
		"/v1/tenants/" + p.Tenant.Name + "/registry/subjects": "no tenant",
		"/v1/tenants/" + other.Name + "/registry/subjects":    "[]",
	} {
		if _, answer, _ := p.Site.TryRequest(http.MethodGet, url, other.APIKey, ""); !strings.Contains(answer, want) {
			t.Errorf("%s gives another tenant %s", url, answer)
		}
	}
	p.RequireVerified()
	for event, err := range harness.Must(p.Tenant.API.Events(t.Context(), p.Tenant.Name, p.Name,
		connectors.Tail{Tables: []string{"whole"}, Last: 1}))(t) {
		harness.Check(t, err)
		if !strings.Contains(string(event.Value), `"v":"é"`) {
			t.Errorf("the tail shows %s", event.Value)
		}
		break
	}
}

// outsideRegistry has as much of Confluent's API as a connector uses.
type outsideRegistry struct {
	mu           sync.Mutex
	schemas      []string
	latest       map[string]int
	incompatible bool
}

func (o *outsideRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	steps := strings.Split(r.URL.Path+"/", "/")
	schema := gjson.GetBytes(harness.First(io.ReadAll(r.Body)), "schema").Str
	id := o.latest[steps[2]]
	switch _, password, _ := r.BasicAuth(); {
	case password != "planted p@ss":
		http.Error(w, `{"message":"Unauthorized"}`, http.StatusUnauthorized)
		return
	case steps[1] == "config":
		id = 1
	case r.Method == http.MethodPost:
		id = slices.Index(o.schemas, schema) + 1
		if id == 0 && o.incompatible {
			http.Error(w, `{"message":"a field has no default"}`, http.StatusConflict)
			return
		} else if id == 0 {
			o.schemas = append(o.schemas, schema)
			id = len(o.schemas)
			o.latest[steps[2]] = len(o.schemas)
		}
	case steps[1] == "schemas":
		id, _ = strconv.Atoi(steps[3])
	}
	if id == 0 {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintf(w, `{"id":%d,"schema":%s}`, id, harness.First(json.Marshal(o.schemas[id-1])))
}

func TestAvroWithAnOutsideRegistryKeepsItsKeysAndWaitsOutARefusal(t *testing.T) {
	t.Parallel()
	registry := &outsideRegistry{
		schemas: []string{
			`{"type":"record","name":"Key","namespace":"old.public.t","doc":"as Debezium has left it","fields":[{"name":"id",` +
				`"type":"int"}]}`,
		}, latest: map[string]int{},
	}
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1, 'a'), (2, 'b')`)
	site.Secrets = append(site.Secrets, "planted")
	site.StartWorker()
	tenant := site.NewTenant()
	spec := harness.SpecFor(source.URL, "t")
	topic := tenant.Name + ".old.public.t"
	registry.latest[topic+"-key"] = 1
	spec.Topics = connectors.TopicOptions{Prefix: "old", Compact: true}
	spec.Format = connectors.FormatOptions{
		Encoding: connectors.Avro, Registry: strings.Replace(server.URL, "://", "://user:planted%20p%40ss@", 1),
	}
	c := tenant.CreateConnector(spec)
	c.Await(connectors.Streaming)
	shown := harness.Must(tenant.API.Connector(t.Context(), tenant.Name, c.Name))(t)
	if strings.Contains(shown.Format.Registry, "planted") {
		t.Errorf("the API shows %s", shown.Format.Registry)
	}
	harness.RequireProblem(t, c.Put(func(spec *connectors.Spec) { spec.Format.Registry += "/other" }), 422, "format",
		"new connector")
	harness.RequireProblem(t, c.Put(func(spec *connectors.Spec) { spec.Format.Registry = server.URL }), 422, "401")
	refuse := func(incompatible bool) {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		registry.incompatible = incompatible
	}
	refuse(true)
	source.Exec(`ALTER TABLE t ADD n int`, `UPDATE t SET n = 1 WHERE id = 1`)
	c.Await(connectors.Blocked, "incompatible", "a field has no default")
	refuse(false)
	c.Edit(func(spec *connectors.Spec) { spec.OnGap, spec.Truncates = connectors.Recopy, connectors.EmitTruncates })
	source.Exec(`TRUNCATE t; INSERT INTO t VALUES (1, 'c')`)
	tenant.AwaitActivity(tenants.ConnectorGap, "was truncated")
	c.RequireVerified()
	var keys string
	tenant.Scan(topic, func(r *kgo.Record) { keys += fmt.Sprintf("%x:%t ", r.Key, r.Value != nil) })
	if !strings.HasPrefix(keys, "000000000102:true 000000000104:true ") ||
		!strings.HasSuffix(keys, "000000000104:true 000000000104:false ") {
		t.Errorf("the keys are %s", keys)
	}
}
