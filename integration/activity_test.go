package integration

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const webhookToken = "planted-webhook-token"

// receiver is a tenant's webhook endpoint. It checks signatures as the Standard Webhooks specification says.
type receiver struct {
	tenants.Webhook
	tb     testing.TB
	status atomic.Int64

	mu       sync.Mutex
	tries    map[string]int
	accepted map[string]tenants.Activity
}

// listen adds a webhook whose endpoint answers with status.
func (t *tenant) listen(status int, kinds ...tenants.Kind) *receiver {
	t.tb.Helper()
	r := &receiver{tb: t.tb, tries: map[string]int{}, accepted: map[string]tenants.Activity{}}
	r.status.Store(int64(status))
	server := httptest.NewServer(r)
	t.tb.Cleanup(server.Close)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Webhook = must(t.api.CreateWebhook(t.tb.Context(), t.Name, tenants.WebhookRequest{URL: server.URL + "/" + webhookToken, Kinds: kinds}))(t.tb)
	t.site.secrets = append(t.site.secrets, webhookToken, strings.TrimPrefix(r.Secret, "whsec_"))
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(request.Body)
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Secret, "whsec_"))
	id, mac := request.Header.Get("webhook-id"), hmac.New(sha256.New, key)
	fmt.Fprint(mac, id, ".", request.Header.Get("webhook-timestamp"), ".", string(body))
	var payload struct {
		Type tenants.Kind
		Data tenants.Activity
	}
	if json.Unmarshal(body, &payload) != nil || payload.Type != payload.Data.Kind || request.URL.Path != "/"+webhookToken ||
		request.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		r.tb.Errorf("a bad request to %s: %v %s", request.URL, request.Header, body)
	}
	status := int(r.status.Load())
	if r.tries[id]++; status == http.StatusOK {
		r.accepted[id] = payload.Data
	}
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(status)
}

// await waits until alerts of exactly these kinds, in alphabetical order, have been accepted.
func (r *receiver) await(kinds ...tenants.Kind) {
	r.tb.Helper()
	eventually(r.tb, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		var got []tenants.Kind
		for _, alert := range r.accepted {
			got = append(got, alert.Kind)
		}
		slices.Sort(got)
		return unless(slices.Equal(got, kinds), "the webhook has %q, want %q", got, kinds)
	})
}

func (t *tenant) awaitWebhookError(words string) {
	t.tb.Helper()
	eventually(t.tb, func() error {
		hook := must(t.api.Webhooks(t.tb.Context(), t.Name))(t.tb)[0]
		return unless(strings.Contains(hook.LastError, words), "the webhook is %+v", hook)
	})
}

func TestBlockedConnectorIsToldOnceThroughFailuresAndWithoutItsRow(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{MaxRecordBytes: new(4 * tenants.KiB)}, `CREATE TABLE t (id text PRIMARY KEY, v text)`)
	all, gaps := p.tenant.listen(http.StatusServiceUnavailable), p.tenant.listen(http.StatusOK, tenants.ConnectorGap)
	stranger := p.site.onboard("-eu", tenants.Overrides{}).listen(http.StatusOK)
	const key = "planted-row-key"
	p.site.secrets = append(p.site.secrets, key)
	p.source.exec(`INSERT INTO t VALUES ('` + key + `', repeat('x', 5000))`)
	p.await(connectors.Blocked, key)
	p.site.run(catchUp, catchUp)
	p.tenant.awaitWebhookError("status 503")

	// Temporal, not the server, remembers the retry.
	p.site.server.kill()
	all.status.Store(http.StatusOK)
	p.site.startServer()
	all.await(tenants.ConnectorBlocked)
	p.tenant.setLimits(tenants.Overrides{MaxRecordBytes: new(tenants.MiB)})
	p.await(connectors.Streaming)
	p.site.run(catchUp)
	all.await(tenants.ConnectorBlocked, tenants.ConnectorRecovered)
	gaps.await()
	stranger.await()

	// The test has read the status as the operator.
	if seen := p.tenant.told(tenants.RowDataSeen); len(seen) != 1 || seen[0].Actor != "operator/root" {
		t.Errorf("the operator's look was told as %+v", seen)
	}
	if activity := fmt.Sprint(collect(t, p.tenant.api.Activity(t.Context(), p.tenant.Name))); strings.Contains(activity, key) || !strings.Contains(activity, "maxRecordBytes") {
		t.Errorf("the activity is %s", activity)
	}
}

func TestSourcesAndWebhooksReachOnlyTheNetworksOfTheirOwnTenant(t *testing.T) {
	t.Parallel()
	site, source := newSite(t, "HEADGATE_ALLOW_NETWORKS="), newSource(t, simpleTable)
	site.startWorker()
	granted, other := site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	granted.change(tenants.Change{Networks: &[]string{"127.0.0.1/32"}})
	c := granted.connect(specFor(source.url, "t"))
	c.await(connectors.Streaming)
	other.requireRefused(specFor(source.url, "t"), "connection")

	for _, hook := range []struct {
		owner   *tenant
		status  int
		failure string
		tries   int
	}{
		{granted, http.StatusOK, "", 1},
		{granted, http.StatusTemporaryRedirect, "status 307", 1},
		{other, http.StatusOK, "not at a public address", 0},
	} {
		r := hook.owner.listen(hook.status)
		tested := must(hook.owner.api.TestWebhook(t.Context(), hook.owner.Name, r.ID))(t)
		r.mu.Lock()
		if len(r.tries) != hook.tries || !strings.Contains(tested.LastError, hook.failure) || (tested.LastError == "") != (hook.failure == "") {
			t.Errorf("%d tries and %+v, want %+v", len(r.tries), tested, hook)
		}
		r.mu.Unlock()
	}

	granted.change(tenants.Change{Networks: &[]string{}})
	c.await(connectors.Blocked, "not at a public address")
}

