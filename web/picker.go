package web

import (
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// picker is a catalog with what a draft selects of it.
type picker struct {
	connectors.Catalog
	entries []connectors.TableEntry
	schemas []schemaGroup
	// others are the entries that are neither a listed table nor a whole schema.
	others []connectors.TableEntry
	ticked map[string]bool
	rules  map[string]connectors.Choice
	// wildcards are all that have a box, by the value of that box.
	wildcards map[string]connectors.Pattern
	excluded  func(connectors.TableName) bool
}

type schemaGroup struct {
	name, wildcard string
	tables         []connectors.CatalogTable
}

func newPicker(catalog connectors.Catalog, d draft) picker {
	p := picker{Catalog: catalog, entries: d.known, ticked: map[string]bool{}, rules: map[string]connectors.Choice{}}
	listed, bySchema := map[string]bool{}, map[string][]connectors.CatalogTable{}
	for _, table := range catalog.Tables {
		name := tableNamed(table.Name)
		listed[table.Name], bySchema[name.Schema] = true, append(bySchema[name.Schema], table)
	}
	for _, schema := range slices.Sorted(maps.Keys(bySchema)) {
		wildcard := strings.TrimSuffix(connectors.TableName{Schema: schema, Name: "t"}.String(), "t") + "*"
		listed[wildcard], p.schemas = true, append(p.schemas, schemaGroup{schema, wildcard, bySchema[schema]})
	}
	for _, entry := range d.Tables {
		p.ticked[entry.Spelled()] = true
	}
	for _, entry := range d.known {
		if p.rules[entry.Spelled()] = entry.Choice; !listed[entry.Spelled()] {
			p.others = append(p.others, entry)
		}
	}
	p.excluded = connectors.MatchesAny(d.ExcludeTables)
	p.wildcards = map[string]connectors.Pattern{}
	for _, boxes := range []iter.Seq[string]{maps.Keys(listed), maps.Keys(p.rules)} {
		for name := range boxes {
			if pattern, _ := connectors.ParsePattern(name); pattern.IsWildcard() {
				p.wildcards[name] = pattern
			}
		}
	}
	return p
}

// pick is a table's row in the picker.
type pick struct {
	connectors.CatalogTable
	rules connectors.Choice
	// wildcards are the boxes that select it too.
	wildcards []string
	// listed says that an entry names it, covered that a ticked wildcard matches it, and excluded that excludeTables does.
	listed, covered, excluded bool
}

func (p picker) pick(table connectors.CatalogTable) pick {
	name := tableNamed(table.Name)
	row := pick{CatalogTable: table, rules: p.rules[table.Name], listed: p.ticked[table.Name], excluded: p.excluded(name)}
	for box, pattern := range p.wildcards {
		if pattern.Matches(name) {
			row.wildcards = append(row.wildcards, box)
			row.covered = row.covered || p.ticked[box]
		}
	}
	slices.Sort(row.wildcards)
	return row
}

func (row pick) isTicked() bool { return row.listed || row.covered && !row.excluded }

// columnsWith adds the columns that a choice names and the table lacks, so that no rule is dropped unseen.
func columnsWith(columns []connectors.CatalogColumn, choice connectors.Choice) []connectors.CatalogColumn {
	for _, name := range choice.Named() {
		if !slices.ContainsFunc(columns, func(c connectors.CatalogColumn) bool { return c.Name == name }) {
			columns = append(columns, connectors.CatalogColumn{Name: name, Type: "not in the table"})
		}
	}
	return columns
}

// columnsID names the element that takes a table's columns.
func columnsID(table string) string { return "columns-" + hex.EncodeToString([]byte(table)) }

func describeChoice(choice connectors.Choice) string {
	var parts []string
	if len(choice.Columns) > 0 {
		parts = append(parts, "only "+counted(len(choice.Columns), "column"))
	}
	if hidden := len(choice.Hidden()); hidden > 0 {
		parts = append(parts, counted(hidden, "column")+" hidden")
	}
	if choice.Where != "" {
		parts = append(parts, "rows filtered")
	}
	return strings.Join(parts, ", ")
}
