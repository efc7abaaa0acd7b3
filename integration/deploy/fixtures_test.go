//go:build fixtures

package deploy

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

const richSchema = `CREATE TABLE users (id int PRIMARY KEY, email text, note text);
	INSERT INTO users VALUES (1, 'a@example.com', 'n');
	CREATE TABLE orders (id int, day date, total numeric(8,2), PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
	CREATE TABLE old_orders PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (1, '2024-03-04', 12.5)`

func richSpec(spec *connectors.Spec) {
	spec.Tables = []connectors.TableEntry{
		{
			Name:   "users",
			Choice: connectors.Choice{Exclude: []string{"note"}, Mask: map[string]connectors.Mask{"email": "hash"}},
		}, {Name: "orders"},
	}
	spec.Transactions, spec.OnBadRecord = true, "dead-letter"
}

func TestWriteFixturesOfAnInstallation(t *testing.T) {
	p := &harness.Pipeline{Site: harness.NewSite(t, storedBrokers), Source: harness.NewSource(t, richSchema)}
	site, ctx := p.Site, t.Context()
	p.Worker = site.StartWorker()
	site.Request(http.MethodPost, "/v1/plans", site.Key, `{"name": "gold", "limits": {"storageBytes": "100GiB"}}`)
	tenant := site.Onboard("", tenants.Overrides{MaxConnectors: new(3)})
	tenant.Change(tenants.Change{Plan: "gold"})
	hook := tenant.AddWebhook(http.StatusOK)
	site.ReadOnlyKey(tenant.Name)
	spec := harness.SpecFor(p.Source.URL)
	richSpec(&spec)
	p.Connector = tenant.CreateConnector(spec)
	p.Await(connectors.Streaming)
	p.Source.Exec(`UPDATE users SET email = 'b@example.com'`)
	p.RequireVerified()
	writeCheckpoint(p, t, "streaming")

	p.Pause()
	p.Source.Exec(`SELECT pg_drop_replication_slot('` + p.Slot + `')`)
	p.Resume()
	p.Await(connectors.NeedsCopy)
	writeCheckpoint(p, t, "gap")
	site.RunWorkflows(harness.CatchUpSchedule, harness.SweepSchedule, harness.MeterSchedule, harness.DriftSchedule)
	hook.Await(tenants.ConnectorGap)
	p.Resnapshot()
	p.Source.Exec(harness.SimpleTable + `; INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 30000) i`)
	tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(16 * tenants.KiB)})
	harness.Check(t, p.Put(func(s *connectors.Spec) { s.Tables = append(s.Tables, connectors.TableEntry{Name: "t"}) }))
	p.AwaitStatus(harness.SnapshotHasRows)
	p.Pause()
	writeCheckpoint(p, t, "paused-in-a-copy")

	// A provisioning that is cancelled midway, and a teardown that has to wait.
	other := site.Onboard("-gone", tenants.Overrides{}).AwaitActive()
	held := site.Kafka.Inject(harness.Hold, harness.RequestsOf(kmsg.CreateTopics))
	gone := other.CreateConnector(harness.SpecFor(p.Source.URL, "users"))
	held.AwaitHit(t)
	harness.Must(site.Operator.DeleteTenant(ctx, other.Name))(t)
	site.Kafka.Heal()
	gone.Tenant.Site.Control.Await(`SELECT count(*) = 1 FROM tenants`)
	p.Worker.Terminate()

	writeControlDatabase(site, t, tenant)
	writeHistories(site, t)
}

func writeCheckpoint(p *harness.Pipeline, t *testing.T, name string) {
	admin := &harness.Tenant{
		TB: t, Tenant: tenants.Tenant{
			Kafka: tenants.KafkaAccess{Username: localstack.KafkaAdmin, Password: harness.Stack(t).Kafka.Password},
		},
	}
	entries := map[string]json.RawMessage{}
	admin.Scan("_headgate."+p.Tenant.Name+"."+harness.Query[string](p.Site.Control, `SELECT id FROM connectors`),
		func(r *kgo.Record) {
			entries[string(r.Key)] = r.Value
			if r.Value == nil || string(r.Key) == "opening" {
				delete(entries, string(r.Key))
			}
		})
	fixture.Write(t, "checkpoints/"+name+".json", harness.Must(json.Marshal(entries))(t))
}

