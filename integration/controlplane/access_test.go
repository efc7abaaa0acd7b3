package controlplane

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// operation is one of the OpenAPI document's, aimed at things that exist.
type operation struct {
	id, method, path string
	// ofTenant says that the path names a tenant.
	ofTenant bool
}

// operationsOf come from the OpenAPI document, so that a new one cannot be forgotten.
func operationsOf(t *harness.Tenant, hook string) (all []operation) {
	ctx, operator := t.TB.Context(), t.Site.Operator
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	_, answer := t.Site.Request(http.MethodGet, "/openapi.json", "", "")
	harness.Check(t.TB, json.Unmarshal([]byte(answer), &document))
	names := strings.NewReplacer(
		"{tenant}", t.Name, "{connector}", "shop", "verifications/{id}", "verifications/"+
			harness.Must(operator.Verifications(ctx, t.Name, "shop"))(t.TB)[0].ID, "{plan}", tenants.DefaultPlan, "{topic}",
		t.Name+".shop.public.t", "webhooks/{id}", "webhooks/"+hook,
		"/v1/keys/{id}", "/v1/keys/"+
			harness.Must(operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "spare"}))(t.TB).ID,
		"keys/{id}", "keys/"+harness.Must(operator.Keys(ctx, t.Name))(t.TB)[0].ID,
		"credentials/{id}", "credentials/"+harness.Must(operator.Credentials(ctx, t.Name))(t.TB)[0].ID,
	)
	for template, operations := range document.Paths {
		for method, o := range operations {
			all = append(all, operation{
				o.OperationID, strings.ToUpper(method), names.Replace(template), strings.Contains(template, "{tenant}"),
			})
			if path := all[len(all)-1].path; strings.Contains(path, "{") {
				t.TB.Fatalf("nothing stands for the parameter in %s", path)
			}
		}
	}
	if len(all) < 40 {
		t.TB.Fatalf("only %d operations", len(all))
	}
	return all
}

func TestEveryOperationNeedsTheRightKey(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, "HEADGATE_API_RATE=1000")
	source := harness.NewSource(t, harness.SimpleTable)
	owner := site.NewTenant()
	stranger := site.Onboard("-eu", tenants.Overrides{})
	owner.CreateConnector(harness.SpecFor(source.URL, "t"))
	harness.Must(owner.API.Verify(t.Context(), owner.Name, "shop", connectors.VerificationRequest{}))(t)
	operations := operationsOf(owner, owner.AddWebhook(http.StatusOK).ID)
	viewer := site.ReadOnlyKey(owner.Name)
	strangersViewer := site.ReadOnlyKey(stranger.Name)
	auditor := site.ReadOnlyKey(client.Operator)
	// These have a tenant in their path and are the operator's nonetheless. So is all that has none, but for the list of
	// tenants and whoAmI.
	operatorOnly := []string{"changeTenant", "deleteTenant", "setLimits"}
	spec := string(harness.Must(json.Marshal(harness.SpecFor(source.URL, "t")))(t))
	bodies := map[string]string{
		"createTenant": `{"name": "x"}`, "changeTenant": `{"plan": "default"}`, "setLimits": `{"maxConnectors": 99}`,
		"createPlan": `{"name": "x"}`, "putPlan": `{"limits": {}}`, "issueOperatorKey": `{"name": "x"}`,
		"changeConnector": spec, "checkChange": spec, "signalConnector": `{"type": "log"}`,
	}
	entries := len(harness.Collect(t, site.Operator.Activity(t.Context(), client.Operator)))

	for _, o := range operations {
		expect := func(who, key string, want int) {
			var status int
			var answer string
			harness.Eventually(t, func() error {
				status, answer = site.Request(o.method, o.path, key, bodies[o.id])
				return harness.Unless(status != http.StatusTooManyRequests, "%s", answer)
			})
			if status != want {
				t.Errorf("%s with %s: got %d %s, want %d", o.id, who, status, answer, want)
			}
		}
		if o.path == "/healthz" || o.path == "/readyz" {
			expect("no key", "", http.StatusOK)
			continue
		}
		expect("no key", "", http.StatusUnauthorized)
		expect("a wrong key", owner.APIKey+"x", http.StatusUnauthorized)
		ownersStatus, readersStatus := http.StatusOK, http.StatusOK
		if o.method != http.MethodGet || o.id == "followEvents" {
			readersStatus = http.StatusForbidden
		}
		if slices.Contains(operatorOnly, o.id) || !o.ofTenant && o.id != "listTenants" && o.id != "whoAmI" {
			ownersStatus = http.StatusForbidden
			expect("a tenant's key", owner.APIKey, http.StatusForbidden)
		}
		expect("a read-only key", viewer, max(ownersStatus, readersStatus))
		expect("a read-only operator key", auditor, readersStatus)
		if o.ofTenant {
			expect("another tenant's key", stranger.APIKey, http.StatusNotFound)
			expect("another tenant's read-only key", strangersViewer, http.StatusNotFound)
		}
		// Nor does an id reach across, under the stranger's own path.
		own := strings.Replace(o.path, "/"+owner.Name+"/", "/"+stranger.Name+"/", 1)
		if strings.Count(own, "/") > 4 && !strings.Contains(own, "/usage") && o.id != "checkConnector" {
			o.path = own
			expect("another tenant's id", stranger.APIKey, http.StatusNotFound)
		}
	}
	if after := harness.Collect(t, site.Operator.Activity(t.Context(), client.Operator)); len(after) != entries {
		t.Errorf("something was changed: %+v", after[0])
	}
	if seen := harness.Collect(t, stranger.API.Tenants(t.Context())); len(seen) != 1 || seen[0].Name != stranger.Name {
		t.Errorf("a tenant's list is %+v", seen)
	}
}

