package statement

import "github.com/headgate-cdc/headgate/connectors"

// Definition is what SHOW CREATE TABLE says of a table beyond its columns.
type Definition struct {
	Engine string
	// IsVersioned is for MariaDB's WITH SYSTEM VERSIONING.
	IsVersioned   bool
	IsPartitioned bool
	// UniqueKeys are in the server's order, with the primary key first. Those on expressions are left out.
	UniqueKeys  []UniqueKey
	ForeignKeys []ForeignKey
}

// UniqueKey is a primary or unique key.
type UniqueKey struct {
	Name      string
	IsPrimary bool
	// IsHashed is for MariaDB's keys on long values, which have no order.
	IsHashed bool
	Parts    []KeyPart
}

// KeyPart is one column of a key.
type KeyPart struct {
	Column       string
	IsPrefix     bool
	IsDescending bool
}

// Columns names the key's columns.
func (k UniqueKey) Columns() []string {
	var names []string
	for _, part := range k.Parts {
		names = append(names, part.Column)
	}
	return names
}

// ForeignKey is one of a table's references to a parent.
type ForeignKey struct {
	Name                   string
	Columns, ParentColumns []string
	Parent                 connectors.TableName
	OnDelete, OnUpdate     Action
}

// Action is what becomes of a row when its parent is deleted or gets another key.
type Action int

// The actions.
const (
	NoAction Action = iota
	Cascade
	// SetNull also stands for SET DEFAULT.
	SetNull
)

// ParseDefinition reads the output of SHOW CREATE TABLE for a table of some database, under an empty sql_mode.
func ParseDefinition(sql, database string) (Definition, error) {
	tokens, err := Tokenize(sql, Mode{})
	if err != nil {
		return Definition{}, err
	}
	c := cursor(tokens)
	var d Definition
	for _, item := range c.group().split() {
		d.readItem(item, database)
	}
	d.IsVersioned = c.has("WITH", "SYSTEM", "VERSIONING")
	d.IsPartitioned = c.has("PARTITION", "BY")
	if c.seek("ENGINE", "=") {
		d.Engine = c.next().Text
	}
	return d, nil
}

func (d *Definition) readItem(c cursor, database string) {
	switch {
	case c.accept("PRIMARY", "KEY"):
		d.readUniqueKey(c, UniqueKey{Name: "PRIMARY", IsPrimary: true})
	case c.accept("UNIQUE", "KEY"):
		d.readUniqueKey(c, UniqueKey{Name: c.peek().Text, IsHashed: c.has("USING", "HASH")})
	case c.accept("CONSTRAINT"):
		key := ForeignKey{Name: c.next().Text}
		if !c.accept("FOREIGN", "KEY") {
			return
		}
		key.Columns = firstWords(c.group())
		c.accept("REFERENCES")
		key.Parent = c.tableName(database)
		key.ParentColumns = firstWords(c.group())
		key.OnDelete = actionOn(c, "DELETE")
		key.OnUpdate = actionOn(c, "UPDATE")
		d.ForeignKeys = append(d.ForeignKeys, key)
	}
}

func (d *Definition) readUniqueKey(c cursor, key UniqueKey) {
	for _, part := range c.group().split() {
		isPeriod := part.has("WITHOUT", "OVERLAPS")
		if !part.peek().IsName() || isPeriod {
			return
		}
		key.Parts = append(key.Parts, KeyPart{Column: part[0].Text, IsPrefix: part.has("("), IsDescending: part.has("DESC")})
	}
	d.UniqueKeys = append(d.UniqueKeys, key)
}

func firstWords(list cursor) []string {
	var words []string
	for _, item := range list.split() {
		words = append(words, item.peek().Text)
	}
	return words
}

func actionOn(c cursor, change string) Action {
	switch {
	case c.has("ON", change, "CASCADE"):
		return Cascade
	case c.has("ON", change, "SET"):
		return SetNull
	default:
		return NoAction
	}
}
