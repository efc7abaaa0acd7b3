package format

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// form says how the values of one type are written. It is chosen once for each column of a table's shape, so that
// writing a value takes one call and no look at the connector's options.
type form struct {
	schema.Schema
	write writeScalar
	// writeKey replaces write in a key's column, if write would give many values the same bytes. It is usually nil.
	writeKey writeScalar
	// zero is the JSON that Debezium puts where a key-only old row lacks a required value.
	zero string
	// placeholder is the text that Debezium uses in place of a computed default.
	// It is nil if Debezium reads no defaults of the type.
	placeholder []byte
}

// writeScalar appends the JSON of a scalar's text, or reports that the form cannot hold it.
type writeScalar func(dst, text []byte) (_ []byte, fits bool)

// always makes a writeScalar of a function that can write any text.
func always(write func(dst, text []byte) []byte) writeScalar {
	return func(dst, text []byte) ([]byte, bool) { return write(dst, text), true }
}

func appendRaw(dst, text []byte) []byte { return append(dst, text...) }

// forms chooses the form of each column by one connector's options.
type forms connectors.FormatOptions

func (f forms) isDebezium() bool { return f.Dialect == connectors.Debezium }

// of returns the form of a column's values, or of an array's elements.
func (f forms) of(c event.Column) form {
	switch c.Kind {
	case event.Bool:
		return form{Schema: schema.Boolean, write: always(appendRaw), zero: "false", placeholder: []byte("false")}
	case event.Integer:
		return f.integer(c.Detail)
	case event.Float:
		return f.float(c.Subtype)
	case event.Decimal:
		return f.decimal(c.Detail)
	case event.Date, event.Time, event.Timestamp, event.TimestampTZ:
		return f.time(c)
	case event.Interval:
		return f.interval()
	case event.JSON:
		return f.text(schema.String.Debezium("data.Json"), []byte("{}"))
	case event.Bytes:
		isSpatial := c.Subtype == event.Spatial || c.Subtype == event.SpatialPoint
		if isSpatial && f.isDebezium() && c.Truncated == 0 {
			return spatialForm(c.Subtype == event.SpatialPoint)
		}
		return f.binary()
	default:
		return f.ofText(c.Detail)
	}
}

func (f forms) ofText(d event.Detail) form {
	switch d.Subtype {
	case event.Plain:
		return f.text(schema.String, []byte{})
	case event.UUID:
		return f.text(schema.String.Debezium("data.Uuid"), []byte("00000000-0000-0000-0000-000000000000"))
	case event.XML:
		return f.text(schema.String.Debezium("data.Xml"), []byte{})
	case event.Enum:
		return f.text(schema.String.Debezium("data.Enum").With("allowed", strings.Join(d.Labels, ",")), []byte{})
	case event.Set:
		return f.text(schema.String.Debezium("data.EnumSet").With("allowed", strings.Join(d.Labels, ",")), []byte{})
	case event.LabelPath:
		return f.text(schema.String.Debezium("data.Ltree"), nil)
	case event.Lexemes:
		return f.text(schema.String.Debezium("data.Tsvector"), nil)
	}
	structured, known := structuredForm(d)
	switch {
	case d.Subtype == event.Other && f.OtherTypes == "binary":
		return f.binary()
	case d.Subtype == event.ZonedTime && f.hasDebeziumTimes():
		return form{Schema: schema.String.Debezium("time.ZonedTime"), write: appendZonedTime, zero: `"00:00:00Z"`}
	case d.Subtype == event.Pairs && (f.HStore == "json" || f.HStore == "map"):
		return pairsForm(f.HStore == "map")
	case known && f.isDebezium():
		return structured
	default:
		return f.text(schema.String, nil)
	}
}

func (f forms) text(s schema.Schema, placeholder []byte) form {
	write := jsontext.AppendString
	if f.isDebezium() {
		write = jsontext.AppendJavaString
	}
	return form{Schema: s, write: always(write), zero: `""`, placeholder: placeholder}
}

func (f forms) binary() form {
	s := schema.String
	encode := base64.StdEncoding.AppendEncode
	switch f.Binary {
	case "hex":
		encode = hex.AppendEncode
	case "base64-url-safe":
		encode = base64.URLEncoding.AppendEncode
	case "base64": // The bytes are the same as by default, but the schema calls them a string.
	default:
		s = schema.Bytes
	}
	write := func(dst, raw []byte) ([]byte, bool) {
		dst = append(dst, '"')
		dst = encode(dst, raw)
		return append(dst, '"'), true
	}
	return form{Schema: s, write: write, zero: `""`}
}
