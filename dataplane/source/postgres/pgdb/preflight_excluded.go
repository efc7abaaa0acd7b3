package pgdb

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// exclusionOf returns the name under which the spec excludes a table, which may be one that it has had.
// A pattern in excludeTables does not count: tables are often built under one name and streamed under another.
func (p *preflight) exclusionOf(table Table, excludedNames map[connectors.TableName]bool) (connectors.ExcludedTable, bool) {
	if excludedNames[table.Name] {
		return connectors.ExcludedTable{OID: table.OID, Name: table.Name}, true
	}
	i := slices.IndexFunc(p.Excluded, func(e connectors.ExcludedTable) bool { return e.OID == table.OID && excludedNames[e.Name] })
	// A table that takes a streamed table's name replaces that table.
	if i < 0 || slices.ContainsFunc(p.Routes, func(route connectors.Route) bool { return route.Table == table.Name }) {
		return connectors.ExcludedTable{}, false
	}
	return p.Excluded[i], true
}

// withoutRenamedExclusions notes the tables that excludeTables names, and skips those that a wildcard selects only since a rename.
func (p *preflight) withoutRenamedExclusions(selected []Selected, relations []relation) []Selected {
	excludedNames := map[connectors.TableName]bool{}
	for _, text := range p.spec.ExcludeTables {
		pattern, _ := connectors.ParsePattern(text)
		if name, exact := pattern.Exact(); exact {
			excludedNames[name] = true
		}
	}
	formerNames := map[uint32]connectors.TableName{}
	for _, r := range relations {
		if exclusion, found := p.exclusionOf(r.Table, excludedNames); found {
			p.found.Excluded = append(p.found.Excluded, exclusion)
			formerNames[r.OID] = exclusion.Name
		}
	}
	var kept []Selected
	for _, table := range selected {
		former, wasExcluded := formerNames[table.OID]
		if !wasExcluded || !table.byWildcard() {
			kept = append(kept, table)
			continue
		}
		var checks connectors.Checks
		checks.Fail("tables", "Give its new name in excludeTables, or list it by name to stream it.", "It was renamed from %s, which the spec excludes.", former)
		p.skip(table.Name, checks)
	}
	return kept
}