func writeControlDatabase(s *harness.Site, t *testing.T, owner *harness.Tenant) {
	stored := storedSite{EncryptionKey: s.EncryptionKey, TenantKey: owner.APIKey, Answers: map[string]json.RawMessage{}}
	for _, path := range []string{
		"", "/connectors", "/connectors/shop/verifications", "/keys", "/kafka-credentials", "/webhooks", "/topics", "/usage",
		"/usage/hours", "/activity",
	} {
		path = "/v1/tenants/" + owner.Name + path
		_, answer := s.Request(http.MethodGet, path, owner.APIKey, "")
		stored.Answers[path] = json.RawMessage(answer)
	}
	fixture.Write(t, "control/answers.json", harness.Must(json.MarshalIndent(stored, "", " "))(t))
	dump := harness.PostgresTool(t, "pg_dump", "--inserts", "--no-owner", "--no-privileges", s.Control.URL)
	fixture.Write(t, "control/dump.sql",
		regexp.MustCompile(`(?m)^(--.*|\\.*|SET \w+_timeout .*|)\n`).ReplaceAll(dump, nil))
}

// writeHistories keeps one run for each sequence of steps.
func writeHistories(s *harness.Site, t *testing.T) {
	temporal := harness.DialTemporal(t)
	ctx := t.Context()
	defer temporal.Close()
	var runs *workflowservice.ListWorkflowExecutionsResponse
	harness.Eventually(t, func() error {
		open := harness.Must(temporal.CountWorkflow(ctx,
			&workflowservice.CountWorkflowExecutionsRequest{
				Query: "ExecutionStatus = 'Running' AND TaskQueue = '" + s.ID + "'",
			}))(t)
		runs = harness.Must(temporal.ListWorkflow(ctx,
			&workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + s.ID + "'"}))(t)
		return harness.Unless(open.Count == 0, "%d are running", open.Count)
	})
	for _, run := range runs.Executions {
		var whole history.History
		var steps []string
		for events := temporal.GetWorkflowHistory(ctx, run.Execution.WorkflowId, run.Execution.RunId, false,
			enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event := harness.Must(events.Next())(t)
			whole.Events = append(whole.Events, event)
			switch event.EventType {
			case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
				steps = append(steps, event.GetActivityTaskScheduledEventAttributes().ActivityType.Name)
			case enums.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED, enums.EVENT_TYPE_TIMER_STARTED:
				steps = append(steps, event.EventType.String())
			}
		}
		var text bytes.Buffer
		harness.Check(t, json.Compact(&text, harness.Must(temporalproto.CustomJSONMarshalOptions{}.Marshal(&whole))(t)))
		name := fmt.Sprintf("histories/%s-%s-%08x.json", run.Type.Name, steps[len(steps)-1],
			crc32.ChecksumIEEE([]byte(strings.Join(steps, " "))))
		host := regexp.MustCompile(`([@"])` + regexp.QuoteMeta(harness.Must(os.Hostname())(t)) + `([@:])`)
		fixture.Write(t, name, host.ReplaceAll(text.Bytes(), []byte("${1}host$2")))
	}
}

func TestWriteFixturesOfStateFolders(t *testing.T) {
	dir := t.TempDir()
	s := harness.NewStandalone(t, harness.NewSource(t, richSchema), richSpec)
	s.Spec.Name, s.Args = "shop", []string{"--state-dir", dir}
	s.CatchUp()
	s.Source.Exec(`DELETE FROM orders`)
	s.CatchUp()
	fixture.Write(t, "run/shop.json", harness.Must(os.ReadFile(filepath.Join(dir, "shop.json")))(t))

	startDev(t, dir).Terminate()
	for _, name := range []string{"stack.json", "secrets.json"} {
		fixture.Write(t, "dev/"+name, harness.Must(os.ReadFile(filepath.Join(dir, ".headgate", name)))(t))
	}
}
