package web

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// In the form, a column's rule is one of these, or the name of a mask.
const (
	sendColumn    = "send"
	excludeColumn = "exclude"
)

func ruleOf(choice connectors.Choice, column string) string {
	if !choice.Keeps(column) {
		return excludeColumn
	}
	return cmp.Or(string(choice.Mask[column]), sendColumn)
}

// readRules applies a table's opened list of columns to its entry.
//
// The list may have been shown with rules that the entry lacks, because the table keeps them from when it was last
// sent. If the person has loosened those, the entry must say so, or saving it would restore them.
func readRules(syntax connectors.Syntax, form url.Values, entry connectors.TableEntry) connectors.TableEntry {
	name := syntax.Spelled(entry.Name)
	var kept connectors.Choice
	if json.Unmarshal([]byte(form.Get("kept:"+name)), &kept) != nil {
		entry.Choice = readChoice(form, name, entry.Choice)
		return entry
	}
	entry.Choice = readChoice(form, name, kept)
	if kept.HidesMoreThan(entry.Choice) {
		entry.KeptRules = connectors.RulesIgnored
	}
	return entry
}

// readChoice reads a table's column rules and row filter. If the old rules list the columns to send, so do the new
// ones, since such a list also leaves out the columns that the table gains later.
func readChoice(form url.Values, table string, old connectors.Choice) connectors.Choice {
	choice := connectors.Choice{
		Key:        old.Key,
		NewColumns: old.NewColumns,
		Where:      keepSpacing(old.Where, strings.TrimSpace(form.Get("where:"+table))),
	}
	listsColumns := len(old.Columns) > 0
	if listsColumns {
		choice.Columns = []string{}
	}
	columns := form["column:"+table]
	rules := form["rule:"+table]
	for i := range min(len(rules), len(columns)) {
		column, rule := columns[i], rules[i]
		switch {
		case rule == excludeColumn && !listsColumns:
			choice.Exclude = append(choice.Exclude, column)
		case rule != excludeColumn && listsColumns:
			choice.Columns = append(choice.Columns, column)
		}
		if rule != sendColumn && rule != excludeColumn {
			if choice.Mask == nil {
				choice.Mask = map[string]connectors.Mask{}
			}
			choice.Mask[column] = connectors.Mask(rule)
		}
	}
	if len(choice.Hidden()) == 0 {
		choice.NewColumns = ""
	}
	if choice.Equal(old) {
		return old
	}
	return choice
}
