package format

import (
	"fmt"
	"slices"
	"strconv"
)

// schema is one of Kafka Connect's.
type schema struct {
	kind                string
	fields              []member
	items, keys, values *schema
	optional            bool
	name                string
	version             int
	doc                 string
	parameters          [][2]string
	byDefault           []byte // in JSON
}

type member struct {
	name string
	schema
}

var (
	booleanSchema = schema{kind: "boolean"}
	int16Schema   = schema{kind: "int16"}
	int32Schema   = schema{kind: "int32"}
	int64Schema   = schema{kind: "int64"}
	floatSchema   = schema{kind: "float"}
	doubleSchema  = schema{kind: "double"}
	stringSchema  = schema{kind: "string"}
	bytesSchema   = schema{kind: "bytes"}
)

func structOf(fields ...member) schema { return schema{kind: "struct", fields: fields} }
func arrayOf(items schema) schema      { return schema{kind: "array", items: &items} }
func mapOf(keys, values schema) schema { return schema{kind: "map", keys: &keys, values: &values} }

func (s schema) orNull() schema {
	s.optional = true
	return s
}

func (s schema) named(name string, version int) schema {
	s.name, s.version = name, version
	return s
}

// debezium names it as one of Debezium's logical types, and connect as one of Kafka Connect's.
func (s schema) debezium(name string) schema { return s.named("io.debezium."+name, 1) }

func (s schema) connect(name string) schema { return s.named("org.apache.kafka.connect.data."+name, 1) }

func (s schema) documented(doc string) schema {
	s.doc = doc
	return s
}

func (s schema) with(parameter, value string) schema {
	s.parameters = append(slices.Clip(s.parameters), [2]string{parameter, value})
	return s
}

// appendJSON writes the members in JsonConverter's order, since a key's schema is hashed with it. It leaves the object open.
func (s *schema) appendJSON(dst []byte) []byte {
	text := func(name, value string) { dst = appendJavaString(append(dst, name...), []byte(value)) }
	inner := func(name string, part *schema) {
		if part != nil {
			dst = append(part.appendJSON(append(dst, name...)), '}')
		}
	}
	if text(`{"type":`, s.kind); s.kind == "struct" {
		dst = append(dst, `,"fields":[`...)
		for _, field := range s.fields {
			dst = field.appendJSON(separate(dst))
			text(`,"field":`, field.name)
			dst = append(dst, '}')
		}
		dst = append(dst, ']')
	}
	inner(`,"items":`, s.items)
	inner(`,"keys":`, s.keys)
	inner(`,"values":`, s.values)
	if dst = strconv.AppendBool(append(dst, `,"optional":`...), s.optional); s.name != "" {
		text(`,"name":`, s.name)
	}
	if s.version != 0 {
		dst = fmt.Appendf(dst, `,"version":%d`, s.version)
	}
	if s.doc != "" {
		text(`,"doc":`, s.doc)
	}
	if len(s.parameters) > 0 {
		dst = append(dst, `,"parameters":{`...)
		for _, parameter := range s.parameters {
			dst = separate(dst)
			text(quote(parameter[0])+":", parameter[1])
		}
		dst = append(dst, '}')
	}
	if s.byDefault != nil {
		dst = append(append(dst, `,"default":`...), s.byDefault...)
	}
	return dst
}

// wrapper is what precedes a payload to give its schema. It is empty for a payload that stands alone.
type wrapper string

// schemalessIf lets a JsonConverter that expects schemas read a payload that has none.
func schemalessIf(wanted bool) wrapper {
	if !wanted {
		return ""
	}
	return `{"schema":null,"payload":`
}

func (s schema) wrapper(wanted bool) wrapper {
	if !wanted {
		return ""
	}
	return wrapper(`{"schema":` + string(s.appendJSON(nil)) + `},"payload":`)
}

func (w wrapper) close(dst []byte) []byte {
	if w == "" {
		return dst
	}
	return append(dst, '}')
}

func (w wrapper) wrap(payload []byte) []byte {
	if payload == nil {
		return nil
	}
	return w.close(append([]byte(w), payload...))
}

var (
	sourceSchema = structOf(
		member{"version", stringSchema}, member{"connector", stringSchema}, member{"name", stringSchema}, member{"ts_ms", int64Schema},
		member{"snapshot", schema{kind: "string", optional: true, byDefault: []byte(`"false"`)}.debezium("data.Enum").
			with("allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")},
		member{"db", stringSchema}, member{"sequence", stringSchema.orNull()}, member{"ts_us", int64Schema.orNull()}, member{"ts_ns", int64Schema.orNull()},
		member{"schema", stringSchema}, member{"table", stringSchema}, member{"txId", int64Schema.orNull()}, member{"lsn", int64Schema.orNull()},
		member{"xmin", int64Schema.orNull()}, member{"origin", stringSchema.orNull()}, member{"origin_lsn", int64Schema.orNull()},
	).debezium("connector.postgresql.Source")

	transactionSchema = structOf(member{"id", stringSchema}, member{"total_order", int64Schema}, member{"data_collection_order", int64Schema}).orNull().named("event.block", 1)
)

func envelopeSchema(topic string, columns []member) schema {
	row := structOf(columns...).orNull().named(topic+".Value", 0)
	return structOf(member{"before", row}, member{"after", row}, member{"source", sourceSchema}, member{"transaction", transactionSchema}, member{"op", stringSchema},
		member{"ts_ms", int64Schema.orNull()}, member{"ts_us", int64Schema.orNull()}, member{"ts_ns", int64Schema.orNull()}).named(topic+".Envelope", 2)
}
