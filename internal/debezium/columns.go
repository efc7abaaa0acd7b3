package debezium

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// entry returns the entry that names a table. It adds one if only a wildcard selects the table, and returns nil if
// nothing does.
func (c *converter) entry(schema, name string) *connectors.TableEntry {
	s := &c.Spec
	table := connectors.TableName{Schema: schema, Name: name}
	spelled := table.String()
	if i, known := c.entries[spelled]; known {
		return &s.Tables[i]
	}
	if len(s.Tables) >= connectors.MaxTables || !c.selects(table) {
		return nil
	}
	c.entries[spelled] = len(s.Tables)
	s.Tables = append(s.Tables, connectors.TableEntry{Name: spelled})
	return &s.Tables[len(s.Tables)-1]
}

// eachColumn calls apply for each column that a property lists. It refuses a regular expression: a spec hides
// columns by name, so that a misspelt name is an error and not a leak.
func (c *converter) eachColumn(property string, apply func(entry *connectors.TableEntry, column string)) {
	for _, expression := range c.list(property) {
		parts := literalName.FindStringSubmatch(expression)
		if parts == nil || parts[3] == "" {
			c.refuse(property, "name each column in full, as schema.table.column, without wildcards")
			return
		}
		entry := c.entry(parts[1], parts[2])
		if entry == nil {
			c.refuse(
				property,
				"%s.%s is not among the tables, in this spelling: spell it as the list of tables does, or add it there",
				parts[1],
				parts[2],
			)
			return
		}
		apply(entry, parts[3])
	}
}

var lengthMask = regexp.MustCompile(`^column\.(truncate\.to|mask\.with)\.([1-9]\d*)\.chars$`)

func (c *converter) readColumnLists(hasWildcards bool) {
	c.eachColumn("column.exclude.list", func(entry *connectors.TableEntry, column string) {
		entry.Exclude = append(entry.Exclude, column)
	})
	c.eachColumn("column.include.list", func(entry *connectors.TableEntry, column string) {
		entry.Columns = append(entry.Columns, column)
	})
	if c.get("column.include.list") == "" || c.refused("column.include.list") {
		return
	}
	// Debezium sends no column of a table that the list leaves out, and a spec would send them all.
	hasUnlisted := slices.ContainsFunc(c.Spec.Tables, func(entry connectors.TableEntry) bool {
		return entry.Columns == nil && entry.Name != c.Spec.SignalTable
	})
	if hasWildcards || hasUnlisted {
		c.refuse("column.include.list", "name each table in table.include.list, in lower case, "+
			"and columns of every one here; or use column.exclude.list")
	}
}

func (c *converter) readMasks() {
	for _, property := range slices.Sorted(maps.Keys(c.config)) {
		parts := lengthMask.FindStringSubmatch(property)
		if parts == nil {
			continue
		}
		mask := connectors.Mask("stars:" + parts[2])
		if parts[1] == "truncate.to" {
			mask = connectors.Mask("truncate:" + parts[2])
		}
		c.eachColumn(property, func(entry *connectors.TableEntry, column string) {
			if entry.Mask == nil {
				entry.Mask = map[string]connectors.Mask{}
			}
			if entry.Mask[column] != "" {
				c.refuse(property, "give the column %s one mask", column)
			}
			entry.Mask[column] = mask
		})
	}
}

func (c *converter) readKeys() {
	for rule := range strings.SplitSeq(c.get("message.key.columns"), ";") {
		table, columns, _ := strings.Cut(strings.ReplaceAll(rule, " ", ""), ":")
		if table == "" {
			continue
		}
		var entry *connectors.TableEntry
		if parts := literalName.FindStringSubmatch(table); parts != nil && parts[3] == "" {
			entry = c.entry(parts[1], parts[2])
		}
		if entry == nil {
			c.refuse("message.key.columns", "name each table and its columns in full, as schema.table:column,column")
			return
		}
		entry.Key = strings.Split(columns, ",")
	}
}
