package format

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// KeySchema is the schema that a topic's keys are wrapped with. The zero KeySchema is none.
type KeySchema struct {
	Text string `json:"text"`
	// Types stands for as much of it as decides the payload.
	Types string `json:"types"`
}

func (e *Encoder) newKeySchema() KeySchema {
	var fields []member
	var types []string
	for _, i := range e.table.Key {
		c := e.envelope.columns[i]
		fields, types = append(fields, c.member), append(types, c.label+c.kind+c.schema.name)
		if c.kind == "bytes" {
			types = append(types, fmt.Sprint(c.parameters[:min(len(c.parameters), 1)])) // a decimal's scale
		}
	}
	return KeySchema{string(structOf(fields...).named(e.topic.Name+".Key", 0).wrapper(true)), strings.Join(types, " ")}
}

// KeepKeySchema has the keys go on with the schema that they have had, unless their types have changed, and returns the one in use.
// A new default or enum label would otherwise change every key's bytes, and move its row to another partition.
func (e *Encoder) KeepKeySchema(old KeySchema) KeySchema {
	if old.Types == e.keySchema.Types {
		e.keySchema = old
	}
	return e.keySchema
}

// AppendKey appends the key of a row of a table that has one.
func (e *Encoder) AppendKey(dst []byte, row event.Row) []byte {
	return wrapper(e.keySchema.Text).close(e.appendBareKey(append(dst, e.keySchema.Text...), row))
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
	w.batch.data = w.AppendKey(w.batch.data, row)
	return w.batch.since(start)
}

// keyHeader gives a row's key as Kafka Connect's headers have it: without a schema, and with a decimal as a number.
func (w *writer) keyHeader(name string, row event.Row) Header {
	b := w.batch
	start := len(b.data)
	b.data = append(b.data, '{')
	for _, i := range w.table.Key {
		if c := &w.envelope.columns[i]; c.kind == "bytes" && w.table.Columns[i].Kind == event.Decimal {
			b.data = append(append(separate(b.data), c.label...), row[i].Text...)
		} else {
			b.data = w.envelope.appendMember(b.data, c, &row[i])
		}
	}
	b.data = append(b.data, '}')
	return Header{name, b.since(start)}
}

// AppendRemoval adds a delete and its tombstone for a key as a record has had it, which may be of another shape.
func (e *Encoder) AppendRemoval(b *Batch, c *event.Change, key []byte, partition int32, now time.Time) {
	w := writer{Encoder: e, batch: b, change: c, now: now, start: b.End()}
	before, wrapper := connectors.Payload(key).Raw, e.envelope.lenient
	if !json.Valid([]byte(before)) {
		before = "null"
	}
	keySpan, start := b.keep(key), len(b.data)
	b.data = wrapper.close(e.envelope.appendRest(fmt.Appendf(b.data, `%s{"before":%s,"after":null`, wrapper, before), c, event.Delete, now))
	w.add(partition, keySpan, b.since(start))
	w.addTombstone(partition, keySpan, Header{})
}
