package integration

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
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// operation is one of the OpenAPI document's, aimed at things that exist.
type operation struct {
	id, method, path string
	// ofTenant says that the path names a tenant.
	ofTenant bool
}

// operations come from the OpenAPI document, so that a new one cannot be forgotten.
func (t *tenant) operations(hook string) (all []operation) {
	ctx, operator := t.tb.Context(), t.site.operator
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	_, answer := t.site.request(http.MethodGet, "/openapi.json", "", "")
	check(t.tb, json.Unmarshal([]byte(answer), &document))
	names := strings.NewReplacer(
		"{tenant}", t.Name, "{connector}", "shop", "verifications/{id}", "verifications/"+must(operator.Verifications(ctx, t.Name, "shop"))(t.tb)[0].ID, "{plan}", tenants.DefaultPlan, "{topic}", t.Name+".shop.public.t", "webhooks/{id}", "webhooks/"+hook,
		"/v1/keys/{id}", "/v1/keys/"+must(operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "spare"}))(t.tb).ID,
		"keys/{id}", "keys/"+must(operator.Keys(ctx, t.Name))(t.tb)[0].ID,
		"credentials/{id}", "credentials/"+must(operator.Credentials(ctx, t.Name))(t.tb)[0].ID,
	)
	for template, operations := range document.Paths {
		for method, o := range operations {
			all = append(all, operation{o.OperationID, strings.ToUpper(method), names.Replace(template), strings.Contains(template, "{tenant}")})
			if path := all[len(all)-1].path; strings.Contains(path, "{") {
				t.tb.Fatalf("nothing stands for the parameter in %s", path)
			}
		}
	}
	if len(all) < 40 {
		t.tb.Fatalf("only %d operations", len(all))
	}
	return all
}

func TestEveryOperationNeedsTheRightKey(t *testing.T) {
	t.Parallel()
	site, source := newSite(t, "HEADGATE_API_RATE=1000"), newSource(t, simpleTable)
	owner, stranger := site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	owner.connect(specFor(source.url, "t"))
	must(owner.api.Verify(t.Context(), owner.Name, "shop", connectors.VerificationRequest{}))(t)
	operations := owner.operations(owner.listen(http.StatusOK).ID)
	viewer, strangersViewer, auditor := site.readOnlyKey(owner.Name), site.readOnlyKey(stranger.Name), site.readOnlyKey(client.Operator)
	// These have a tenant in their path and are the operator's nonetheless. So is all that has none, but for the list of tenants and whoAmI.
	operatorOnly := []string{"changeTenant", "deleteTenant", "setLimits"}
	spec := string(must(json.Marshal(specFor(source.url, "t")))(t))
	bodies := map[string]string{
		"createTenant": `{"name": "x"}`, "changeTenant": `{"plan": "default"}`, "setLimits": `{"maxConnectors": 99}`,
		"createPlan": `{"name": "x"}`, "putPlan": `{"limits": {}}`, "issueOperatorKey": `{"name": "x"}`,
		"changeConnector": spec, "checkChange": spec, "signalConnector": `{"type": "log"}`,
	}
	entries := len(collect(t, site.operator.Activity(t.Context(), client.Operator)))

	for _, o := range operations {
		expect := func(who, key string, want int) {
			var status int
			var answer string
			eventually(t, func() error {
				status, answer = site.request(o.method, o.path, key, bodies[o.id])
				return unless(status != http.StatusTooManyRequests, "%s", answer)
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
		if own := strings.Replace(o.path, "/"+owner.Name+"/", "/"+stranger.Name+"/", 1); strings.Count(own, "/") > 4 && !strings.Contains(own, "/usage") && o.id != "checkConnector" {
			o.path = own
			expect("another tenant's id", stranger.APIKey, http.StatusNotFound)
		}
	}
	if after := collect(t, site.operator.Activity(t.Context(), client.Operator)); len(after) != entries {
		t.Errorf("something was changed: %+v", after[0])
	}
	if seen := collect(t, stranger.api.Tenants(t.Context())); len(seen) != 1 || seen[0].Name != stranger.Name {
		t.Errorf("a tenant's list is %+v", seen)
	}
}

// The logs of every test are searched too, when its processes end.
func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{MaxWALBytes: new(tenants.MiB)}, simpleTable)
	ctx, site, name := t.Context(), p.site, p.tenant.Name
	hook := p.tenant.listen(http.StatusInternalServerError)
	key := must(p.tenant.api.IssueKey(ctx, name, tenants.KeyRequest{Name: "ci"}))(t)
	login := must(p.tenant.api.IssueCredential(ctx, name, tenants.CredentialRequest{Name: "warehouse"}))(t)
	site.secrets = append(site.secrets, key.Key, login.Kafka.Password,
		must(p.tenant.api.RotateKey(ctx, name, key.ID, tenants.Rotation{}))(t).Key,
		must(p.tenant.api.RotateCredential(ctx, name, login.ID, tenants.Rotation{}))(t).Kafka.Password,
		must(site.operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "ci"}))(t).Key, site.encryptionKey)
	p.requireVerified()
	p.pause()
	p.source.writeWAL(1)
	site.run(sweep, meter, drift)
	p.tenant.awaitWebhookError("500")
	p.source.admin.exec(`ALTER ROLE app PASSWORD 'changed'`)
	site.run(sweep)
	p.delete()
	p.await(connectors.Deleting, "password")

	places := map[string]string{"the control database": query[string](site.control, `
		SELECT string_agg(query_to_xml(format('TABLE %I', tablename), true, false, '')::text, '') || (SELECT string_agg(encode(raw, 'escape'), '') FROM (
			SELECT source FROM connectors UNION SELECT password FROM kafka_users UNION SELECT hash FROM api_keys UNION SELECT target FROM webhooks) bytes(raw))
		FROM pg_tables WHERE schemaname = 'public'`)}
	for _, o := range p.tenant.operations(hook.ID) {
		if o.method == http.MethodGet && o.id != "followEvents" { // which never ends
			_, places[o.id] = site.request(o.method, o.path, site.key, "")
		}
	}
	temporal := dialTemporal(t)
	defer temporal.Close()
	eventually(t, func() error {
		for _, run := range must(temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + site.id + "'"}))(t).GetExecutions() {
			id := run.GetExecution()
			places["the histories"] += strings.Join(site.history(id.GetWorkflowId(), id.GetRunId()), "") +
				must(temporal.DescribeWorkflow(ctx, id.GetWorkflowId(), id.GetRunId()))(t).RawResponse.String()
		}
		return unless(containsAll(places["the histories"], "GrantAccess", "MakeSlot", "DropSlot", "SweepSlots", "FindDrift", "see the webhook"), "some histories are not listed yet")
	})
	for place, text := range places {
		for _, secret := range site.secrets {
			if text == "" || strings.Contains(text, secret) {
				t.Errorf("%s is empty or holds the secret %s", place, secret)
			}
		}
	}
}

