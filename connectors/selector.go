package connectors

// Selector returns a test of whether a signal's pattern selects a table. The pattern may be a name as a spec spells
// it, or Debezium's regular expression for all of schema.table, in any case.
func (s Syntax) Selector(pattern string) func(TableName) bool {
	spelled, spellErr := s.ParsePattern(pattern)
	expression, expressionErr := WholeRegexp("(?i)" + pattern)
	return func(table TableName) bool {
		if spellErr == nil && spelled.Matches(table) {
			return true
		}
		if expressionErr != nil {
			return false
		}
		return expression.MatchString(table.Schema+"."+table.Name) || expression.MatchString(table.SQL())
	}
}
