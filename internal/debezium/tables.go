package debezium

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// literalName matches an expression that people mean as one name, although a bare dot matches any character.
var literalName = regexp.MustCompile(`^\^?([\w-]+)\\?\.([\w-]+)(?:\\?\.([\w-]+))?\$?$`)

var (
	wholeSchema   = regexp.MustCompile(`^\^?([a-z_][a-z0-9_]*)\\\.(?:\.\*|\(\.\*\))\$?$`)
	leadingSchema = regexp.MustCompile(`^/?\^?([\w-]+)\\?\.[^|]*$`)
	// innerAnchor finds an anchor that could never match once a table's name follows the expression for a schema.
	innerAnchor = regexp.MustCompile(`(?:^|[^\\])\$|\\[zZ]`)
)

// patterns translates a property's list of regular expressions into a spec's patterns.
func (c *converter) patterns(property string) []string {
	expressions := c.list(property)
	if len(expressions) > connectors.MaxTables {
		c.refuse(property, "have at most %d entries: an expression can stand for many tables", connectors.MaxTables)
		return nil
	}
	var patterns []string
	for _, expression := range expressions {
		if !strings.HasPrefix(property, "table.") {
			expression = c.tablesOfSchemas(property, expression)
		}
		pattern := "/" + expression + "/"
		if _, err := c.Spec.Syntax().ParsePattern(pattern); err != nil {
			c.refuse(property, "%s", err)
		}
		// A name may select less than the expression. For an inclusion, the preflight reports if it selects nothing.
		// Nothing would report an exclusion that has become narrower, so that stays an expression.
		if !strings.HasSuffix(property, ".exclude.list") {
			pattern = cmp.Or(c.asName(expression), pattern)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// tablesOfSchemas turns an expression for schemas into one for all their tables.
func (c *converter) tablesOfSchemas(property, expression string) string {
	expression = strings.TrimSuffix(strings.TrimPrefix(expression, "^"), "$")
	if innerAnchor.MatchString(expression) {
		c.refuse(property, "write it without ^ and $: each expression matches a whole name anyway")
	}
	if !literalName.MatchString(expression + ".t") {
		expression = "(?:" + expression + ")"
	}
	return expression + `\..*`
}

// asName spells an expression for one table, or for one whole schema, as a spec would. It returns "" for any other.
func (c *converter) asName(expression string) string {
	name := literalName.FindStringSubmatch(expression)
	// PostgreSQL folds the names that people write with capitals, so only an expression finds those. MySQL keeps them.
	isAsStored := c.Class.ReadsBinlog() || expression == strings.ToLower(expression)
	if name != nil && name[3] == "" && isAsStored {
		return connectors.TableName{Schema: name[1], Name: name[2]}.String()
	}
	if schema := wholeSchema.FindStringSubmatch(expression); schema != nil {
		return schema[1] + ".*"
	}
	return ""
}

// tableLists is Debezium's four lists as patterns.
// A table is selected if it is in tables, in schemas unless that is nil, and not in excluded.
type tableLists struct{ tables, schemas, excluded []string }

// schemaLists returns the names of the lists that choose by the first part of a table's name.
func (c *converter) schemaLists() (include, exclude string) {
	if c.Class.ReadsBinlog() {
		return "database.include.list", "database.exclude.list"
	}
	return "schema.include.list", "schema.exclude.list"
}

func (c *converter) readTableLists() tableLists {
	includeSchemas, excludeSchemas := c.schemaLists()
	lists := tableLists{
		tables:   c.patterns("table.include.list"),
		schemas:  c.patterns(includeSchemas),
		excluded: slices.Concat(c.patterns("table.exclude.list"), c.patterns(excludeSchemas)),
	}
	if len(lists.tables)+len(lists.schemas)+len(lists.excluded) > connectors.MaxTables {
		c.refuse("table.include.list",
			"have at most %d entries in all the lists: an expression can stand for many tables", connectors.MaxTables)
	}
	properties := []string{"table.include.list", includeSchemas, "table.exclude.list", excludeSchemas}
	if slices.ContainsFunc(properties, c.refused) {
		lists = tableLists{} // This selects everything, so that the rules for columns can still be judged.
	}
	switch {
	case lists.tables == nil && lists.schemas == nil:
		lists.tables = []string{"*.*"}
	case lists.tables == nil:
		lists.tables = lists.schemas
		lists.schemas = nil
	}
	return lists
}

// inSchemas returns a test of whether the list of schemas admits a table.
func (l tableLists) inSchemas(syntax connectors.Syntax) func(connectors.TableName) bool {
	if l.schemas == nil {
		return func(connectors.TableName) bool { return true }
	}
	return syntax.MatchesAny(l.schemas)
}

func (c *converter) readTables() {
	s := &c.Spec
	lists := c.readTableLists()
	s.ExcludeTables = lists.excluded
	hasWildcards := c.addTableEntries(lists)
	c.readBuiltInTables(hasWildcards)
	if c.Class.ReadsBinlog() {
		// Debezium accepts such tables and misses their changes, and a config has no way to ask for the repair.
		s.Cascades = connectors.RepairCascades
	}

	included := c.Spec.Syntax().MatchesAny(lists.tables)
	inSchemas := lists.inSchemas(c.Spec.Syntax())
	excluded := c.Spec.Syntax().MatchesAny(lists.excluded)
	c.selects = func(table connectors.TableName) bool { return included(table) && inSchemas(table) && !excluded(table) }
	for i, entry := range slices.Backward(s.Tables) { // The first entry of a name counts.
		c.entries[entry.Name] = i
	}
	c.readColumnLists(hasWildcards)
	c.readMasks()
	c.readKeys()

	isSignalTable := func(e connectors.TableEntry) bool { return e.Name == s.SignalTable }
	if s.SignalTable != "" && !slices.ContainsFunc(s.Tables, isSignalTable) {
		s.Tables = append(s.Tables, connectors.TableEntry{Name: s.SignalTable})
	}
}

func (c *converter) readBuiltInTables(hasWildcards bool) {
	ignored := c.flag("table.ignore.builtin", true)
	switch {
	case c.Class.ReadsBinlog() && !ignored:
		c.refuse("table.ignore.builtin", "set it to true: Headgate does not capture the server's own databases")
	case !c.Class.ReadsBinlog() && ignored && hasWildcards:
		c.Spec.ExcludeTables = append(c.Spec.ExcludeTables, connectors.PostGISTable)
	}
}

// addTableEntries gives the spec an entry for each pattern of tables that the other lists do not rule out.
// It reports whether any of them is a wildcard.
func (c *converter) addTableEntries(lists tableLists) (hasWildcards bool) {
	inSchemas := lists.inSchemas(c.Spec.Syntax())
	excluded := c.Spec.Syntax().MatchesAny(lists.excluded)
	for _, text := range lists.tables {
		pattern, _ := c.Spec.Syntax().ParsePattern(text)
		name, exact := pattern.Exact()
		if exact {
			if inSchemas(name) && !excluded(name) {
				c.Spec.Tables = append(c.Spec.Tables, connectors.TableEntry{Name: text})
			}
			continue
		}
		// A spec has no list of schemas, so a wildcard must show which schema it is for.
		if schema := leadingSchema.FindStringSubmatch(text); schema != nil {
			name.Schema = schema[1]
		} else if lists.schemas != nil {
			includeSchemas, _ := c.schemaLists()
			c.refuse(includeSchemas, "have each entry of table.include.list begin with its schema, "+
				"like sales\\..*_log, so that the two can be combined")
		}
		if inSchemas(name) {
			c.Spec.Tables = append(c.Spec.Tables, connectors.TableEntry{Name: text})
			hasWildcards = true
		}
	}
	return hasWildcards
}
