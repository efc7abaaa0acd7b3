package web

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// draft is the spec that the wizard's form describes. The form holds all of it, and no secret is ever sent back.
type draft struct {
	connectors.Spec
	// editing says that it is to replace the spec of the connector of its name.
	editing bool
	// known is Tables, and the entries whose boxes are cleared but whose rules come back with them.
	known []connectors.TableEntry
	// picked is Tables as the form has them, before any row filter is left to the publication.
	picked []connectors.TableEntry
	// held has, by table, the new columns that the connector holds back.
	held map[string][]string
}

// readDraft lays the steps that have been shown over the spec that is being edited, if any.
func (v *visit) readDraft() (d draft, err error) {
	if name := v.text("connector"); name != "" {
		c, err := v.service.Connectors.Get(v.ctx, v.caller, v.pathTo(name))
		if err != nil {
			return d, err
		}
		d = draft{Spec: c.Spec, editing: true, known: c.Tables, held: map[string][]string{}}
		for _, held := range c.Status.HeldColumns {
			d.held[held.Table] = held.Columns
		}
	} else {
		d.Name = v.text("name")
		d.Source.Publication = cmp.Or(v.text("source.publication"), v.text("publication"))
		d.Snapshot.Mode = either(v.text("snapshot.mode") == string(connectors.SnapshotNever), connectors.SnapshotNever, connectors.SnapshotInitial)
		d.Topics.Compact = v.checked("topics.compact")
		if d.Topics.Partitions, err = strconv.Atoi(cmp.Or(v.text("topics.partitions"), "1")); err != nil {
			return d, field.Invalid("topics.partitions", "give a whole number")
		}
	}
	d.Source.URL = connectionURL(v.text("source.url"), v.r.Form.Get("password"))
	d.Source.TLS = connectors.TLS{CA: retyped(d.Source.TLS.CA, v.text("source.tls.ca")), Cert: retyped(d.Source.TLS.Cert, v.text("source.tls.cert")), Key: v.text("source.tls.key")}
	if v.checked("entries") {
		var picked selection
		picked, err = readSelection(v.r.Form, d.ExcludeTables)
		d.Tables = picked.chosen
		d.ExcludeTables = picked.excluded
		d.known = picked.known
		d.picked = picked.chosen
	}
	return d, err
}

// fingerprint stands for what the steps before the review say, secrets apart.
func (d draft) fingerprint() string {
	earlier := connectors.Spec{Source: d.Source.Redacted(), Tables: d.picked, ExcludeTables: d.ExcludeTables}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonText(earlier))))
}

// retyped keeps a text that has only lost its white space in a form.
func retyped(old, text string) string {
	return either(slices.Equal(strings.Fields(old), strings.Fields(text)), old, text)
}

func (d draft) catalogRequest(columnsOf ...string) connectors.CatalogRequest {
	return connectors.CatalogRequest{Source: d.Source, Connector: either(d.editing, d.Name, ""), ColumnsOf: columnsOf}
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

// readRules lays a table's open list of columns over its entry. The list may have been shown with rules that the table keeps from before.
func readRules(form url.Values, entry connectors.TableEntry) connectors.TableEntry {
	name := entry.Spelled()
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

// readChoice keeps a list of columns as one, since that also leaves out the columns that a table gains later.
func readChoice(form url.Values, table string, old connectors.Choice) connectors.Choice {
	choice := connectors.Choice{Key: old.Key, NewColumns: old.NewColumns, Where: retyped(old.Where, strings.TrimSpace(form.Get("where:"+table)))}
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
	if len(choice.Hidden()) == 0 {
		choice.NewColumns = ""
	}
	return either(choice.Equal(old), old, choice)
}
