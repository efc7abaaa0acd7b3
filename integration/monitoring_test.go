package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// prometheus scrapes a server and a worker, and evaluates the rules in deploy.
type prometheus struct {
	tb  testing.TB
	url string
}

func startPrometheus(t *testing.T, targets ...string) prometheus {
	dir, address := t.TempDir(), ports{}.of("")
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs: [{job_name: headgate, static_configs: [{targets: ['%s']}]}]",
		must(filepath.Abs("../deploy/prometheus/alerts.yaml"))(t), strings.Join(targets, "', '"))
	check(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	launch(t, nil, tool(t, "prometheus=2.34.0", "prometheus"), "--config.file="+dir+"/config", "--storage.tsdb.path="+dir, "--web.listen-address="+address).
		awaitAnswer(t, "http://"+address+"/-/ready", http.StatusOK)
	return prometheus{t, "http://" + address + "/api/v1/"}
}

func (p prometheus) ask(path string) gjson.Result {
	p.tb.Helper()
	status, body := get(p.tb, p.url+path)
	if status != http.StatusOK {
		p.tb.Fatalf("%s: %s", path, body)
	}
	return gjson.Get(body, "data")
}

func (p prometheus) query(expression string) []gjson.Result {
	p.tb.Helper()
	return p.ask("query?query=" + url.QueryEscape(expression)).Get("result").Array()
}

// await waits until each expression has a result.
func (p prometheus) await(expressions ...string) {
	p.tb.Helper()
	for _, expression := range expressions {
		eventually(p.tb, func() error { return unless(len(p.query(expression)) > 0, "nothing gives %s", expression) })
	}
}

func (p prometheus) awaitAlerts(want ...string) {
	p.tb.Helper()
	eventually(p.tb, func() error {
		got := strings.Fields(strings.NewReplacer(`"Headgate`, " ", `"`, "", ",", "", "[", "", "]", "").Replace(p.ask("alerts").Get("alerts.#.labels.alertname").Raw))
		slices.Sort(got)
		return unless(slices.Equal(slices.Compact(got), want), "the alerts are %s, not %s", got, want)
	})
}

var metricName = regexp.MustCompile(`\b(headgate|process|go)_[a-z_]+`)