func TestUnreadRecordsAboutToExpireAreToldOnce(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	hooks, topic := p.tenant.listen(http.StatusOK), p.topic("t")
	// Only the broker's administrator can write records that are six days old.
	producer := kafkaClient(t, "admin", stack.Kafka.Password, kgo.DefaultProduceTopic(topic))
	for range 5 {
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Timestamp: time.Now().AddDate(0, 0, -6)}).FirstErr())
	}
	p.deliver(1)
	commit := func(offset int64) {
		check(t, kadm.NewClient(p.tenant.kafkaClient()).CommitAllOffsets(t.Context(), p.tenant.Kafka.GroupPrefix+"app", kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
	}
	commit(5) // behind, but only by a young record
	p.site.run(meter)
	p.tenant.requireTold(tenants.RecordsExpiring)
	commit(2)
	p.site.run(meter, meter)
	p.tenant.requireTold(tenants.RecordsExpiring, `.app" has yet to read records of `+topic)
	hooks.await(tenants.RecordsExpiring)
}

func TestActivitySaysWhoDidWhatAndIsPagedAndExpires(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	ctx, name := t.Context(), p.tenant.Name
	deploy := client.New(p.site.url, must(p.tenant.api.IssueKey(ctx, name, tenants.KeyRequest{Name: "deploy"}))(t).Key)
	onCall := client.New(p.site.url, must(p.site.operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "on-call"}))(t).Key)
	must(deploy.Pause(ctx, name, p.name))(t)
	must(deploy.Pause(ctx, name, p.name))(t)
	must(onCall.SetLimits(ctx, name, tenants.Overrides{MaxConnectors: new(3)}))(t)

	paged := func() (story []string) {
		for after := ""; story == nil || after != ""; {
			var page client.Page[tenants.Activity]
			_, answer := p.site.request(http.MethodGet, "/v1/tenants/"+name+"/activity?limit=2&after="+after, p.tenant.APIKey, "")
			check(t, json.Unmarshal([]byte(answer), &page))
			for _, entry := range page.Items {
				story = append(story, fmt.Sprint(entry.Actor, " ", entry.Kind))
			}
			after = page.Next
		}
		return story
	}
	story := []string{
		"operator/on-call limits.changed", "tenant/deploy connector.paused", "tenant/default key.changed", "headgate copy.changed",
		"tenant/default connector.created", "operator/root tenant.created",
	}
	awaitExactly(t, paged, story...)
	p.tenant.requireTold(tenants.LimitsChanged, "Set maxConnectors to 3.")
	if all := collect(t, onCall.Activity(ctx, client.Operator)); len(all) != len(story)+1 {
		t.Errorf("the operator sees %+v", all)
	}

	p.site.control.exec(`UPDATE activity SET at = at - CASE kind WHEN 'tenant.created' THEN interval '91 days' ELSE '89 days' END`)
	p.site.run(catchUp)
	awaitExactly(t, paged, story[:5]...)
}

func TestHugeTenantStaysOutOfHistoriesAndIsDeletedInBatches(t *testing.T) {
	t.Parallel()
	const tables = `DO $$ BEGIN FOR n IN %d..%d LOOP EXECUTE format('CREATE TABLE %s.planted_%%s (id int PRIMARY KEY)', n); END LOOP; END $$`
	p := newPipeline(t, fmt.Sprintf(tables, 1, 100, "public")+`; CREATE SCHEMA many`)
	neighbour := p.site.addNeighbour()

	var names []string
	for n := range 50_000 {
		names = append(names, fmt.Sprint("t", n))
	}
	_, err := p.tenant.api.CheckConnector(t.Context(), p.tenant.Name, specFor(p.source.url, names...))
	requireProblem(t, err, http.StatusUnprocessableEntity, "tables: list 1 to 2000")
	p.source.exec(fmt.Sprintf(tables, 1, 700, "many"), fmt.Sprintf(tables, 701, 1400, "many"), fmt.Sprintf(tables, 1401, 2001, "many"))
	requireFailed(t, p.tenant.check(specFor(p.source.url, "many.*")), "tables")

	history := strings.Join(p.site.history("Connector/"+strings.TrimPrefix(p.slot, "headgate_"), ""), "")
	if !strings.Contains(history, "MakeTopics") || strings.Contains(history, "planted_") {
		t.Errorf("the history is %.2000s", history)
	}

	p.site.control.exec(`
		INSERT INTO activity (tenant_id, tenant_name, connector_name, kind, actor, message)
		SELECT id, name, '', 'slot.warning', 'headgate', '' FROM tenants, generate_series(1, 1000000) WHERE name = '`+p.tenant.Name+`'`, `
		CREATE TABLE batches (size bigint); GRANT INSERT ON batches TO PUBLIC;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO batches SELECT count(*) FROM gone; RETURN NULL; END $$;
		CREATE TRIGGER note AFTER DELETE ON activity REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`)
	p.tenant.delete()
	p.site.control.await(`SELECT count(*) > 0 FROM batches`)
	neighbour.pause()
	p.tenant.awaitGone()
	if got := query[string](p.site.control, `SELECT max(size) || ' ' || (sum(size) > 1e6) FROM batches`); got != "5000 true" {
		t.Errorf("the largest batch, and whether all rows went: %s", got)
	}
	neighbour.tenant.requireTold(tenants.ConnectorPaused, "Paused")
}
