package web

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/field"
)

// draft is the spec that the wizard's form describes. The form holds all of it, and no secret is ever sent back.
type draft struct {
	connectors.Spec
	// editing says that it is to replace the spec of the connector of its name.
	editing bool
	// known is Tables, and the entries whose boxes are cleared but whose rules come back with them.
	known []connectors.TableEntry
}

// readDraft lays the steps that have been shown over the spec that is being edited, if any.
func (v *visit) readDraft() (d draft, err error) {
	if name := v.text("connector"); name != "" {
		c, err := v.service.Connector(v.ctx, v.caller, v.pathTo(name))
		if err != nil {
			return d, err
		}
		d = draft{c.Spec, true, c.Tables}
	} else {
		d.Name, d.Source.Publication = v.text("name"), v.text("source.publication")
		d.Snapshot.Mode = either(v.text("snapshot.mode") == string(connectors.SnapshotNever), connectors.SnapshotNever, connectors.SnapshotInitial)
		d.Topics.Compact = v.checked("topics.compact")
		if d.Topics.Partitions, err = strconv.Atoi(cmp.Or(v.text("topics.partitions"), "1")); err != nil {
			return d, field.Invalid("topics.partitions", "give a whole number")
		}
	}
	d.Source.URL = connectionURL(v.text("source.url"), v.r.Form.Get("password"))
	d.Source.TLS = connectors.TLS{CA: retyped(d.Source.TLS.CA, v.text("source.tls.ca")), Cert: retyped(d.Source.TLS.Cert, v.text("source.tls.cert")), Key: v.text("source.tls.key")}
	if v.checked("entries") {
		d.Tables, d.known, err = readTables(v.r.Form)
	}
	return d, err
}

// retyped keeps a text that has only lost its white space in a form.
func retyped(old, text string) string {
	return either(slices.Equal(strings.Fields(old), strings.Fields(text)), old, text)
}

func (d draft) catalogRequest(columnsOf ...string) connectors.CatalogRequest {
	return connectors.CatalogRequest{Source: d.Source, Connector: either(d.editing, d.Name, ""), ColumnsOf: columnsOf}
}

// readTables lays the picker's boxes and column rules over the entries that it was shown with.
func readTables(form url.Values) (chosen, known []connectors.TableEntry, err error) {
	var shown []connectors.TableEntry
	if json.Unmarshal([]byte(form.Get("entries")), &shown) != nil {
		return nil, nil, errUnreadable
	}
	ticked := map[string]bool{}
	var wildcards []connectors.Pattern
	for _, name := range form["table"] {
		ticked[name] = true
		if pattern, err := connectors.ParsePattern(name); err == nil && pattern.IsWildcard() {
			wildcards = append(wildcards, pattern)
		}
	}
	for i, entry := range withEntriesFor(shown, slices.Concat(form["table"], form["opened"])) {
		name, inherited := entry.Spelled(), entry.Choice
		if slices.Contains(form["opened"], name) {
			entry.Choice = readChoice(form, name, entry.Choice)
		}
		ownRules := !entry.Equal(either(i < len(shown), connectors.Choice{}, inherited))
		if ticked[name] || ownRules {
			known = append(known, entry)
		}
		// A table's rules must outlast its box while a wildcard selects it, or its hidden columns would be sent.
		pattern, _ := connectors.ParsePattern(name)
		if ticked[name] || ownRules && slices.ContainsFunc(wildcards, pattern.Overlaps) {
			chosen = append(chosen, entry)
		}
	}
	return chosen, known, nil
}

// withEntriesFor adds one for each name that has none, with the settings that a wildcard has so far given it.
func withEntriesFor(entries []connectors.TableEntry, names []string) []connectors.TableEntry {
	listed := map[string]bool{}
	var wildcards []connectors.TableEntry
	for _, entry := range entries {
		if pattern, _ := connectors.ParsePattern(entry.Name); pattern.IsWildcard() {
			wildcards = append(wildcards, entry)
		}
		listed[entry.Spelled()] = true
	}
	for _, name := range names {
		if !listed[name] {
			listed[name], entries = true, append(entries, entryFor(wildcards, name))
		}
	}
	return entries
}

// entryFor returns an entry for a table with the settings in force for it: its own, or else a wildcard's.
func entryFor(entries []connectors.TableEntry, table string) (found connectors.TableEntry) {
	own, _ := connectors.ParsePattern(table)
	for _, entry := range entries {
		pattern, _ := connectors.ParsePattern(entry.Name)
		if !own.IsWildcard() && pattern.Overlaps(own) && (found.Equal(connectors.Choice{}) || !pattern.IsWildcard() && !entry.Equal(connectors.Choice{})) {
			found = entry
		}
	}
	found.Name = table
	return found
}

// A column's rule is one of these, or a mask.
const (
	sendColumn    = "send"
	excludeColumn = "exclude"
)

func ruleOf(choice connectors.Choice, column string) string {
	return either(choice.Keeps(column), cmp.Or(string(choice.Mask[column]), sendColumn), excludeColumn)
}

// readChoice keeps a list of columns as one, since that also leaves out the columns that a table gains later.
func readChoice(form url.Values, table string, old connectors.Choice) connectors.Choice {
	choice := connectors.Choice{Key: old.Key, Where: retyped(old.Where, strings.TrimSpace(form.Get("where:"+table)))}
	if len(old.Columns) > 0 {
		choice.Columns = []string{}
	}
	columns, rules := form["column:"+table], form["rule:"+table]
	for i, rule := range rules[:min(len(rules), len(columns))] {
		switch {
		case rule == excludeColumn && choice.Columns == nil:
			choice.Exclude = append(choice.Exclude, columns[i])
		case rule != excludeColumn && choice.Columns != nil:
			choice.Columns = append(choice.Columns, columns[i])
		}
		if rule != sendColumn && rule != excludeColumn {
			if choice.Mask == nil {
				choice.Mask = map[string]connectors.Mask{}
			}
			choice.Mask[columns[i]] = connectors.Mask(rule)
		}
	}
	return either(choice.Equal(old), old, choice)
}
