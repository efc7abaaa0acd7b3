package controlplane

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func awaitWebhookError(t *harness.Tenant, words string) {
	t.TB.Helper()
	harness.Eventually(t.TB, func() error {
		hook := harness.Must(t.API.Webhooks(t.TB.Context(), t.Name))(t.TB)[0]
		return harness.Unless(strings.Contains(hook.LastError, words), "the webhook is %+v", hook)
	})
}

func TestBlockedConnectorIsToldOnceThroughFailuresAndWithoutItsRow(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{MaxRecordBytes: new(4 * tenants.KiB)},
		`CREATE TABLE t (id text PRIMARY KEY, v text)`)
	all := p.Tenant.AddWebhook(http.StatusServiceUnavailable)
	gaps := p.Tenant.AddWebhook(http.StatusOK, tenants.ConnectorGap)
	stranger := p.Site.Onboard("-eu", tenants.Overrides{}).AddWebhook(http.StatusOK)
	const key = "planted-row-key"
	p.Site.Secrets = append(p.Site.Secrets, key)
	p.Source.Exec(`INSERT INTO t VALUES ('` + key + `', repeat('x', 5000))`)
	p.Await(connectors.Blocked, key)
	p.Site.RunWorkflows(harness.CatchUpSchedule, harness.CatchUpSchedule)
	awaitWebhookError(p.Tenant, "status 503")

	// Temporal, not the server, remembers the retry.
	p.Site.Server.Kill()
	all.Status.Store(http.StatusOK)
	p.Site.StartServer()
	all.Await(tenants.ConnectorBlocked)
	p.Tenant.SetLimits(tenants.Overrides{MaxRecordBytes: new(tenants.MiB)})
	p.Await(connectors.Streaming)
	p.Site.RunWorkflows(harness.CatchUpSchedule)
	all.Await(tenants.ConnectorBlocked, tenants.ConnectorRecovered)
	gaps.Await()
	stranger.Await()

	// The test has read the status as the operator.
	if seen := p.Tenant.Activity(tenants.RowDataSeen); len(seen) != 1 || seen[0].Actor != "operator/root" {
		t.Errorf("the operator's look was told as %+v", seen)
	}
	activity := fmt.Sprint(harness.Collect(t, p.Tenant.API.Activity(t.Context(), p.Tenant.Name)))
	if strings.Contains(activity, key) || !strings.Contains(activity, "maxRecordBytes") {
		t.Errorf("the activity is %s", activity)
	}
}

func TestSourcesAndWebhooksReachOnlyTheNetworksOfTheirOwnTenant(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, "HEADGATE_ALLOW_NETWORKS=")
	source := harness.NewSource(t, harness.SimpleTable)
	site.StartWorker()
	granted := site.NewTenant()
	other := site.Onboard("-eu", tenants.Overrides{})
	granted.Change(tenants.Change{Networks: &[]string{"127.0.0.1/32"}})
	c := granted.CreateConnector(harness.SpecFor(source.URL, "t"))
	c.Await(connectors.Streaming)
	other.RequireRefused(harness.SpecFor(source.URL, "t"), "connection")

	for _, hook := range []struct {
		owner   *harness.Tenant
		status  int
		failure string
		tries   int
	}{
		{granted, http.StatusOK, "", 1},
		{granted, http.StatusTemporaryRedirect, "status 307", 1},
		{other, http.StatusOK, "not at a public address", 0},
	} {
		r := hook.owner.AddWebhook(hook.status)
		tested := harness.Must(hook.owner.API.TestWebhook(t.Context(), hook.owner.Name, r.ID))(t)
		if r.AlertsTried() != hook.tries || !strings.Contains(tested.LastError, hook.failure) ||
			(tested.LastError == "") != (hook.failure == "") {
			t.Errorf("%d tries and %+v, want %+v", r.AlertsTried(), tested, hook)
		}
	}

	granted.Change(tenants.Change{Networks: &[]string{}})
	c.Await(connectors.Blocked, "not at a public address")
}

