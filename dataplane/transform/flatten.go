package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

type flattener struct {
	place int
	connectors.Flatten
	// headers are those of the last record. As in Debezium, a tombstone has its delete's.
	headers []Header
}

func (f *flattener) apply(d *Draft) (bool, error) {
	if d.Bare || d.Op == event.Truncate {
		return d.Bare, nil
	}
	envelope := d.Value
	if d.Op == 0 {
		d.Headers = slices.Clone(f.headers)
	}
	for _, added := range f.AddHeaders {
		if value, found := pick(envelope, added); found {
			d.Headers = append(d.Headers, Header{added.Flattened(), value})
		} else if d.Op == 0 && added.Field == "op" {
			d.Headers = append(d.Headers, Header{added.Flattened(), schema.Datum{JSON: `"d"`}})
		}
	}
	f.headers = d.Headers
	deleted := d.Op == event.Delete
	if d.Bare = true; d.Op == 0 || deleted && f.Deletes == connectors.DropDeletes {
		return d.Op == 0 && f.Deletes == connectors.RewriteDeletesAndRemove, nil
	}

	side := "after"
	if deleted {
		side = "before"
	}
	row, _ := envelope.Get(side)
	if f.TopicField != "" {
		topic, found := row.Get(f.TopicField)
		if !found {
			return false, fmt.Errorf("finds no column %q", f.TopicField)
		}
		d.Topic = cmp.Or(strings.TrimSpace(topic.Text()), d.Topic)
	}
	switch {
	case deleted && f.Deletes == connectors.NullDeletes:
		d.Value = schema.Datum{Type: row.Type, JSON: "null"}
	case deleted && !f.Deletes.Rewrites():
		d.Value = schema.Datum{}
	default:
		return true, f.extend(d, row, deleted)
	}
	return true, nil
}

// extend has the row, with its added fields, replace the envelope.
func (f *flattener) extend(d *Draft, row schema.Datum, deleted bool) error {
	var added []schema.Member
	if row.IsNull() {
		row.JSON = "{}"
	}
	if f.Deletes.Rewrites() {
		added, row.JSON = append(added, schema.Field(connectors.DeletedField, schema.String.OrNull())), withMember(row.JSON, connectors.DeletedField, jsontext.Quote(strconv.FormatBool(deleted)))
	}
	for _, field := range f.AddFields {
		if value, found := pick(d.Value, field); found {
			s := value.Type.OrNull()
			s.Default = ""
			added, row.JSON = append(added, schema.Field(field.Flattened(), s)), withMember(row.JSON, field.Flattened(), value.JSON)
		}
	}
	for _, member := range added {
		if _, taken := row.Type.Find(member.Field); taken {
			return fmt.Errorf("adds the field %q, which is a column's name", member.Field)
		}
	}
	d.Value = schema.Datum{JSON: row.JSON, Type: row.Type.Derive(schema.Derivation{Step: f.place}, func(s schema.Schema) schema.Schema {
		s.Optional = false
		return s.Plus(added...)
	})}
	return nil
}

func pick(envelope schema.Datum, added connectors.AddedField) (schema.Datum, bool) {
	part, name, _ := added.InEnvelope()
	if part != "" {
		envelope, _ = envelope.Get(part)
	}
	return envelope.Get(name)
}
