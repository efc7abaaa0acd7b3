package debezium

import (
	"regexp"
	"strings"
)

// narrowing matches the properties that keep tables, columns, rows or messages out of the topics.
var narrowing = regexp.MustCompile(`^(?:` +
	`(?:database|schema|table|column|message\.prefix|snapshot)\..*(?:list|overrides)|` +
	`column\.(?:mask|truncate)\..*|message\.key\.columns|transforms)$`)

// matchesNothing finds in a list what no name has: a variable or template that was not filled in, or quotes around
// the value.
var matchesNothing = regexp.MustCompile(`\$\{|\{\{|<no value>|^\s*["'\x60]`)

// refuseEmptyRules refuses a narrowing property that names nothing, which a template leaves when a value is missing.
func (c *converter) refuseEmptyRules() {
	for name, value := range c.config {
		switch {
		case !narrowing.MatchString(name):
		case strings.HasPrefix(name, "database.") && !c.Class.ReadsBinlog():
			// PostgreSQL's connector has no lists of databases.
		case matchesNothing.MatchString(value):
			c.refuse(name, "it would match no name: fill in its variables, and write it without quotes")
		case name == "transforms":
			// An empty list is Kafka Connect's own default. A transform that is defined but not listed is refused elsewhere.
		case strings.Trim(value, ",; \t\r\n") == "":
			c.refuse(
				name,
				"it is empty, so it would keep nothing out of the topics: give it the value that it was meant to have",
			)
		}
	}
}

// otherWays ends the refusal of a property that may narrow or hide what is sent, so that nobody simply removes the
// property and sends more than before.
const otherWays = "if it keeps data out of the topics, do the same by table.include.list, table.exclude.list, " +
	"column.exclude.list or column.mask.with.N.chars in its place"
