package format

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// column is how one column of one shape is written.
type column struct {
	schema.Member
	label string // "name":
	write writeScalar
	// absent stands in for it in an old row that holds only the key. If it is empty, the column is left out there.
	absent string
	// unavailable stands in for an unchanged large value that is not known, where a schema would turn its absence into null.
	unavailable string
}

func (f forms) column(c event.Column, name string, isKey bool) column {
	form := f.of(c)
	col := column{Member: schema.Field(name, form.Schema), label: jsontext.Quote(name) + ":", write: form.write, absent: form.zero}
	if c.Array {
		form.Optional = c.Subtype != event.Enum || !f.isDebezium()
		col.Schema, col.absent = schema.ArrayOf(form.Schema), "[]"
	}
	col.unavailable = f.unavailable(c, form)
	if !f.isDebezium() {
		col.Optional, col.absent = !isKey || !c.Required, ""
		return col
	}

	text := c.Default
	if c.Computed && c.Subtype != event.Enum {
		text = form.placeholder
	}
	if text != nil && form.placeholder != nil {
		if value, fits := form.write(nil, text); fits && json.Valid(value) {
			col.Default, col.absent = string(value), string(value)
		}
	}
	if c.Truncated > 0 {
		col.Schema = col.With("truncateLength", strconv.Itoa(c.Truncated))
	} else if c.Starred {
		col.Schema = col.With("masked", "true")
	}
	if col.Optional = col.Optional || !c.Required; col.Optional {
		col.absent = "null"
	}
	return col
}

// rows writes the rows of one shape of a table.
type rows struct {
	columns []column
	// typed says that consumers read the rows by a schema, which has no words for an array of arrays or for an absent value.
	typed bool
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
			dst = append(append(jsontext.Separate(dst), c.label...), c.absent...)
		}
	}
	return append(dst, '}')
}

// appendNewRow is appendRow for the row after a change.
func (r *rows) appendNewRow(dst []byte, row event.Row) []byte {
	if row == nil || !r.typed {
		return r.appendRow(dst, row, false)
	}
	dst = append(dst, '{')
	for i := range row {
		if c := &r.columns[i]; row[i].Form != event.NotSent {
			dst = r.appendMember(dst, c, &row[i])
		} else {
			dst = append(append(jsontext.Separate(dst), c.label...), c.unavailable...)
		}
	}
	return append(dst, '}')
}

// appendMember appends a column to an object that has been opened.
func (r *rows) appendMember(dst []byte, c *column, v *event.Value) []byte {
	return r.appendValue(append(jsontext.Separate(dst), c.label...), c, v)
}

func (r *rows) appendValue(dst []byte, c *column, v *event.Value) []byte {
	switch v.Form {
	case event.Scalar:
		if written, fits := c.write(dst, v.Text); fits {
			return written
		}
		r.unfit = c
	case event.Encoded:
		return append(dst, v.Text...)
	case event.Array:
		dst = append(dst, '[')
		for i := range v.Elements {
			if r.typed && v.Elements[i].Form == event.Array {
				r.unfit = c
			}
			dst = r.appendValue(jsontext.Separate(dst), c, &v.Elements[i])
		}
		return append(dst, ']')
	}
	return append(dst, "null"...)
}

// lacksRequired reports whether a row breaks the schema, as one from before a NOT NULL can.
func (r *rows) lacksRequired(row event.Row, keyOnly bool) bool {
	for i := range row {
		c, v := &r.columns[i], &row[i]
		if !c.Optional && (v.Form == event.Null || v.Form == event.NotSent && (!keyOnly || c.absent == "")) ||
			c.Items != nil && !c.Items.Optional && slices.ContainsFunc(v.Elements, func(element event.Value) bool { return element.Form == event.Null }) {
			return true
		}
	}
	return false
}

// members returns the columns' schemas. With lenient, nothing is required and nothing has a default to stand for null.
func (r *rows) members(lenient bool) []schema.Member {
	members := make([]schema.Member, len(r.columns))
	for i, c := range r.columns {
		if members[i] = c.Member; lenient {
			members[i].Optional, members[i].Default = true, ""
			if c.Items != nil {
				members[i].Items = new(c.Items.OrNull())
			}
		}
	}
	return members
}
