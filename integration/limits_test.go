package integration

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
	"github.com/headgate-cdc/headgate/tenants"
)

func TestPlansAndOverridesDecideTheLimits(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, operator := t.Context(), site.operator
	gold := tenants.Plan{Name: "gold", Limits: tenants.Overrides{ReadBytesPerSecond: new(5 * tenants.MiB), MaxConnectors: new(50)}}
	must(operator.PutPlan(ctx, gold))(t)
	tenant := site.onboard("", tenants.Overrides{MaxConnectors: new(7)})
	requireLimits := func(connectors int, readRate tenants.Size) {
		t.Helper()
		if got := must(tenant.api.Tenant(ctx, tenant.Name))(t).Limits; got.MaxConnectors != connectors || got.ReadBytesPerSecond != readRate {
			t.Fatalf("the limits are %+v", got)
		}
		awaitExactly(t, tenant.accessInKafka, "acl", fmt.Sprintf("consumer_byte_rate=%d", readRate), "producer_byte_rate=20971520", "user")
	}
	requireLimits(7, 50*tenants.MiB)
	tenant.change(tenants.Change{Plan: "gold"})
	requireLimits(7, 5*tenants.MiB)
	gold.Limits.ReadBytesPerSecond = new(6 * tenants.MiB)
	must(operator.PutPlan(ctx, gold))(t)
	requireLimits(7, 6*tenants.MiB)

	_, err := tenant.api.SetLimits(ctx, tenant.Name, tenants.Overrides{}, "maxConnectors")
	requireProblem(t, err, http.StatusForbidden, "only whenFull and retention")
	if own := must(tenant.api.SetLimits(ctx, tenant.Name, tenants.Overrides{WhenFull: new(tenants.Reclaim), Retention: new(tenants.Day)}))(t); own.WhenFull != tenants.Reclaim {
		t.Errorf("the limits are %+v", own)
	}
	must(operator.SetLimits(ctx, tenant.Name, tenants.Overrides{}, "maxConnectors"))(t)
	requireLimits(50, 6*tenants.MiB)

	_, err = operator.DeletePlan(ctx, "gold")
	requireProblem(t, err, http.StatusConflict, "Move them")
	must(operator.PutPlan(ctx, tenants.Plan{Name: tenants.DefaultPlan, Limits: tenants.Overrides{MaxConnectors: new(2)}}))(t)
	tenant.change(tenants.Change{Plan: tenants.DefaultPlan})
	requireLimits(2, 50*tenants.MiB)
	must(operator.DeletePlan(ctx, "gold"))(t)
	if plans := collect(t, operator.Plans(ctx)); len(plans) != 1 {
		t.Errorf("the plans are %+v", plans)
	}
}

func TestSuspendedTenantNeitherWritesNorReadsAndLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	ctx := t.Context()
	spec := specFor(p.source.url, "t")
	spec.Name = "resting"
	resting := p.tenant.connect(spec)
	reader := p.tenant.kafkaClient(kgo.ConsumeTopics(p.topic("t")))
	poll(t, reader)

	// However busy the tenant keeps its workflow, the suspension gets through.
	spare := must(p.tenant.api.IssueCredential(ctx, p.tenant.Name, tenants.CredentialRequest{Name: "spare"}))(t)
	pestering, stop := context.WithCancel(ctx)
	var pest sync.WaitGroup
	pest.Go(func() {
		for pestering.Err() == nil {
			_, _ = p.tenant.api.RevokeCredential(pestering, p.tenant.Name, spare.ID)
		}
	})
	must(p.site.operator.ChangeTenant(ctx, p.tenant.Name, tenants.Change{State: tenants.Suspended}))(t)
	p.await(connectors.Throttled, "suspended")
	if err := reader.PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a reader that was connected: %v", err)
	}
	stop()
	pest.Wait()
	p.tenant.awaitSettled()
	if state := must(p.tenant.api.Tenant(ctx, p.tenant.Name))(t).State; state != tenants.Suspended {
		t.Errorf("the tenant is %s", state)
	}
	resting.pause()
	_, err := p.tenant.api.Resume(ctx, p.tenant.Name, resting.name)
	requireProblem(t, err, http.StatusForbidden, "suspended")
	p.source.exec(`INSERT INTO t VALUES (2)`)
	p.site.run(drift)
	p.tenant.requireTold(tenants.DriftFound)
	p.source.admin.await(`SELECT count(*) = 0 FROM pg_stat_replication`)

	p.tenant.change(tenants.Change{State: tenants.Active})
	requireStory(t, p.settled("t"), "r1 c2")
	resting.await(connectors.Paused)
}

