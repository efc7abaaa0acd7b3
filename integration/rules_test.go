package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

// awaitEntry waits until the spec, as the API shows it, has an entry that reads so.
func (c *connector) awaitEntry(described string) {
	c.tb.Helper()
	eventually(c.tb, func() error {
		entries := c.read().Tables
		return unless(slices.ContainsFunc(entries, func(e connectors.TableEntry) bool { return e.Describe() == described }), "the tables are %s, without %s", entries, described)
	})
}

// shows reports whether any record of the topic of users holds a text.
func (p *pipeline) shows(text string) bool {
	p.tb.Helper()
	p.awaitStatus(isSound)
	return slices.ContainsFunc(p.settled("users"), func(r record) bool { return strings.Contains(r.Value, text) })
}

func isSound(s connectors.Status) bool {
	return s.State == connectors.Streaming && s.Pending == "" && !slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool {
		return t.State == connectors.Snapshotting || t.State == connectors.Checking
	})
}

func TestRulesReturnWithTheirTable(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, usersTable+";"+simpleTable, tables(excluding("users", "ssn"), excluding("t")))
	api, tenant := p.tenant.api, p.tenant.Name

	p.edit(named("t"))
	p.source.exec(`ALTER TABLE users RENAME ssn TO tax`)
	file := specFor(p.source.url, "t", "users")
	if plan := must(api.CheckChange(t.Context(), tenant, file))(t); !plan.OK || !strings.Contains(plan.Checks.Lines(), "keeps the rules") {
		t.Errorf("the check has found %s", plan.Checks.Lines())
	}
	if preview := must(api.Preview(t.Context(), tenant, connectors.PreviewRequest{Spec: file, Table: "users"}))(t); strings.Contains(string(preview.Value), "secret") {
		t.Errorf("the preview is %s", preview.Value)
	}
	p.edit(named("t", "users"))
	p.awaitEntry("users (without tax; keptRules: restored)")
	if plan := must(api.CheckChange(t.Context(), tenant, file))(t); len(plan.Changes) > 0 {
		t.Errorf("the same file would now change %q", plan.Changes)
	}
	p.edit(named("t", "users"))
	if p.shows("secret") {
		t.Fatal("a table that was added again shows its hidden column")
	}

	// A new connector of the same name takes up the kept topic, here through a wildcard.
	p.delete()
	p.awaitGone()
	p.connector = p.tenant.connect(specFor(p.source.url, "public.*"))
	p.awaitEntry("public.users (without tax; keptRules: restored)")
	if p.shows("secret") {
		t.Fatal("a new connector shows the hidden column")
	}

	p.edit(named("t"))
	p.edit(tables(excluding("t"), connectors.TableEntry{Name: "users", KeptRules: connectors.RulesIgnored}))
	if !p.shows("secret") {
		t.Error("keptRules: ignore has revealed nothing")
	}

	p.edit(named("t"))
	p.delete(client.DeleteTopics)
	p.awaitGone()
	if left := collect(t, api.Topics(t.Context(), tenant)); len(left) > 0 {
		t.Errorf("a delete with topics has left %+v", left)
	}
}

func TestRulesReturnToATopicThatTransformsChose(t *testing.T) {
	t.Parallel()
	routed := func(spec *connectors.Spec) {
		spec.Transforms = []connectors.Transform{{Route: &connectors.Rewrite{Regex: `(.*)users`, Replacement: "$1people"}}}
	}
	p := newPipeline(t, usersTable, tables(excluding("users", "ssn")), routed)
	p.delete()
	p.awaitGone()
	spec := specFor(p.source.url, "users")
	routed(&spec)
	p.connector = p.tenant.connect(spec)
	p.awaitEntry("users (without ssn; keptRules: restored)")

	// Whoever has read the restored rules can remove them.
	p.edit(func(spec *connectors.Spec) { spec.Tables[0].Exclude = nil })
	p.awaitEntry("users (keptRules: restored)")
}

func TestSpecFollowsRenames(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, usersTable+";"+simpleTable, tables(excluding("users", "ssn")))
	p.source.exec(`ALTER TABLE users RENAME ssn TO tax`, `ALTER TABLE users RENAME TO people`)
	p.awaitEntry("public.people (without tax)")

	// A file that has the old names keeps working, also when it is applied again.
	for range 2 {
		p.edit(tables(excluding("users", "ssn"), excluding("t")))
		p.awaitEntry("public.people (without tax)")
	}

	// No worker reports these renames, so the spec cannot show them before it is changed.
	for i, c := range []struct {
		migration string
		sent      connectors.TableEntry
		saved     string
	}{
		{`ALTER TABLE people RENAME tax TO tin`, excluding("people"), "people (without tin; keptRules: restored)"},
		{`ALTER TABLE people RENAME TO persons`, excluding("persons"), "persons (without tin; keptRules: restored)"},
		{`ALTER TABLE persons RENAME tin TO old; ALTER TABLE persons ADD tin text`, excluding("persons", "tin"), "persons (without tin, old; keptRules: restored)"},
	} {
		p.pause()
		p.source.exec(c.migration, fmt.Sprintf(`INSERT INTO t VALUES (%d)`, i))
		check(t, p.put(tables(c.sent, excluding("t"))))
		p.awaitEntry(c.saved)
		p.resume()
		p.awaitStatus(nothingPending)
	}
	p.source.exec(`INSERT INTO persons VALUES (2, 'secret-2', 'last', 'secret-3')`)
	if !p.shows("last") || p.shows("secret") {
		t.Error("the topic lacks the last row, or shows a hidden column")
	}
}

func TestRunRefusesATableThatReturnsWithoutItsRules(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, usersTable+";"+simpleTable), tables(excluding("users", "ssn"), excluding("t")))
	s.args = []string{"--state-dir", t.TempDir()}
	s.catchUp()
	named("t")(&s.spec)
	s.catchUp()
	named("t", "users")(&s.spec)
	s.requireFailure([]string{"--until-caught-up"}, "without ssn", "keptRules: ignore")
	s.spec.Tables[1].KeptRules = connectors.RulesIgnored
	if stdout, _ := s.catchUp(); !strings.Contains(stdout, "secret") {
		t.Errorf("keptRules: ignore has printed %s", stdout)
	}
}

func TestExcludedTableStaysOutWhenItIsRenamed(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, usersTable+";"+simpleTable, func(spec *connectors.Spec) { spec.ExcludeTables = []string{"users"} })
	p.site.keepRunning(catchUp)
	p.source.exec(`ALTER TABLE users RENAME TO people`)
	p.awaitStatus(func(s connectors.Status) bool { return len(s.Skipped)+len(s.Topics) == 2 })
	p.edit(func(spec *connectors.Spec) { spec.Messages = true })
	if status := p.status(); len(status.Topics) != 1 || !strings.Contains(fmt.Sprint(status.Skipped), "renamed from public.users") {
		t.Fatalf("it streams %+v, and skips %+v", status.Topics, status.Skipped)
	}
	p.edit(named("public.*", "people"))
	requireStory(t, p.settled("people"), "r1")
}
