package statement

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/connectors"
)

// Kind is what a logged statement does.
type Kind int

// The kinds of statement.
const (
	// Unknown may have changed any table.
	Unknown Kind = iota
	// Harmless changes no table, like GRANT or CREATE VIEW.
	Harmless

	Begin
	Commit
	Rollback
	Savepoint
	RollbackToSavepoint
	XAStart
	XACommit
	XARollback

	// Write is an INSERT, UPDATE, DELETE or the like that was logged as text, and not as rows.
	Write
	Truncate
	Create
	Drop
	// Rename has its Tables in pairs, each an old name and a new one.
	Rename
	DropDatabase
	Alter
)

// Statement is what is understood of a logged statement.
type Statement struct {
	Kind Kind
	// Name is a savepoint's in lower case, an XA transaction's id in lower case, or a dropped database's.
	Name string
	// Tables are those that it concerns. Of a Write they are all that it may name, and of an Alter the altered table
	// and then any that it takes the name of or exchanges rows with.
	Tables []connectors.TableName
	// Alteration is set for an Alter.
	Alteration Alteration
}

// Parse reads a statement that ran with a default database, which may be "".
func Parse(sql, database string, mode Mode) Statement {
	s := scanner{sql: sql, mode: mode}
	var c cursor
	for token := s.next(); token.Kind != End && len(c) < maxTokens; token = s.next() {
		c = append(c, token)
	}
	// MariaDB logs the settings that were given for one statement before it.
	if c.startsWith("SET", "STATEMENT") {
		c.seek("FOR")
	}
	parsed := parse(c, database)
	// A client's own character set can hide which names are meant.
	hasForeignName := slices.ContainsFunc(c, func(t Token) bool { return t.IsName() && !utf8.ValidString(t.Text) })
	isWhole := s.err == nil && len(c) < maxTokens && !hasForeignName
	if parsed.Kind >= Write && !isWhole {
		return Statement{}
	}
	return parsed
}

func parse(c cursor, database string) Statement {
	if c.startsWithAny("INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "SELECT", "DO", "CALL", "WITH") {
		return Statement{Kind: Write, Tables: namesIn(c, database)}
	}
	switch strings.ToUpper(c.next().Text) {
	case "BEGIN":
		return Statement{Kind: Begin}
	case "COMMIT":
		return Statement{Kind: Commit}
	case "ROLLBACK":
		if !c.accept("TO") {
			return Statement{Kind: Rollback}
		}
		return Statement{Kind: RollbackToSavepoint, Name: lastName(c)}
	case "SAVEPOINT":
		return Statement{Kind: Savepoint, Name: lastName(c)}
	case "XA":
		return parseXA(c)
	case "TRUNCATE":
		c.accept("TABLE")
		return Statement{Kind: Truncate, Tables: []connectors.TableName{c.tableName(database)}}
	case "CREATE":
		return parseCreate(c, database)
	case "DROP":
		return parseDrop(c, database)
	case "RENAME":
		return parseRename(c, database)
	case "ALTER":
		return parseAlter(c, database)
	case "GRANT", "REVOKE", "FLUSH", "ANALYZE", "OPTIMIZE", "REPAIR", "SET", "RELEASE", "INSTALL", "UNINSTALL":
		return Statement{Kind: Harmless}
	case "": // Some servers and proxies log a comment alone, as a heartbeat.
		return Statement{Kind: Harmless}
	default:
		return Statement{}
	}
}

func lastName(c cursor) string {
	return strings.ToLower(c[max(len(c)-1, 0):].peek().Text)
}

// namesIn returns every table that some tokens may name.
func namesIn(c cursor, database string) []connectors.TableName {
	var names []connectors.TableName
	seen := map[connectors.TableName]bool{}
	for len(c) > 0 {
		if !c.peek().IsName() {
			c.next()
			continue
		}
		name := c.tableName(database)
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// parseXA reads a statement such as XA COMMIT X'61',X'62',1. The server always logs the id in that form.
func parseXA(c cursor) Statement {
	verb := c.next()
	var id strings.Builder
	for _, token := range c {
		if token.Kind != Word {
			id.WriteString(strings.ToLower(token.Text))
		}
	}
	switch {
	case verb.Is("START"):
		return Statement{Kind: XAStart, Name: id.String()}
	case verb.Is("COMMIT"):
		return Statement{Kind: XACommit, Name: id.String()}
	case verb.Is("ROLLBACK"):
		return Statement{Kind: XARollback, Name: id.String()}
	default:
		return Statement{Kind: Harmless}
	}
}

func parseCreate(c cursor, database string) Statement {
	replaces := c.accept("OR", "REPLACE")
	switch {
	case replaces && c.acceptAny("DATABASE", "SCHEMA"):
		return Statement{Kind: DropDatabase, Name: c.next().Text}
	// CREATE TABLE IF NOT EXISTS is logged even if the table exists. A table that did not has been seen to be dropped.
	case !c.accept("TABLE") || c.startsWith("IF", "NOT", "EXISTS"):
		return parseIndex(c, database)
	default:
		return Statement{Kind: Create, Tables: []connectors.TableName{c.tableName(database)}}
	}
}

// parseIndex reads what follows CREATE or DROP. An index matters because it may be the table's key.
func parseIndex(c cursor, database string) Statement {
	c.accept("UNIQUE")
	if c.accept("INDEX") && c.seek("ON") {
		return Statement{Kind: Alter, Tables: []connectors.TableName{c.tableName(database)}}
	}
	return Statement{Kind: Harmless}
}

func parseDrop(c cursor, database string) Statement {
	if c.acceptAny("DATABASE", "SCHEMA") {
		c.accept("IF", "EXISTS")
		return Statement{Kind: DropDatabase, Name: c.next().Text}
	}
	if !c.acceptAny("TABLE", "TABLES") {
		return parseIndex(c, database)
	}
	c.accept("IF", "EXISTS")
	dropped := Statement{Kind: Drop}
	for _, part := range c.split() {
		dropped.Tables = append(dropped.Tables, part.tableName(database))
	}
	return dropped
}

func parseRename(c cursor, database string) Statement {
	if !c.acceptAny("TABLE", "TABLES") {
		return Statement{Kind: Harmless}
	}
	c.accept("IF", "EXISTS")
	renamed := Statement{Kind: Rename}
	for _, pair := range c.split() {
		from := pair.tableName(database)
		pair.seek("TO")
		renamed.Tables = append(renamed.Tables, from, pair.tableName(database))
	}
	return renamed
}
