package connectors

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Syntax is the way in which the names and conditions for one source are written.
// The zero Syntax is PostgreSQL's.
type Syntax struct {
	kind SourceKind
	// database is the URL's, if unqualified tables are in it.
	database string
}

// Syntax returns how names and conditions are written for the source. It also works on a redacted source.
func (s Source) Syntax() Syntax {
	if s.Kind() == PostgreSQL {
		return Syntax{}
	}
	syntax := Syntax{kind: s.Kind()}
	// This is not ParseAddress, so that a mistake elsewhere in the URL does not show as one in every table's name.
	if u, err := parseURL(trimURL(s.URL)); err == nil {
		syntax.database = strings.TrimPrefix(u.Path, "/")
	}
	return syntax
}

// Syntax returns how the spec's names and conditions are written.
func (s Spec) Syntax() Syntax { return s.Source.Syntax() }

// grammar is what Headgate has to know of one kind of database's SQL.
type grammar struct {
	// tableName matches the name of a table, and captures its optional schema and its own part.
	tableName *regexp.Regexp
	// nameQuotes has the characters that quote a part of a table's name.
	nameQuotes string
	// foldsNames says that an unquoted name stands for its lower case.
	foldsNames bool
	// defaultSchema has the unqualified tables. If it is empty, the URL's database has them.
	defaultSchema string
	// nameHint says how to write a table's name.
	nameHint string
	// isTooLong reports whether no column can have a name.
	isTooLong func(name string) bool

	// token matches the strings and the names of a condition.
	token *regexp.Regexp
	// forbidden has the characters that a condition may have only within its tokens.
	forbidden string
	// conditionHint says what a condition must not have.
	conditionHint string
	// isColumn reports whether a token of a condition is the name of a column, given the text on either side of it.
	isColumn func(before, token, after string) bool
	// sameColumn reports whether a condition's name for a column, without its quotes, stands for the catalog's.
	sameColumn func(written, column string) bool
	// quoteColumn makes any text the name of a column in a condition.
	quoteColumn func(name string) string
}

func (s Syntax) grammar() *grammar {
	if s.kind == MySQL {
		return &mysqlGrammar
	}
	return &postgresGrammar
}

// qualifiedName returns an expression for one or two identifiers with a dot between them.
func qualifiedName(identifier string) *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:(` + identifier + `)\.)?(` + identifier + `)\s*$`)
}

var postgresGrammar = grammar{
	tableName:     qualifiedName(`"(?:[^"]|"")+"|[^\s".,;]+`),
	nameQuotes:    `"`,
	foldsNames:    true,
	defaultSchema: "public",
	nameHint:      `like public.orders or public."Order Lines", or several, like sales.*`,
	isTooLong:     func(name string) bool { return len(name) > maxIdentifierBytes },

	// Backslashes escape only in a string that begins with E. Unquoted names are matched too, so that a name which
	// ends in E is not taken for the start of such a string.
	token:         regexp.MustCompile(`[eE]'(?s:[^'\\]|\\.|'')*'|[\pL_][\pL\pN_]*|'[^']*'|"[^"]*"`),
	forbidden:     `;$'"`,
	conditionHint: "; $ or comments",
	isColumn: func(before, token, after string) bool {
		isString := strings.HasSuffix(token, "'")
		isFunction := strings.HasPrefix(after, "(")
		isType := strings.HasSuffix(before, "::") || strings.HasPrefix(after, "'")
		return !isString && !isFunction && !isType
	},
	sameColumn:  func(written, column string) bool { return written == column },
	quoteColumn: QuoteIdentifier,
}

const (
	maxMySQLNameCharacters = 64
	backtickedName         = "`(?:[^`]|``)+`"
)

// mysqlNonColumn matches the text before a word that is a type or a unit of time.
var mysqlNonColumn = regexp.MustCompile(`(?i)\b(?:as|interval\s+\S+)$`)

// mysqlGrammar holds for a session with an empty sql_mode and the character set utf8mb4.
var mysqlGrammar = grammar{
	tableName:  qualifiedName(backtickedName + `|"(?:[^"]|"")+"|[^\s".,;` + "`]+"),
	nameQuotes: "`\"",
	nameHint:   "like shop.orders or shop.`Order Lines`, or several, like shop.*",
	isTooLong:  func(name string) bool { return utf8.RuneCountInString(name) > maxMySQLNameCharacters },

	// Both kinds of quote make a string, in which backslashes escape. They do not escape between backticks.
	token: regexp.MustCompile(
		`'(?s:[^'\\]|\\.)*'|"(?s:[^"\\]|\\.)*"|` + backtickedName + `|[\w\x{80}-\x{FFFF}]+`),
	// Newer servers take $ for a quote, # begins a comment, @ is a variable, and ? is a parameter.
	forbidden:     `;$'"#@?\` + "`",
	conditionHint: `; $ @ ? \ or comments outside them`,
	isColumn: func(before, token, after string) bool {
		if token[0] == '`' {
			return true
		}
		isLiteral := token[0] == '\'' || token[0] == '"' || strings.Trim(token, "0123456789") == ""
		isFunction := strings.HasPrefix(after, "(")
		isType := strings.HasPrefix(after, "'") || mysqlNonColumn.MatchString(before)
		return !isLiteral && !isFunction && !isType
	},
	sameColumn:  strings.EqualFold,
	quoteColumn: func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
}

// readName returns the name that an identifier stands for, and whether it was in quotes.
func (g *grammar) readName(identifier string) (name string, quoted bool) {
	if quote := identifier[:1]; strings.Contains(g.nameQuotes, quote) {
		return strings.ReplaceAll(identifier[1:len(identifier)-1], quote+quote, quote), true
	}
	if !g.foldsNames {
		return identifier, false
	}
	// PostgreSQL folds ASCII letters only.
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, identifier), false
}
