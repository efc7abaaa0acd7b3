package debezium

import (
	"slices"
	"strings"
)

// oldNames gives, for a property, the name that it had in Debezium 1.x or before.
var oldNames = map[string]string{
	"database.include.list": "database.whitelist",
	"database.exclude.list": "database.blacklist",
	"schema.include.list":   "schema.whitelist",
	"schema.exclude.list":   "schema.blacklist",
	"table.include.list":    "table.whitelist",
	"table.exclude.list":    "table.blacklist",
	"column.include.list":   "column.whitelist",
	"column.exclude.list":   "column.blacklist",
}

// given returns the name under which the config has a property: its old one, if only that is there.
func (c *converter) given(name string) string {
	old, renamed := oldNames[name]
	if !renamed || c.config.has(name) || !c.config.has(old) {
		return name
	}
	return old
}

// checkOldNames refuses a list that is given under both names with different values, since one would be ignored.
func (c *converter) checkOldNames() {
	for name, old := range oldNames {
		switch {
		case !c.config.has(old) || !slices.Contains(c.Class.Properties(), name):
		case c.config.has(name) && strings.TrimSpace(c.config[name]) != strings.TrimSpace(c.config[old]):
			c.refuse(old, "it is the old name of %s, which has another value: merge the two under one name", name)
		default:
			c.judged[old] = Finding{old, Honoured, "It is the old name of " + name + "."}
		}
	}
}
