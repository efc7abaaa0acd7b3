package healing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// shows reports whether any record of the topic of users holds a text.
func shows(p *harness.Pipeline, text string) bool {
	p.TB.Helper()
	p.AwaitStatus(isSound)
	return slices.ContainsFunc(p.SettledRecords("users"),
		func(r harness.Record) bool { return strings.Contains(r.Value, text) })
}

func isSound(s connectors.Status) bool {
	return s.State == connectors.Streaming && s.Pending == "" &&
		!slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool {
			return t.State == connectors.Snapshotting || t.State == connectors.Checking
		})
}

func TestRulesReturnWithTheirTable(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.UsersTable+";"+harness.SimpleTable,
		harness.WithTables(harness.Excluding("users", "ssn"), harness.Excluding("t")))
	api, tenant := p.Tenant.API, p.Tenant.Name

	p.Edit(harness.WithTableNames("t"))
	p.Source.Exec(`ALTER TABLE users RENAME ssn TO tax`)
	file := harness.SpecFor(p.Source.URL, "t", "users")
	plan := harness.Must(api.CheckChange(t.Context(), tenant, file))(t)
	if !plan.OK || !strings.Contains(plan.Checks.Lines(), "keeps the rules") {
		t.Errorf("the check has found %s", plan.Checks.Lines())
	}
	preview := harness.Must(api.Preview(t.Context(), tenant, connectors.PreviewRequest{Spec: file, Table: "users"}))(t)
	if strings.Contains(string(preview.Value), "secret") {
		t.Errorf("the preview is %s", preview.Value)
	}
	p.Edit(harness.WithTableNames("t", "users"))
	p.AwaitEntry("users (without tax; keptRules: restored)")
	if plan := harness.Must(api.CheckChange(t.Context(), tenant, file))(t); len(plan.Changes) > 0 {
		t.Errorf("the same file would now change %q", plan.Changes)
	}
	p.Edit(harness.WithTableNames("t", "users"))
	if shows(p, "secret") {
		t.Fatal("a table that was added again shows its hidden column")
	}

	// A new connector of the same name takes up the kept topic, here through a wildcard.
	p.Delete()
	p.AwaitGone()
	p.Connector = p.Tenant.CreateConnector(harness.SpecFor(p.Source.URL, "public.*"))
	p.AwaitEntry("public.users (without tax; keptRules: restored)")
	if shows(p, "secret") {
		t.Fatal("a new connector shows the hidden column")
	}

	p.Edit(harness.WithTableNames("t"))
	p.Edit(harness.WithTables(harness.Excluding("t"),
		connectors.TableEntry{Name: "users", KeptRules: connectors.RulesIgnored}))
	if !shows(p, "secret") {
		t.Error("keptRules: ignore has revealed nothing")
	}

	p.Edit(harness.WithTableNames("t"))
	p.Delete(client.DeleteTopics)
	p.AwaitGone()
	if left := harness.Collect(t, api.Topics(t.Context(), tenant)); len(left) > 0 {
		t.Errorf("a delete with topics has left %+v", left)
	}
}

func TestRulesReturnToATopicThatTransformsChose(t *testing.T) {
	t.Parallel()
	routed := func(spec *connectors.Spec) {
		spec.Transforms = []connectors.Transform{{Route: &connectors.Rewrite{Regex: `(.*)users`, Replacement: "$1people"}}}
	}
	p := harness.NewPipeline(t, harness.UsersTable, harness.WithTables(harness.Excluding("users", "ssn")), routed)
	p.Delete()
	p.AwaitGone()
	spec := harness.SpecFor(p.Source.URL, "users")
	routed(&spec)
	p.Connector = p.Tenant.CreateConnector(spec)
	p.AwaitEntry("users (without ssn; keptRules: restored)")

	// Whoever has read the restored rules can remove them.
	p.Edit(func(spec *connectors.Spec) { spec.Tables[0].Exclude = nil })
	p.AwaitEntry("users (keptRules: restored)")
}

func TestSpecFollowsRenames(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.UsersTable+";"+harness.SimpleTable,
		harness.WithTables(harness.Excluding("users", "ssn")))
	p.Source.Exec(`ALTER TABLE users RENAME ssn TO tax`, `ALTER TABLE users RENAME TO people`)
	p.AwaitEntry("public.people (without tax)")

	// A file that has the old names keeps working, also when it is applied again.
	for range 2 {
		p.Edit(harness.WithTables(harness.Excluding("users", "ssn"), harness.Excluding("t")))
		p.AwaitEntry("public.people (without tax)")
	}

	// No worker reports these renames, so the spec cannot show them before it is changed.
	for i, c := range []struct {
		migration string
		sent      connectors.TableEntry
		saved     string
	}{
		{`ALTER TABLE people RENAME tax TO tin`, harness.Excluding("people"), "people (without tin; keptRules: restored)"},
		{`ALTER TABLE people RENAME TO persons`, harness.Excluding("persons"), "persons (without tin; keptRules: restored)"},
		{
			`ALTER TABLE persons RENAME tin TO old; ALTER TABLE persons ADD tin text`, harness.Excluding("persons", "tin"),
			"persons (without tin, old; keptRules: restored)",
		},
	} {
		p.Pause()
		p.Source.Exec(c.migration, fmt.Sprintf(`INSERT INTO t VALUES (%d)`, i))
		harness.Check(t, p.Put(harness.WithTables(c.sent, harness.Excluding("t"))))
		p.AwaitEntry(c.saved)
		p.Resume()
		p.AwaitStatus(harness.NothingPending)
	}
	p.Source.Exec(`INSERT INTO persons VALUES (2, 'secret-2', 'last', 'secret-3')`)
	if !shows(p, "last") || shows(p, "secret") {
		t.Error("the topic lacks the last row, or shows a hidden column")
	}
}

func TestRunRefusesATableThatReturnsWithoutItsRules(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.UsersTable+";"+harness.SimpleTable),
		harness.WithTables(harness.Excluding("users", "ssn"), harness.Excluding("t")))
	s.Args = []string{"--state-dir", t.TempDir()}
	s.CatchUp()
	harness.WithTableNames("t")(&s.Spec)
	s.CatchUp()
	harness.WithTableNames("t", "users")(&s.Spec)
	s.RequireFailure([]string{"--until-caught-up"}, "without ssn", "keptRules: ignore")
	s.Spec.Tables[1].KeptRules = connectors.RulesIgnored
	if stdout, _ := s.CatchUp(); !strings.Contains(stdout, "secret") {
		t.Errorf("keptRules: ignore has printed %s", stdout)
	}
}

func TestExcludedTableStaysOutWhenItIsRenamed(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.UsersTable+";"+harness.SimpleTable,
		func(spec *connectors.Spec) { spec.ExcludeTables = []string{"users"} })
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(`ALTER TABLE users RENAME TO people`)
	p.AwaitStatus(func(s connectors.Status) bool { return len(s.Skipped)+len(s.Topics) == 2 })
	p.Edit(func(spec *connectors.Spec) { spec.Messages = true })
	status := p.Status()
	if len(status.Topics) != 1 || !strings.Contains(fmt.Sprint(status.Skipped), "renamed from public.users") {
		t.Fatalf("it streams %+v, and skips %+v", status.Topics, status.Skipped)
	}
	p.Edit(harness.WithTableNames("public.*", "people"))
	harness.RequireChanges(t, p.SettledRecords("people"), "r1")
}
