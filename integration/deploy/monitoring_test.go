package deploy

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// prometheus scrapes a server and a worker, and evaluates the rules in deploy.
type prometheus struct {
	tb  testing.TB
	url string
}

func startPrometheus(t *testing.T, targets ...string) prometheus {
	dir := t.TempDir()
	address := harness.Ports{}.Of("")
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs: "+
		"[{job_name: headgate, static_configs: [{targets: ['%s']}]}]",
		harness.Must(filepath.Abs("../../deploy/prometheus/alerts.yaml"))(t), strings.Join(targets, "', '"))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	harness.Launch(t, nil, harness.CondaProgram(t, "prometheus=2.34.0", "prometheus"), "--config.file="+dir+"/config",
		"--storage.tsdb.path="+dir, "--web.listen-address="+address).
		AwaitAnswer(t, "http://"+address+"/-/ready", http.StatusOK)
	return prometheus{t, "http://" + address + "/api/v1/"}
}

func (p prometheus) ask(path string) gjson.Result {
	p.tb.Helper()
	status, body := harness.Get(p.tb, p.url+path)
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
		harness.Eventually(p.tb, func() error {
			return harness.Unless(len(p.query(expression)) > 0, "nothing gives %s", expression)
		})
	}
}

func (p prometheus) awaitAlerts(want ...string) {
	p.tb.Helper()
	harness.Eventually(p.tb, func() error {
		got := strings.Fields(strings.NewReplacer(`"Headgate`, " ", `"`, "", ",", "", "[", "", "]",
			"").Replace(p.ask("alerts").Get("alerts.#.labels.alertname").Raw))
		slices.Sort(got)
		return harness.Unless(slices.Equal(slices.Compact(got), want), "the alerts are %s, not %s", got, want)
	})
}

var metricName = regexp.MustCompile(`\b(headgate|process|go)_[a-z_]+`)

