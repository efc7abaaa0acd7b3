package match

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

func name(table string) connectors.TableName {
	return connectors.TableName{Schema: "public", Name: table}
}

var catalog = []Relation{
	{ID: "1", Name: name("orders"), IsTable: true},
	{ID: "2", Name: name("secrets"), IsTable: true},
	{ID: "3", Name: name("report")},
	{ID: "4", Name: name("scratch"), IsTable: true, Unlogged: &Obstacle{Predicate: "is not logged", Fix: "Log it."}},
	{ID: "5", Name: name("events"), IsTable: true},
	{ID: "6", Name: name("events_1"), IsTable: true, Ancestors: []connectors.TableID{"5"}},
}

func entries(names ...string) (list []connectors.TableEntry) {
	for _, name := range names {
		list = append(list, connectors.TableEntry{Name: name})
	}
	return list
}

func TestSelection(t *testing.T) {
	hiding := connectors.TableEntry{Name: "public.*s", Choice: connectors.Choice{Exclude: []string{"card"}}}
	for title, c := range map[string]struct {
		tables  []connectors.TableEntry
		exclude []string
		options source.PreflightOptions
		// selected lists the names, and says is part of a check or a conflict.
		selected, says string
		fails          bool
	}{
		"a wildcard takes whole logged tables": {
			tables: entries("public.*"), selected: "orders secrets events", says: "scratch is left out: it is not logged.",
		},
		"a misspelt name": {tables: entries("public.ordres"), says: "Did you mean public.orders?", fails: true},
		"a view":          {tables: entries("public.report"), says: "is a view", fails: true},
		"not logged":      {tables: entries("public.scratch"), says: "public.scratch is not logged.", fails: true},
		"no match":        {tables: entries("other.*"), says: "No table matches other.*", fails: true},
		"a partition beside its table": {
			tables: entries("public.events", "public.events_1"), selected: "events events_1", says: "listed too", fails: true,
		},
		"an excluded partition": {
			tables: entries("public.events"), exclude: []string{"public.events_1"},
			selected: "events", says: "would come with the table", fails: true,
		},
		"a bare name that would undo a wildcard's rules": {
			tables: append(entries("public.orders"), hiding), selected: "orders secrets events",
			says: "selected by both", fails: true,
		},
		"a misspelt exclusion": {
			tables: entries("public.s*"), exclude: []string{"public.secret"},
			selected: "secrets", says: "Did you mean public.secrets?", fails: true,
		},
		"a misspelt exclusion under a running connector": {
			tables: entries("public.s*"), exclude: []string{"public.secret"},
			options: source.PreflightOptions{Running: true}, selected: "secrets",
		},
		"an exclusion follows a rename": {
			tables: entries("public.*s"), exclude: []string{"public.vault"},
			options:  source.PreflightOptions{Excluded: []connectors.ExcludedTable{{ID: "2", Name: name("vault")}}},
			selected: "orders events", says: "renamed from public.vault",
		},
	} {
		t.Run(title, func(t *testing.T) {
			m := Matcher{
				Spec:    connectors.Spec{Tables: c.tables, ExcludeTables: c.exclude},
				Options: c.options, Relations: catalog, Found: &source.Findings{}, Conflicts: Conflicts{},
			}
			tables, err := m.Tables(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			checks := m.Found.Checks
			var names []string
			for _, table := range tables {
				names = append(names, table.Name.Name)
				checks = append(checks, m.Conflicts[table.ID]...)
			}
			if got := strings.Join(names, " "); got != c.selected {
				t.Errorf("selected %q", got)
			}
			if failed := len(checks.Failed()) > 0; failed != c.fails || !strings.Contains(checks.String(), c.says) {
				t.Errorf("the checks are %+v", checks)
			}
		})
	}
}
