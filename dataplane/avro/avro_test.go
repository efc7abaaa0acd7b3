package avro

import (
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// The decoder parses the schema with a third-party library, which also validates its names.
func TestDatumComesBackAsItWent(t *testing.T) {
	withDefault := func(s schema.Schema, text string) schema.Schema {
		s.Default = text
		return s
	}
	point := schema.StructOf(schema.Field("x", schema.Double)).Named("my-shop.2024.Point", 0)
	decimal := schema.Bytes.Connect("Decimal").With("scale", "-2").With("connect.decimal.precision", "5")
	s := schema.StructOf(
		schema.Field("a b", schema.Int16),
		schema.Field("a_b", withDefault(schema.String.OrNull(), `"d"`)),
		schema.Field("nan", withDefault(schema.Float.OrNull(), `"NaN"`)),
		schema.Field("price", withDefault(decimal, `"/w=="`)),
		schema.Field("p", point),
		schema.Field("list", schema.ArrayOf(point.OrNull())),
		schema.Field("tags", schema.MapOf(schema.String, schema.Boolean.OrNull())),
		schema.Field("sparse", schema.MapOf(schema.Int16, schema.Double)),
		schema.Field("absent", schema.Int64.OrNull()),
	).Named("my-shop.Value", 0)
	data, fits := Append(nil, 7, schema.Datum{
		Type: s.Type(),
		JSON: `{"a_b":null,"a b":-3,"nan":"NaN","price":"AJY=","p":{"x":1.5},"list":[null,{"x":2}],` +
			`"tags":{"k":true,"n":null},"sparse":[[1,0.5]]}`,
	})
	got, err := (&Decoder{Find: func(int32) (string, error) { return Schema(s), nil }}).JSON(data)
	want := `{"a_b":-3,"a_b_2":null,"nan":"NaN","price":"AJY=","p":{"x":1.5},"list":[null,{"x":2.0}],` +
		`"tags":{"k":true,"n":null},"sparse":[{"key":1,"value":0.5}],"absent":null}`
	if _, invalid := parse(Schema(s)); !fits || err != nil || string(got) != want {
		t.Errorf("got %q (%t, %v, %v) by %s", got, fits, err, invalid, Schema(s))
	}
	if _, fits := Append(nil, 7, schema.Datum{Type: point.Type(), JSON: `{}`}); fits {
		t.Error("a required field was left out")
	}
}

func TestDecoderLeavesWhatASchemaWouldBlowUp(t *testing.T) {
	data := "\x00\x00\x00\x00\x01\xfe\xff\xff\xff\x0f"
	recursive := `{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`
	for _, text := range []string{recursive, `{"type":"array","items":"null"}`, `"bytes"`, `["null"]`, "", "{"} {
		decoder := Decoder{Find: func(int32) (string, error) { return text, nil }}
		got, err := decoder.JSON([]byte(data))
		if err != nil || string(got) != data {
			t.Errorf("%s gives %.40q, %v", text, got, err)
		}
	}
}
