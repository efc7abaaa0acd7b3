package connectors

// Selector tells whether a pattern of a signal selects a table: by name as a spec spells it, or as
// Debezium's regular expression for all of schema.table, in any case.
func Selector(pattern string) func(TableName) bool {
	spelled, spellErr := ParsePattern(pattern)
	expression, expressionErr := WholeRegexp("(?i)" + pattern)
	return func(table TableName) bool {
		return spellErr == nil && spelled.Matches(table) ||
			expressionErr == nil && (expression.MatchString(table.Schema+"."+table.Name) || expression.MatchString(table.SQL()))
	}
}
