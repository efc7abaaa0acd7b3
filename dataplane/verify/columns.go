package verify

import (
	"hash/maphash"
	"slices"

	"github.com/tidwall/gjson"
)

// Columns reads the rows of a topic's records as rows of the table that it is now, although columns have been added,
// renamed and dropped since. Its methods take rows as JSON objects.
type Columns struct {
	// ids gives an id for each name that a member of a row may have, and 0 for those that no longer count.
	ids      map[string]int16
	defaults []columnValue
}

type columnValue struct {
	id   int16
	json string
}

// digestSeed is drawn anew by each process, so that nobody can choose two rows that have one digest.
var digestSeed = maphash.MakeSeed()

// Add names a column that the table has now. If a record lacks the column, it is taken to have the JSON value
// whenAbsent, or null if that is empty.
//
// The id is 0 if the source cannot tell it, as when the column has been dropped further on in the log. Such a column
// still counts, so it gets a negative id of its own, and is known by its name alone.
func (c *Columns) Add(name string, id int16, whenAbsent string) {
	if id == 0 {
		id = -1 - int16(len(c.ids))
	}
	c.setID(name, id)
	if whenAbsent != "" {
		c.defaults = append(c.defaults, columnValue{id, whenAbsent})
	}
}

// ID returns the id under which Values lists the column of that name.
func (c *Columns) ID(name string) int16 { return c.ids[name] }

func (c *Columns) setID(name string, id int16) {
	if c.ids == nil {
		c.ids = map[string]int16{}
	}
	c.ids[name] = id
}

// Formerly gives the name that a column has in older records. If no present column has that id, members of that name
// are ignored. It must be called after the last Add.
func (c *Columns) Formerly(name string, id int16) {
	if _, taken := c.ids[name]; taken {
		return
	}
	for _, present := range c.ids {
		if present == id {
			c.setID(name, id)
			return
		}
	}
	c.setID(name, 0)
}

// Equal reports whether two rows stand for the same values.
func (c *Columns) Equal(a, b []byte) bool {
	return c.digest(gjson.ParseBytes(a)) == c.digest(gjson.ParseBytes(b))
}

// digest hashes a row's values by column id, in any order. It includes members with unknown names, so that a record
// which still holds a column that is now hidden differs from its row.
func (c *Columns) digest(row gjson.Result) (sum uint64) {
	var room [8]columnValue
	absent := append(room[:0], c.defaults...)
	row.ForEach(func(name, value gjson.Result) bool {
		id, known := c.ids[name.Str]
		if len(absent) > 0 {
			absent = slices.DeleteFunc(absent, func(d columnValue) bool { return d.id == id })
		}
		dropped := known && id == 0
		if value.Type != gjson.Null && !dropped {
			sum += maphash.Comparable(digestSeed, columnValue{id, value.Raw})
		}
		return true
	})
	for _, value := range absent {
		sum += maphash.Comparable(digestSeed, value)
	}
	return sum
}

// Values returns the JSON of each present column that a row has, by the column's id.
func (c *Columns) Values(row []byte) map[int16]string {
	values := map[int16]string{}
	for name, value := range gjson.ParseBytes(row).ForEach {
		if id := c.ids[name.Str]; id != 0 {
			values[id] = value.Raw
		}
	}
	return values
}
