package format

import (
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// wrapper is what precedes a payload to give its schema. It is empty for a payload that stands alone.
type wrapper string

// schemaless lets a JsonConverter that expects schemas read a payload that has none.
const schemaless wrapper = `{"schema":null,"payload":`

func (w wrapper) onlyIf(wanted bool) wrapper {
	if !wanted {
		return ""
	}
	return w
}

func (w wrapper) close(dst []byte) []byte {
	if w == "" {
		return dst
	}
	return append(dst, '}')
}

func (w wrapper) append(dst, payload []byte) []byte {
	dst = append(dst, w...)
	dst = append(dst, payload...)
	return w.close(dst)
}

var transactionSchema = schema.StructOf(
	schema.Field("id", schema.String),
	schema.Field("total_order", schema.Int64),
	schema.Field("data_collection_order", schema.Int64),
).OrNull().Named("event.block", 1)

func envelopeSchema(source Source, names func(string) string, topic string, columns []schema.Member) schema.Schema {
	row := schema.StructOf(columns...).OrNull().Named(names(topic+".Value"), 0)
	timestamp := schema.Int64.OrNull()
	return schema.StructOf(
		schema.Field("before", row),
		schema.Field("after", row),
		schema.Field("source", source.BlockSchema()),
		schema.Field("transaction", transactionSchema),
		schema.Field("op", schema.String),
		schema.Field("ts_ms", timestamp),
		schema.Field("ts_us", timestamp),
		schema.Field("ts_ns", timestamp),
	).Named(names(topic+".Envelope"), 2)
}
