package preflight

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// guardedTable is a table of which the spec hides some rows or columns.
type guardedTable struct {
	table  pgdb.TableFacts
	choice connectors.Choice
}

// checkKeepsHiding fails a table that only a wildcard selects, if it would reveal what has so far been hidden.
// Tables that have a topic must be checked before new ones, because it compares each with those before it.
func (p *preflight) checkKeepsHiding(t pgdb.TableFacts, entry connectors.TableEntry) {
	pattern, _ := p.spec.Syntax().ParsePattern(entry.Name)
	if pattern.IsWildcard() {
		p.checkWildcardMatch(t, entry)
	}
	if len(p.options.Routes) > 0 && entry.HidesMoreThan(connectors.Choice{}) {
		p.guarded = append(p.guarded, guardedTable{t, entry.Choice})
	}
}

func (p *preflight) checkWildcardMatch(t pgdb.TableFacts, entry connectors.TableEntry) {
	const fix = "List it by name, with what is to be hidden of it, if anything."
	route, routed := source.SelectedTable{ID: pgdb.TableID(t.OID), Name: t.Name}.RouteIn(p.options.Routes)
	if routed {
		// If the spec still has the table's old entry, nobody has lifted the rules: the table was renamed.
		hasOldRules := func(e connectors.TableEntry) bool { return e.Equal(route.Choice) }
		if route.Choice.HidesMoreThan(entry.Choice) && slices.ContainsFunc(p.spec.Tables, hasOldRules) {
			p.fail("tables", fix, "Part of %s has so far been hidden, and now only %s selects it.", t.Name, entry.Name)
		}
		return
	}
	// A new table may hold the rows of a guarded one, as a backup or a detached partition does.
	i := slices.IndexFunc(p.guarded, func(g guardedTable) bool { return g.isRevealedBy(t, entry.Choice) })
	if i >= 0 {
		p.fail("tables", fix, "%s has the columns of %s, of which the spec hides a part, and only %s selects it.",
			t.Name, p.guarded[i].table.Name, entry.Name)
	}
}

// isRevealedBy reports whether another table has most of g's columns, and options that let more through.
func (g guardedTable) isRevealedBy(other pgdb.TableFacts, choice connectors.Choice) bool {
	shared := pgdb.Intersection(g.table.Columns, other.Columns)
	if 2*len(shared) <= len(g.table.Columns) {
		return false
	}
	if g.choice.Where != "" && g.choice.Where != choice.Where {
		return true
	}
	return slices.ContainsFunc(shared, func(column string) bool {
		return !sendsUnmasked(g.choice, column) && sendsUnmasked(choice, column)
	})
}

func sendsUnmasked(choice connectors.Choice, column string) bool {
	return choice.Keeps(column) && choice.Mask[column] == ""
}
