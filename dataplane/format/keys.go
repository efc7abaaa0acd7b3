package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/jsontext"
)

// KeySchema is the schema of a table's keys. It is zero if their bytes do not depend on one.
type KeySchema struct {
	// Text is a schema.Schema in JSON.
	Text string `json:"text"`
	// Types stands for as much of it as decides the payload.
	Types string `json:"types"`
}

func (e *Encoder) newKeySchema() KeySchema {
	var fields []schema.Member
	var types []string
	for _, i := range e.table.Key {
		c := e.envelope.columns[i]
		fields, types = append(fields, c.Member), append(types, c.label+c.Kind+c.Name)
		if c.Kind == schema.Bytes.Kind {
			types = append(types, fmt.Sprint(c.Parameters[:min(len(c.Parameters), 1)])) // a decimal's scale
		}
	}
	name := schema.Adjustment(e.options.Format.SchemaNames).Name(e.topic.label() + ".Key")
	return KeySchema{string(toJSON(schema.StructOf(fields...).Named(name, 0))), strings.Join(types, " ")}
}

func (e *Encoder) setKeySchema(s KeySchema) {
	e.keyType = &schema.Type{}
	_ = json.Unmarshal([]byte(s.Text), &e.keyType.Schema) // which toJSON has written
	if key, _ := e.options.Format.Encodings(); key == connectors.Avro || e.options.wraps(true) {
		e.keySchema = s
	}
	if e.drafted == nil {
		e.keyWrapper = wrapper(e.keyType.Wrapper())
	}
}

// KeepKeySchema has the keys go on with the schema that they have had, unless their types have changed, and returns the one in use.
// A new default or enum label would otherwise change every key's bytes, and move its row to another partition.
func (e *Encoder) KeepKeySchema(old KeySchema) KeySchema {
	if old.Text != "" && old.Types == e.keySchema.Types {
		e.setKeySchema(old)
	}
	return e.keySchema
}

// SameKey reports whether two rows have one key.
func (e *Encoder) SameKey(a, b event.Row) bool {
	return bytes.Equal(e.appendBareKey(nil, a), e.appendBareKey(nil, b))
}

func (e *Encoder) appendWrappedKey(dst []byte, row event.Row) []byte {
	return e.keyWrapper.close(e.appendBareKey(append(dst, e.keyWrapper...), row))
}

func (e *Encoder) appendBareKey(dst []byte, row event.Row) []byte {
	dst = append(dst, '{')
	for _, i := range e.table.Key {
		dst = e.envelope.appendMember(dst, &e.envelope.columns[i], &row[i])
	}
	return append(dst, '}')
}

func (w *writer) key(row event.Row) Span {
	if len(w.table.Key) == 0 {
		return Span{}
	}
	start := len(w.batch.data)
	w.batch.data = w.appendWrappedKey(w.batch.data, row)
	return w.batch.since(start)
}

// keyHeader gives a row's key as Kafka Connect's headers have it: without a schema, and with a decimal as a number.
func (w *writer) keyHeader(name string, row event.Row) Header {
	b := w.batch
	start := len(b.data)
	b.data = append(b.data, '{')
	for _, i := range w.table.Key {
		if c := &w.envelope.columns[i]; c.Kind == schema.Bytes.Kind && w.table.Columns[i].Kind == event.Decimal {
			b.data = append(append(jsontext.Separate(b.data), c.label...), row[i].Text...)
		} else {
			b.data = w.envelope.appendMember(b.data, c, &row[i])
		}
	}
	b.data = append(b.data, '}')
	return Header{name, b.since(start)}
}
