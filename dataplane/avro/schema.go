// Package avro writes Kafka Connect's data as Avro in Confluent's wire format, and reads it back as JSON.
package avro

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// The names that Confluent's converter gives to records that have none.
const (
	defaultRecordName = "io.confluent.connect.avro.ConnectDefault"
	mapEntryName      = "io.confluent.connect.avro.MapEntry"
)

// Schema returns the Avro schema that Confluent's converter makes of a Kafka Connect schema.
// Names that Avro would refuse are adjusted.
func Schema(s schema.Schema) string {
	w := schemaWriter{takenNames: map[string]bool{}, fullNames: map[string]string{}}
	w.write(s, "")
	return w.out.String()
}

type schemaWriter struct {
	out strings.Builder
	// takenNames has the full names of the records written so far.
	takenNames map[string]bool
	// fullNames gives the name of the record written for each struct. Avro allows only one definition of a name.
	fullNames map[string]string
}

func (w *schemaWriter) printf(format string, args ...any) { fmt.Fprintf(&w.out, format, args...) }

// write writes a schema within a namespace. An optional schema becomes a union with null.
func (w *schemaWriter) write(s schema.Schema, namespace string) {
	if !s.Optional {
		w.writeRequired(s, namespace)
		return
	}
	s.Optional = false
	if hasDefault(&s) { // Avro requires a union's default to belong to its first branch.
		w.printf("[")
		w.writeRequired(s, namespace)
		w.printf(`,"null"]`)
		return
	}
	w.printf(`["null",`)
	w.writeRequired(s, namespace)
	w.printf("]")
}

// primitiveNames has the primitive kinds that Avro names differently.
var primitiveNames = map[string]string{"int8": "int", "int16": "int", "int32": "int", "int64": "long"}

func (w *schemaWriter) writeRequired(s schema.Schema, namespace string) {
	properties := propertiesOf(s)
	switch {
	case s.Kind == schema.Struct:
		w.writeRecord(s, cmp.Or(s.Name, defaultRecordName), namespace, properties)
	case s.Kind == schema.Array:
		w.printf(`{"type":"array","items":`)
		w.write(*s.Items, namespace)
		w.printf("%s}", properties)
	case s.Kind == schema.Map && s.Keys.Kind == schema.String.Kind:
		w.printf(`{"type":"map","values":`)
		w.write(*s.Values, namespace)
		w.printf("%s}", properties)
	case s.Kind == schema.Map: // Avro's maps have only string keys, so this one becomes an array of entries.
		entry := schema.StructOf(schema.Field("key", *s.Keys), schema.Field("value", *s.Values))
		w.printf(`{"type":"array","items":`)
		w.writeRecord(entry, mapEntryName, namespace, "")
		w.printf("%s}", properties)
	case properties == "":
		w.printf("%q", cmp.Or(primitiveNames[s.Kind], s.Kind))
	default:
		w.printf(`{"type":%q%s}`, cmp.Or(primitiveNames[s.Kind], s.Kind), properties)
	}
}

// writeRecord defines a record, or refers to it by name if it has been defined.
func (w *schemaWriter) writeRecord(s schema.Schema, name, enclosingNamespace, properties string) {
	definition := name + s.Type().Wrapper()
	fullName, defined := w.fullNames[definition]
	if !defined {
		fullName = schema.Distinct(w.takenNames, validFullName(name))
		w.fullNames[definition] = fullName
	}
	dot := strings.LastIndex(fullName, ".")
	namespace := fullName[:max(dot, 0)]
	shortName := fullName[dot+1:]

	switch {
	case defined && namespace == enclosingNamespace:
		w.printf("%q", shortName)
	case defined:
		w.printf("%q", fullName)
	default:
		w.printf(`{"type":"record","name":%q`, shortName)
		if namespace != enclosingNamespace {
			w.printf(`,"namespace":%q`, namespace)
		}
		w.writeFields(s.Fields, namespace)
		w.printf("%s}", properties)
	}
}