func TestUnreadRecordsAboutToExpireAreToldOnce(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	hooks := p.Tenant.AddWebhook(http.StatusOK)
	topic := p.Topic("t")
	// Only the broker's administrator can write records that are six days old.
	producer := harness.KafkaClient(t, "admin", harness.Stack(t).Kafka.Password, kgo.DefaultProduceTopic(topic))
	for range 5 {
		harness.Check(t, producer.ProduceSync(t.Context(), &kgo.Record{Timestamp: time.Now().AddDate(0, 0, -6)}).FirstErr())
	}
	p.Deliver(1)
	commit := func(offset int64) {
		harness.Check(t, kadm.NewClient(p.Tenant.KafkaClient()).CommitAllOffsets(t.Context(),
			p.Tenant.Kafka.GroupPrefix+"app", kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
	}
	commit(5) // behind, but only by a young record
	p.Site.RunWorkflows(harness.MeterSchedule)
	p.Tenant.RequireActivity(tenants.RecordsExpiring)
	commit(2)
	p.Site.RunWorkflows(harness.MeterSchedule, harness.MeterSchedule)
	p.Tenant.RequireActivity(tenants.RecordsExpiring, `.app" has yet to read records of `+topic)
	hooks.Await(tenants.RecordsExpiring)
}

func TestActivitySaysWhoDidWhatAndIsPagedAndExpires(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	ctx, name := t.Context(), p.Tenant.Name
	deploy := client.New(p.Site.URL,
		harness.Must(p.Tenant.API.IssueKey(ctx, name, tenants.KeyRequest{Name: "deploy"}))(t).Key)
	onCall := client.New(p.Site.URL,
		harness.Must(p.Site.Operator.IssueKey(ctx, client.Operator, tenants.KeyRequest{Name: "on-call"}))(t).Key)
	harness.Must(deploy.Pause(ctx, name, p.Name))(t)
	harness.Must(deploy.Pause(ctx, name, p.Name))(t)
	harness.Must(onCall.SetLimits(ctx, name, tenants.Overrides{MaxConnectors: new(3)}))(t)

	paged := func() (summary []string) {
		for after := ""; summary == nil || after != ""; {
			var page client.Page[tenants.Activity]
			_, answer := p.Site.Request(http.MethodGet, "/v1/tenants/"+name+"/activity?limit=2&after="+after, p.Tenant.APIKey,
				"")
			harness.Check(t, json.Unmarshal([]byte(answer), &page))
			for _, entry := range page.Items {
				summary = append(summary, fmt.Sprint(entry.Actor, " ", entry.Kind))
			}
			after = page.Next
		}
		return summary
	}
	summary := []string{
		"operator/on-call limits.changed", "tenant/deploy connector.paused", "tenant/default key.changed",
		"headgate copy.changed",
		"tenant/default connector.created", "operator/root tenant.created",
	}
	harness.AwaitExactly(t, paged, summary...)
	p.Tenant.RequireActivity(tenants.LimitsChanged, "Set maxConnectors to 3.")
	if all := harness.Collect(t, onCall.Activity(ctx, client.Operator)); len(all) != len(summary)+1 {
		t.Errorf("the operator sees %+v", all)
	}

	p.Site.Control.Exec(`UPDATE activity SET at = at - CASE kind WHEN 'tenant.created' THEN interval '91 days'
		ELSE '89 days' END`)
	p.Site.RunWorkflows(harness.CatchUpSchedule)
	harness.AwaitExactly(t, paged, summary[:5]...)
}

func TestHugeTenantStaysOutOfHistoriesAndIsDeletedInBatches(t *testing.T) {
	t.Parallel()
	const tables = `DO $$ BEGIN FOR n IN %d..%d LOOP EXECUTE format('CREATE TABLE %s.planted_%%s (id int PRIMARY KEY)', n);
		END LOOP; END $$`
	p := harness.NewPipeline(t, fmt.Sprintf(tables, 1, 100, "public")+`; CREATE SCHEMA many`)
	neighbour := addNeighbour(p.Site)

	var names []string
	for n := range 50_000 {
		names = append(names, fmt.Sprint("t", n))
	}
	_, err := p.Tenant.API.CheckConnector(t.Context(), p.Tenant.Name, harness.SpecFor(p.Source.URL, names...))
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "tables: list 1 to 2000")
	p.Source.Exec(fmt.Sprintf(tables, 1, 700, "many"), fmt.Sprintf(tables, 701, 1400, "many"),
		fmt.Sprintf(tables, 1401, 2001, "many"))
	harness.RequireFailed(t, p.Tenant.Preflight(harness.SpecFor(p.Source.URL, "many.*")), "tables")

	history := strings.Join(historyOf(p.Site, "Connector/"+strings.TrimPrefix(p.Slot, "headgate_"), ""), "")
	if !strings.Contains(history, "MakeTopics") || strings.Contains(history, "planted_") {
		t.Errorf("the history is %.2000s", history)
	}

	p.Site.Control.Exec(`
		INSERT INTO activity (tenant_id, tenant_name, connector_name, kind, actor, message)
		SELECT id, name, '', 'slot.warning', 'headgate', '' FROM tenants, generate_series(1, 1000000) WHERE name = '`+
		p.Tenant.Name+`'`, `
		CREATE TABLE batches (size bigint); GRANT INSERT ON batches TO PUBLIC;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO batches SELECT count(*) FROM gone;
		RETURN NULL; END $$;
		CREATE TRIGGER note AFTER DELETE ON activity REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`)
	deleteTenant(p.Tenant)
	p.Site.Control.Await(`SELECT count(*) > 0 FROM batches`)
	neighbour.Pause()
	awaitTenantGone(p.Tenant)
	got := harness.Query[string](p.Site.Control, `SELECT max(size) || ' ' || (sum(size) > 1e6) FROM batches`)
	if got != "5000 true" {
		t.Errorf("the largest batch, and whether all rows went: %s", got)
	}
	neighbour.Tenant.RequireActivity(tenants.ConnectorPaused, "Paused")
}
