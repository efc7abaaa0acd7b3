// Package avro writes Kafka Connect's data as Avro in Confluent's wire format, and reads it back as JSON.
package avro

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// Schema returns the Avro schema that Confluent's converter makes of one of Connect's. Names that Avro refuses are adjusted.
func Schema(s schema.Schema) string {
	t := translation{taken: map[string]bool{}, defined: map[string]string{}}
	t.write(s, "")
	return t.String()
}

type translation struct {
	strings.Builder
	// taken has the records' full names, and defined gives the one for each of Connect's structs.
	taken   map[string]bool
	defined map[string]string
}

var primitives = map[string]string{"int16": "int", "int32": "int", "int64": "long"}

// defaultOf returns a default as Avro spells it, or "" if there is none that it can.
func defaultOf(s *schema.Schema) string {
	switch quoted := strings.HasPrefix(s.Default, `"`); {
	case s.Kind == schema.Bytes.Kind && quoted:
		raw, _ := base64.StdEncoding.DecodeString(strings.Trim(s.Default, `"`))
		var latin1 []rune
		for _, b := range raw {
			latin1 = append(latin1, rune(b))
		}
		return jsontext.Quote(string(latin1))
	case quoted != (s.Kind == schema.String.Kind) || s.Kind == schema.Struct || s.Kind == schema.Array || s.Kind == schema.Map:
		return ""
	}
	return s.Default
}

// nullFirst says where null stands in an optional's union: the default must be of the first branch.
func nullFirst(s *schema.Schema) bool { return s.Default == "" || defaultOf(s) == "" }

func (t *translation) write(s schema.Schema, namespace string) {
	if s.Optional {
		opening, closing := "[", `,"null"]`
		if s.Optional = false; nullFirst(&s) {
			opening, closing = `["null",`, "]"
		}
		t.WriteString(opening)
		defer t.WriteString(closing)
	}
	switch kind, properties := cmp.Or(primitives[s.Kind], s.Kind), propertiesOf(s); {
	case s.Kind == schema.Struct:
		t.writeRecord(s, cmp.Or(s.Name, "io.confluent.connect.avro.ConnectDefault"), namespace, properties)
	case s.Kind == schema.Map && s.Keys.Kind != schema.String.Kind:
		t.WriteString(`{"type":"array","items":`)
		t.writeRecord(schema.StructOf(schema.Field("key", *s.Keys), schema.Field("value", *s.Values)), "io.confluent.connect.avro.MapEntry", namespace, "")
		t.WriteString(properties + "}")
	case s.Kind == schema.Map || s.Kind == schema.Array:
		t.WriteString(map[string]string{schema.Map: `{"type":"map","values":`, schema.Array: `{"type":"array","items":`}[s.Kind])
		t.write(*cmp.Or(s.Values, s.Items), namespace)
		t.WriteString(properties + "}")
	case properties == "":
		fmt.Fprintf(t, "%q", kind)
	default:
		fmt.Fprintf(t, `{"type":%q%s}`, kind, properties)
	}
}

func (t *translation) writeRecord(s schema.Schema, name, enclosing, properties string) {
	definition := name + s.Type().Wrapper()
	full, known := t.defined[definition]
	if !known {
		parts := strings.Split(name, ".")
		for i, part := range parts {
			parts[i] = cmp.Or(schema.Underscores.Field(part), "_")
		}
		full = schema.Distinct(t.taken, strings.Join(parts, "."))
		t.defined[definition] = full
	}
	dot := strings.LastIndex(full, ".")
	namespace, short := full[:max(dot, 0)], full[dot+1:]
	if known {
		fmt.Fprintf(t, "%q", map[bool]string{true: short, false: full}[namespace == enclosing])
		return
	}
	if fmt.Fprintf(t, `{"type":"record","name":%q`, short); namespace != enclosing {
		fmt.Fprintf(t, `,"namespace":%q`, namespace)
	}
	t.WriteString(`,"fields":[`)
	fields := map[string]bool{}
	for i, field := range s.Fields {
		fmt.Fprintf(t, `%s{"name":%q,"type":`, ","[:min(i, 1)], schema.Distinct(fields, cmp.Or(schema.Underscores.Field(field.Field), "_")))
		if t.write(field.Schema, namespace); field.Optional || !nullFirst(&field.Schema) {
			t.WriteString(`,"default":` + cmp.Or(defaultOf(&field.Schema), "null"))
		}
		t.WriteString("}")
	}
	t.WriteString("]" + properties + "}")
}

var logicalTypes = map[string]string{"Decimal": "decimal", "Date": "date", "Time": "time-millis", "Timestamp": "timestamp-millis"}

// propertiesOf returns what Avro has no words for, each after a comma.
func propertiesOf(s schema.Schema) string {
	var text []byte
	add := func(name, value string, wanted bool) {
		if wanted {
			text = fmt.Appendf(text, ",%q:%s", name, value)
		}
	}
	parameter := func(name, otherwise string) string {
		if i := slices.IndexFunc(s.Parameters, func(p [2]string) bool { return p[0] == name }); i >= 0 {
			return s.Parameters[i][1]
		}
		return otherwise
	}
	logical := logicalTypes[strings.TrimPrefix(s.Name, schema.ConnectTypes)]
	if !strings.HasPrefix(s.Name, schema.ConnectTypes) {
		logical = ""
	}
	if scale, precision := parameter("scale", "0"), parameter("connect.decimal.precision", "64"); logical == "decimal" {
		// Avro has no scale below 0 or above the precision. connect.parameters still tells it.
		if scale[0] == '-' || cmp.Or(cmp.Compare(len(scale), len(precision)), cmp.Compare(scale, precision)) > 0 {
			logical = ""
		}
		add("scale", scale, logical != "")
		add("precision", precision, logical != "")
	}
	add("connect.doc", jsontext.Quote(s.Doc), s.Doc != "")
	add("connect.version", fmt.Sprint(s.Version), s.Version != 0)
	add("connect.parameters", string(s.AppendParameters(nil)), len(s.Parameters) > 0)
	add("connect.default", defaultOf(&s), !nullFirst(&s))
	add("connect.type", `"int16"`, s.Kind == schema.Int16.Kind)
	add("connect.name", jsontext.Quote(s.Name), s.Name != "")
	add("logicalType", jsontext.Quote(logical), logical != "")
	return string(text)
}