// The logs of every test are searched too, when its processes end.
func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{MaxWALBytes: new(tenants.MiB)}, harness.SimpleTable)
	ctx := t.Context()
	site := p.Site
	name := p.Tenant.Name
	hook := p.Tenant.AddWebhook(http.StatusInternalServerError)
	key := harness.Must(p.Tenant.API.IssueKey(ctx, name, tenants.KeyRequest{Name: "ci"}))(t)
	login := harness.Must(p.Tenant.API.IssueCredential(ctx, name, tenants.CredentialRequest{Name: "warehouse"}))(t)
	site.Secrets = append(site.Secrets, key.Key, login.Kafka.Password,
		harness.Must(p.Tenant.API.RotateKey(ctx, name, key.ID, tenants.Rotation{}))(t).Key,
		harness.Must(p.Tenant.API.RotateCredential(ctx, name, login.ID, tenants.Rotation{}))(t).Kafka.Password,
		harness.Must(site.Operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "ci"}))(t).Key, site.EncryptionKey)
	p.RequireVerified()
	p.Pause()
	p.Source.WriteWAL(1)
	site.RunWorkflows(harness.SweepSchedule, harness.MeterSchedule, harness.DriftSchedule)
	awaitWebhookError(p.Tenant, "500")
	p.Source.Admin.Exec(`ALTER ROLE app PASSWORD 'changed'`)
	site.RunWorkflows(harness.SweepSchedule)
	p.Delete()
	p.Await(connectors.Deleting, "password")

	places := map[string]string{"the control database": harness.Query[string](site.Control, `
		SELECT string_agg(query_to_xml(format('TABLE %I', tablename), true, false, '')::text,
			'') || (SELECT string_agg(encode(raw, 'escape'), '') FROM (
			SELECT source FROM connectors UNION SELECT password FROM kafka_users UNION SELECT hash FROM api_keys UNION
				SELECT target FROM webhooks) bytes(raw))
		FROM pg_tables WHERE schemaname = 'public'`)}
	for _, o := range operationsOf(p.Tenant, hook.ID) {
		if o.method == http.MethodGet && o.id != "followEvents" { // which never ends
			_, places[o.id] = site.Request(o.method, o.path, site.Key, "")
		}
	}
	temporal := harness.DialTemporal(t)
	defer temporal.Close()
	harness.Eventually(t, func() error {
		for _, run := range harness.Must(temporal.ListWorkflow(ctx,
			&workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + site.ID + "'"}))(t).GetExecutions() {
			id := run.GetExecution()
			places["the histories"] += strings.Join(historyOf(site, id.GetWorkflowId(), id.GetRunId()), "") +
				harness.Must(temporal.DescribeWorkflow(ctx, id.GetWorkflowId(), id.GetRunId()))(t).RawResponse.String()
		}
		return harness.Unless(harness.ContainsAll(places["the histories"], "GrantAccess", "MakeSlot", "DropSlot",
			"SweepSlots", "FindDrift", "see the webhook"), "some histories are not listed yet")
	})
	for place, text := range places {
		for _, secret := range site.Secrets {
			if text == "" || strings.Contains(text, secret) {
				t.Errorf("%s is empty or holds the secret %s", place, secret)
			}
		}
	}
}

