package statement

import (
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// Alteration is what one ALTER TABLE does. Its clauses take effect together, so each names columns as they were before.
type Alteration struct {
	Added    []AddedColumn
	Dropped  []string
	Modified []ModifiedColumn
	// Rows is the worst that its other clauses can do to the table's rows.
	Rows RowEffect
	// AddsCascade says that it adds a foreign key by which the server changes rows.
	AddsCascade bool
}

// AddedColumn is a new column.
type AddedColumn struct {
	// Type is the first word of its type, in lower case.
	Name, Type string
	// IsFilled says that existing rows may get a value other than NULL.
	IsFilled bool
	// Literal is that value, if the statement gives it as a plain number or string.
	Literal *string
}

// ModifiedColumn is a column that gets another name or definition.
type ModifiedColumn struct {
	From, To string
	// Type is as an AddedColumn's. It is empty if the column is only renamed.
	Type string
}

// RowEffect is what an ALTER TABLE may do to rows. The later ones are worse.
type RowEffect int

// The effects.
const (
	KeepsRows RowEffect = iota
	// MayChangeRows is for a clause that is not known to be harmless.
	MayChangeRows
	DropsPartition
	// ReplacesPartition is for one that is truncated, exchanged or imported.
	ReplacesPartition
	// RenamesTable leaves the table's name without a table.
	RenamesTable
)

func parseAlter(c cursor, database string) Statement {
	c.accept("ONLINE")
	// With IGNORE, a new unique key deletes the rows that would break it.
	dropsDuplicates := c.accept("IGNORE")
	c.accept("ONLINE")
	if !c.accept("TABLE") {
		return Statement{Kind: Harmless}
	}
	c.accept("IF", "EXISTS")
	s := Statement{Kind: Alter, Tables: []connectors.TableName{c.tableName(database)}}
	if c.accept("WAIT") {
		c.next()
	}
	c.accept("NOWAIT")

	if dropsDuplicates {
		s.Alteration.Rows = MayChangeRows
	}
	s.Alteration.AddsCascade = c.has("REFERENCES") && (c.has("CASCADE") || c.has("SET", "NULL"))
	for _, clause := range c.split() {
		s.Alteration.Rows = max(s.Alteration.Rows, s.readClause(clause, database))
	}
	return s
}

// These follow ADD, DROP or RENAME where something other than a column is meant.
var notColumns = []string{"INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "PRIMARY", "CHECK"}

// These begin a clause that leaves every value alone.
var harmlessClauses = []string{
	"ALTER", "ALGORITHM", "LOCK", "COMMENT", "AUTO_INCREMENT", "FORCE", "ENABLE", "DISABLE", "ROW_FORMAT", "DEFAULT",
	"CHARACTER", "CHARSET", "COLLATE", "KEY_BLOCK_SIZE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES",
	"ANALYZE", "OPTIMIZE", "REBUILD", "COALESCE",
}

func (s *Statement) readClause(c cursor, database string) RowEffect {
	a := &s.Alteration
	switch {
	case len(c) == 0, c.startsWithAny(harmlessClauses...), c.accept("ENGINE") && c.has("InnoDB"):
		return KeepsRows
	case c.accept("DROP", "PARTITION"):
		return DropsPartition
	case c.startsWithAny("TRUNCATE", "EXCHANGE", "IMPORT", "DISCARD"),
		c.startsWith("CONVERT", "PARTITION"), c.startsWith("CONVERT", "TABLE"):
		if c.seek("TABLE") {
			s.Tables = append(s.Tables, c.tableName(database))
		}
		return ReplacesPartition
	case c.accept("ADD"):
		return a.readAdd(c)
	case c.accept("DROP"):
		return a.readDrop(c)
	case c.accept("CHANGE"):
		from := c.columnName()
		a.Modified = append(a.Modified, ModifiedColumn{From: from, To: c.next().Text, Type: strings.ToLower(c.next().Text)})
	case c.accept("MODIFY"):
		name := c.columnName()
		a.Modified = append(a.Modified, ModifiedColumn{From: name, To: name, Type: strings.ToLower(c.next().Text)})
	case c.accept("RENAME"):
		return s.readRename(c, database)
	default:
		return MayChangeRows
	}
	return KeepsRows
}

// columnName reads the name of the column that a clause is about.
func (c *cursor) columnName() string {
	c.accept("COLUMN")
	c.accept("IF", "EXISTS")
	return c.next().Text
}

func (s *Statement) readRename(c cursor, database string) RowEffect {
	switch {
	case c.startsWithAny(notColumns...):
	case c.startsWith("COLUMN"):
		from := c.columnName()
		c.accept("TO")
		s.Alteration.Modified = append(s.Alteration.Modified, ModifiedColumn{From: from, To: c.next().Text})
	default:
		c.acceptAny("TO", "AS", "=")
		s.Tables = append(s.Tables, c.tableName(database))
		return RenamesTable
	}
	return KeepsRows
}

func (a *Alteration) readDrop(c cursor) RowEffect {
	switch {
	case c.startsWith("SYSTEM", "VERSIONING"), c.startsWith("PERIOD", "FOR"):
		return MayChangeRows
	case !c.startsWithAny(notColumns...):
		a.Dropped = append(a.Dropped, c.columnName())
	}
	return KeepsRows
}

func (a *Alteration) readAdd(c cursor) RowEffect {
	switch {
	// A primary key makes its columns NOT NULL, which outside strict mode replaces their nulls.
	case c.startsWith("SYSTEM", "VERSIONING"), c.startsWithAny(notColumns...) && c.has("PRIMARY", "KEY"):
		return MayChangeRows
	case c.startsWithAny(notColumns...), c.startsWith("PARTITION"), c.startsWith("PERIOD", "FOR"):
		return KeepsRows
	}
	c.accept("COLUMN")
	c.accept("IF", "NOT", "EXISTS")
	definitions := []cursor{c}
	if c.startsWith("(") {
		definitions = c.group().split()
	}
	for _, definition := range definitions {
		if !definition.startsWithAny(notColumns...) {
			a.Added = append(a.Added, readNewColumn(definition))
		}
	}
	return KeepsRows
}

func readNewColumn(definition cursor) AddedColumn {
	added := AddedColumn{Name: definition.next().Text, Type: strings.ToLower(definition.next().Text)}
	c := definition.outsideParentheses()
	isComputed := c.has("AS") || c.has("AUTO_INCREMENT") || c.has("SERIAL") || added.Type == "serial"
	// Without explicit_defaults_for_timestamp, a TIMESTAMP is NOT NULL unless it says otherwise.
	isRequired := c.has("NOT", "NULL") || c.has("KEY") || added.Type == "timestamp" && !c.has("NULL")
	hasDefault := c.seek("DEFAULT") && !c.startsWith("NULL")
	added.IsFilled = isComputed || isRequired || hasDefault
	if hasDefault && !isComputed {
		added.Literal = readLiteral(c)
	}
	return added
}

// readLiteral returns nil for all but a number, a string, TRUE and FALSE.
func readLiteral(c cursor) *string {
	sign := ""
	if c.accept("-") {
		sign = "-"
	}
	switch token := c.next(); {
	case token.Kind == Number:
		return new(sign + token.Text)
	case sign != "":
		return nil
	// Adjacent strings are joined, and only ASCII means the same in the character set of every client.
	case token.Kind == String && c.peek().Kind != String && isASCII(token.Text):
		return &token.Text
	case token.Is("TRUE"):
		return new("1")
	case token.Is("FALSE"):
		return new("0")
	default:
		return nil
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 0x7f })
}
