package pgdb

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// checkUnmatchedExclusions tells of each entry of excludeTables that matches no table.
func (p *preflight) checkUnmatchedExclusions(ctx context.Context, selected []Selected, relations []relation) error {
	if p.Running && !p.Strict { // Only new tables are looked for, and the spec is the saved one.
		return nil
	}
	var byWildcard []connectors.TableName
	for _, table := range selected {
		if table.byWildcard() {
			byWildcard = append(byWildcard, table.Name)
		}
	}
	for _, entry := range p.spec.ExcludeTables {
		if err := ctx.Err(); err != nil {
			return err
		}
		pattern, _ := connectors.ParsePattern(entry)
		matches := slices.ContainsFunc(relations, func(r relation) bool { return r.isTable && pattern.Matches(r.Name) })
		followsRename := slices.ContainsFunc(p.found.Excluded, func(e connectors.ExcludedTable) bool { return pattern.Matches(e.Name) })
		if !matches && !followsRename && entry != connectors.PostGISTable {
			p.reportUnmatched(entry, byWildcard)
		}
	}
	return nil
}

// reportUnmatched fails an entry that was probably meant for one of the tables. It only warns if the saved spec
// had both the entry and the table, so that a connector which runs is not stopped.
func (p *preflight) reportUnmatched(entry string, byWildcard []connectors.TableName) {
	const name = "excludeTables"
	isNearMiss := connectors.NearMissOf(entry)
	meant := slices.DeleteFunc(slices.Clone(byWildcard), func(table connectors.TableName) bool { return !isNearMiss(table) })
	if len(meant) == 0 {
		p.checks.Warn(name, "Correct it, unless it is for a table that does not exist yet.", "%s in excludeTables matches no table.", entry)
		return
	}
	report := p.checks.Warn
	table := meant[0]
	if i := slices.IndexFunc(meant, func(table connectors.TableName) bool { return !p.wasSavedWith(entry, table) }); i >= 0 {
		report = p.checks.Fail
		table = meant[i]
	}
	fix := fmt.Sprintf("Did you mean %s? Correct the entry. If that table is to be streamed, list it by name in tables.", table)
	report(name, fix, "%s in excludeTables matches no table, and a wildcard selects %s.", entry, table)
}

// wasSavedWith reports whether the saved spec has an entry in excludeTables, and selects a table.
func (p *preflight) wasSavedWith(entry string, table connectors.TableName) bool {
	if !slices.Contains(p.Saved.ExcludeTables, entry) || connectors.MatchesAny(p.Saved.ExcludeTables)(table) {
		return false
	}
	return slices.ContainsFunc(p.Saved.Tables, func(saved connectors.TableEntry) bool {
		pattern, _ := connectors.ParsePattern(saved.Name)
		return pattern.Matches(table)
	})
}
