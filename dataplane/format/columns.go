package format

import (
	"encoding/json"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// column is how one column of one shape is written.
type column struct {
	member
	label string // "name":
	write writeScalar
	// absent stands in for it in an old row that holds only the key. If it is empty, the column is left out there.
	absent string
}

func (f forms) column(c event.Column, isKey bool) column {
	form := f.of(c)
	col := column{member: member{c.Name, form.schema}, label: quote(c.Name) + ":", write: form.write, absent: form.zero}
	if c.Array {
		form.optional = c.Subtype != event.Enum || !f.isDebezium()
		col.schema, col.absent = arrayOf(form.schema), "[]"
	}
	if !f.isDebezium() {
		col.optional, col.absent = !isKey || !c.Required, ""
		return col
	}

	text := c.Default
	if c.Computed && c.Subtype != event.Enum {
		text = form.placeholder
	}
	if text != nil && form.placeholder != nil {
		if value, fits := form.write(nil, text); fits && json.Valid(value) {
			col.byDefault, col.absent = value, string(value)
		}
	}
	if col.optional = col.optional || !c.Required; col.optional {
		col.absent = "null"
	}
	return col
}

// rows writes the rows of one shape of a table.
type rows struct {
	columns []column
	// flat refuses arrays of arrays, for which a schema has no words.
	flat bool
	// unfit is the last column that had a value which its form cannot hold.
	unfit *column
}

// appendRow leaves out the columns that the source did not send, rather than call them null. keyOnly is for an old row that holds little else.
func (r *rows) appendRow(dst []byte, row event.Row, keyOnly bool) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	for i := range row {
		if c := &r.columns[i]; row[i].Form != event.NotSent {
			dst = r.appendMember(dst, c, &row[i])
		} else if keyOnly && c.absent != "" {
			dst = append(append(separate(dst), c.label...), c.absent...)
		}
	}
	return append(dst, '}')
}

// appendMember appends a column to an object that has been opened.
func (r *rows) appendMember(dst []byte, c *column, v *event.Value) []byte {
	return r.appendValue(append(separate(dst), c.label...), c, v)
}

func (r *rows) appendValue(dst []byte, c *column, v *event.Value) []byte {
	switch v.Form {
	case event.Scalar:
		if written, fits := c.write(dst, v.Text); fits {
			return written
		}
		r.unfit = c
	case event.Array:
		dst = append(dst, '[')
		for i := range v.Elements {
			if r.flat && v.Elements[i].Form == event.Array {
				r.unfit = c
			}
			dst = r.appendValue(separate(dst), c, &v.Elements[i])
		}
		return append(dst, ']')
	}
	return append(dst, "null"...)
}

// lacksRequired reports whether a row breaks the schema, as one from before a NOT NULL can.
func (r *rows) lacksRequired(row event.Row, keyOnly bool) bool {
	for i := range row {
		c, v := &r.columns[i], &row[i]
		if !c.optional && (v.Form == event.Null || v.Form == event.NotSent && (!keyOnly || c.absent == "")) ||
			c.items != nil && !c.items.optional && slices.ContainsFunc(v.Elements, func(element event.Value) bool { return element.Form == event.Null }) {
			return true
		}
	}
	return false
}

// members returns the columns' schemas. With lenient, nothing is required and nothing has a default to stand for null.
func (r *rows) members(lenient bool) []member {
	members := make([]member, len(r.columns))
	for i, c := range r.columns {
		if members[i] = c.member; lenient {
			members[i].optional, members[i].byDefault = true, nil
			if c.items != nil {
				members[i].items = new(c.items.orNull())
			}
		}
	}
	return members
}