func TestMetricsTellTheTruthAndRulesDashboardAndDocsNameOnlyThem(t *testing.T) {
	t.Parallel()
	at := ports{}
	p := &pipeline{site: newSite(t, "HEADGATE_METRICS_LISTEN="+at.of("server")), source: newSource(t, simpleTable+`;
		INSERT INTO t SELECT i, (SELECT string_agg(md5(i || '.' || n), '') FROM generate_series(1, 20) n) FROM generate_series(1, 20000) i`)}
	prom := startPrometheus(t, at.of("server"), at.of("worker"))
	// At this rate the copy would outlast our patience.
	p.connector = p.site.onboard("", tenants.Overrides{WriteBytesPerSecond: new(48 * tenants.KiB)}).connect(specFor(p.source.url, "t"))
	prom.awaitAlerts("ConnectorStuck", "ConnectorsWithoutWorker", "ProcessDown", "SweepStopped")

	p.worker = p.site.startWorker("HEADGATE_METRICS_LISTEN=" + at.of("worker"))
	prom.await(`headgate_connector_copy_done_rows > 0`, `headgate_worker_buffer_bytes > 0`)
	p.tenant.setLimits(tenants.Overrides{WriteBytesPerSecond: new(20 * tenants.MiB)})
	p.await(connectors.Streaming)
	p.source.exec(`DELETE FROM t WHERE id = 1`)
	p.site.run(sweep, meter)
	prom.await(`headgate_scheduled_steps_total{step="SweepSlots"}`)
	p.site.run(sweep)
	own := fmt.Sprintf(`{tenant=%q, connector="shop"}`, p.tenant.Name)
	prom.await(`headgate_stream_events_total`+own+` > 20000`, `time() - headgate_stream_last_event_timestamp_seconds`+own+` < 300`, `headgate_connector_lag_seconds`+own+` < 300`,
		`headgate_connector_retained_wal_bytes > 0`, `headgate_tenant_storage_bytes > 0`, `headgate_tenant_storage_limit_bytes == 10 * 2^30`,
		`headgate_worker_leases == 1`, `headgate_workers == 1`, `headgate_http_requests_total{code="201"} == 2`)
	prom.awaitAlerts()

	var existing []string
	for _, name := range prom.ask("label/__name__/values").Array() {
		existing = append(existing, name.Str)
	}
	read := func(path string) string { return string(must(os.ReadFile(path))(t)) }
	dashboard, page, runbook := read("../deploy/grafana/headgate.json"), read("../docs/monitoring.md"), read("../docs/runbook.md")
	for _, name := range metricName.FindAllString(dashboard+page+runbook+read("../deploy/prometheus/alerts.yaml"), -1) {
		if !slices.Contains(existing, name) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, name := range existing {
		if strings.HasPrefix(name, "headgate_") && !strings.Contains(page, "`"+name+"`") {
			t.Errorf("%s is not documented", name)
		}
	}
	for _, expression := range gjson.Get(dashboard, "panels.#.targets.0.expr").Array() {
		prom.query(strings.NewReplacer("$tenant", ".+", "$__rate_interval", "1m").Replace(expression.Str))
	}
	for _, rule := range prom.ask("rules").Get("groups.0.rules").Array() {
		if name := rule.Get("name").Str; rule.Get("health").Str != "ok" || !strings.Contains(runbook, "\n## "+name+"\n") || rule.Get("annotations.runbook").Str != "docs/runbook.md#"+strings.ToLower(name) {
			t.Errorf("%s fails, or has no entry in the runbook: %s", name, rule.Get("lastError"))
		}
	}

	p.site.kafka.inject(cut, everything)
	p.worker.awaitAnswer(t, "http://"+at.of("worker")+"/readyz", http.StatusServiceUnavailable, "kafka: ")
	p.site.server.awaitAnswer(t, p.site.url+"/readyz", http.StatusServiceUnavailable, "Kafka does not answer")
	p.site.server.awaitAnswer(t, p.site.url+"/readyz?only=database", http.StatusOK)
	prom.await(`ALERTS{alertname="HeadgateDependencyDown", dependency="kafka", role="worker"}`, `headgate_stream_errors_total`+own+` > 0`)
	p.site.kafka.heal()
	p.pause()
	p.source.exec(`SELECT pg_drop_replication_slot('` + p.slot + `')`)
	p.site.run(sweep)
	prom.await(`ALERTS{alertname="HeadgateConnectorNeedsCopy", connector="shop"}`)
}

func TestLogsNameTheRequestTheTenantAndTheConnector(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, p.site.url+"/v1/tenants/"+p.tenant.Name+"/connectors/shop/pause", nil))(t)
	request.Header = http.Header{"Authorization": {"Bearer " + p.site.key}, "X-Request-Id": {"from-a-proxy"}}
	response := must(http.DefaultClient.Do(request))(t) //nolint:bodyclose // On the next line.
	check(t, response.Body.Close())
	whose := `"tenant":"` + p.tenant.Name + `","connector":"shop"`
	p.site.server.awaitLog(t, `"requestId":"`+response.Header.Get("X-Request-Id")+`","actor":"operator/root",`+whose)
	p.site.server.awaitLog(t, "from-a-proxy")

	p.await(connectors.Paused)
	p.source.server.Crash()
	p.delete()
	eventually(t, func() error {
		return unless(regexp.MustCompile(`"step failed".*`+whose).MatchString(p.site.server.log()), "no failed step names its connector")
	})

	p.site.control.exec(`ALTER TABLE plans RENAME TO gone`)
	_, answer := p.site.request(http.MethodGet, "/v1/plans", p.site.key, "")
	p.site.server.awaitLog(t, `does not exist (SQLSTATE 42P01)","requestId":"`+regexp.MustCompile(`under (\w+)`).FindStringSubmatch(answer)[1])
}
