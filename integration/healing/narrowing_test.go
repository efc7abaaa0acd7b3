package healing

import (
	"encoding/json"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/document"
)

func excludingTables(entries ...string) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.ExcludeTables = entries }
}

func TestMisspeltExclusionIsRefusedButStopsNoRunningConnector(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE salaries (id int PRIMARY KEY)`)
	checks := func(edit ...func(*connectors.Spec)) connectors.Checks {
		return harness.ChecksNamed(source.Findings(math.MaxInt64, edit...).Checks, "excludeTables")
	}
	failed := checks(harness.WithTableNames("*"), excludingTables("salares")).Failed()
	if !strings.Contains(failed.String(), "Did you mean public.salaries?") {
		t.Errorf("a misspelt entry gave %q", failed)
	}
	found := checks(harness.WithTableNames("*"), excludingTables("salaries_old", "t", connectors.PostGISTable))
	if len(found) != 1 || found[0].Status != connectors.Warn {
		t.Errorf("an entry for a later table gave %+v", found)
	}
	if failed := checks(harness.WithTableNames("*", "salaries"), excludingTables("salares")).Failed(); len(failed) > 0 {
		t.Errorf("a table that is listed by name gave %q", failed)
	}

	s := harness.NewStandalone(t, source, excludingTables("invoice"))
	s.CatchUp()
	source.Exec(`CREATE TABLE invoices (id int PRIMARY KEY)`)
	s.Spec.Messages = true
	if _, log := s.CatchUp(); !strings.Contains(log, "Did you mean public.invoices?") {
		t.Errorf("a saved entry gave no warning: %s", log)
	}
	s.Spec.ExcludeTables = []string{"invoice", "salares"}
	s.RequireFailure(nil, "Did you mean public.salaries?")
}

func TestConfigNeverStreamsMoreThanItsPublication(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
		CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
	config := func(settings ...string) string {
		settings = append([]string{"publication.name=", "publication.autocreate.mode="}, settings...)
		return string(harness.Must(json.Marshal(harness.DebeziumConfig(source, "shop", settings...)))(t))
	}
	importing := exec.CommandContext(t.Context(), harness.Binary(t), "import", "--new", "-f", "-")
	importing.Stdin = strings.NewReader(config())
	imported := harness.Must(document.ReadSpec(strings.NewReader(string(harness.Must(importing.Output())(t))),
		func(string) (string, bool) { return harness.SourcePassword, true }))(t)
	failures := func() string {
		return source.Findings(math.MaxInt64,
			func(spec *connectors.Spec) { *spec = imported.Connector.Spec }).Checks.Failed().String()
	}
	if failed := failures(); failed != "" {
		t.Errorf("without a publication: %s", failed)
	}
	publish := func(what string) {
		source.Admin.Exec(`DROP PUBLICATION IF EXISTS dbz_publication`, `CREATE PUBLICATION dbz_publication FOR `+what)
	}
	cases := map[string]string{
		"ALL TABLES":     "",
		"TABLE t, parts": "",
		"TABLE t, parts WITH (publish_via_partition_root)": "",
		"TABLE t":                              "does not hold public.part",
		"ALL TABLES WITH (publish = 'insert')": "some kinds of change",
	}
	if harness.Query[int](source.Admin, `SELECT current_setting('server_version_num')::int`) >= 150000 {
		cases["TABLES IN SCHEMA public"] = ""
		cases["TABLE t WHERE (id > 1), parts"] = "column list for public.t"
		cases["TABLE t (id), parts"] = "column list for public.t"
		cases["TABLE t, part WHERE (id > 1)"] = "column list for public.part"
		cases["TABLE t, parts WHERE (id > 1) WITH (publish_via_partition_root)"] = "column list for public.part"
	}
	for what, want := range cases {
		publish(what)
		if failed := failures(); !strings.Contains(failed, want) || want == "" && failed != "" {
			t.Errorf("FOR %s gave %q, want %q", what, failed, want)
		}
	}

	publish("TABLE t")
	url := site.NewTenant().ConnectURL() + "/connectors/shop/config"
	status, answer := harness.AskConnect(t, "PUT", url, config())
	if status != 400 || !harness.ContainsAll(answer, "dbz_publication", "publication.name") {
		t.Errorf("Kafka Connect's API gave %d %s", status, answer)
	}
	status, answer = harness.AskConnect(t, "PUT", url,
		config("publication.name=dbz_publication", "table.include.list=public.t"))
	if status != 201 {
		t.Errorf("the remedy gave %d %s", status, answer)
	}

	publish("TABLE t, parts")
	s := harness.NewStandalone(t, source, func(spec *connectors.Spec) {
		spec.Source.DebeziumPublication = "dbz_publication"
	})
	s.CatchUp()
	publish("TABLE parts")
	source.Exec(`CREATE TABLE later (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	if _, log := s.CatchUp(); !strings.Contains(log, "does not hold public.later") {
		t.Errorf("a later table was not skipped: %s", log)
	}
	harness.RequireChanges(t, s.Records("t"), "c1")
}

func TestRunKeepsARenamedTableExcluded(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE salaries (id int PRIMARY KEY);
		INSERT INTO t VALUES (1); INSERT INTO salaries VALUES (7)`)
	s := harness.NewStandalone(t, source, excludingTables("salaries"))
	s.Args = []string{"--state-dir", t.TempDir()}
	s.CatchUp()
	source.Exec(`ALTER TABLE salaries RENAME TO pay`)
	stdout, log := s.CatchUp()
	if stdout != "" || !strings.Contains(log, "renamed from public.salaries") {
		t.Errorf("the run has printed %q, and logged:\n%s", stdout, log)
	}
}
