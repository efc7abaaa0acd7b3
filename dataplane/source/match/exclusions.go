package match

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// withoutRenamedExclusions notes the tables that excludeTables names. It skips each of them that a wildcard selects
// only because it has been renamed since.
func (m Matcher) withoutRenamedExclusions(selected []source.SelectedTable) []source.SelectedTable {
	// A pattern in excludeTables does not count: tables are often built under one name and streamed under another.
	excludedNames := map[connectors.TableName]bool{}
	for _, text := range m.Spec.ExcludeTables {
		pattern, _ := m.Spec.Syntax().ParsePattern(text)
		if name, exact := pattern.Exact(); exact {
			excludedNames[name] = true
		}
	}
	excludedAs := map[connectors.TableID]connectors.ExcludedTable{}
	for _, table := range m.Relations {
		if exclusion, found := m.exclusionOf(table, excludedNames); found {
			m.Found.Excluded = append(m.Found.Excluded, exclusion)
			excludedAs[table.ID] = exclusion
		}
	}
	var kept []source.SelectedTable
	for _, table := range selected {
		exclusion, wasExcluded := excludedAs[table.ID]
		if !wasExcluded || !table.ByWildcard(m.Spec.Syntax()) {
			kept = append(kept, table)
			continue
		}
		var checks connectors.Checks
		reason := "It was renamed from %s, which the spec excludes."
		if exclusion.Columns != nil {
			reason = "It has the columns of %s, which the spec excludes, and may be that table under a new name."
		}
		checks.Fail("tables", "Give its new name in excludeTables, or list it by name to stream it.", reason, exclusion.Name)
		m.Found.Skip(table.Name, checks)
	}
	return kept
}

// HasMostColumns reports whether a table has more than half of another's columns, and so may hold its rows.
func HasMostColumns(columns, others []string) bool {
	return 2*len(sets.Intersection(others, columns)) > len(others)
}

// exclusionOf returns the name under which the spec excludes a table. That may be a name that the table has lost.
func (m Matcher) exclusionOf(table Relation, names map[connectors.TableName]bool) (connectors.ExcludedTable, bool) {
	if names[table.Name] {
		return connectors.ExcludedTable{ID: table.ID, Name: table.Name}, true
	}
	i := slices.IndexFunc(m.Options.Excluded, func(earlier connectors.ExcludedTable) bool {
		return earlier.ID == table.ID && names[earlier.Name]
	})
	if i < 0 {
		return connectors.ExcludedTable{}, false
	}
	// A table that takes a streamed table's name replaces that table.
	if slices.ContainsFunc(m.Options.Routes, func(route connectors.Route) bool { return route.Table == table.Name }) {
		return connectors.ExcludedTable{}, false
	}
	return m.Options.Excluded[i], true
}

// checkUnmatchedExclusions reports each entry of excludeTables that matches no table.
func (m Matcher) checkUnmatchedExclusions(ctx context.Context, selected []source.SelectedTable) error {
	if m.Options.OnlyDiscovers() {
		return nil
	}
	var byWildcard []connectors.TableName
	for _, table := range selected {
		if table.ByWildcard(m.Spec.Syntax()) {
			byWildcard = append(byWildcard, table.Name)
		}
	}
	for _, entry := range m.Spec.ExcludeTables {
		if err := ctx.Err(); err != nil {
			return err
		}
		pattern, _ := m.Spec.Syntax().ParsePattern(entry)
		matches := slices.ContainsFunc(m.Relations, func(r Relation) bool {
			return r.IsTable && pattern.Matches(r.Name)
		})
		followsRename := slices.ContainsFunc(m.Found.Excluded, func(excluded connectors.ExcludedTable) bool {
			return pattern.Matches(excluded.Name)
		})
		if !matches && !followsRename && entry != connectors.PostGISTable {
			m.reportUnmatched(entry, byWildcard)
		}
	}
	return nil
}

// reportUnmatched fails an entry that was probably meant for one of the tables. It only warns if the saved spec
// had both the entry and the table, so that a running connector is not stopped.
func (m Matcher) reportUnmatched(entry string, byWildcard []connectors.TableName) {
	const name = "excludeTables"
	checks := &m.Found.Checks
	isNearMiss := connectors.NearMissOf(entry)
	meant := slices.DeleteFunc(slices.Clone(byWildcard), func(table connectors.TableName) bool {
		return !isNearMiss(table)
	})
	if len(meant) == 0 {
		checks.Warn(name, "Correct it, unless it is for a table that does not exist yet.",
			"%s in excludeTables matches no table.", entry)
		return
	}
	report := checks.Warn
	table := meant[0]
	i := slices.IndexFunc(meant, func(table connectors.TableName) bool { return !m.wasSavedWith(entry, table) })
	if i >= 0 {
		report = checks.Fail
		table = meant[i]
	}
	fix := fmt.Sprintf(
		"Did you mean %s? Correct the entry. If that table is to be streamed, list it by name in tables.", table)
	report(name, fix, "%s in excludeTables matches no table, and a wildcard selects %s.", entry, table)
}

// wasSavedWith reports whether the saved spec both has the entry in excludeTables and selects the table.
func (m Matcher) wasSavedWith(entry string, table connectors.TableName) bool {
	saved := m.Options.Saved
	if !slices.Contains(saved.ExcludeTables, entry) || saved.Syntax().MatchesAny(saved.ExcludeTables)(table) {
		return false
	}
	return slices.ContainsFunc(saved.Tables, func(selecting connectors.TableEntry) bool {
		pattern, _ := saved.Syntax().ParsePattern(selecting.Name)
		return pattern.Matches(table)
	})
}
