package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestPlansAndOverridesDecideTheLimits(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx, operator := t.Context(), site.Operator
	gold := tenants.Plan{
		Name: "gold", Limits: tenants.Overrides{ReadBytesPerSecond: new(5 * tenants.MiB), MaxConnectors: new(50)},
	}
	harness.Must(operator.PutPlan(ctx, gold))(t)
	tenant := site.Onboard("", tenants.Overrides{MaxConnectors: new(7)})
	requireLimits := func(connectors int, readRate tenants.Size) {
		t.Helper()
		got := harness.Must(tenant.API.Tenant(ctx, tenant.Name))(t).Limits
		if got.MaxConnectors != connectors || got.ReadBytesPerSecond != readRate {
			t.Fatalf("the limits are %+v", got)
		}
		awaitAccess(tenant, "acl", fmt.Sprintf("consumer_byte_rate=%d", readRate), "producer_byte_rate=20971520", "user")
	}
	requireLimits(7, 50*tenants.MiB)
	tenant.Change(tenants.Change{Plan: "gold"})
	requireLimits(7, 5*tenants.MiB)
	gold.Limits.ReadBytesPerSecond = new(6 * tenants.MiB)
	harness.Must(operator.PutPlan(ctx, gold))(t)
	requireLimits(7, 6*tenants.MiB)

	_, err := tenant.API.SetLimits(ctx, tenant.Name, tenants.Overrides{}, "maxConnectors")
	harness.RequireProblem(t, err, http.StatusForbidden, "only whenFull and retention")
	own := harness.Must(tenant.API.SetLimits(ctx, tenant.Name,
		tenants.Overrides{WhenFull: new(tenants.Reclaim), Retention: new(tenants.Day)}))(t)
	if own.WhenFull != tenants.Reclaim {
		t.Errorf("the limits are %+v", own)
	}
	harness.Must(operator.SetLimits(ctx, tenant.Name, tenants.Overrides{}, "maxConnectors"))(t)
	requireLimits(50, 6*tenants.MiB)

	_, err = operator.DeletePlan(ctx, "gold")
	harness.RequireProblem(t, err, http.StatusConflict, "Move them")
	harness.Must(operator.PutPlan(ctx, tenants.Plan{
		Name: tenants.DefaultPlan, Limits: tenants.Overrides{MaxConnectors: new(2)},
	}))(t)
	tenant.Change(tenants.Change{Plan: tenants.DefaultPlan})
	requireLimits(2, 50*tenants.MiB)
	harness.Must(operator.DeletePlan(ctx, "gold"))(t)
	if plans := harness.Collect(t, operator.Plans(ctx)); len(plans) != 1 {
		t.Errorf("the plans are %+v", plans)
	}
}

