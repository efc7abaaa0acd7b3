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

// This file is what a comparison and its repair need, of a table whose course mirrors it.

// AppendKey appends the bytes of a row's key. It appends nothing if no record can be made.
func (e *Encoder) AppendKey(dst []byte, row event.Row) []byte {
	if e.drafted == nil {
		return e.appendWrappedKey(dst, row)
	}
	d := e.newDraft(event.Read, string(e.appendBareKey(nil, row)), schema.Datum{Type: e.envelope.lenient, JSON: `{"after":{}}`})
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
		return e.envelope.appendRow(dst, row, false)
	}
	after, _ := schema.Datum{Type: e.envelope.lenient}.Get("after")
	if after.JSON = string(e.envelope.appendRow(nil, row, false)); e.rereader == nil {
		e.rereader = &avro.Decoder{Find: func(int32) (string, error) { return avro.Schema(after.Type.Schema), nil }}
	}
	encoded, _ := avro.Append(nil, 0, after)
	text, _ := e.rereader.JSON(encoded)
	return append(dst, text...)
}

// ReadName returns the name under which a column is read back.
func (o Options) ReadName(column string) string {
	if column = schema.Adjustment(o.Format.FieldNames).Field(column); o.Format.Encoding == connectors.Avro {
		return schema.Underscores.Field(column)
	}
	return column
}

// OldRow returns the row of an earlier record as one of the present shape, given the JSON of its values by the columns' ids.
// It lacks a value that the column's schema no longer takes.
func (e *Encoder) OldRow(values map[int16]string) event.Row {
	row := make(event.Row, len(e.table.Columns))
	for i, c := range e.table.Columns {
		switch text, has := values[c.ID]; {
		case text == "null":
			row[i].Form = event.Null
		case has && e.takes(i, text):
			row[i] = event.Value{Form: event.Encoded, Text: []byte(text)}
		}
	}
	return row
}

func (e *Encoder) takes(column int, value string) bool {
	if !e.envelope.typed {
		return true
	}
	_, fits := avro.Append(nil, 0, schema.Datum{Type: e.envelope.columns[column].Type(), JSON: value})
	return fits
}

// IsTyped reports whether consumers read the rows by a schema, and so take an absent value for null.
func (e *Encoder) IsTyped() bool { return e.envelope.typed }

// Orphan is a key that a topic has and its table lacks. It may be of another shape than the table's.
type Orphan struct {
	Key []byte
	// JSON is its payload.
	JSON      string
	Partition int32
	// Row is its last row, from OldRow, or nil.
	Row event.Row
}

// AppendRemoval adds a delete and its tombstone. Its error is as Append's.
func (e *Encoder) AppendRemoval(b *Batch, c *event.Change, orphan Orphan, now time.Time) error {
	w, before := e.writer(b, c, now), orphan.JSON
	switch {
	case orphan.Row != nil && !slices.ContainsFunc(e.table.Key, func(i int) bool { return orphan.Row[i].Form == event.NotSent }):
		before = string(e.envelope.appendRow(nil, orphan.Row, false))
	case !json.Valid([]byte(before)):
		before = "null"
	case before[0] != '{' && len(e.table.Key) == 1:
		before = "{" + e.envelope.columns[e.table.Key[0]].label + before + "}"
	case before[0] != '{':
		before = "null"
	}
	wrapper := e.envelope.wrapperOf(e.envelope.lenient)
	value := func(before string) []byte {
		return wrapper.close(e.envelope.appendRest(fmt.Appendf(nil, `%s{"before":%s,"after":null`, wrapper, before), c, event.Delete, now))
	}
	if e.drafted == nil {
		key := b.keep(orphan.Key)
		w.add(orphan.Partition, key, b.keep(value(before)))
		w.addTombstone(orphan.Partition, key, Header{})
		return w.end()
	}

	deletion := schema.Datum{Type: e.envelope.lenient, JSON: string(value(before))}
	if _, fits := avro.Append(nil, 0, deletion); !fits && e.options.Format.UsesAvro() {
		deletion.JSON = string(value("null"))
	}
	if w.finish(e.newDraft(event.Delete, "", deletion), orphan.Partition, orphan.Key); e.tombstones {
		w.finish(e.newDraft(0, "", schema.Datum{}), orphan.Partition, orphan.Key)
	}
	return w.end()
}