func TestKeysAreRotatedWithoutAGapAndRevokedAtOnce(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, name := t.Context(), site.newTenant().Name
	works := func(key tenants.Key) bool {
		_, err := client.New(site.url, key.Key).Tenant(ctx, name)
		return err == nil
	}
	for _, owner := range []string{name, client.Operator} {
		first := must(site.operator.IssueKey(ctx, owner, tenants.KeyRequest{Name: "ci", ReadOnly: true}))(t)
		second := must(site.operator.RotateKey(ctx, owner, first.ID, tenants.Rotation{}))(t)
		if !works(first) || !works(second) || !second.ReadOnly || second.Name != "ci" {
			t.Fatalf("%+v was rotated to %+v", first, second)
		}
		listed := must(site.operator.Keys(ctx, owner))(t)
		if old := listed[len(listed)-2]; old.Key != "" || old.LastUsedAt == nil || time.Until(*old.ExpiresAt).Round(time.Hour) != 24*time.Hour {
			t.Errorf("the old key is %+v", old)
		}

		third := must(site.operator.RotateKey(ctx, owner, second.ID, tenants.Rotation{Grace: new(tenants.Duration(time.Second))}))(t)
		eventually(t, func() error { return unless(!works(second), "the grace never ends") })
		if must(site.operator.RevokeKey(ctx, owner, first.ID))(t); works(first) || !works(third) {
			t.Error("the wrong key was revoked")
		}
	}
}

