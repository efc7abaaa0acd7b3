// Package match finds the tables of a database's catalog that a spec selects. It does no I/O, and every adapter's
// preflight uses it, so that tables and excludeTables mean the same for every kind of database.
package match

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Relation is a table or a view in a database's catalog.
type Relation struct {
	ID   connectors.TableID
	Name connectors.TableName
	// IsTable is false for a view or a foreign table.
	IsTable bool
	// Ancestors has the partitioned tables above it, where a partition is a table in its own right.
	Ancestors []connectors.TableID
	// Unlogged is set for a table whose changes are not in the database's log.
	Unlogged *Obstacle
	// IsShadow says that a tool for schema changes has made it for a short while, so that wildcards pass over it.
	IsShadow bool
}

// HasChanges reports whether the relation's changes can be captured.
func (r Relation) HasChanges() bool { return r.IsTable && r.Unlogged == nil }

// Obstacle says, in the database's own terms, why a table cannot be captured.
type Obstacle struct {
	// Predicate completes a sentence that begins with the table's name, and has no full stop.
	Predicate string
	Fix       string
}

// Conflicts holds, by table, what is wrong with how a spec selects each table. These checks are kept apart because
// they count only if the table is not skipped.
type Conflicts map[connectors.TableID]connectors.Checks

// Fail adds a conflict to a table's.
func (c Conflicts) Fail(table connectors.TableID, fix, format string, args ...any) {
	checks := c[table]
	checks.Fail("tables", fix, format, args...)
	c[table] = checks
}

// Matcher matches one spec against one catalog.
type Matcher struct {
	Spec      connectors.Spec
	Options   source.PreflightOptions
	Relations []Relation
	// Found receives the checks, and the tables that are skipped or excluded.
	Found     *source.Findings
	Conflicts Conflicts
}

// Tables returns the selected tables in the catalog's order. Only their ID, Name and Entry are set.
// It fails only if ctx ends.
func (m Matcher) Tables(ctx context.Context) ([]source.SelectedTable, error) {
	entries, err := m.chooseEntries(ctx)
	if err != nil {
		return nil, err
	}
	matched := m.listChosen(entries)
	selected := m.withoutRenamedExclusions(matched)
	if len(selected) > 0 {
		return selected, m.checkUnmatchedExclusions(ctx, selected)
	}
	if len(matched) > 0 {
		m.Found.Checks.Fail("tables", "", "None of the tables can be captured. %s", m.Found.Skipped[0].Reason)
	}
	return nil, nil
}

// entriesByID has the entry of the spec that selects each table.
type entriesByID map[connectors.TableID]connectors.TableEntry

// chooseEntries gives each table the entry that names it, or else the first wildcard that matches it.
func (m Matcher) chooseEntries(ctx context.Context) (entriesByID, error) {
	chosen := entriesByID{}
	named := map[connectors.TableID]bool{}
	var wildcards []connectors.TableEntry
	for _, entry := range m.Spec.Tables {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		pattern, _ := m.Spec.Syntax().ParsePattern(entry.Name)
		name, exact := pattern.Exact()
		if !exact {
			wildcards = append(wildcards, entry)
		} else if table, ok := m.byName(name); ok {
			m.choose(chosen, table, entry, false)
			named[table.ID] = true
		}
	}
	for _, entry := range wildcards {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, table := range m.byWildcard(entry) {
			m.choose(chosen, table, entry, named[table.ID])
		}
	}
	return chosen, nil
}

// choose gives a table an entry unless it has one already. It is a conflict if the table thereby loses this entry's
// masks or filters, unless the entry is overridable and the first one has rules of its own.
func (m Matcher) choose(chosen entriesByID, table Relation, entry connectors.TableEntry, overridable bool) {
	first, taken := chosen[table.ID]
	if !taken {
		chosen[table.ID] = entry
		return
	}
	var noRules connectors.Choice
	losesRules := !entry.Equal(noRules) && !entry.Equal(first.Choice)
	overridden := overridable && !first.Equal(noRules)
	if losesRules && !overridden {
		m.Conflicts.Fail(table.ID, "List it once by name, with all that is to hold for it.",
			"%s is selected by both %s and %s, which choose its data differently.", table.Name, first.Name, entry.Name)
	}
}

