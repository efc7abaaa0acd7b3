package debezium

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// literalName is an expression that people mean as one name, although a bare dot matches any character.
var literalName = regexp.MustCompile(`^\^?(\w+)\\?\.(\w+)(?:\\?\.(\w+))?\$?$`)

var (
	wholeSchema   = regexp.MustCompile(`^\^?([a-z_][a-z0-9_]*)\\\.(?:\.\*|\(\.\*\))\$?$`)
	leadingSchema = regexp.MustCompile(`^/?\^?(\w+)\\?\.[^|]*$`)
	// innerAnchor could never match once an expression for a schema has a table's name after it.
	innerAnchor = regexp.MustCompile(`(?:^|[^\\])\$|\\[zZ]`)
)

// patterns returns a spec's for a list of expressions. What is included is spelled as a name where it
// can be: the preflight tells if that selects nothing. Nothing would tell of an exclusion that has become narrower.
func (c *converter) patterns(property string) (patterns []string) {
	expressions := c.list(property)
	if len(expressions) > connectors.MaxTables {
		c.refuse(property, "have at most %d entries: an expression can stand for many tables", connectors.MaxTables)
		return nil
	}
	for _, expression := range expressions {
		if strings.HasPrefix(property, "schema.") {
			if expression = strings.TrimSuffix(strings.TrimPrefix(expression, "^"), "$"); innerAnchor.MatchString(expression) {
				c.refuse(property, "write it without ^ and $: each expression matches a whole name anyway")
			}
			if !literalName.MatchString(expression + ".t") {
				expression = "(?:" + expression + ")"
			}
			expression += `\..*`
		}
		if _, err := connectors.ParsePattern("/" + expression + "/"); err != nil {
			c.refuse(property, "%s", err)
		}
		name, schema, pattern := literalName.FindStringSubmatch(expression), wholeSchema.FindStringSubmatch(expression), "/"+expression+"/"
		switch {
		case strings.HasSuffix(property, ".exclude.list"):
		case name != nil && name[3] == "" && expression == strings.ToLower(expression):
			pattern = connectors.TableName{Schema: name[1], Name: name[2]}.String()
		case schema != nil:
			pattern = schema[1] + ".*"
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func (c *converter) readTables() {
	s := &c.Spec
	tables, schemas := c.patterns("table.include.list"), c.patterns("schema.include.list")
	s.ExcludeTables = slices.Concat(c.patterns("table.exclude.list"), c.patterns("schema.exclude.list"))
	if len(tables)+len(schemas)+len(s.ExcludeTables) > connectors.MaxTables {
		c.refuse("table.include.list", "have at most %d entries in all the lists: an expression can stand for many tables", connectors.MaxTables)
	}
	for _, property := range []string{"table.include.list", "schema.include.list", "table.exclude.list", "schema.exclude.list"} {
		if c.refused(property) {
			tables, schemas, s.ExcludeTables = nil, nil, nil // so that the columns can still be judged
		}
	}
	inSchemas, excluded := connectors.MatchesAny(schemas), connectors.MatchesAny(s.ExcludeTables)
	switch {
	case tables == nil && schemas == nil:
		tables = []string{"*.*"}
	case tables == nil:
		tables, schemas = schemas, nil
	}
	wildcards := false
	for _, text := range tables {
		pattern, _ := connectors.ParsePattern(text)
		name, exact := pattern.Exact()
		if schema := leadingSchema.FindStringSubmatch(text); !exact && schema != nil {
			name.Schema = schema[1]
		} else if !exact && schemas != nil {
			c.refuse("schema.include.list", "have each entry of table.include.list begin with its schema, like sales\\..*_log, so that the two can be combined")
		}
		if (schemas == nil || inSchemas(name)) && (!exact || !excluded(name)) {
			s.Tables, wildcards = append(s.Tables, connectors.TableEntry{Name: text}), wildcards || !exact
		}
	}
	if c.flag("table.ignore.builtin", true) && wildcards {
		s.ExcludeTables = append(s.ExcludeTables, connectors.PostGISTable)
	}
	included := connectors.MatchesAny(tables)
	c.selects = func(table connectors.TableName) bool {
		return included(table) && (schemas == nil || inSchemas(table)) && !excluded(table)
	}
	for i, entry := range slices.Backward(s.Tables) {
		c.entries[entry.Name] = i
	}
	c.readColumns(wildcards)
	if s.SignalTable != "" && !slices.ContainsFunc(s.Tables, func(e connectors.TableEntry) bool { return e.Name == s.SignalTable }) {
		s.Tables = append(s.Tables, connectors.TableEntry{Name: s.SignalTable})
	}
}

// entry returns a table's own, which it adds if a wildcard selects the table, or nil if nothing does.
func (c *converter) entry(schema, name string) *connectors.TableEntry {
	s, table := &c.Spec, connectors.TableName{Schema: schema, Name: name}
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

// eachColumn refuses an expression: a spec hides columns by name, so that one which is misspelt is an error and not a leak.
func (c *converter) eachColumn(property string, apply func(entry *connectors.TableEntry, column string)) {
	for _, expression := range c.list(property) {
		parts := literalName.FindStringSubmatch(expression)
		if parts == nil || parts[3] == "" {
			c.refuse(property, "name each column in full, as schema.table.column, without wildcards")
			return
		}
		entry := c.entry(parts[1], parts[2])
		if entry == nil {
			c.refuse(property, "%s.%s is not among the tables, in this spelling: spell it as the list of tables does, or add it there", parts[1], parts[2])
			return
		}
		apply(entry, parts[3])
	}
}

var lengthMask = regexp.MustCompile(`^column\.(truncate\.to|mask\.with)\.([1-9]\d*)\.chars$`)

func (c *converter) readColumns(wildcards bool) {
	c.eachColumn("column.exclude.list", func(entry *connectors.TableEntry, column string) { entry.Exclude = append(entry.Exclude, column) })
	c.eachColumn("column.include.list", func(entry *connectors.TableEntry, column string) { entry.Columns = append(entry.Columns, column) })
	unlisted := slices.ContainsFunc(c.Spec.Tables, func(entry connectors.TableEntry) bool {
		return entry.Columns == nil && entry.Name != c.Spec.SignalTable
	})
	if c.get("column.include.list") != "" && !c.refused("column.include.list") && (wildcards || unlisted) {
		c.refuse("column.include.list", "name each table in table.include.list, in lower case, and columns of every one here; or use column.exclude.list")
	}
	for _, property := range slices.Sorted(maps.Keys(c.config)) {
		if parts := lengthMask.FindStringSubmatch(property); parts != nil {
			c.eachColumn(property, func(entry *connectors.TableEntry, column string) {
				if entry.Mask == nil {
					entry.Mask = map[string]connectors.Mask{}
				}
				if entry.Mask[column] != "" {
					c.refuse(property, "give the column %s one mask", column)
				}
				entry.Mask[column] = connectors.Mask(map[string]string{"truncate.to": "truncate:", "mask.with": "stars:"}[parts[1]] + parts[2])
			})
		}
	}
	for rule := range strings.SplitSeq(c.get("message.key.columns"), ";") {
		table, columns, _ := strings.Cut(strings.ReplaceAll(rule, " ", ""), ":")
		parts := literalName.FindStringSubmatch(table)
		switch {
		case table == "":
		case parts == nil || parts[3] != "" || c.entry(parts[1], parts[2]) == nil:
			c.refuse("message.key.columns", "name each table and its columns in full, as schema.table:column,column")
			return
		default:
			c.entry(parts[1], parts[2]).Key = strings.Split(columns, ",")
		}
	}
}
