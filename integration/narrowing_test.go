package integration

import (
	"encoding/json"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
)

func excludingTables(entries ...string) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.ExcludeTables = entries }
}

func TestMisspeltExclusionIsRefusedButStopsNoRunningConnector(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable+`; CREATE TABLE salaries (id int PRIMARY KEY)`)
	checks := func(edit ...func(*connectors.Spec)) connectors.Checks {
		return checksNamed(source.findings(math.MaxInt64, edit...).Checks, "excludeTables")
	}
	if failed := checks(named("*"), excludingTables("salares")).Failed(); !strings.Contains(failed.String(), "Did you mean public.salaries?") {
		t.Errorf("a misspelt entry gave %q", failed)
	}
	if found := checks(named("*"), excludingTables("salaries_old", "t", connectors.PostGISTable)); len(found) != 1 || found[0].Status != connectors.Warn {
		t.Errorf("an entry for a later table gave %+v", found)
	}
	if failed := checks(named("*", "salaries"), excludingTables("salares")).Failed(); len(failed) > 0 {
		t.Errorf("a table that is listed by name gave %q", failed)
	}

	s := newSolo(t, source, excludingTables("invoice"))
	s.catchUp()
	source.exec(`CREATE TABLE invoices (id int PRIMARY KEY)`)
	s.spec.Messages = true
	if _, log := s.catchUp(); !strings.Contains(log, "Did you mean public.invoices?") {
		t.Errorf("a saved entry gave no warning: %s", log)
	}
	s.spec.ExcludeTables = []string{"invoice", "salares"}
	s.requireFailure(nil, "Did you mean public.salaries?")
}

func TestConfigNeverStreamsMoreThanItsPublication(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	source := newSource(t, simpleTable+`; CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
		CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
	config := func(settings ...string) string {
		settings = append([]string{"publication.name=", "publication.autocreate.mode="}, settings...)
		return string(must(json.Marshal(debeziumConfig(source, "shop", settings...)))(t))
	}
	importing := exec.CommandContext(t.Context(), must(binary())(t), "import", "--new", "-f", "-")
	importing.Stdin = strings.NewReader(config())
	imported := must(document.ReadSpec(strings.NewReader(string(must(importing.Output())(t))), func(string) (string, bool) { return sourcePassword, true }))(t)
	failures := func() string {
		return source.findings(math.MaxInt64, func(spec *connectors.Spec) { *spec = imported.Connector.Spec }).Checks.Failed().String()
	}
	if failed := failures(); failed != "" {
		t.Errorf("without a publication: %s", failed)
	}
	publish := func(what string) {
		source.admin.exec(`DROP PUBLICATION IF EXISTS dbz_publication`, `CREATE PUBLICATION dbz_publication FOR `+what)
	}
	cases := map[string]string{
		"ALL TABLES":     "",
		"TABLE t, parts": "",
		"TABLE t, parts WITH (publish_via_partition_root)": "",
		"TABLE t":                              "does not hold public.part",
		"ALL TABLES WITH (publish = 'insert')": "some kinds of change",
	}
	if query[int](source.admin, `SELECT current_setting('server_version_num')::int`) >= 150000 {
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
	url := site.newTenant().connectURL() + "/connectors/shop/config"
	if status, answer := askConnect(t, "PUT", url, config()); status != 400 || !containsAll(answer, "dbz_publication", "publication.name") {
		t.Errorf("Kafka Connect's API gave %d %s", status, answer)
	}
	if status, answer := askConnect(t, "PUT", url, config("publication.name=dbz_publication", "table.include.list=public.t")); status != 201 {
		t.Errorf("the remedy gave %d %s", status, answer)
	}

	publish("TABLE t, parts")
	s := newSolo(t, source, func(spec *connectors.Spec) { spec.Source.DebeziumPublication = "dbz_publication" })
	s.catchUp()
	publish("TABLE parts")
	source.exec(`CREATE TABLE later (id int PRIMARY KEY)`, `INSERT INTO t VALUES (1)`)
	if _, log := s.catchUp(); !strings.Contains(log, "does not hold public.later") {
		t.Errorf("a later table was not skipped: %s", log)
	}
	requireStory(t, s.records("t"), "c1")
}
