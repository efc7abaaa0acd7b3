package connectors

import (
	"regexp"
	"strings"
)

const maxIdentifierBytes = 63

// TableName is a table's name as the catalog has it.
type TableName struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

var plainIdentifier = regexp.MustCompile(`^[a-z_][a-z0-9_$]*$`)

// String returns the name as a spec spells it. It does not quote keywords: use SQL in statements.
func (t TableName) String() string {
	spell := func(identifier string) string {
		if plainIdentifier.MatchString(identifier) {
			return identifier
		}
		return QuoteIdentifier(identifier)
	}
	return spell(t.Schema) + "." + spell(t.Name)
}

// SQL returns the name quoted for a statement.
func (t TableName) SQL() string { return QuoteIdentifier(t.Schema) + "." + QuoteIdentifier(t.Name) }

// QuoteIdentifier makes any text one SQL identifier.
func QuoteIdentifier(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}
