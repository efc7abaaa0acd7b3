package rows

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// Server is what a table map cannot be read without.
type Server struct {
	IsMariaDB bool
	// Charsets has the name of the character set of each collation's id.
	Charsets map[uint64]string
}

// TableMap describes the table of the row events that follow it.
type TableMap struct {
	columns []loggedColumn
}

// loggedColumn is a column as a table map has it.
type loggedColumn struct {
	name     string
	nullable bool
	// code is the type's number in the binlog, and metadata has what that type needs besides, in the order logged.
	code     byte
	metadata [2]byte

	unsigned  bool
	charset   string
	collation uint64
	labels    []string
	// detail is the shape of a geometry, or the dimensions of a vector.
	detail uint64
	// isHidden says that the server added the column for an index, and shows it nowhere else.
	isHidden bool
}

// TableName reads the start of a table map. The names borrow body.
func TableName(body []byte) (id uint64, schema, name []byte, err error) {
	in := cursor{rest: body}
	id, schema, name = readTableName(&in)
	if in.failed {
		return 0, nil, nil, ErrMalformed
	}
	return id, schema, name, nil
}

func readTableName(in *cursor) (id uint64, schema, name []byte) {
	id = in.littleEndian(tableIDBytes)
	in.take(flagBytes)
	schema = in.prefixed(1)
	in.take(1) // A zero ends each name.
	name = in.prefixed(1)
	in.take(1)
	return id, schema, name
}

// ParseTableMap reads a table map, and borrows nothing of it. A column that is not supported is no error yet.
func ParseTableMap(body []byte, server Server) (*TableMap, error) {
	in := cursor{rest: body}
	readTableName(&in)
	codes := in.packedBytes()
	metadata := cursor{rest: in.packedBytes()}
	nullable := in.bitmap(len(codes))
	var optional optionalFields
	for len(in.rest) > 0 {
		field := in.littleEndian(1)
		optional[field] = in.packedBytes()
	}
	if in.failed || len(codes) == 0 || len(codes) > maxColumns {
		return nil, ErrMalformed
	}
	if optional[fieldNames] == nil {
		return nil, ErrNoMetadata
	}

	m := &TableMap{columns: make([]loggedColumn, len(codes))}
	names := cursor{rest: optional[fieldNames]}
	areTypesKnown := true
	for i, code := range codes {
		c := &m.columns[i]
		c.name = string(names.packedBytes())
		names.require(utf8.ValidString(c.name))
		c.nullable = isSet(nullable, i)
		c.code = code
		size, isKnown := metadataBytes[code]
		copy(c.metadata[:], metadata.take(size))
		areTypesKnown = areTypesKnown && isKnown
	}
	// The metadata of a type that is not known has an unknown length, so that nothing after it can be trusted.
	if names.failed || areTypesKnown && (metadata.failed || !optional.describe(m.columns, server)) {
		return nil, ErrMalformed
	}
	m.markHidden(server)
	return m, nil
}

// markHidden marks the columns of MariaDB's long unique keys and of MySQL's functional indexes, which come last.
func (m *TableMap) markHidden(server Server) {
	for i := len(m.columns) - 1; i > 0; i-- {
		c := &m.columns[i]
		if server.IsMariaDB {
			described, err := c.describe()
			c.isHidden = err == nil && described.IsRowHash()
		} else {
			c.isHidden = strings.HasPrefix(c.name, "!hidden!")
		}
		if !c.isHidden {
			return
		}
	}
}

// Names returns the names of the columns, without those that the server hides.
func (m *TableMap) Names() []string {
	var names []string
	for _, c := range m.columns {
		if !c.isHidden {
			names = append(names, c.name)
		}
	}
	return names
}

// Columns describes the columns that Names lists. declared returns what Column.Declared last gave for a name.
// The error reads like `the column "a" has the character set dec8, which is not supported`.
func (m *TableMap) Columns(declared func(name string) string) ([]column.Column, error) {
	for _, c := range m.columns {
		if _, isKnown := metadataBytes[c.code]; !isKnown {
			return nil, fmt.Errorf("the column %q %w", c.name, c.unsupported())
		}
	}
	var columns []column.Column
	for _, c := range m.columns {
		described, err := c.describe()
		if err != nil {
			return nil, fmt.Errorf("the column %q %w", c.name, err)
		}
		if !c.isHidden {
			columns = append(columns, described.AsDeclared(declared(c.name)))
		}
	}
	return columns, nil
}