func TestKeysAreRotatedWithoutAGapAndRevokedAtOnce(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx := t.Context()
	name := site.NewTenant().Name
	works := func(key tenants.Key) bool {
		_, err := client.New(site.URL, key.Key).Tenant(ctx, name)
		return err == nil
	}
	for _, owner := range []string{name, client.Operator} {
		first := harness.Must(site.Operator.IssueKey(ctx, owner, tenants.KeyRequest{Name: "ci", ReadOnly: true}))(t)
		second := harness.Must(site.Operator.RotateKey(ctx, owner, first.ID, tenants.Rotation{}))(t)
		if !works(first) || !works(second) || !second.ReadOnly || second.Name != "ci" {
			t.Fatalf("%+v was rotated to %+v", first, second)
		}
		listed := harness.Must(site.Operator.Keys(ctx, owner))(t)
		old := listed[len(listed)-2]
		if old.Key != "" || old.LastUsedAt == nil || time.Until(*old.ExpiresAt).Round(time.Hour) != 24*time.Hour {
			t.Errorf("the old key is %+v", old)
		}

		third := harness.Must(site.Operator.RotateKey(ctx, owner, second.ID,
			tenants.Rotation{Grace: new(tenants.Duration(time.Second))}))(t)
		harness.Eventually(t, func() error { return harness.Unless(!works(second), "the grace never ends") })
		harness.Must(site.Operator.RevokeKey(ctx, owner, first.ID))(t)
		if works(first) || !works(third) {
			t.Error("the wrong key was revoked")
		}
	}
}

func TestKafkaCredentialsAreRotatedWithoutAGapAndShareTheQuota(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	ctx, name := t.Context(), p.Tenant.Name
	old := p.Tenant.KafkaClient(kgo.ConsumeTopics(p.Topic("t")))
	first := harness.Must(p.Tenant.API.Credentials(ctx, name))(t)[0]
	harness.Poll(t, old)
	second := harness.Must(p.Tenant.API.RotateCredential(ctx, name, first.ID, tenants.Rotation{}))(t)
	p.Tenant.AwaitSettled()
	awaitAccess(p.Tenant, "acl", "consumer_byte_rate=26214400", "producer_byte_rate=20971520", "user")
	p.Deliver(2)
	harness.Poll(t, old)
	p.Tenant.Kafka = second.Kafka
	harness.RequireChanges(t, p.Records("t"), "r1 c2")

	p.Site.Control.Exec(`UPDATE kafka_users SET expires_at = now() WHERE expires_at IS NOT NULL`)
	p.Site.RunWorkflows(harness.CatchUpSchedule)
	if err := old.PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("the old login, after its grace: %v", err)
	}
	awaitAccess(p.Tenant, "acl", "consumer_byte_rate=52428800", "producer_byte_rate=20971520", "user")
	shown := harness.Must(p.Tenant.API.Tenant(ctx, name))(t).Kafka
	if shown.Username != second.Kafka.Username || !strings.Contains(shown.Clients.Librdkafka, "password=PASSWORD") {
		t.Errorf("the tenant's settings are %+v", shown)
	}

	requireJavaReads(p.Tenant, p.Topic("t"), second.Kafka.Clients.Java)
	harness.Must(p.Tenant.API.RevokeCredential(ctx, name, second.ID))(t)
	awaitAccess(p.Tenant, "acl", "producer_byte_rate=20971520", "user")
}

