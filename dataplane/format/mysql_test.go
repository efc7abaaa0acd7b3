package format

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// These tests are of the subtypes that MySQL has and PostgreSQL lacks.

func subtyped(kind event.Kind, subtype event.Subtype, size int) event.Column {
	return event.Column{Kind: kind, Detail: event.Detail{Subtype: subtype, Sized: true, Size: size}}
}

func required(c event.Column) event.Column {
	c.Required = true
	return c
}

const maxUint64 = "18446744073709551615"

func TestIntegerForms(t *testing.T) {
	bits := func(size int) event.Column { return subtyped(event.Integer, event.BitField, size) }
	unsigned := subtyped(event.Integer, event.Uint64, 0)
	checkForms(t, []formCase{
		{forms{}, unsigned, maxUint64, maxUint64},
		{forms{}, bits(1), "1", "1"},
		{forms{}, bits(64), maxUint64, maxUint64},
		{debezium, unsigned, maxUint64, "-1"},
		{debezium, unsigned, "9223372036854775807", "9223372036854775807"},
		{debezium, bits(1), "1", "true"},
		{debezium, bits(17), "258", `"AgEA"`}, // 02 01 00
		{debezium, bits(64), maxUint64, `"//////////8="`},
	})
}

func TestLargestUnsignedIntegerSurvivesEveryEncoding(t *testing.T) {
	for _, subtype := range []event.Subtype{event.Uint64, event.BitField} {
		c := subtyped(event.Integer, subtype, 64)
		datum := schema.Datum{Type: forms{}.of(c).Type(), JSON: maxUint64}
		var registered string
		register := func(_, text string) (int32, error) {
			registered = text
			return 1, nil
		}
		for format, want := range map[connectors.FormatOptions]string{
			{}:                          maxUint64,
			{Encoding: connectors.Text}: maxUint64,
			{Encoding: connectors.Avro}: `"AP//////////"`, // A zero byte, and eight of ff.
			{Schemas: true}: `{"schema":{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal",` +
				`"version":1,"parameters":{"scale":"0","connect.decimal.precision":"20"}},"payload":` + maxUint64 + "}",
		} {
			encoded, _, err := Options{Format: format, Register: register}.appendDatum(nil, datum, "topic", false)
			got, _ := (&avro.Decoder{Find: func(int32) (string, error) { return registered, nil }}).JSON(encoded)
			if err != nil || string(got) != want {
				t.Errorf("%+v gives %s (%v), want %s", format, got, err, want)
			}
		}
		if !strings.Contains(registered, `"logicalType":"decimal"`) {
			t.Errorf("the Avro schema is %s", registered)
		}
	}
}

func TestDaysThatDoNotExist(t *testing.T) {
	date := subtyped(event.Date, event.LaxDate, 0)
	timestamp := subtyped(event.Timestamp, event.LaxDate, 0)
	instant := subtyped(event.TimestampTZ, event.LaxDate, 0)
	adaptive := forms{Dialect: connectors.Debezium, Times: "adaptive"}
	cases := []formCase{
		{forms{}, date, "0000-00-00", `"0000-00-00"`},
		{forms{}, timestamp, "2024-02-31T00:00:00", `"2024-02-31T00:00:00"`},
		{adaptive, date, "0000-00-00", "null"},
		{adaptive, date, "2024-00-15", "null"},
		{adaptive, date, "2024-02-29", "19782"},
		{adaptive, date, "2023-02-29", unfit},
		{adaptive, timestamp, "0000-00-00T00:00:00", "null"},
		{adaptive, instant, "0000-00-00T00:00:00Z", "null"},
		{adaptive, required(date), "0000-00-00", "0"},
		{adaptive, required(timestamp), "0000-00-00T00:00:00", "0"},
		{adaptive, required(instant), "0000-00-00T00:00:00Z", `"1970-01-01T00:00:00Z"`},
		{forms{Dialect: connectors.Debezium, Times: "isostring"}, required(date), "0000-00-00", `"1970-01-01Z"`},
	}
	for mode := range strings.FieldsSeq("adaptive adaptive_time_microseconds microseconds nanoseconds isostring connect") {
		cases = append(cases,
			formCase{forms{Times: mode}, required(date), "0000-00-00", unfit},
			formCase{forms{Times: mode}, timestamp, "2024-01-00T01:02:03", unfit},
			formCase{forms{Times: mode}, instant, "0000-00-00T00:00:00Z", unfit})
	}
	checkForms(t, cases)

	key := adaptive.column(required(date), "day", true)
	if _, fits := key.write(nil, []byte("2024-00-15")); fits {
		t.Error("a day without a month became a key that other days have too")
	}
	if text, fits := key.write(nil, []byte("0000-00-00")); !fits || string(text) != "0" {
		t.Errorf("the zero date became the key %s (%t)", text, fits)
	}
	date.Default = []byte("0000-00-00")
	if got := adaptive.column(date, "day", false).Default; got != "" {
		t.Errorf("an optional zero date became the default %s", got)
	}
}

