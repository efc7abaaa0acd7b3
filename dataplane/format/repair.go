package format

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// This file has what verification needs to compare a table's rows with its records, and to repair the differences.
// It applies only to tables whose topics hold one record for each change of a row, under that row's key.

// AppendKey appends the bytes of a row's key. It appends nothing if no record can be made.
func (e *Encoder) AppendKey(dst []byte, row event.Row) []byte {
	if e.scratch == nil {
		return e.appendWrappedKey(dst, row)
	}
	emptyValue := schema.Datum{Type: e.envelope.lenient, JSON: `{"after":{}}`}
	d := e.newDraft(event.Read, string(e.appendBareKey(nil, row)), emptyValue)
	topic, err := e.route(d)
	if err != nil || topic == nil {
		return dst
	}
	dst, _, _ = e.options.appendDatum(dst, d.Key, topic.Name, true)
	return dst
}

// AppendRow appends a row as it is read back from a record.
func (e *Encoder) AppendRow(dst []byte, row event.Row) []byte {
	if _, value := e.options.Format.Encodings(); value != connectors.Avro {
		return e.envelope.rows.appendRow(dst, row, false)
	}
	after, _ := schema.Datum{Type: e.envelope.lenient}.Get("after")
	after.JSON = string(e.envelope.rows.appendRow(nil, row, false))
	if e.rowDecoder == nil {
		e.rowDecoder = &avro.Decoder{Find: func(int32) (string, error) { return avro.Schema(after.Type.Schema), nil }}
	}
	encoded, _ := avro.Append(nil, 0, after)
	text, _ := e.rowDecoder.JSON(encoded)
	return append(dst, text...)
}

// ReadName returns the name under which a column is read back.
func (o Options) ReadName(column string) string {
	column = schema.Adjustment(o.Format.FieldNames).Field(column)
	if o.Format.Encoding == connectors.Avro {
		return schema.Underscores.Field(column)
	}
	return column
}

// OldRow returns the row of an earlier record in the table's present shape, given the JSON of each column's value.
// A value that the column's schema no longer accepts is left as not sent.
func (e *Encoder) OldRow(valueOf func(event.Column) (text string, has bool)) event.Row {
	row := make(event.Row, len(e.table.Columns))
	for i, c := range e.table.Columns {
		switch text, has := valueOf(c); {
		case text == "null":
			row[i].Form = event.Null
		case has && e.accepts(i, text):
			row[i] = event.Value{Form: event.Encoded, Text: []byte(text)}
		}
	}
	return row
}

func (e *Encoder) accepts(column int, value string) bool {
	if !e.envelope.rows.typed {
		return true
	}
	_, fits := avro.Append(nil, 0, schema.Datum{Type: e.envelope.rows.columns[column].Type(), JSON: value})
	return fits
}

// IsTyped reports whether consumers read the rows by a schema, and so take an absent value for null.
func (e *Encoder) IsTyped() bool { return e.envelope.rows.typed }

// Orphan is a key that a topic has and its table lacks. It may be of another shape than the table's.
type Orphan struct {
	Key []byte
	// JSON is its payload.
	JSON      string
	Partition int32
	// Row is its last row, from OldRow, or nil.
	Row event.Row
}

// AppendRemoval adds the delete and the tombstone that remove an orphan from its topic. Its error is as Append's.
func (e *Encoder) AppendRemoval(b *Batch, c *event.Change, orphan Orphan, now time.Time) error {
	w := e.newWriter(b, c, now)
	value := e.envelope.deletion(e.orphanRow(orphan), c, now)
	if e.scratch == nil {
		key := b.keep(orphan.Key)
		w.add(orphan.Partition, key, b.keep(value))
		w.addTombstone(orphan.Partition, key, Header{})
		return w.end()
	}

	deletion := schema.Datum{Type: e.envelope.lenient, JSON: string(value)}
	if _, fits := avro.Append(nil, 0, deletion); !fits && e.options.Format.UsesAvro() {
		deletion.JSON = string(e.envelope.deletion("null", c, now))
	}
	w.addDraft(e.newDraft(event.Delete, "", deletion), orphan.Partition, orphan.Key)
	if e.tombstones {
		w.addDraft(e.newDraft(0, "", schema.Datum{}), orphan.Partition, orphan.Key)
	}
	return w.end()
}

// orphanRow returns the JSON for "before" in an orphan's delete. That is its last row if that has the whole key,
// or else its key as an object, or else null.
func (e *Encoder) orphanRow(orphan Orphan) string {
	isMissing := func(column int) bool { return orphan.Row[column].Form == event.NotSent }
	switch {
	case orphan.Row != nil && !slices.ContainsFunc(e.table.Key, isMissing):
		return string(e.envelope.rows.appendRow(nil, orphan.Row, false))
	case !json.Valid([]byte(orphan.JSON)):
		return "null"
	case orphan.JSON[0] == '{':
		return orphan.JSON
	case len(e.table.Key) == 1:
		return "{" + e.envelope.rows.columns[e.table.Key[0]].label + orphan.JSON + "}"
	default:
		return "null"
	}
}

// deletion returns the value of a delete, given the JSON of the old row.
func (e *envelope) deletion(before string, c *event.Change, now time.Time) []byte {
	wrapper := e.wrapperOf(e.lenient)
	value := fmt.Appendf(nil, `%s{"before":%s,"after":null`, wrapper, before)
	value = e.appendRest(value, c, event.Delete, now)
	return wrapper.close(value)
}