// listChosen lists the tables that have an entry, and notes the conflicts between partitions and their tables.
func (m Matcher) listChosen(chosen entriesByID) []source.SelectedTable {
	isChosen := func(id connectors.TableID) bool {
		_, found := chosen[id]
		return found
	}
	isExcluded := m.Spec.Syntax().MatchesAny(m.Spec.ExcludeTables)
	var selected []source.SelectedTable
	for _, table := range m.Relations {
		for _, ancestor := range table.Ancestors {
			if isChosen(ancestor) && isExcluded(table.Name) {
				m.Conflicts.Fail(ancestor,
					"List the other partitions by name in place of their table, or take it out of excludeTables.",
					"%s is excluded, and would come with the table that it is a partition of.", table.Name)
			}
		}
		if !isChosen(table.ID) {
			continue
		}
		if slices.ContainsFunc(table.Ancestors, isChosen) {
			m.Conflicts.Fail(table.ID, "Remove one of the two from tables.",
				"%s is a partition of a table that is listed too.", table.Name)
		}
		selected = append(selected, source.SelectedTable{ID: table.ID, Name: table.Name, Entry: chosen[table.ID]})
	}
	return selected
}

// byName returns the table of a name, or fails a check that says why it cannot be captured.
func (m Matcher) byName(name connectors.TableName) (Relation, bool) {
	checks := &m.Found.Checks
	i := slices.IndexFunc(m.Relations, func(r Relation) bool { return r.Name == name })
	if i < 0 {
		fix := "Correct its entry in tables, or create it."
		if near, ok := m.nearest(name); ok {
			fix = fmt.Sprintf("Did you mean %s? Correct its entry in tables.", near)
		}
		checks.Fail("tables", fix, "The table %s does not exist.", name)
		return Relation{}, false
	}
	table := m.Relations[i]
	switch {
	case !table.IsTable:
		checks.Fail("tables", "List the tables that it reads instead.",
			"%s is a view or a foreign table, which has no changes of its own.", name)
	case table.Unlogged != nil:
		checks.Fail("tables", table.Unlogged.Fix, "%s %s.", name, table.Unlogged.Predicate)
	}
	return table, table.HasChanges()
}

// nearest returns the relation of which a name is probably a misspelling.
func (m Matcher) nearest(name connectors.TableName) (connectors.TableName, bool) {
	spellings := make([]string, len(m.Relations))
	for i, r := range m.Relations {
		spellings[i] = r.Name.Schema + "." + r.Name.Name
	}
	near, ok := field.Nearest(name.Schema+"."+name.Name, spellings)
	if !ok {
		return name, false
	}
	return m.Relations[slices.Index(spellings, near)].Name, true
}

// byWildcard returns the tables that a wildcard matches. It leaves out partitions, which come with their table.
func (m Matcher) byWildcard(entry connectors.TableEntry) []Relation {
	pattern, _ := m.Spec.Syntax().ParsePattern(entry.Name)
	isExcluded := m.Spec.Syntax().MatchesAny(m.Spec.ExcludeTables)
	var matches []Relation
	for _, table := range m.Relations {
		if !table.IsTable || len(table.Ancestors) > 0 || !pattern.Matches(table.Name) || isExcluded(table.Name) {
			continue
		}
		if table.IsShadow && !m.Spec.Names(table.Name) {
			m.Found.Checks.Warn("tables", "If it is your own table, list it by name.",
				"%s is left out: it is named like the copy that an online schema change makes.", table.Name)
			continue
		}
		if table.Unlogged != nil {
			m.Found.Checks.Warn("tables", table.Unlogged.Fix,
				"%s is left out: it %s.", table.Name, table.Unlogged.Predicate)
			continue
		}
		matches = append(matches, table)
	}
	if len(matches) == 0 {
		m.Found.Checks.Fail("tables", "Correct its entry in tables.", "No table matches %s.", entry.Name)
	}
	return matches
}