func (w *schemaWriter) writeFields(fields []schema.Member, namespace string) {
	w.printf(`,"fields":[`)
	taken := map[string]bool{}
	for i, field := range fields {
		if i > 0 {
			w.printf(",")
		}
		w.printf(`{"name":%q,"type":`, schema.Distinct(taken, validName(field.Field)))
		w.write(field.Schema, namespace)
		if hasDefault(&field.Schema) {
			w.printf(`,"default":%s`, defaultOf(&field.Schema))
		} else if field.Optional {
			w.printf(`,"default":null`)
		}
		w.printf("}")
	}
	w.printf("]")
}

func validName(name string) string { return cmp.Or(schema.Underscores.Field(name), "_") }

func validFullName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = validName(part)
	}
	return strings.Join(parts, ".")
}

// hasDefault reports whether the schema has a default that Avro can express.
func hasDefault(s *schema.Schema) bool { return s.Default != "" && defaultOf(s) != "" }

// defaultOf returns the schema's default in Avro's notation, or "" if it has none that Avro can express.
func defaultOf(s *schema.Schema) string {
	quoted := strings.HasPrefix(s.Default, `"`)
	switch {
	case s.Kind == schema.Struct || s.Kind == schema.Array || s.Kind == schema.Map:
		return ""
	case s.Kind == schema.Bytes.Kind && quoted: // Avro writes each byte as the code point of that number.
		raw, _ := base64.StdEncoding.DecodeString(strings.Trim(s.Default, `"`))
		var latin1 []rune
		for _, b := range raw {
			latin1 = append(latin1, rune(b))
		}
		return jsontext.Quote(string(latin1))
	case quoted != (s.Kind == schema.String.Kind): // An example is "NaN" for a float.
		return ""
	default:
		return s.Default
	}
}

// propertiesOf returns the annotations that carry what Avro's own types cannot say, each after a comma.
func propertiesOf(s schema.Schema) string {
	var text strings.Builder
	add := func(name, value string) { fmt.Fprintf(&text, ",%q:%s", name, value) }

	logicalType := logicalTypes[s.Name]
	if logicalType == "decimal" {
		scale := parameterOr(s, "scale", "0")
		precision := parameterOr(s, "connect.decimal.precision", "64")
		if scaleFits(scale, precision) {
			add("scale", scale)
			add("precision", precision)
		} else {
			logicalType = "" // connect.parameters still gives the scale.
		}
	}
	if s.Doc != "" {
		add("connect.doc", jsontext.Quote(s.Doc))
	}
	if s.Version != 0 {
		add("connect.version", strconv.Itoa(s.Version))
	}
	if len(s.Parameters) > 0 {
		add("connect.parameters", string(s.AppendParameters(nil)))
	}
	if hasDefault(&s) {
		add("connect.default", defaultOf(&s))
	}
	if s.Kind == schema.Int8.Kind || s.Kind == schema.Int16.Kind {
		add("connect.type", strconv.Quote(s.Kind))
	}
	if s.Name != "" {
		add("connect.name", jsontext.Quote(s.Name))
	}
	if logicalType != "" {
		add("logicalType", jsontext.Quote(logicalType))
	}
	return text.String()
}

// logicalTypes gives Avro's name for those of Kafka Connect's logical types that it has.
var logicalTypes = map[string]string{
	schema.ConnectTypes + "Decimal":   "decimal",
	schema.ConnectTypes + "Date":      "date",
	schema.ConnectTypes + "Time":      "time-millis",
	schema.ConnectTypes + "Timestamp": "timestamp-millis",
}

func parameterOr(s schema.Schema, name, otherwise string) string {
	for _, parameter := range s.Parameters {
		if parameter[0] == name {
			return parameter[1]
		}
	}
	return otherwise
}

// scaleFits reports whether Avro accepts a decimal's scale, which must be between 0 and the precision.
func scaleFits(scaleText, precisionText string) bool {
	scale, scaleErr := strconv.Atoi(scaleText)
	precision, precisionErr := strconv.Atoi(precisionText)
	return scaleErr == nil && precisionErr == nil && 0 <= scale && scale <= precision
}
