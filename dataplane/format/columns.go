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
	// unavailable stands in for an unchanged large value that is not known, where a schema would turn its absence
	// into null.
	unavailable string
}

func (f forms) column(c event.Column, name string, isKey bool) column {
	form := f.of(c)
	if isKey && form.writeKey != nil {
		form.write = form.writeKey
	}
	col := column{
		Member: schema.Field(name, form.Schema),
		label:  jsontext.Quote(name) + ":",
		write:  form.write,
		absent: form.zero,
	}
	if c.Array {
		form.Optional = c.Subtype != event.Enum || !f.isDebezium()
		col.Schema = schema.ArrayOf(form.Schema)
		col.absent = "[]"
	}
	col.unavailable = f.unavailable(c, form)
	if !f.isDebezium() {
		col.Optional = !isKey || !c.Required
		col.absent = ""
		return col
	}

	text := c.Default
	if c.Computed && c.Subtype != event.Enum {
		text = form.placeholder
	}
	if text != nil && form.placeholder != nil {
		if value, fits := form.write(nil, text); fits && json.Valid(value) && string(value) != "null" {
			col.Default = string(value)
			col.absent = col.Default
		}
	}
	if c.Truncated > 0 {
		col.Schema = col.With("truncateLength", strconv.Itoa(c.Truncated))
	} else if c.Starred {
		col.Schema = col.With("masked", "true")
	}
	col.Optional = col.Optional || !c.Required
	if col.Optional {
		col.absent = "null"
	}
	return col
}

// appendLabel appends the column's name to an object that has been opened.
func (c *column) appendLabel(dst []byte) []byte {
	return append(jsontext.Separate(dst), c.label...)
}

// rowWriter writes the rows of one shape of a table.
type rowWriter struct {
	columns []column
	// typed says that consumers read the rows by a schema, which cannot express an array of arrays or an absent value.
	typed bool
	// unfit is the last column that had a value which its form cannot hold.
	unfit *column
}

// appendRow leaves out the columns that the source did not send, rather than write them as null.
// keyOnly is for an old row that holds little but its key. There, a column's absent value stands in, if it has one.
func (r *rowWriter) appendRow(dst []byte, row event.Row, keyOnly bool) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	for i := range row {
		if c := &r.columns[i]; row[i].Form != event.NotSent {
			dst = r.appendMember(dst, c, &row[i])
		} else if keyOnly && c.absent != "" {
			dst = append(c.appendLabel(dst), c.absent...)
		}
	}
	return append(dst, '}')
}

// appendNewRow is appendRow for the row after a change.
func (r *rowWriter) appendNewRow(dst []byte, row event.Row) []byte {
	if row == nil || !r.typed {
		return r.appendRow(dst, row, false)
	}
	dst = append(dst, '{')
	for i := range row {
		if c := &r.columns[i]; row[i].Form != event.NotSent {
			dst = r.appendMember(dst, c, &row[i])
		} else {
			dst = append(c.appendLabel(dst), c.unavailable...)
		}
	}
	return append(dst, '}')
}

// appendMember appends a column to an object that has been opened.
func (r *rowWriter) appendMember(dst []byte, c *column, v *event.Value) []byte {
	return r.appendValue(c.appendLabel(dst), c, v)
}

func (r *rowWriter) appendValue(dst []byte, c *column, v *event.Value) []byte {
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

// lacksRequired reports whether a row lacks a value that the schema requires. A row that was written before its column
// became NOT NULL can do so.
func (r *rowWriter) lacksRequired(row event.Row, keyOnly bool) bool {
	for i := range row {
		c, v := &r.columns[i], &row[i]
		if !c.Optional {
			hasStandIn := keyOnly && c.absent != ""
			leftOut := v.Form == event.NotSent && !hasStandIn
			if v.Form == event.Null || leftOut {
				return true
			}
		}
		requiresElements := c.Items != nil && !c.Items.Optional
		if requiresElements && slices.ContainsFunc(v.Elements, isNull) {
			return true
		}
	}
	return false
}

func isNull(v event.Value) bool { return v.Form == event.Null }

// members returns the columns' schemas. With lenient, every column is optional, and none has a default, which a
// consumer would read in place of null.
func (r *rowWriter) members(lenient bool) []schema.Member {
	members := make([]schema.Member, len(r.columns))
	for i, c := range r.columns {
		members[i] = c.Member
		if lenient {
			members[i].Optional = true
			members[i].Default = ""
			if c.Items != nil {
				members[i].Items = new(c.Items.OrNull())
			}
		}
	}
	return members
}
