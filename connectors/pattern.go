package connectors

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Pattern selects tables by name.
type Pattern struct {
	schema, name glob
	// expression is set for a regular expression. Schema and name then match anything.
	expression *regexp.Regexp
}

// glob is the literal pieces between wildcards.
type glob []string

// ParsePattern reads a table name in SQL spelling. For PostgreSQL, unquoted parts fold to lower case, and the schema
// defaults to public. For MySQL they keep their case, backticks quote too, and the database defaults to the URL's.
// Outside quotes, * matches any run of characters. Between slashes stands a regular expression for all of
// schema.table, in any case.
func (s Syntax) ParsePattern(text string) (Pattern, error) {
	if len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/' && !hasControl(text) {
		expression, err := WholeRegexp("(?i)" + text[1:len(text)-1])
		return Pattern{glob{"", ""}, glob{"", ""}, expression}, err
	}
	g := s.grammar()
	parts := g.tableName.FindStringSubmatch(text)
	if parts == nil || strings.ContainsRune(text, 0) {
		return Pattern{}, errors.New("name one table in SQL spelling, " + g.nameHint)
	}
	schema, name := glob{cmp.Or(g.defaultSchema, s.database)}, g.parseGlob(parts[2])
	if parts[1] != "" {
		schema = g.parseGlob(parts[1])
	} else if schema[0] == "" {
		return Pattern{}, errors.New("put its database in front, like shop.orders, or name a database in source.url")
	}
	if wildcards := len(schema) + len(name) - 2; wildcards > 8 || len(text) > 8*maxIdentifierBytes {
		return Pattern{}, errors.New("use a shorter name, with at most 8 wildcards")
	}
	return Pattern{schema, name, nil}, nil
}

func (g *grammar) parseGlob(part string) glob {
	name, quoted := g.readName(part)
	if quoted {
		return glob{name}
	}
	return strings.Split(name, "*")
}

// Spelled returns the name of one table as the catalog's listing would spell it. It leaves any other text as it is.
func (s Syntax) Spelled(text string) string {
	pattern, _ := s.ParsePattern(text)
	if name, exact := pattern.Exact(); exact {
		return name.String()
	}
	return text
}

// Exact returns the one name that a pattern without wildcards stands for.
func (p Pattern) Exact() (TableName, bool) {
	if p.schema == nil {
		return TableName{}, false
	}
	return TableName{p.schema[0], p.name[0]}, len(p.schema) == 1 && len(p.name) == 1
}

// Matches reports whether the pattern selects table.
func (p Pattern) Matches(table TableName) bool {
	if !p.schema.matches(table.Schema) || !p.name.matches(table.Name) {
		return false
	}
	return p.expression == nil || p.expression.MatchString(table.Schema+"."+table.Name)
}

// MatchesAny returns a test of whether any of some valid patterns selects a table.
func (s Syntax) MatchesAny(texts []string) func(TableName) bool {
	patterns := make([]Pattern, len(texts))
	for i, text := range texts {
		patterns[i], _ = s.ParsePattern(text)
	}
	return func(table TableName) bool {
		return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(table) })
	}
}

// Overlaps reports whether the two may select a table in common. Between two wildcards it errs towards yes.
func (p Pattern) Overlaps(other Pattern) bool {
	if table, exact := other.Exact(); exact {
		return p.Matches(table)
	}
	overlap := func(a, b glob) bool {
		if len(a) < len(b) {
			a, b = b, a
		}
		if len(b) == 1 { // It has no wildcard.
			return a.matches(b[0])
		}
		return len(b) > 1
	}
	return overlap(p.schema, other.schema) && overlap(p.name, other.name)
}

func (g glob) matches(text string) bool {
	if len(g) <= 1 {
		return len(g) == 1 && text == g[0]
	}
	text, ok := strings.CutPrefix(text, g[0])
	for _, piece := range g[1 : len(g)-1] {
		if !ok {
			return false
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return ok && strings.HasSuffix(text, g[len(g)-1])
}

// IsWildcard reports whether the pattern can select more than one table.
func (p Pattern) IsWildcard() bool {
	_, exact := p.Exact()
	return !exact
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// Like returns the pattern's two parts for SQL's LIKE, which may match more than it does.
func (p Pattern) Like() (schema, name string) {
	like := func(g glob) string {
		pieces := make([]string, len(g))
		for i, piece := range g {
			pieces[i] = likeEscaper.Replace(piece)
		}
		return strings.Join(pieces, "%")
	}
	return like(p.schema), like(p.name)
}
