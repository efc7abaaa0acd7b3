package connectors

import (
	"strings"
)

// SourceKind is a kind of database. It follows from the scheme of a source's URL.
type SourceKind string

// The kinds of source. MariaDB is of the kind MySQL.
const (
	PostgreSQL SourceKind = "postgresql"
	MySQL      SourceKind = "mysql"
)

var kindsByScheme = map[string]SourceKind{
	"postgres":   PostgreSQL,
	"postgresql": PostgreSQL,
	"mysql":      MySQL,
	"mariadb":    MySQL,
}

// Kind returns the kind of database that the URL leads to. It also works on a redacted source.
// A URL whose scheme is unknown, which no valid source has, counts as PostgreSQL's.
func (s Source) Kind() SourceKind {
	if kind, known := kindOfURL(trimURL(s.URL)); known {
		return kind
	}
	return PostgreSQL
}

// HasSlots reports whether such a database keeps its log for a connector, in a slot. One that does not lets its log
// expire whether or not the connector has read it.
func (k SourceKind) HasSlots() bool { return k == PostgreSQL }

func kindOfURL(text string) (kind SourceKind, known bool) {
	scheme, _, isURL := strings.Cut(text, "://")
	kind, known = kindsByScheme[scheme]
	return kind, known && isURL
}

// trimURL removes the space around a pasted URL, and the prefix that makes a MySQL URL one for JDBC.
func trimURL(text string) string {
	text = strings.TrimSpace(text)
	bare := strings.TrimPrefix(text, "jdbc:")
	if kind, _ := kindOfURL(bare); kind == MySQL {
		return bare
	}
	return text
}
