package debezium

import (
	"regexp"
	"strings"
)

// narrowing matches the properties that keep tables, columns, rows or messages out of the topics.
var narrowing = regexp.MustCompile(`^(?:(?:schema|table|column|message\.prefix|snapshot)\..*(?:list|overrides)|column\.(?:mask|truncate)\..*|message\.key\.columns|transforms)$`)

// refuseEmptyRules refuses a narrowing property that names nothing, as a template leaves it when a value is missing.
func (c *converter) refuseEmptyRules() {
	for name, value := range c.config {
		if narrowing.MatchString(name) && strings.Trim(value, ",; \t\r\n") == "" {
			c.refuse(name, "it is empty, so it would keep nothing out of the topics: give it the value that it was meant to have")
		}
	}
}

// otherWays ends a refusal of a property that may narrow or hide, so that nobody drops it and sends more than before.
const otherWays = "if it keeps data out of the topics, do the same by table.include.list, table.exclude.list, column.exclude.list or column.mask.with.N.chars in its place"
