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

var wholeSchema = regexp.MustCompile(`^\^?([a-z_][a-z0-9_]*)\\?\.(?:\.\*|\(\.\*\)|\*)\$?$`)

// pattern returns a spec's pattern for an expression over schema.table.
func (c *converter) pattern(property, expression string) string {
	if parts := literalName.FindStringSubmatch(expression); parts != nil && parts[3] == "" && expression == strings.ToLower(expression) {
		return connectors.TableName{Schema: parts[1], Name: parts[2]}.String()
	}
	if parts := wholeSchema.FindStringSubmatch(expression); parts != nil {
		return parts[1] + ".*"
	}
	if _, err := connectors.WholeRegexp(expression); err != nil {
		c.refuse(property, "%s", err)
	}
	return "/" + expression + "/"
}

func (c *converter) patterns(property string, ofSchemas bool) (patterns []string) {
	for _, expression := range c.list(property) {
		if ofSchemas && !literalName.MatchString(expression+".t") {
			expression = "(?:" + expression + ")"
		}
		if ofSchemas {
			expression += `\..*`
		}
		patterns = append(patterns, c.pattern(property, expression))
	}
	return patterns
}

func (c *converter) readTables() {
	s := &c.Spec
	tables, schemas := c.patterns("table.include.list", false), c.patterns("schema.include.list", true)
	s.ExcludeTables = slices.Concat(c.patterns("table.exclude.list", false), c.patterns("schema.exclude.list", true))
	inSchemas, excluded := connectors.MatchesAny(schemas), connectors.MatchesAny(s.ExcludeTables)
	switch {
	case c.judged["schema.include.list"].Verdict == Refused || c.judged["table.exclude.list"].Verdict == Refused || c.judged["schema.exclude.list"].Verdict == Refused:
		return
	case tables == nil && schemas == nil:
		tables = []string{"*.*"}
	case tables == nil:
		tables, schemas = schemas, nil
	}
	wildcards := false
	for _, text := range tables {
		pattern, _ := connectors.ParsePattern(text)
		if c.judged["table.include.list"].Verdict == Refused {
			return
		}
		name, exact := pattern.Exact()
		if schema := regexp.MustCompile(`^/?\^?(\w+)\\?\.[^|]*$`).FindStringSubmatch(text); !exact && schema != nil {
			name.Schema = schema[1]
		} else if !exact && schemas != nil {
			c.refuse("schema.include.list", "remove it, and have each entry of table.include.list begin with its schema")
		}
		if (schemas == nil || inSchemas(name)) && (!exact || !excluded(name)) {
			s.Tables, wildcards = append(s.Tables, connectors.TableEntry{Name: text}), wildcards || !exact
		}
	}
	if c.flag("table.ignore.builtin", true) && wildcards {
		s.ExcludeTables = append(s.ExcludeTables, "*.spatial_ref_sys")
	}
	c.readColumns(wildcards)
	if s.SignalTable != "" && !slices.ContainsFunc(s.Tables, func(e connectors.TableEntry) bool { return e.Name == s.SignalTable }) {
		s.Tables = append(s.Tables, connectors.TableEntry{Name: s.SignalTable})
	}
}

// entry returns a table's own, which it adds if a wildcard selects the table, or nil if nothing does.
func (c *converter) entry(schema, name string) *connectors.TableEntry {
	s, table := &c.Spec, connectors.TableName{Schema: schema, Name: name}
	names := make([]string, len(s.Tables))
	for i, entry := range s.Tables {
		if names[i] = entry.Name; entry.Name == table.String() {
			return &s.Tables[i]
		}
	}
	if !connectors.MatchesAny(names)(table) || connectors.MatchesAny(s.ExcludeTables)(table) {
		return nil
	}
	s.Tables = append(s.Tables, connectors.TableEntry{Name: table.String()})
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
			c.refuse(property, "%s.%s is not among the tables, in this spelling: correct or remove its columns", parts[1], parts[2])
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
	if c.get("column.include.list") != "" && c.judged["column.include.list"].Verdict == Honoured && (wildcards || unlisted) {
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
		default:
			c.entry(parts[1], parts[2]).Key = strings.Split(columns, ",")
		}
	}
}
