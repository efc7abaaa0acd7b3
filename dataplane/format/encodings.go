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

// wraps reports whether keys, or values, are JSON with their schemas.
func (o Options) wraps(isKey bool) bool {
	encoding := o.encoding(isKey)
	return encoding != connectors.Avro && encoding != connectors.Text && (isKey && o.Format.HasKeySchemas() || !isKey && o.Format.Schemas)
}

// appendDatum does what Kafka Connect's converters do. Its error may be a Refusal.
func (o Options) appendDatum(dst []byte, d schema.Datum, topic string, isKey bool) (_ []byte, isNull bool, err error) {
	fits := true
	switch encoding := o.encoding(isKey); {
	case d.JSON == "" || d.IsNull() && (encoding == connectors.Avro || encoding == connectors.Text):
		return dst, true, nil
	case encoding == connectors.Avro:
		var id int32
		if id, err = o.idOf(d.Type, topic, isKey); err == nil {
			dst, fits = avro.Append(dst, id, d)
		}
	case encoding == connectors.Text:
		dst, fits = appendText(dst, d, true)
	case o.wraps(isKey):
		dst = append(append(append(dst, d.Type.Wrapper()...), d.JSON...), '}')
	default:
		dst = append(dst, d.JSON...)
	}
	if !fits {
		err = &Refusal{Reason: "the encoding " + o.encoding(isKey) + " has no form for its " + part(isKey)}
	}
	return dst, false, err
}

func part(isKey bool) string {
	if isKey {
		return "key"
	}
	return "value"
}

func (o Options) idOf(t *schema.Type, topic string, isKey bool) (int32, error) {
	subject := topic + "-" + part(isKey)
	if id, known := t.IDs[subject]; known {
		return id, nil
	}
	id, err := o.Register(subject, avro.Schema(t.Schema))
	if err == nil {
		if t.IDs == nil {
			t.IDs = map[string]int32{}
		}
		t.IDs[subject] = id
	}
	return id, err
}

// appendText writes bytes as they are, and the rest as StringConverter does, unless that depends on Java's own ways.
func appendText(dst []byte, d schema.Datum, whole bool) (_ []byte, fits bool) {
	switch t := d.Type; {
	case strings.HasPrefix(t.Name, schema.ConnectTypes) || t.Kind == schema.Array || t.Kind == schema.Map:
		return dst, false
	case t.Kind == schema.Bytes.Kind:
		dst, err := base64.StdEncoding.AppendDecode(dst, []byte(d.Text()))
		return dst, whole && err == nil
	case t.Kind != schema.Struct:
		return append(dst, d.Text()...), true
	}
	dst, separator := append(dst, "Struct{"...), ""
	for _, member := range d.Type.Fields {
		if value, _ := d.Get(member.Field); !value.IsNull() {
			if dst, fits = appendText(append(dst, separator+member.Field+"="...), value, false); !fits {
				return dst, false
			}
			separator = ","
		}
	}
	return append(dst, '}'), true
}
