package placement

import (
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
)

// history is a table that was found, with the row under which its records were last written.
type history struct {
	table pgdb.Selected
	// row is the connector's own, or a kept one. It is zero for a table that is new.
	row store.Topic
}

// histories returns one for each table. topics begins with the rows that the tables are to have, in the same order.
func (h Holdings) histories(id connectors.ID, name string, tables []pgdb.Selected, topics []store.AssignTopicParams) []history {
	byTopic := map[string]store.Topic{}
	for _, row := range h.Topics {
		if row.ConnectorID == nil || *row.ConnectorID == id {
			byTopic[row.Name] = row
		}
	}
	predecessors := map[string]bool{name: true}
	for _, topic := range topics {
		if row, found := byTopic[topic.Name]; found {
			predecessors[row.ConnectorName] = true
		}
	}
	// A table can also return under another name, or through transforms that choose its topic.
	kept := slices.DeleteFunc(slices.Clone(h.Topics), func(row store.Topic) bool {
		return row.ConnectorID != nil || row.Doomed || !predecessors[row.ConnectorName] || !row.Choice.HidesAnything()
	})
	histories := make([]history, len(tables))
	for i, table := range tables {
		row, found := byTopic[topics[i].Name]
		if !found {
			if at := slices.IndexFunc(kept, func(row store.Topic) bool {
				return row.Unmade() && row.Table() == table.Name || history{table, row}.isSameTable()
			}); at >= 0 {
				row = kept[at]
			}
		}
		histories[i] = history{table, row}
	}
	return histories
}

func (h history) isKept() bool { return h.row.Name != "" && h.row.ConnectorID == nil }

// isSameTable reports whether the row's binding is of this very table, and not of one that had its name or its OID.
func (h history) isSameTable() bool {
	return h.row.Binding != nil && h.row.TableOID == h.table.OID && (!h.isKept() || h.row.Binding.Resembles(h.table.Binding()))
}

// renames gives the present name of each column that has been renamed since the row was written.
func (h history) renames() map[string]string {
	if !h.isSameTable() {
		return nil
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
	case h.isSameTable():
		binding = binding.WithFormerNames(*h.row.Binding)
	}
	return &binding
}

// respelled returns a choice with the present names of the columns whose old names are gone.
func (h history) respelled(choice connectors.Choice) connectors.Choice {
	renames := h.renames()
	maps.DeleteFunc(renames, func(old, _ string) bool { return h.table.Binding().Has(old) })
	return choice.Renamed(renames)
}

// followed is respelled, but where another column has taken a hidden column's name, it hides both, as the stream does.
func (h history) followed(choice connectors.Choice) connectors.Choice {
	hiding := connectors.Choice{Exclude: choice.Exclude, Mask: choice.Mask}
	return h.respelled(choice).WithRulesOf(hiding.Renamed(h.renames()))
}

// rules returns the row's rules under the present names, but for those of columns that are known to have been dropped.
func (h history) rules() connectors.Choice {
	rules := h.followed(h.row.Choice)
	if h.isSameTable() && h.table.Columns != nil {
		return rules.OnColumns(h.table.Binding().Has)
	}
	return rules
}

// checkKeptRules fails a table that would return to its kept topic without its rules.
func (h history) checkKeptRules(checks *connectors.Checks) {
	if h.isKept() {
		h.table.Entry.RequireRules(h.table.Name, h.rules(), checks)
	}
}

// tightens reports whether the topic may hold records that show what the table's entry hides.
func (h history) tightens() bool {
	return (h.row.Used || h.row.Unmade()) && h.table.Entry.Tightens(h.rules())
}

// warnOfRules tells what a change of a table's rules reveals, and what it leaves in the topic.
func (h history) warnOfRules(checks *connectors.Checks) {
	if h.rules().HidesMoreThan(h.table.Entry.Choice) {
		checks.Warn("columns", "Put its rules back, unless that is meant.", "Columns or rows of %s that have so far been hidden will be sent.", h.table.Name)
	}
	if h.tightens() {
		checks.Warn("columns", "Purge the topic's older records after saving.",
			"The new rules of %s hold only for new records. Those already in its topic still show what is now hidden, to consumers and in the live tail.", h.table.Name)
	}
}

// unseen returns the rules that the sender of a spec cannot have removed on purpose. shown is the connector's spec as the API shows it.
func (h history) unseen(shown connectors.Spec) connectors.Choice {
	before, listed := shown.EntryFor(h.table.Name)
	markDropped := before.KeptRules == connectors.RulesRestored && h.table.Entry.KeptRules == ""
	switch {
	case h.table.Entry.KeptRules == connectors.RulesIgnored && (h.isKept() || !listed):
		return connectors.Choice{}
	case h.isKept() || !listed || markDropped:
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
		respelled := h.respelled(entry.Choice)
		entry.Choice = h.followed(entry.Choice).WithRulesOf(h.unseen(shown).OnColumns(h.table.Binding().Has))
		if entry.Equal(h.table.Entry.Choice) {
			continue
		}
		if !entry.Equal(respelled) {
			entry.KeptRules = connectors.RulesRestored
			fix := "To reveal any of that, save this, and then remove the rule from the saved spec."
			if h.isKept() {
				fix += " Or list the table by name with keptRules: ignore."
			}
			notes.Warn("columns", fix,
				"%s keeps the rules that it was last sent with, so it is sent like this: %s.", h.table.Name, entry.Choice.Describe())
		}
		if !spec.Names(h.table.Name) {
			entry.Name = h.table.Name.String()
		}
		spec = spec.WithEntry(h.table.Name, entry)
	}
	return spec, notes
}
