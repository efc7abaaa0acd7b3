package placement

import (
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// history is a table that was found, with the row under which its records were last written.
//
// It keeps hidden what has been hidden. The row has the rules (exclusions, masks and the row filter) that the table
// was last sent with, and a binding: the names that its columns had then. So the rules can follow a column through a
// rename, and are not lost when a table leaves a spec and returns to its kept topic.
type history struct {
	table source.SelectedTable
	// row is the connector's own, or a kept one. It is zero for a table that is new.
	row store.Topic
	// reported has the renames of columns that the connector's pipeline has reported, if the row is its own.
	reported map[string]string
	syntax   connectors.Syntax
}

// histories returns one for each table. topics begins with the rows that the tables are to have, in the same order.
func (inv Inventory) histories(
	id connectors.ID, spec connectors.Spec, tables []source.SelectedTable, topics []store.AssignTopicParams,
) []history {
	byTopic := map[string]store.Topic{}
	for _, row := range inv.Topics {
		if isAvailableTo(row, id) {
			byTopic[row.Name] = row
		}
	}
	// The predecessors are the connectors, by name, whose kept topics this one inherits.
	predecessors := map[string]bool{spec.Name: true}
	for _, topic := range topics {
		if row, found := byTopic[topic.Name]; found {
			predecessors[row.ConnectorName] = true
		}
	}
	// A table can also return under another name, or through transforms that choose its topic.
	kept := slices.DeleteFunc(slices.Clone(inv.Topics), func(row store.Topic) bool {
		inherited := row.ConnectorID == nil && !row.Deleting && predecessors[row.ConnectorName]
		return !inherited || !row.Choice.HidesAnything()
	})
	reported := inv.reportedRenames(id)
	histories := make([]history, len(tables))
	for i, table := range tables {
		row, found := byTopic[topics[i].Name]
		if !found {
			row = keptRowOf(table, kept)
		}
		histories[i] = history{table: table, row: row, syntax: spec.Syntax()}
		if row.ConnectorID != nil {
			histories[i].reported = reported[row.Route().Topic]
		}
	}
	return histories
}

// reportedRenames returns, by topic, the renames of columns that a connector's pipeline has last reported.
func (inv Inventory) reportedRenames(id connectors.ID) map[string]map[string]string {
	byTopic := map[string]map[string]string{}
	for _, c := range inv.Connectors {
		if c.ID != id {
			continue
		}
		for _, status := range c.Tables {
			byTopic[status.Topic] = status.RenamedColumns
		}
	}
	return byTopic
}

// keptRowOf returns the first of the kept rows that has a table's rules, or a zero row.
func keptRowOf(table source.SelectedTable, kept []store.Topic) store.Topic {
	for _, row := range kept {
		standsForName := row.IsRouteOnly() && row.Table() == table.Name
		if standsForName || (history{table: table, row: row}).isSameTable() {
			return row
		}
	}
	return store.Topic{}
}

// isKept reports whether the row belongs to no connector any more.
func (h history) isKept() bool { return h.row.Name != "" && h.row.ConnectorID == nil }

// isSameTable reports whether the row's binding is of this very table, and not of one that had its name or its id.
func (h history) isSameTable() bool {
	if h.row.Binding == nil || h.row.TableID != h.table.ID {
		return false
	}
	// A kept row may come from another database, where the same id is another table's.
	return !h.isKept() || h.row.Binding.Resembles(h.table.Binding())
}

// renames gives the present name of each column that has been renamed since the row was written.
func (h history) renames() map[string]string {
	if !h.isSameTable() {
		return nil
	}
	if !h.table.Binding().IsNumbered() {
		return h.row.Binding.ReportedRenamesUntil(h.table.Binding(), h.reported)
	}
	return h.row.Binding.RenamesUntil(h.table.Binding())
}

// binding returns what the table's row is to record, or nil if the table was not looked at.
func (h history) binding() *connectors.Binding {
	binding := h.table.Binding()
	switch {
	case binding.Columns == nil:
		return nil
	case h.table.Entry.Equal(connectors.Choice{}):
		binding.Columns = nil
	case !binding.IsNumbered():
		binding.Former = h.lostNames()
	case h.isSameTable():
		binding = binding.WithFormerNames(*h.row.Binding)
	}
	return &binding
}

// lostNames is renames without the old names that other columns have taken.
func (h history) lostNames() map[string]string {
	renames := h.renames()
	maps.DeleteFunc(renames, func(old, _ string) bool { return h.table.Binding().Has(old) })
	return renames
}

// withPresentNames returns a choice with the present names of the columns whose old names are gone.
func (h history) withPresentNames(choice connectors.Choice) connectors.Choice {
	return choice.Renamed(h.lostNames(), h.syntax)
}

// followingRenames is like withPresentNames. But where another column has taken a hidden column's name, it hides
// both, as the stream does.
func (h history) followingRenames(choice connectors.Choice) connectors.Choice {
	hiding := connectors.Choice{Exclude: choice.Exclude, Mask: choice.Mask}
	return h.withPresentNames(choice).WithRulesOf(hiding.Renamed(h.renames(), h.syntax))
}

// rules returns the row's rules under the present names, without those of columns that are known to be dropped.
func (h history) rules() connectors.Choice {
	rules := h.followingRenames(h.row.Choice)
	if h.isSameTable() && h.table.Columns != nil && !h.mayRevealRenamed() {
		return rules.OnColumns(h.table.Binding().Has)
	}
	return rules
}

// mayRevealRenamed reports whether the table's entry sends a column that may be an old one under a new name.
// Without lasting numbers, a rename that no pipeline has seen looks just like one column dropped and another added.
func (h history) mayRevealRenamed() bool {
	if h.table.Binding().IsNumbered() {
		return false
	}
	explained := slices.Collect(maps.Values(h.renames()))
	for column := range h.table.Columns {
		isNew := !h.row.Binding.Has(column) && !slices.Contains(explained, column)
		if isNew && !h.table.Entry.Hides(column) {
			return true
		}
	}
	return false
}

// checkKeptRules fails a table that would return to its kept topic without its rules.
func (h history) checkKeptRules(checks *connectors.Checks) {
	if h.isKept() {
		h.table.Entry.RequireRules(h.table.Name, h.rules(), checks)
	}
}

// tightens reports whether the topic may hold records that show what the table's entry hides.
func (h history) tightens() bool {
	mayHaveRecords := h.row.Used || h.row.IsRouteOnly()
	return mayHaveRecords && h.table.Entry.Tightens(h.rules())
}

// warnOfRules tells what a change of a table's rules reveals, and what it leaves in the topic.
func (h history) warnOfRules(checks *connectors.Checks) {
	if h.rules().HidesMoreThan(h.table.Entry.Choice) {
		checks.Warn("columns", "Put its rules back, unless that is meant.",
			"Columns or rows of %s that have so far been hidden will be sent.", h.table.Name)
	}
	if h.tightens() {
		checks.Warn("columns", "Purge the topic's older records after saving.",
			"The new rules of %s hold only for new records. "+
				"Those already in its topic still show what is now hidden, to consumers and in the live tail.",
			h.table.Name)
	}
}

// unseenRules returns the rules that the sender of a spec cannot have removed on purpose, not having seen them.
// shown is the connector's spec as the API shows it.
func (h history) unseenRules(shown connectors.Spec) connectors.Choice {
	before, listed := shown.EntryFor(h.table.Name)
	neverShown := h.isKept() || !listed
	// A spec that lacks the mark of restored rules was written before they were restored.
	markDropped := before.KeptRules == connectors.RulesRestored && h.table.Entry.KeptRules == ""
	switch {
	case h.table.Entry.KeptRules == connectors.RulesIgnored && neverShown:
		return connectors.Choice{}
	case neverShown || markDropped:
		return h.rules()
	}
	rules := h.rules().OnColumns(func(column string) bool { return !before.Hides(column) })
	if len(before.Columns) > 0 {
		rules.Columns = nil
	} else {
		rules.Columns = h.rules().Columns
	}
	if before.Where != "" {
		rules.Where = ""
	}
	return rules
}

// Tightened names the tables whose topics may hold records that show what the spec hides.
func (p Placement) Tightened() (tables []string) {
	for _, h := range p.histories {
		if h.tightens() {
			tables = append(tables, h.table.Name.String())
		}
	}
	return tables
}

// KeepRules returns spec with the present names of renamed columns, and with the rules that it would lose
// without its sender's knowledge: those of a table that returns to a kept topic, and those that a rename has
// moved. The checks tell of each. shown is the connector's spec as the API shows it, or zero for a new one.
func (p Placement) KeepRules(spec, shown connectors.Spec) (connectors.Spec, connectors.Checks) {
	var notes connectors.Checks
	for _, h := range p.histories {
		entry := h.table.Entry
		renamed := h.withPresentNames(entry.Choice)
		unseen := h.unseenRules(shown).OnColumns(h.table.Binding().Has)
		entry.Choice = h.followingRenames(entry.Choice).WithRulesOf(unseen)
		if entry.Equal(h.table.Entry.Choice) {
			continue
		}
		if !entry.Equal(renamed) {
			entry.KeptRules = connectors.RulesRestored
			fix := "To reveal any of that, save this, and then remove the rule from the saved spec."
			if h.isKept() {
				fix += " Or list the table by name with keptRules: ignore."
			}
			notes.Warn("columns", fix, "%s keeps the rules that it was last sent with, so it is sent like this: %s.",
				h.table.Name, entry.Choice.Describe())
		}
		if !spec.Names(h.table.Name) {
			entry.Name = h.table.Name.String()
		}
		spec = spec.WithEntry(h.table.Name, entry)
	}
	return spec, notes
}
