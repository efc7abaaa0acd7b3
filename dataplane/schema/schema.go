// Package schema is Kafka Connect's model of data, between a table's columns and a record's bytes.
package schema

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// Schema is a Kafka Connect schema. Its builder methods return changed copies.
type Schema struct {
	Kind       string      `json:"kind"`
	Fields     []Member    `json:"fields,omitempty"`
	Items      *Schema     `json:"items,omitempty"`
	Keys       *Schema     `json:"keys,omitempty"`
	Values     *Schema     `json:"values,omitempty"`
	Optional   bool        `json:"optional,omitempty"`
	Name       string      `json:"name,omitempty"`
	Version    int         `json:"version,omitempty"`
	Doc        string      `json:"doc,omitempty"`
	Parameters [][2]string `json:"parameters,omitempty"`
	// Default is in JSON, or empty.
	Default string `json:"default,omitempty"`
}

// Member is a field of a struct.
type Member struct {
	Field string `json:"field"`
	Schema
}

// The primitive schemas.
var (
	Boolean = Schema{Kind: "boolean"}
	Int8    = Schema{Kind: "int8"}
	Int16   = Schema{Kind: "int16"}
	Int32   = Schema{Kind: "int32"}
	Int64   = Schema{Kind: "int64"}
	Float   = Schema{Kind: "float"}
	Double  = Schema{Kind: "double"}
	String  = Schema{Kind: "string"}
	Bytes   = Schema{Kind: "bytes"}
)

// The kinds of schema that contain other schemas.
const (
	Struct = "struct"
	Array  = "array"
	Map    = "map"
)

// Field names a schema within a struct.
func Field(name string, s Schema) Member { return Member{name, s} }

// StructOf returns a struct.
func StructOf(fields ...Member) Schema { return Schema{Kind: Struct, Fields: fields} }

// ArrayOf returns an array.
func ArrayOf(items Schema) Schema { return Schema{Kind: Array, Items: &items} }

// MapOf returns a map. In JSON it is an object if its keys are strings, and else an array of pairs.
func MapOf(keys, values Schema) Schema { return Schema{Kind: Map, Keys: &keys, Values: &values} }

// OrNull makes it optional.
func (s Schema) OrNull() Schema {
	s.Optional = true
	return s
}

// Named gives it a name, and a version unless that is 0.
func (s Schema) Named(name string, version int) Schema {
	s.Name = name
	s.Version = version
	return s
}

// The prefixes of the names of logical types.
const (
	DebeziumTypes = "io.debezium."
	ConnectTypes  = "org.apache.kafka.connect.data."
)

// Debezium names it as one of Debezium's logical types.
func (s Schema) Debezium(name string) Schema { return s.Named(DebeziumTypes+name, 1) }

// Connect names it as one of Kafka Connect's logical types.
func (s Schema) Connect(name string) Schema { return s.Named(ConnectTypes+name, 1) }

// Documented gives it a doc.
func (s Schema) Documented(doc string) Schema {
	s.Doc = doc
	return s
}

// With adds a parameter.
func (s Schema) With(parameter, value string) Schema {
	s.Parameters = append(slices.Clip(s.Parameters), [2]string{parameter, value})
	return s
}

// Plus adds fields to a struct.
func (s Schema) Plus(fields ...Member) Schema {
	s.Fields = slices.Concat(s.Fields, fields)
	return s
}

// Find returns a struct's field.
func (s *Schema) Find(field string) (Schema, bool) {
	i := slices.IndexFunc(s.Fields, func(m Member) bool { return m.Field == field })
	if i < 0 {
		return Schema{}, false
	}
	return s.Fields[i].Schema, true
}

// appendOpenJSON appends the schema as a JSON object without its closing brace. The members are in the order of
// Kafka's JsonConverter, because a key's schema is among the bytes that decide its partition.
func (s *Schema) appendOpenJSON(dst []byte) []byte {
	dst = appendText(dst, `{"type":`, s.Kind)
	if s.Kind == Struct {
		dst = append(dst, `,"fields":[`...)
		for _, field := range s.Fields {
			dst = jsontext.Separate(dst)
			dst = field.appendOpenJSON(dst)
			dst = appendText(dst, `,"field":`, field.Field)
			dst = append(dst, '}')
		}
		dst = append(dst, ']')
	}
	dst = appendNested(dst, `,"items":`, s.Items)
	dst = appendNested(dst, `,"keys":`, s.Keys)
	dst = appendNested(dst, `,"values":`, s.Values)
	dst = append(dst, `,"optional":`...)
	dst = strconv.AppendBool(dst, s.Optional)
	if s.Name != "" {
		dst = appendText(dst, `,"name":`, s.Name)
	}
	if s.Version != 0 {
		dst = fmt.Appendf(dst, `,"version":%d`, s.Version)
	}
	if s.Doc != "" {
		dst = appendText(dst, `,"doc":`, s.Doc)
	}
	if len(s.Parameters) > 0 {
		dst = append(dst, `,"parameters":`...)
		dst = s.AppendParameters(dst)
	}
	if s.Default != "" {
		dst = append(dst, `,"default":`...)
		dst = append(dst, s.Default...)
	}
	return dst
}

func appendText(dst []byte, prefix, text string) []byte {
	dst = append(dst, prefix...)
	return jsontext.AppendJavaString(dst, []byte(text))
}

// appendNested appends nothing for a nil schema.
func appendNested(dst []byte, prefix string, nested *Schema) []byte {
	if nested == nil {
		return dst
	}
	dst = append(dst, prefix...)
	dst = nested.appendOpenJSON(dst)
	return append(dst, '}')
}

// AppendParameters appends the parameters as a JSON object.
func (s *Schema) AppendParameters(dst []byte) []byte {
	dst = append(dst, '{')
	for _, parameter := range s.Parameters {
		dst = jsontext.Separate(dst)
		dst = fmt.Appendf(dst, "%s:%s", jsontext.Quote(parameter[0]), jsontext.Quote(parameter[1]))
	}
	return append(dst, '}')
}