func TestKafkaCredentialsAreRotatedWithoutAGapAndShareTheQuota(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	ctx, name := t.Context(), p.tenant.Name
	old, first := p.tenant.kafkaClient(kgo.ConsumeTopics(p.topic("t"))), must(p.tenant.api.Credentials(ctx, name))(t)[0]
	poll(t, old)
	second := must(p.tenant.api.RotateCredential(ctx, name, first.ID, tenants.Rotation{}))(t)
	p.tenant.awaitSettled()
	awaitExactly(t, p.tenant.accessInKafka, "acl", "consumer_byte_rate=26214400", "producer_byte_rate=20971520", "user")
	p.deliver(2)
	poll(t, old)
	p.tenant.Kafka = second.Kafka
	requireStory(t, p.records("t"), "r1 c2")

	p.site.control.exec(`UPDATE kafka_users SET expires_at = now() WHERE expires_at IS NOT NULL`)
	p.site.run(catchUp)
	if err := old.PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("the old login, after its grace: %v", err)
	}
	awaitExactly(t, p.tenant.accessInKafka, "acl", "consumer_byte_rate=52428800", "producer_byte_rate=20971520", "user")
	if shown := must(p.tenant.api.Tenant(ctx, name))(t).Kafka; shown.Username != second.Kafka.Username || !strings.Contains(shown.Clients.Librdkafka, "password=PASSWORD") {
		t.Errorf("the tenant's settings are %+v", shown)
	}

	p.tenant.requireJavaReads(p.topic("t"), second.Kafka.Clients.Java)
	must(p.tenant.api.RevokeCredential(ctx, name, second.ID))(t)
	awaitExactly(t, p.tenant.accessInKafka, "acl", "producer_byte_rate=20971520", "user")
}

// requireJavaReads runs Kafka's own console consumer with nothing but the settings that the API gave.
func (t *tenant) requireJavaReads(topic, settings string) {
	t.tb.Helper()
	cmd := exec.CommandContext(t.tb.Context(), programs.Java, "-XX:TieredStopAtLevel=1", "-cp", programs.KafkaLibs+"/*", "org.apache.kafka.tools.consumer.ConsoleConsumer",
		"--bootstrap-server", t.Kafka.Brokers[0], "--command-config", "/dev/stdin", "--topic", topic, "--partition=0", "--offset=earliest", "--max-messages=1", "--timeout-ms=60000")
	cmd.Stdin = strings.NewReader(settings)
	if out, err := cmd.CombinedOutput(); err != nil || !containsAll(string(out), `"op":"r"`, "isolation.level = read_committed") {
		t.tb.Errorf("%v: %s", err, out)
	}
}

func TestEncryptionKeyIsRotatedUnderARunningStream(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	site, hook, fresh := p.site, p.tenant.listen(http.StatusOK), secret.NewEncryptionKey()
	restartWith := func(keys string) {
		site.env = append(site.env, "HEADGATE_ENCRYPTION_KEYS="+keys)
		site.server.stop()
		site.startServer()
		p.restartWorker(func() {})
	}
	requireOneLine(t, t.TempDir(), append(slices.Clone(site.env), "HEADGATE_ENCRYPTION_KEYS="+fresh), []string{"rekey"}, "add that key again")

	restartWith(fresh + "," + site.encryptionKey)
	for _, count := range []int{4, 0} {
		site.start("rekey").awaitLog(t, fmt.Sprintf("Secrets encrypted anew: %d.", count))
	}
	p.deliver(1)
	restartWith(fresh)
	p.deliver(2)
	p.tenant.setLimits(tenants.Overrides{MaxConnectors: new(2)})
	must(p.tenant.api.TestWebhook(t.Context(), p.tenant.Name, hook.ID))(t)
	hook.await(tenants.WebhookTest)
	requireStory(t, p.records("t"), "c1 c2")
}

func TestOneTenantsFloodIsRefusedAndOthersAreServed(t *testing.T) {
	t.Parallel()
	site := newSite(t, "HEADGATE_API_RATE=1")
	flooder, other := site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	secondKey := must(site.operator.IssueKey(t.Context(), flooder.Name, tenants.KeyRequest{Name: "second"}))(t).Key
	flood := func(words string, key func() string) {
		eventually(t, func() (err error) {
			for range 100 {
				status, answer := site.request(http.MethodGet, "/v1/tenants", key(), "")
				if err = unless(status == http.StatusTooManyRequests && strings.Contains(answer, words), "%d %s", status, answer); err == nil {
					break
				}
			}
			return err
		})
	}
	flood("1 requests a second", func() string { return flooder.APIKey })
	flood("1 requests a second", func() string { return secondKey })
	flood("unknown keys", secret.NewAPIKey)
	for _, key := range []string{other.APIKey, site.key} {
		if status, answer := site.request(http.MethodGet, "/v1/tenants", key, ""); status != http.StatusOK {
			t.Errorf("got %d %s", status, answer)
		}
	}
	must(flooder.api.Tenant(t.Context(), flooder.Name))(t) // the client waits its turn
}