func TestElapsedTimeForms(t *testing.T) {
	elapsed := subtyped(event.Time, event.Elapsed, 1)
	checkForms(t, []formCase{
		{forms{}, elapsed, "-838:59:59", `"-838:59:59"`},
		{forms{Times: "adaptive"}, elapsed, "838:59:59", "3020399000000"},
		{forms{Times: "adaptive_time_microseconds"}, elapsed, "-00:00:00.5", "-500000"},
		{forms{Times: "microseconds"}, elapsed, "-01:01:01.5", "-3661500000"},
		{forms{Times: "nanoseconds"}, elapsed, "-838:59:59", "-3020399000000000"},
		{forms{Times: "connect"}, elapsed, "23:59:59.5", "86399500"},
		{forms{Times: "connect"}, elapsed, "24:00:00", unfit},
		{forms{Times: "isostring"}, elapsed, "01:02:03", `"01:02:03Z"`},
		{forms{Times: "isostring"}, elapsed, "-00:00:01", unfit},
	})
}

func TestSpatialForms(t *testing.T) {
	const (
		wkb       = "\x01\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\xf0\x3f" + "\x00\x00\x00\x00\x00\x00\x00\x40"
		inBase64  = `"AQEAAAAAAAAAAADwPwAAAAAAAABA"`
		srid4326  = "\xe6\x10\x00\x00"
		sridUnset = "\x00\x00\x00\x00"
	)
	point := subtyped(event.Bytes, event.SpatialPoint, 0)
	shape := subtyped(event.Bytes, event.Spatial, 0)
	masked := point
	masked.Truncated = 4
	checkForms(t, []formCase{
		{forms{Binary: "hex"}, point, srid4326 + wkb[:5], `"e61000000101000000"`},
		{debezium, point, sridUnset + wkb, `{"x":1.0,"y":2.0,"wkb":` + inBase64 + `,"srid":null}`},
		{debezium, point, sridUnset + wkb[:20], unfit},
		{debezium, masked, srid4326, `"5hAAAA=="`},
		{debezium, shape, srid4326 + wkb, `{"wkb":` + inBase64 + `,"srid":4326,"extensions":null}`},
		{debezium, ofSubtype(event.FloatVector), "[1,0.1]", "[1.0,0.1]"},
	})
}

func TestDebeziumSchemasOfMySQLTypes(t *testing.T) {
	for want, c := range map[string]event.Column{
		"int8 ":                            subtyped(event.Integer, event.Int8, 0),
		"int64 ":                           subtyped(event.Integer, event.Uint64, 0),
		"int32 io.debezium.time.Year":      subtyped(event.Integer, event.Year, 0),
		"bytes io.debezium.data.Bits":      subtyped(event.Integer, event.BitField, 2),
		"string io.debezium.data.EnumSet":  ofSubtype(event.Set),
		"int64 io.debezium.time.MicroTime": subtyped(event.Time, event.Elapsed, 0),
	} {
		if s := (forms{Dialect: connectors.Debezium, Times: "adaptive"}).of(c); s.Kind+" "+s.Name != want {
			t.Errorf("got %s %s, want %s", s.Kind, s.Name, want)
		}
	}
}