// requireJavaReads runs Kafka's own console consumer with nothing but the settings that the API gave.
func requireJavaReads(t *harness.Tenant, topic, settings string) {
	t.TB.Helper()
	cmd := exec.CommandContext(t.TB.Context(), harness.Programs(t.TB).Java, "-XX:TieredStopAtLevel=1", "-cp",
		harness.Programs(t.TB).KafkaLibs+"/*", "org.apache.kafka.tools.consumer.ConsoleConsumer",
		"--bootstrap-server", t.Kafka.Brokers[0], "--command-config", "/dev/stdin", "--topic", topic, "--partition=0",
		"--offset=earliest", "--max-messages=1", "--timeout-ms=60000")
	cmd.Stdin = strings.NewReader(settings)
	out, err := cmd.CombinedOutput()
	if err != nil || !harness.ContainsAll(string(out), `"op":"r"`, "isolation.level = read_committed") {
		t.TB.Errorf("%v: %s", err, out)
	}
}

func TestEncryptionKeyIsRotatedUnderARunningStream(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	site := p.Site
	hook := p.Tenant.AddWebhook(http.StatusOK)
	fresh := secret.NewEncryptionKey()
	restartWith := func(keys string) {
		site.Env = append(site.Env, "HEADGATE_ENCRYPTION_KEYS="+keys)
		site.Server.Terminate()
		site.StartServer()
		p.RestartWorker(func() {})
	}
	harness.RequireOneLine(t, t.TempDir(), append(slices.Clone(site.Env), "HEADGATE_ENCRYPTION_KEYS="+fresh),
		[]string{"rekey"}, "add that key again")

	restartWith(fresh + "," + site.EncryptionKey)
	for _, count := range []int{4, 0} {
		site.Start("rekey").AwaitLog(t, fmt.Sprintf("Secrets encrypted anew: %d.", count))
	}
	p.Deliver(1)
	restartWith(fresh)
	p.Deliver(2)
	p.Tenant.SetLimits(tenants.Overrides{MaxConnectors: new(2)})
	harness.Must(p.Tenant.API.TestWebhook(t.Context(), p.Tenant.Name, hook.ID))(t)
	hook.Await(tenants.WebhookTest)
	harness.RequireChanges(t, p.Records("t"), "c1 c2")
}

func TestOneTenantsFloodIsRefusedAndOthersAreServed(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, "HEADGATE_API_RATE=1")
	flooder := site.NewTenant()
	other := site.Onboard("-eu", tenants.Overrides{})
	secondKey := harness.Must(site.Operator.IssueKey(t.Context(), flooder.Name, tenants.KeyRequest{Name: "second"}))(t).Key
	flood := func(words string, key func() string) {
		harness.Eventually(t, func() (err error) {
			for range 100 {
				status, answer := site.Request(http.MethodGet, "/v1/tenants", key(), "")
				err = harness.Unless(status == http.StatusTooManyRequests && strings.Contains(answer, words),
					"%d %s", status, answer)
				if err == nil {
					break
				}
			}
			return err
		})
	}
	flood("1 requests a second", func() string { return flooder.APIKey })
	flood("1 requests a second", func() string { return secondKey })
	flood("unknown keys", secret.NewAPIKey)
	for _, key := range []string{other.APIKey, site.Key} {
		if status, answer := site.Request(http.MethodGet, "/v1/tenants", key, ""); status != http.StatusOK {
			t.Errorf("got %d %s", status, answer)
		}
	}
	harness.Must(flooder.API.Tenant(t.Context(), flooder.Name))(t) // the client waits its turn
}
