package format

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

var (
	pointSchema = schema.StructOf(schema.Field("x", schema.Double), schema.Field("y", schema.Double), schema.Field("wkb", schema.Bytes.OrNull()), schema.Field("srid", schema.Int32.OrNull())).
			Debezium("data.geometry.Point").Documented("Geometry (POINT)")
	geographySchema = schema.StructOf(schema.Field("wkb", schema.Bytes), schema.Field("srid", schema.Int32.OrNull())).Debezium("data.geometry.Geography").Documented("Geography")
	geometrySchema  = schema.StructOf(schema.Field("wkb", schema.Bytes), schema.Field("srid", schema.Int32.OrNull()), schema.Field("extensions", schema.MapOf(schema.String, schema.String).OrNull())).
			OrNull().Named("io.debezium.data.geometry.Geometry", 2).Documented("Geometry")
	lineSchema   = schema.StructOf(schema.Field("a", schema.Double), schema.Field("b", schema.Double), schema.Field("c", schema.Double)).Debezium("data.geometry.Line").Documented("Geometry (LINE)")
	circleSchema = schema.StructOf(schema.Field("center", pointSchema), schema.Field("radius", schema.Double)).Debezium("data.geometry.Circle").Documented("Geometry (CIRCLE)")
)

// The types of well-known binary.
const (
	wkbPoint uint32 = iota + 1
	wkbLineString
	wkbPolygon
	wkbCollection uint32 = 7
	wkbHasSRID    uint32 = 0x20000000
)

func geometryForm(subtype event.Subtype) (form, bool) {
	switch subtype {
	case event.Geometry:
		return form{geometrySchema, extendedWKB(`,"extensions":null}`), "null", nil}, true
	case event.Geography:
		return form{geographySchema, extendedWKB("}"), `{"wkb":` + string(appendWKB(nil, wkbCollection, []uint32{0}, nil)) + `,"srid":null}`, nil}, true
	case event.Point:
		return figure(pointSchema, 2, func(dst, _ []byte, n []float64) []byte { return appendPoint(dst, n) }), true
	case event.Line:
		return figure(lineSchema, 3, func(dst, _ []byte, n []float64) []byte { return append(appendDoubles(dst, "abc", n), '}') }), true
	case event.Circle:
		return figure(circleSchema, 3, func(dst, _ []byte, n []float64) []byte {
			return append(jsontext.AppendJavaFloat(append(appendPoint(append(dst, `{"center":`...), n), `,"radius":`...), n[2], 64), '}')
		}), true
	case event.Segment:
		return figure(geometrySchema, 4, func(dst, _ []byte, n []float64) []byte { return appendOutline(dst, wkbLineString, n, `"type":"lseg"`) }), true
	case event.Path:
		return figure(geometrySchema, 2, func(dst, text []byte, n []float64) []byte {
			return appendOutline(dst, wkbLineString, n, fmt.Sprintf(`"type":"path","closed":"%t"`, text[0] == '('))
		}), true
	case event.Box:
		return figure(geometrySchema, 4, func(dst, _ []byte, n []float64) []byte {
			return appendOutline(dst, wkbPolygon, []float64{n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]}, `"type":"box"`)
		}), true
	case event.Polygon:
		return figure(geometrySchema, 2, func(dst, _ []byte, n []float64) []byte {
			if !slices.Equal(n[:2], n[len(n)-2:]) {
				n = append(n, n[:2]...)
			}
			return appendOutline(dst, wkbPolygon, n, `"type":"polygon"`)
		}), true
	}
	return form{}, false
}

// figure is the form of a text of at least that many numbers.
func figure(s schema.Schema, least int, write func(dst, text []byte, numbers []float64) []byte) form {
	return form{s, func(dst, text []byte) ([]byte, bool) {
		numbers, _ := numbersIn(text, 64)
		if len(numbers) < least {
			return dst, false
		}
		return write(dst, text, numbers), true
	}, string(write(nil, []byte("["), make([]float64, least))), nil}
}

// appendDoubles opens an object with a number for each letter.
func appendDoubles(dst []byte, letters string, numbers []float64) []byte {
	dst = append(dst, '{')
	for i, letter := range letters {
		dst = jsontext.AppendJavaFloat(fmt.Appendf(jsontext.Separate(dst), `"%c":`, letter), numbers[i], 64)
	}
	return dst
}

func appendPoint(dst []byte, numbers []float64) []byte {
	return append(appendWKB(append(appendDoubles(dst, "xy", numbers), `,"wkb":`...), wkbPoint, nil, numbers[:2]), `,"srid":null}`...)
}

func appendOutline(dst []byte, kind uint32, coordinates []float64, extensions string) []byte {
	counts := []uint32{uint32(len(coordinates) / 2)}
	if kind == wkbPolygon {
		counts = []uint32{1, counts[0]}
	}
	return fmt.Appendf(appendWKB(append(dst, `{"wkb":`...), kind, counts, coordinates), `,"srid":null,"extensions":{%s}}`, extensions)
}

func appendWKB(dst []byte, kind uint32, counts []uint32, coordinates []float64) []byte {
	const littleEndian = 1
	raw, _ := binary.Append([]byte{littleEndian}, binary.LittleEndian, append([]uint32{kind}, counts...))
	raw, _ = binary.Append(raw, binary.LittleEndian, coordinates)
	return appendBase64(dst, raw)
}

// extendedWKB writes PostGIS's bytes as they are, with the SRID that they hold, and then end.
func extendedWKB(end string) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		raw, err := hex.AppendDecode(nil, text)
		if err != nil || len(raw) < 9 {
			return dst, false
		}
		order, srid := binary.ByteOrder(binary.LittleEndian), "null"
		if raw[0] == 0 {
			order = binary.BigEndian
		}
		if order.Uint32(raw[1:])&wkbHasSRID != 0 {
			srid = strconv.Itoa(int(int32(order.Uint32(raw[5:]))))
		}
		return append(appendBase64(append(dst, `{"wkb":`...), raw), `,"srid":`+srid+end...), true
	}
}
