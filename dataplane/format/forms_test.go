package format

import (
	"encoding/json"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// unfit is what a formCase wants for a value that its form cannot hold.
const unfit = "unfit"

type formCase struct {
	options    forms
	column     event.Column
	text, want string
}

func checkForms(t *testing.T, cases []formCase) {
	t.Helper()
	for i, c := range cases {
		form := c.options.of(c.column)
		written, fits := form.write(nil, []byte(c.text))
		got := string(written)
		if !fits {
			got = unfit
		}
		if got != c.want {
			t.Errorf("case %d: %q is written as %s, want %s", i, c.text, got, c.want)
		}
		if !json.Valid([]byte(form.zero)) {
			t.Errorf("case %d: the zero value %s is not JSON", i, form.zero)
		}
	}
}

func sized(kind event.Kind, size, scale int) event.Column {
	return event.Column{Kind: kind, Detail: event.Detail{Sized: true, Size: size, Scale: scale}}
}

func ofSubtype(subtype event.Subtype) event.Column {
	return event.Column{Detail: event.Detail{Subtype: subtype}}
}

var debezium = forms{Dialect: connectors.Debezium}

func TestNumberForms(t *testing.T) {
	double := event.Column{Kind: event.Float}
	anyScale := event.Column{Kind: event.Decimal}
	cents := sized(event.Decimal, 30, 2)
	precise := forms{Decimals: "precise"}
	checkForms(t, []formCase{
		{forms{}, event.Column{Kind: event.Integer}, "-9223372036854775808", "-9223372036854775808"},
		{forms{}, double, "1e+20", "1e+20"},
		{forms{}, double, "-Infinity", `"-Infinity"`},
		{debezium, double, "1", "1.0"},
		{debezium, double, "1e+20", "1.0E20"},
		{forms{}, cents, "NaN", `"NaN"`},
		{debezium, cents, "1.5", `"1.50"`},
		{debezium, cents, "7", `"7.00"`},
		{debezium, cents, "NaN", `"NAN"`},
		{forms{Decimals: "double"}, cents, "1.50", "1.5"},
		{forms{Decimals: "double"}, cents, "1e999", unfit},
		{precise, cents, "1.27", `"fw=="`},                          // 7f
		{precise, cents, "1.28", `"AIA="`},                          // 00 80
		{precise, cents, "-1.28", `"gA=="`},                         // 80
		{precise, cents, "184467440737095516.16", `"AQAAAAAAAAAA"`}, // 2^64
		{precise, cents, "1.234", unfit},
		{precise, cents, "NaN", unfit},
		{precise, anyScale, "1.500", `{"scale":1,"value":"Dw=="}`},
	})
}

func TestTimeForms(t *testing.T) {
	date := event.Column{Kind: event.Date}
	clock := event.Column{Kind: event.Time}
	timestamp := event.Column{Kind: event.Timestamp}
	adaptive := forms{Times: "adaptive"}
	microTimes := forms{Times: "adaptive_time_microseconds"}
	checkForms(t, []formCase{
		{forms{}, timestamp, "2024-03-04T05:06:07.5", `"2024-03-04T05:06:07.5"`},
		{adaptive, date, "1970-02-01", "31"},
		{adaptive, date, "1969-12-31", "-1"},
		{adaptive, date, "-infinity", "-2147472691"},
		{adaptive, clock, "00:01:00.5", "60500000"},
		{adaptive, sized(event.Time, 3, 0), "00:01:00.5", "60500"},
		{microTimes, sized(event.Time, 3, 0), "00:01:00.5", "60500000"},
		{microTimes, sized(event.Timestamp, 3, 0), "1970-01-02T00:00:00.5", "86400500"},
		{microTimes, timestamp, "1969-12-31T23:59:59.5", "-500000"},
		{forms{Times: "connect"}, timestamp, "1970-01-01T00:00:01.2349", "1234"},
		{forms{Times: "nanoseconds"}, timestamp, "1970-01-01T00:00:01", "1000000000"},
		{forms{Times: "nanoseconds"}, timestamp, "2300-01-01T00:00:00", unfit},
		{forms{Times: "isostring"}, date, "2024-03-04", `"2024-03-04Z"`},
		{forms{Times: "isostring"}, date, "infinity", `"+5877611-06-21Z"`},
		{adaptive, sized(event.TimestampTZ, 3, 0), "2024-03-04T05:06:07.5Z", `"2024-03-04T05:06:07.500Z"`},
		{adaptive, ofSubtype(event.ZonedTime), "01:00:00.5+05:30", `"19:30:00.5Z"`},
		{adaptive, ofSubtype(event.ZonedTime), "24:00:00+00", `"24:00:00Z"`},
	})
}

func TestIntervalForms(t *testing.T) {
	interval := event.Column{Kind: event.Interval}
	checkForms(t, []formCase{
		{forms{}, interval, "P1DT2H", `"P1DT2H"`},
		{forms{Intervals: "string"}, interval, "P1DT-2.5S", `"P0Y0M1DT0H0M-2.5S"`},
		{forms{Intervals: "numeric"}, interval, "PT1M0.5S", "60500000"},
		{forms{Intervals: "numeric"}, interval, "P1M", "2629800000000"},
		{forms{Intervals: "numeric"}, interval, "P178000000Y", unfit},
		{forms{Intervals: "numeric"}, interval, "infinity", unfit},
	})
}

func TestStructureForms(t *testing.T) {
	oneBit := event.Column{Detail: event.Detail{Subtype: event.Bits, Sized: true, Size: 1}}
	binary := event.Column{Kind: event.Bytes}
	const point = `{"x":1.0,"y":2.0,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null}`
	checkForms(t, []formCase{
		{forms{}, binary, "\xfb\xff", `"+/8="`},
		{forms{Binary: "base64-url-safe"}, binary, "\xfb\xff", `"-_8="`},
		{forms{Binary: "hex"}, binary, "\xfb\xff", `"fbff"`},
		{debezium, oneBit, "1", "true"},
		{debezium, ofSubtype(event.Bits), "0100000010", `"AgE="`}, // 02 01
		{debezium, ofSubtype(event.Vector), "[1,2.5]", "[1.0,2.5]"},
		{debezium, ofSubtype(event.Vector), "[1,x]", unfit},
		// In a HashMap of four buckets, 4 comes before 1.
		{debezium, ofSubtype(event.SparseVector), "{1:1.5,4:2}/5", `{"dimensions":5,"vector":[[4,2.0],[1,1.5]]}`},
		{debezium, ofSubtype(event.SparseVector), "{}/40000", unfit},
		{forms{HStore: "map"}, ofSubtype(event.Pairs), `"b"=>NULL, "a"=>"\"1"`, `{"a":"\"1","b":null}`},
		{forms{HStore: "json"}, ofSubtype(event.Pairs), `"a"=>"1"`, `"{\"a\":\"1\"}"`},
		{forms{}, ofSubtype(event.Point), "(1,2)", `"(1,2)"`},
		{debezium, ofSubtype(event.Point), "(1,2)", point},
		{debezium, ofSubtype(event.Point), "(1)", unfit},
		{debezium, ofSubtype(event.Circle), "<(1,2),3>", `{"center":` + point + `,"radius":3.0}`},
		{debezium, ofSubtype(event.Line), "{1,-1,0}", `{"a":1.0,"b":-1.0,"c":0.0}`},
		// This is an empty collection with the SRID 4326.
		{debezium, ofSubtype(event.Geography), "0107000020E610000000000000", `{"wkb":"AQcAACDmEAAAAAAAAA==","srid":4326}`},
	})
}