func TestUsageIsExactThroughCrashesAndOutlivesItsTenant(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 100)`)
	ctx, name := t.Context(), p.tenant.Name
	p.source.exec(`DELETE FROM t WHERE id <= 10`)
	p.site.control.await(`SELECT events_written = 120 FROM connectors`)
	p.site.control.exec(`UPDATE hourly_usage SET hour = hour - interval '2 days'`)

	// This worker's last commits are never reported.
	restore := p.site.cutControlPlane()
	p.source.writeNoise("t", 101, 300)
	p.source.awaitConfirmed(p.slot)
	p.worker.kill()
	restore()
	var read tenants.Written
	p.tenant.scan(p.topic("t"), func(r *kgo.Record) {
		read = read.Plus(tenants.Written{Bytes: int64(len(r.Key) + len(r.Value) + len(r.Headers[0].Key) + len(r.Headers[0].Value)), Events: 1})
	})
	p.pause()
	p.site.run(meter)
	usage := must(p.tenant.api.Usage(ctx, name))(t)
	if _, onDisk := p.tenant.onDisk(); usage.Written != read || usage.Connectors != 1 || usage.Partitions != 1 || usage.StorageBytes < 200*tenants.KiB || usage.StorageBytes > onDisk {
		t.Errorf("the usage is %+v, and the topic has %+v in %d bytes", usage, read, onDisk)
	}

	p.delete(client.DeleteTopics)
	p.awaitGone()
	left := must(p.tenant.api.Usage(ctx, name))(t)
	if want := (tenants.ConnectorUsage{Connector: "shop", Deleted: true, Written: read}); left.Written != read || len(left.ByConnector) != 1 || left.ByConnector[0] != want {
		t.Errorf("once the connector is deleted, the usage is %+v", left)
	}

	id := query[string](p.site.control, `SELECT id FROM tenants`)
	p.tenant.delete()
	p.tenant.awaitGone()
	successor := p.site.newTenant()
	if hours := collect(t, successor.api.HourlyUsage(ctx, name, time.Time{}, time.Now())); len(hours) > 0 {
		t.Errorf("a new tenant of the same name sees %+v", hours)
	}
	var sum tenants.Written
	var peak tenants.Size
	want := "hour,tenant,connector,storageBytes,bytesWritten,eventsWritten,tenantId\n"
	for after := ""; sum.Events == 0 || after != ""; {
		var page client.Page[tenants.HourlyUsage]
		_, answer := p.site.request(http.MethodGet, "/v1/usage/hours?limit=1&after="+after, p.site.key, "")
		check(t, json.Unmarshal([]byte(answer), &page))
		h := page.Items[0]
		sum, peak, after = sum.Plus(h.Written), max(peak, h.StorageBytes), page.Next
		want += fmt.Sprintf("%s,%s,shop,%d,%d,%d,%s\n", h.Hour.Format(time.RFC3339), name, h.StorageBytes, h.Bytes, h.Events, id)
	}
	if _, file := p.site.request(http.MethodGet, "/v1/usage/hours.csv?tenant="+name, p.site.key, ""); sum != read || peak != usage.StorageBytes || file != want {
		t.Errorf("the hours add up to %+v and peak at %d, in\n%s", sum, peak, file)
	}
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	if _, file := p.site.request(http.MethodGet, "/v1/usage/hours.csv?to="+yesterday, p.site.key, ""); file == want || !strings.HasPrefix(want, file) || strings.Count(file, "\n") < 2 {
		t.Errorf("before yesterday:\n%s", file)
	}
}