func TestMetricsTellTheTruthAndRulesDashboardAndDocsNameOnlyThem(t *testing.T) {
	t.Parallel()
	at := harness.Ports{}
	p := &harness.Pipeline{
		Site: harness.NewSite(t, "HEADGATE_METRICS_LISTEN="+at.Of("server")),
		Source: harness.NewSource(t, harness.SimpleTable+`;
		INSERT INTO t SELECT i, (SELECT string_agg(md5(i || '.' || n), '') FROM generate_series(1, 20) n)
		FROM generate_series(1, 20000) i`),
	}
	prom := startPrometheus(t, at.Of("server"), at.Of("worker"))
	// At this rate the copy would outlast our patience.
	p.Connector = p.Site.Onboard("",
		tenants.Overrides{WriteBytesPerSecond: new(48 * tenants.KiB)}).CreateConnector(harness.SpecFor(p.Source.URL, "t"))
	prom.awaitAlerts("ConnectorStuck", "ConnectorsWithoutWorker", "ProcessDown", "SweepStopped")

	p.Worker = p.Site.StartWorker("HEADGATE_METRICS_LISTEN=" + at.Of("worker"))
	prom.await(`headgate_connector_copy_done_rows > 0`, `headgate_worker_buffer_bytes > 0`)
	p.Tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(20 * tenants.MiB)})
	p.Await(connectors.Streaming)
	p.Source.Exec(`DELETE FROM t WHERE id = 1`)
	p.Site.RunWorkflows(harness.SweepSchedule, harness.MeterSchedule)
	prom.await(`headgate_scheduled_steps_total{step="SweepSlots"}`)
	p.Site.RunWorkflows(harness.SweepSchedule)
	own := fmt.Sprintf(`{tenant=%q, connector="shop"}`, p.Tenant.Name)
	prom.await(`headgate_stream_events_total`+own+` > 20000`,
		`time() - headgate_stream_last_event_timestamp_seconds`+own+` < 300`, `headgate_connector_lag_seconds`+own+` < 300`,
		`headgate_connector_retained_wal_bytes > 0`, `headgate_tenant_storage_bytes > 0`,
		`headgate_tenant_storage_limit_bytes == 10 * 2^30`,
		`headgate_worker_leases == 1`, `headgate_workers == 1`, `headgate_http_requests_total{code="201"} == 2`)
	prom.awaitAlerts()

	// Only a source without slots has the metrics of retention.
	mariadb := harness.NewMySQL(t, harness.MariaDB, "CREATE TABLE t (id int PRIMARY KEY)",
		"--binlog-expire-logs-seconds=864000")
	p.Tenant.CreateConnector(mariadb.Spec(func(spec *connectors.Spec) { spec.Name = "maria" }))
	prom.await(`headgate_connector_retention_left_seconds{connector="maria"} > 863000`)

	var existing []string
	for _, name := range prom.ask("label/__name__/values").Array() {
		existing = append(existing, name.Str)
	}
	read := func(path string) string { return string(harness.Must(os.ReadFile(path))(t)) }
	dashboard := read("../../deploy/grafana/headgate.json")
	page := read("../../docs/monitoring.md")
	runbook := read("../../docs/runbook.md")
	for _, name := range metricName.FindAllString(dashboard+page+runbook+read("../../deploy/prometheus/alerts.yaml"), -1) {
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
		name := rule.Get("name").Str
		if rule.Get("health").Str != "ok" || !strings.Contains(runbook, "\n## "+name+"\n") ||
			rule.Get("annotations.runbook").Str != "docs/runbook.md#"+strings.ToLower(name) {
			t.Errorf("%s fails, or has no entry in the runbook: %s", name, rule.Get("lastError"))
		}
	}

	p.Site.Kafka.Inject(harness.Cut, harness.AnyRequest)
	p.Worker.AwaitAnswer(t, "http://"+at.Of("worker")+"/readyz", http.StatusServiceUnavailable, "kafka: ")
	p.Site.Server.AwaitAnswer(t, p.Site.URL+"/readyz", http.StatusServiceUnavailable, "Kafka does not answer")
	p.Site.Server.AwaitAnswer(t, p.Site.URL+"/readyz?only=database", http.StatusOK)
	prom.await(`ALERTS{alertname="HeadgateDependencyDown", dependency="kafka", role="worker"}`,
		`headgate_stream_errors_total`+own+` > 0`)
	p.Site.Kafka.Heal()
	p.Pause()
	p.Source.Exec(`SELECT pg_drop_replication_slot('` + p.Slot + `')`)
	p.Site.RunWorkflows(harness.SweepSchedule)
	prom.await(`ALERTS{alertname="HeadgateConnectorNeedsCopy", connector="shop"}`)
}

func TestLogsNameTheRequestTheTenantAndTheConnector(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	request := harness.Must(http.NewRequestWithContext(t.Context(), http.MethodPost,
		p.Site.URL+"/v1/tenants/"+p.Tenant.Name+"/connectors/shop/pause", nil))(t)
	request.Header = http.Header{"Authorization": {"Bearer " + p.Site.Key}, "X-Request-Id": {"from-a-proxy"}}
	response := harness.Must(http.DefaultClient.Do(request))(t) //nolint:bodyclose // On the next line.
	harness.Check(t, response.Body.Close())
	whose := `"tenant":"` + p.Tenant.Name + `","connector":"shop"`
	p.Site.Server.AwaitLog(t, `"requestId":"`+response.Header.Get("X-Request-Id")+`","actor":"operator/root",`+whose)
	p.Site.Server.AwaitLog(t, "from-a-proxy")

	p.Await(connectors.Paused)
	p.Source.Server.Crash()
	p.Delete()
	harness.Eventually(t, func() error {
		return harness.Unless(regexp.MustCompile(`"step failed".*`+whose).MatchString(p.Site.Server.Log()),
			"no failed step names its connector")
	})

	p.Site.Control.Exec(`ALTER TABLE plans RENAME TO gone`)
	_, answer := p.Site.Request(http.MethodGet, "/v1/plans", p.Site.Key, "")
	p.Site.Server.AwaitLog(t, `does not exist (SQLSTATE 42P01)","requestId":"`+
		regexp.MustCompile(`under (\w+)`).FindStringSubmatch(answer)[1])
}