func TestSuspendedTenantNeitherWritesNorReadsAndLosesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	ctx := t.Context()
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name = "resting"
	resting := p.Tenant.CreateConnector(spec)
	reader := p.Tenant.KafkaClient(kgo.ConsumeTopics(p.Topic("t")))
	harness.Poll(t, reader)

	// However busy the tenant keeps its workflow, the suspension gets through.
	spare := harness.Must(p.Tenant.API.IssueCredential(ctx, p.Tenant.Name, tenants.CredentialRequest{Name: "spare"}))(t)
	pestering, stop := context.WithCancel(ctx)
	var pest sync.WaitGroup
	pest.Go(func() {
		for pestering.Err() == nil {
			_, _ = p.Tenant.API.RevokeCredential(pestering, p.Tenant.Name, spare.ID)
		}
	})
	harness.Must(p.Site.Operator.ChangeTenant(ctx, p.Tenant.Name, tenants.Change{State: tenants.Suspended}))(t)
	p.Await(connectors.Throttled, "suspended")
	if err := reader.PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a reader that was connected: %v", err)
	}
	stop()
	pest.Wait()
	p.Tenant.AwaitSettled()
	if state := harness.Must(p.Tenant.API.Tenant(ctx, p.Tenant.Name))(t).State; state != tenants.Suspended {
		t.Errorf("the tenant is %s", state)
	}
	resting.Pause()
	_, err := p.Tenant.API.Resume(ctx, p.Tenant.Name, resting.Name)
	harness.RequireProblem(t, err, http.StatusForbidden, "suspended")
	p.Source.Exec(`INSERT INTO t VALUES (2)`)
	p.Site.RunWorkflows(harness.DriftSchedule)
	p.Tenant.RequireActivity(tenants.DriftFound)
	p.Source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_replication`)

	p.Tenant.Change(tenants.Change{State: tenants.Active})
	harness.RequireChanges(t, p.SettledRecords("t"), "r1 c2")
	resting.Await(connectors.Paused)
}

func TestUsageIsExactThroughCrashesAndOutlivesItsTenant(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 100)`)
	ctx, name := t.Context(), p.Tenant.Name
	p.Source.Exec(`DELETE FROM t WHERE id <= 10`)
	p.Site.Control.Await(`SELECT events_written = 120 FROM connector_details`)
	p.Site.Control.Exec(`UPDATE hourly_usage SET hour = hour - interval '2 days'`)

	// This worker's last commits are never reported.
	restore := cutControlPlane(p.Site)
	writeNoise(p.Source.Database, "t", 101, 300)
	p.Source.AwaitConfirmed(p.Slot)
	p.Worker.Kill()
	restore()
	var read tenants.Written
	p.Tenant.Scan(p.Topic("t"), func(r *kgo.Record) {
		read = read.Plus(tenants.Written{
			Bytes: int64(len(r.Key) + len(r.Value) + len(r.Headers[0].Key) + len(r.Headers[0].Value)), Events: 1,
		})
	})
	p.Pause()
	p.Site.RunWorkflows(harness.MeterSchedule)
	usage := harness.Must(p.Tenant.API.Usage(ctx, name))(t)
	_, onDisk := onDisk(p.Tenant)
	if usage.Written != read || usage.Connectors != 1 || usage.Partitions != 1 || usage.StorageBytes < 200*tenants.KiB ||
		usage.StorageBytes > onDisk {
		t.Errorf("the usage is %+v, and the topic has %+v in %d bytes", usage, read, onDisk)
	}

	p.Delete(client.DeleteTopics)
	p.AwaitGone()
	left := harness.Must(p.Tenant.API.Usage(ctx, name))(t)
	if want := (tenants.ConnectorUsage{Connector: "shop", Deleted: true, Written: read}); left.Written != read ||
		len(left.ByConnector) != 1 || left.ByConnector[0] != want {
		t.Errorf("once the connector is deleted, the usage is %+v", left)
	}

	id := harness.Query[string](p.Site.Control, `SELECT id FROM tenants`)
	deleteTenant(p.Tenant)
	awaitTenantGone(p.Tenant)
	successor := p.Site.NewTenant()
	if hours := harness.Collect(t, successor.API.HourlyUsage(ctx, name, time.Time{}, time.Now())); len(hours) > 0 {
		t.Errorf("a new tenant of the same name sees %+v", hours)
	}
	var sum tenants.Written
	var peak tenants.Size
	want := "hour,tenant,connector,storageBytes,bytesWritten,eventsWritten,tenantId\n"
	for after := ""; sum.Events == 0 || after != ""; {
		var page client.Page[tenants.HourlyUsage]
		_, answer := p.Site.Request(http.MethodGet, "/v1/usage/hours?limit=1&after="+after, p.Site.Key, "")
		harness.Check(t, json.Unmarshal([]byte(answer), &page))
		h := page.Items[0]
		sum = sum.Plus(h.Written)
		peak = max(peak, h.StorageBytes)
		after = page.Next
		want += fmt.Sprintf("%s,%s,shop,%d,%d,%d,%s\n", h.Hour.Format(time.RFC3339), name, h.StorageBytes, h.Bytes, h.Events,
			id)
	}
	_, file := p.Site.Request(http.MethodGet, "/v1/usage/hours.csv?tenant="+name, p.Site.Key, "")
	if sum != read || peak != usage.StorageBytes || file != want {
		t.Errorf("the hours add up to %+v and peak at %d, in\n%s", sum, peak, file)
	}
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	_, file = p.Site.Request(http.MethodGet, "/v1/usage/hours.csv?to="+yesterday, p.Site.Key, "")
	if file == want || !strings.HasPrefix(want, file) || strings.Count(file, "\n") < 2 {
		t.Errorf("before yesterday:\n%s", file)
	}
}
