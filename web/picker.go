package web

import (
	"encoding/hex"
	"encoding/json"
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
}

type schemaGroup struct {
	name, wildcard string
	tables         []connectors.CatalogTable
}

func newPicker(catalog connectors.Catalog, d draft) picker {
	p := picker{Catalog: catalog, entries: d.known, ticked: map[string]bool{}, rules: map[string]connectors.Choice{}}
	listed, bySchema := map[string]bool{}, map[string][]connectors.CatalogTable{}
	for _, table := range catalog.Tables {
		pattern, _ := connectors.ParsePattern(table.Name)
		name, _ := pattern.Exact()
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
	return p
}

func (p picker) entriesJSON() string {
	text, _ := json.Marshal(p.entries)
	return string(text)
}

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
