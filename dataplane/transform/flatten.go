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

// flattener replaces the envelope with the row, like Debezium's ExtractNewRecordState.
type flattener struct {
	index   int
	options connectors.Flatten
	// lastHeaders are those of the last record. As in Debezium, a tombstone gets the headers of its delete.
	lastHeaders []Header
}

func (f *flattener) apply(d *Draft) (bool, error) {
	if d.Bare {
		return true, nil
	}
	if d.Op == event.Truncate {
		return false, nil
	}
	f.addHeaders(d)
	d.Bare = true

	mode := f.options.Deletes
	if d.followsDelete() {
		return mode == connectors.RewriteDeletesAndRemove, nil
	}
	deleted := d.Op == event.Delete
	if deleted && mode == connectors.DropDeletes {
		return false, nil
	}

	rowField := "after"
	if deleted {
		rowField = "before"
	}
	row, _ := d.Value.Get(rowField)
	if f.options.TopicField != "" {
		topic, found := row.Get(f.options.TopicField)
		if !found {
			return false, missingColumn(f.options.TopicField)
		}
		d.Topic = cmp.Or(strings.TrimSpace(topic.Text()), d.Topic)
	}

	switch {
	case deleted && mode == connectors.NullDeletes:
		d.Value = schema.Datum{Type: row.Type, JSON: "null"}
	case deleted && !mode.Rewrites():
		d.Value = schema.Datum{}
	default:
		value, err := f.withAddedFields(row, d.Value, deleted)
		if err != nil {
			return false, err
		}
		d.Value = value
	}
	return true, nil
}

func (f *flattener) addHeaders(d *Draft) {
	if d.followsDelete() {
		d.Headers = slices.Clone(f.lastHeaders)
	}
	for _, added := range f.options.AddHeaders {
		value, found := envelopeField(d.Value, added)
		if found {
			d.Headers = append(d.Headers, Header{added.Flattened(), value})
		} else if d.followsDelete() && added.Field == "op" {
			d.Headers = append(d.Headers, Header{added.Flattened(), schema.Datum{JSON: `"d"`}})
		}
	}
	f.lastHeaders = d.Headers
}

// withAddedFields returns the row with the fields that the options add to it.
func (f *flattener) withAddedFields(row, envelope schema.Datum, deleted bool) (schema.Datum, error) {
	object := row.JSON
	if row.IsNull() {
		object = "{}"
	}
	var added []schema.Member
	if f.options.Deletes.Rewrites() {
		added = append(added, schema.Field(connectors.DeletedField, schema.String.OrNull()))
		object = withMember(object, connectors.DeletedField, jsontext.Quote(strconv.FormatBool(deleted)))
	}
	for _, field := range f.options.AddFields {
		value, found := envelopeField(envelope, field)
		if !found {
			continue
		}
		s := value.Type.OrNull()
		s.Default = ""
		name := field.Flattened()
		added = append(added, schema.Field(name, s))
		object = withMember(object, name, value.JSON)
	}
	for _, member := range added {
		if _, taken := row.Type.Find(member.Field); taken {
			return schema.Datum{}, fmt.Errorf("adds the field %q, which is a column's name", member.Field)
		}
	}
	extended := row.Type.Derive(schema.Derivation{Step: f.index}, func(s schema.Schema) schema.Schema {
		s.Optional = false
		return s.Plus(added...)
	})
	return schema.Datum{Type: extended, JSON: object}, nil
}

func envelopeField(envelope schema.Datum, added connectors.AddedField) (schema.Datum, bool) {
	part, name, _ := added.InEnvelope()
	if part != "" {
		envelope, _ = envelope.Get(part)
	}
	return envelope.Get(name)
}
