package inspection

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// guardedTable is a table of which the spec hides some rows or columns.
type guardedTable struct {
	name    connectors.TableName
	columns []string
	choice  connectors.Choice
	// remembered is its route's Columns. A column that is not among them may be a hidden one under a new name.
	remembered []string
	// vanished says that no table has its name any more, so any new table may be this one.
	vanished bool
}

// GuardRemembered has CheckKeepsHiding compare new tables with the columns that the routes remember. It is for a
// database that knows tables only by name, where a renamed table looks like a new one.
func (in *Inspection) GuardRemembered(exists func(connectors.TableName) bool) {
	for _, route := range in.Options.Routes {
		if route.Choice.HidesAnything() {
			in.guarded = append(in.guarded, guardedTable{
				name: route.Table, columns: route.Columns, choice: route.Choice,
				remembered: route.Columns, vanished: !exists(route.Table),
			})
		}
	}
}

// CheckKeepsHiding fails a table that only a wildcard selects, if it would reveal what has so far been hidden.
// Tables that have a topic must be checked before new ones, because it compares each with those before it.
func (in *Inspection) CheckKeepsHiding(t Table, entry connectors.TableEntry) {
	selected := source.SelectedTable{ID: t.ID, Name: t.Name, Entry: entry}
	route, routed := selected.RouteIn(in.Options.Routes)
	switch {
	case !selected.ByWildcard(in.Spec.Syntax()):
	case routed:
		in.checkKeepsRules(t, entry, route)
	default:
		in.checkRevealsNoOther(t, entry)
	}
	if len(in.Options.Routes) > 0 && entry.HidesAnything() {
		in.guarded = append(in.guarded,
			guardedTable{name: t.Name, columns: t.Columns, choice: entry.Choice, remembered: route.Columns})
	}
}

const listByName = "List it by name, with what is to be hidden of it, if anything."

func (in *Inspection) checkKeepsRules(t Table, entry connectors.TableEntry, route connectors.Route) {
	// If the spec still has the table's old entry, nobody has lifted the rules: the table was renamed.
	hasOldRules := func(e connectors.TableEntry) bool { return e.Equal(route.Choice) }
	if route.Choice.HidesMoreThan(entry.Choice) && slices.ContainsFunc(in.Spec.Tables, hasOldRules) {
		in.Fail("tables", listByName, "Part of %s has so far been hidden, and now only %s selects it.", t.Name, entry.Name)
	}
}

// checkRevealsNoOther fails a new table that may hold a guarded one's rows, as a backup or a detached partition does.
func (in *Inspection) checkRevealsNoOther(t Table, entry connectors.TableEntry) {
	i := slices.IndexFunc(in.guarded, func(g guardedTable) bool { return g.isRevealedBy(t, entry.Choice) })
	if i >= 0 {
		in.Fail("tables", listByName, "%s has the columns of %s, of which the spec hides a part, and only %s selects it.",
			t.Name, in.guarded[i].name, entry.Name)
	}
}

// isRevealedBy reports whether another table resembles g, and has options that let more through.
func (g guardedTable) isRevealedBy(other Table, choice connectors.Choice) bool {
	hasHiddenColumn := len(sets.Intersection(g.choice.Hidden(), other.Columns)) > 0
	resembles := match.HasMostColumns(other.Columns, g.columns) || g.vanished && hasHiddenColumn
	if !resembles {
		return false
	}
	if g.choice.Where != "" && g.choice.Where != choice.Where {
		return true
	}
	suspects := other.Columns
	if !g.vanished {
		suspects = sets.Intersection(g.columns, other.Columns)
	}
	return slices.ContainsFunc(suspects, func(column string) bool { return g.mayHide(column) && !choice.Hides(column) })
}

func (g guardedTable) mayHide(column string) bool {
	isUnknown := len(g.remembered) > 0 && !slices.Contains(g.remembered, column)
	return g.choice.Hides(column) || isUnknown && len(g.choice.Hidden()) > 0
}
