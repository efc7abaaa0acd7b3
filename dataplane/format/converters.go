package format

import (
	"encoding/base64"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

func (o Options) encoding(isKey bool) string {
	key, value := o.Format.Encodings()
	if isKey {
		return key
	}
	return value
}

// embedsSchema reports whether keys, or values, are JSON with their schemas.
func (o Options) embedsSchema(isKey bool) bool {
	if !isJSON(o.encoding(isKey)) {
		return false
	}
	if isKey {
		return o.Format.HasKeySchemas()
	}
	return o.Format.Schemas
}

func isJSON(encoding string) bool { return encoding != connectors.Avro && encoding != connectors.Text }

// appendDatum encodes a key or a value as Kafka Connect's converters do. Its error may be a Refusal.
func (o Options) appendDatum(dst []byte, d schema.Datum, topic string, isKey bool) (_ []byte, isNull bool, err error) {
	encoding := o.encoding(isKey)
	fits := true
	switch {
	case d.JSON == "", d.IsNull() && !isJSON(encoding):
		return dst, true, nil
	case encoding == connectors.Avro:
		id, err := o.schemaID(d.Type, topic, isKey)
		if err != nil {
			return dst, false, err
		}
		dst, fits = avro.Append(dst, id, d)
	case encoding == connectors.Text:
		dst, fits = appendText(dst, d, true)
	case o.embedsSchema(isKey):
		dst = append(dst, d.Type.Wrapper()...)
		dst = append(dst, d.JSON...)
		dst = append(dst, '}')
	default:
		dst = append(dst, d.JSON...)
	}
	if !fits {
		return dst, false, &Refusal{Reason: "the encoding " + encoding + " has no form for its " + keyOrValue(isKey)}
	}
	return dst, false, nil
}

func keyOrValue(isKey bool) string {
	if isKey {
		return "key"
	}
	return "value"
}

// schemaID returns the id of a type in the schema registry, and registers it on first use.
func (o Options) schemaID(t *schema.Type, topic string, isKey bool) (int32, error) {
	subject := topic + "-" + keyOrValue(isKey)
	if id, known := t.IDs[subject]; known {
		return id, nil
	}
	id, err := o.Register(subject, avro.Schema(t.Schema))
	if err != nil {
		return 0, err
	}
	if t.IDs == nil {
		t.IDs = map[string]int32{}
	}
	t.IDs[subject] = id
	return id, nil
}

// appendText writes bytes unchanged, and anything else as Kafka Connect's StringConverter does. What only Java's own
// toString could write does not fit: arrays, maps, Connect's logical types, and bytes within a struct.
// whole says that d is the whole key or value, and not a member of a struct.
func appendText(dst []byte, d schema.Datum, whole bool) (_ []byte, fits bool) {
	switch t := d.Type; {
	case d.IsDecimalNumber():
		return append(dst, d.JSON...), true
	case strings.HasPrefix(t.Name, schema.ConnectTypes) || t.Kind == schema.Array || t.Kind == schema.Map:
		return dst, false
	case t.Kind == schema.Bytes.Kind:
		dst, err := base64.StdEncoding.AppendDecode(dst, []byte(d.Text()))
		return dst, whole && err == nil
	case t.Kind != schema.Struct:
		return append(dst, d.Text()...), true
	}
	dst = append(dst, "Struct{"...)
	separator := ""
	for _, member := range d.Type.Fields {
		value, _ := d.Get(member.Field)
		if value.IsNull() {
			continue
		}
		dst = append(dst, separator+member.Field+"="...)
		dst, fits = appendText(dst, value, false)
		if !fits {
			return dst, false
		}
		separator = ","
	}
	return append(dst, '}'), true
}
