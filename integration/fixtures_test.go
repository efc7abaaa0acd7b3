//go:build fixtures

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

const richSchema = `CREATE TABLE users (id int PRIMARY KEY, email text, note text); INSERT INTO users VALUES (1, 'a@example.com', 'n');
	CREATE TABLE orders (id int, day date, total numeric(8,2), PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
	CREATE TABLE old_orders PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (1, '2024-03-04', 12.5)`

func richSpec(spec *connectors.Spec) {
	spec.Tables = []connectors.TableEntry{{Name: "users", Choice: connectors.Choice{Exclude: []string{"note"}, Mask: map[string]connectors.Mask{"email": "hash"}}}, {Name: "orders"}}
	spec.Transactions, spec.OnBadRecord = true, "dead-letter"
}

func TestWriteFixturesOfAnInstallation(t *testing.T) {
	p := &pipeline{site: newSite(t, storedBrokers), source: newSource(t, richSchema)}
	site, ctx := p.site, t.Context()
	p.worker = site.startWorker()
	site.request(http.MethodPost, "/v1/plans", site.key, `{"name": "gold", "limits": {"storageBytes": "100GiB"}}`)
	tenant := site.onboard("", tenants.Overrides{MaxConnectors: new(3)})
	tenant.change(tenants.Change{Plan: "gold"})
	hook := tenant.listen(http.StatusOK)
	site.readOnlyKey(tenant.Name)
	spec := specFor(p.source.url)
	richSpec(&spec)
	p.connector = tenant.connect(spec)
	p.await(connectors.Streaming)
	p.source.exec(`UPDATE users SET email = 'b@example.com'`)
	p.requireVerified()
	p.writeCheckpoint(t, "streaming")

	p.pause()
	p.source.exec(`SELECT pg_drop_replication_slot('` + p.slot + `')`)
	p.resume()
	p.await(connectors.NeedsCopy)
	p.writeCheckpoint(t, "gap")
	site.run(catchUp, sweep, meter, drift)
	hook.await(tenants.ConnectorGap)
	p.copyAnew()
	p.source.exec(simpleTable + `; INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 30000) i`)
	tenant.setLimits(tenants.Overrides{WriteBytesPerSecond: new(16 * tenants.KiB)})
	check(t, p.put(func(s *connectors.Spec) { s.Tables = append(s.Tables, connectors.TableEntry{Name: "t"}) }))
	p.awaitStatus(copyingAny)
	p.pause()
	p.writeCheckpoint(t, "paused-in-a-copy")

	// A provisioning that is cancelled midway, and a teardown that has to wait.
	other := site.onboard("-gone", tenants.Overrides{}).awaitActive()
	held := site.kafka.inject(hold, requestsOf(kmsg.CreateTopics))
	gone := other.connect(specFor(p.source.url, "users"))
	held.awaitHit(t)
	must(site.operator.DeleteTenant(ctx, other.Name))(t)
	site.kafka.heal()
	gone.tenant.site.control.await(`SELECT count(*) = 1 FROM tenants`)
	p.worker.stop()

	site.writeControlDatabase(t, tenant)
	site.writeHistories(t)
}

func (p *pipeline) writeCheckpoint(t *testing.T, name string) {
	admin := &tenant{tb: t, Tenant: tenants.Tenant{Kafka: tenants.KafkaAccess{Username: localstack.KafkaAdmin, Password: stack.Kafka.Password}}}
	entries := map[string]json.RawMessage{}
	admin.scan("_headgate."+p.tenant.Name+"."+query[string](p.site.control, `SELECT id FROM connectors`), func(r *kgo.Record) {
		if entries[string(r.Key)] = r.Value; r.Value == nil || string(r.Key) == "opening" {
			delete(entries, string(r.Key))
		}
	})
	fixture.Write(t, "checkpoints/"+name+".json", must(json.Marshal(entries))(t))
}

func (s *site) writeControlDatabase(t *testing.T, owner *tenant) {
	stored := storedSite{EncryptionKey: s.encryptionKey, TenantKey: owner.APIKey, Answers: map[string]json.RawMessage{}}
	for _, path := range []string{"", "/connectors", "/connectors/shop/verifications", "/keys", "/kafka-credentials", "/webhooks", "/topics", "/usage", "/usage/hours", "/activity"} {
		path = "/v1/tenants/" + owner.Name + path
		_, answer := s.request(http.MethodGet, path, owner.APIKey, "")
		stored.Answers[path] = json.RawMessage(answer)
	}
	fixture.Write(t, "control/answers.json", must(json.MarshalIndent(stored, "", " "))(t))
	dump := postgresTool(t, "pg_dump", "--inserts", "--no-owner", "--no-privileges", s.control.url)
	fixture.Write(t, "control/dump.sql", regexp.MustCompile(`(?m)^(--.*|\\.*|SET \w+_timeout .*|)\n`).ReplaceAll(dump, nil))
}

// writeHistories keeps one run for each sequence of steps.
func (s *site) writeHistories(t *testing.T) {
	temporal, ctx := dialTemporal(t), t.Context()
	defer temporal.Close()
	var runs *workflowservice.ListWorkflowExecutionsResponse
	eventually(t, func() error {
		open := must(temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running' AND TaskQueue = '" + s.id + "'"}))(t)
		runs = must(temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + s.id + "'"}))(t)
		return unless(open.Count == 0, "%d are running", open.Count)
	})
	for _, run := range runs.Executions {
		var whole history.History
		var steps []string
		for events := temporal.GetWorkflowHistory(ctx, run.Execution.WorkflowId, run.Execution.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event := must(events.Next())(t)
			whole.Events = append(whole.Events, event)
			switch event.EventType {
			case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
				steps = append(steps, event.GetActivityTaskScheduledEventAttributes().ActivityType.Name)
			case enums.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED, enums.EVENT_TYPE_TIMER_STARTED:
				steps = append(steps, event.EventType.String())
			}
		}
		var text bytes.Buffer
		check(t, json.Compact(&text, must(temporalproto.CustomJSONMarshalOptions{}.Marshal(&whole))(t)))
		name := fmt.Sprintf("histories/%s-%s-%08x.json", run.Type.Name, steps[len(steps)-1], crc32.ChecksumIEEE([]byte(strings.Join(steps, " "))))
		host := regexp.MustCompile(`([@"])` + regexp.QuoteMeta(must(os.Hostname())(t)) + `([@:])`)
		fixture.Write(t, name, host.ReplaceAll(text.Bytes(), []byte("${1}host$2")))
	}
}

func TestWriteFixturesOfStateFolders(t *testing.T) {
	dir := t.TempDir()
	s := newSolo(t, newSource(t, richSchema), richSpec)
	s.spec.Name, s.args = "shop", []string{"--state-dir", dir}
	s.catchUp()
	s.source.exec(`DELETE FROM orders`)
	s.catchUp()
	fixture.Write(t, "run/shop.json", must(os.ReadFile(filepath.Join(dir, "shop.json")))(t))

	startDev(t, dir).stop()
	for _, name := range []string{"stack.json", "secrets.json"} {
		fixture.Write(t, "dev/"+name, must(os.ReadFile(filepath.Join(dir, ".headgate", name)))(t))
	}
}
