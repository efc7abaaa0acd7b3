package web

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// picker is the wizard's second step: a database's tables, with what a draft selects of them.
type picker struct {
	connectors.Catalog
	syntax  connectors.Syntax
	entries []connectors.TableEntry
	schemas []schemaGroup
	// others are the entries that are neither a listed table nor a whole schema.
	others []connectors.TableEntry
	ticked map[string]bool
	rules  map[string]connectors.Choice
	// wildcards has every wildcard that has a checkbox, by the value of that checkbox.
	wildcards map[string]connectors.Pattern
	excluded  func(connectors.TableName) bool
	// repairsCascades says that the draft accepts, for all its tables, cascades that the source does not log.
	repairsCascades bool
}

type schemaGroup struct {
	name, wildcard string
	tables         []connectors.CatalogTable
}

func newPicker(catalog connectors.Catalog, d draft) picker {
	p := picker{
		Catalog:   catalog,
		syntax:    d.Syntax(),
		entries:   d.known,
		schemas:   groupBySchema(catalog.Tables),
		ticked:    map[string]bool{},
		rules:     map[string]connectors.Choice{},
		wildcards: map[string]connectors.Pattern{},
		excluded:  d.Syntax().MatchesAny(d.ExcludeTables),

		repairsCascades: d.Cascades == connectors.RepairCascades,
	}
	for _, entry := range d.Tables {
		p.ticked[p.syntax.Spelled(entry.Name)] = true
	}

	checkboxes := map[string]bool{}
	for _, schema := range p.schemas {
		checkboxes[schema.wildcard] = true
	}
	for _, table := range catalog.Tables {
		checkboxes[table.Name] = true
	}
	for _, entry := range d.known {
		p.rules[p.syntax.Spelled(entry.Name)] = entry.Choice
		if !checkboxes[p.syntax.Spelled(entry.Name)] {
			p.others = append(p.others, entry)
		}
	}
	for _, entry := range p.others {
		checkboxes[p.syntax.Spelled(entry.Name)] = true
	}
	for name := range checkboxes {
		if pattern, _ := p.syntax.ParsePattern(name); pattern.IsWildcard() {
			p.wildcards[name] = pattern
		}
	}
	return p
}

// cascadeTargets counts the tables that foreign keys change without the source logging it.
func (p picker) cascadeTargets() (count int) {
	for _, table := range p.Tables {
		if table.Checks.Has(connectors.UnloggedCascades) {
			count++
		}
	}
	return count
}

func groupBySchema(tables []connectors.CatalogTable) []schemaGroup {
	bySchema := map[string][]connectors.CatalogTable{}
	for _, table := range tables {
		schema := tableNamed(table.Name).Schema
		bySchema[schema] = append(bySchema[schema], table)
	}
	var groups []schemaGroup
	for _, schema := range slices.Sorted(maps.Keys(bySchema)) {
		// Spelling a table's name quotes the schema if it needs that. The wildcard then replaces the table's part.
		wildcard := strings.TrimSuffix(connectors.TableName{Schema: schema, Name: "t"}.String(), "t") + "*"
		groups = append(groups, schemaGroup{name: schema, wildcard: wildcard, tables: bySchema[schema]})
	}
	return groups
}

// pickerTable is a table's row in the picker.
type pickerTable struct {
	connectors.CatalogTable
	rules connectors.Choice
	// wildcards are the values of the other checkboxes that select it.
	wildcards []string
	// listed says that an entry names it.
	listed bool
	// covered says that a ticked wildcard matches it.
	covered bool
	// excluded says that excludeTables matches it.
	excluded bool
}

func (p picker) rowOf(table connectors.CatalogTable) pickerTable {
	name := tableNamed(table.Name)
	row := pickerTable{
		CatalogTable: table,
		rules:        p.rules[table.Name],
		listed:       p.ticked[table.Name],
		excluded:     p.excluded(name),
	}
	for checkbox, pattern := range p.wildcards {
		if pattern.Matches(name) {
			row.wildcards = append(row.wildcards, checkbox)
			row.covered = row.covered || p.ticked[checkbox]
		}
	}
	slices.Sort(row.wildcards)
	return row
}

func (row pickerTable) isTicked() bool {
	selectedByWildcard := row.covered && !row.excluded
	return row.listed || selectedByWildcard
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

var rowFilterHelp = map[connectors.SourceKind]string{
	connectors.PostgreSQL: "A SQL condition on the key's columns, or on any under REPLICA IDENTITY FULL.",
	connectors.MySQL:      "A SQL condition that compares the table's columns with values.",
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
