package connectors

import (
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// PostGISTable is the entry of excludeTables that stands for Debezium's table.ignore.builtin.
// Most databases have no such table.
const PostGISTable = "*.spatial_ref_sys"

var (
	withoutQuotes = strings.NewReplacer(`"`, "", `'`, "", "`", "")
	// simpleExpression is a regular expression that says no more than a name with wildcards would.
	simpleExpression = regexp.MustCompile(`^/\^?((?:[\w"]|\\?\.|\.\*)+)\$?/$`)
	asWildcards      = strings.NewReplacer(`\.`, ".", `.*`, "*")
)

// NearMissOf returns a test of whether an entry that matches no table was probably meant for a given table: it would
// match but for case, quotes, the schema or a typing error. Names with different numbers or words, like events_2028
// and events_2027 or orders_old and orders, are taken to be different on purpose.
func NearMissOf(entry string) func(TableName) bool {
	if simple := simpleExpression.FindStringSubmatch(entry); simple != nil {
		entry = asWildcards.Replace(simple[1])
	}
	entry = strings.ToLower(withoutQuotes.Replace(entry))
	schema, name, qualified := strings.Cut(strings.TrimSpace(entry), ".")
	if !qualified {
		name = schema
	}
	schemaGlob := glob(strings.Split(schema, "*"))
	nameGlob := glob(strings.Split(name, "*"))
	return func(table TableName) bool {
		tableSchema := strings.ToLower(table.Schema)
		tableName := strings.ToLower(table.Name)
		switch {
		case !nameGlob.resembles(tableName):
			return false
		case !qualified:
			return name != "*"
		case name == tableName:
			return schemaGlob.matches(tableSchema) || field.SameDigits(schema, tableSchema)
		default:
			return schemaGlob.resembles(tableSchema)
		}
	}
}

// resembles is matches that also allows for a typing error, if the glob has no wildcard.
func (g glob) resembles(text string) bool {
	if g.matches(text) {
		return true
	}
	return len(g) == 1 && field.IsMistyped(g[0], text)
}
