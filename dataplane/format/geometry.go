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
	pointSchema = schema.StructOf(
		schema.Field("x", schema.Double),
		schema.Field("y", schema.Double),
		schema.Field("wkb", schema.Bytes.OrNull()),
		schema.Field("srid", schema.Int32.OrNull()),
	).Debezium("data.geometry.Point").Documented("Geometry (POINT)")

	geographySchema = schema.StructOf(
		schema.Field("wkb", schema.Bytes),
		schema.Field("srid", schema.Int32.OrNull()),
	).Debezium("data.geometry.Geography").Documented("Geography")

	geometrySchema = schema.StructOf(
		schema.Field("wkb", schema.Bytes),
		schema.Field("srid", schema.Int32.OrNull()),
		schema.Field("extensions", schema.MapOf(schema.String, schema.String).OrNull()),
	).OrNull().Named("io.debezium.data.geometry.Geometry", 2).Documented("Geometry")

	lineSchema = schema.StructOf(
		schema.Field("a", schema.Double),
		schema.Field("b", schema.Double),
		schema.Field("c", schema.Double),
	).Debezium("data.geometry.Line").Documented("Geometry (LINE)")

	circleSchema = schema.StructOf(
		schema.Field("center", pointSchema),
		schema.Field("radius", schema.Double),
	).Debezium("data.geometry.Circle").Documented("Geometry (CIRCLE)")
)

// The geometry types of well-known binary (WKB), and PostGIS's flag for a type that is followed by an SRID.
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
		return form{Schema: geometrySchema, write: extendedWKB(`,"extensions":null}`), zero: "null"}, true
	case event.Geography:
		emptyCollection := appendWKB(nil, wkbCollection, []uint32{0}, nil)
		zero := `{"wkb":` + string(emptyCollection) + `,"srid":null}`
		return form{Schema: geographySchema, write: extendedWKB("}"), zero: zero}, true
	case event.Point:
		return figureForm(pointSchema, 2, appendPoint), true
	case event.Line:
		return figureForm(lineSchema, 3, appendLine), true
	case event.Circle:
		return figureForm(circleSchema, 3, appendCircle), true
	case event.Segment:
		return figureForm(geometrySchema, 4, appendSegment), true
	case event.Path:
		return figureForm(geometrySchema, 2, appendPath), true
	case event.Box:
		return figureForm(geometrySchema, 4, appendBox), true
	case event.Polygon:
		return figureForm(geometrySchema, 2, appendPolygon), true
	}
	return form{}, false
}

// figureForm returns the form of a geometric type whose text has at least that many numbers.
// write is given both the text and its numbers.
func figureForm(s schema.Schema, least int, write func(dst, text []byte, numbers []float64) []byte) form {
	parseAndWrite := func(dst, text []byte) ([]byte, bool) {
		numbers, _ := numbersIn(text, 64)
		if len(numbers) < least {
			return dst, false
		}
		return write(dst, text, numbers), true
	}
	zero := write(nil, []byte("["), make([]float64, least))
	return form{Schema: s, write: parseAndWrite, zero: string(zero)}
}

// appendDoubles opens an object and gives it one member for each letter. The caller closes it.
func appendDoubles(dst []byte, letters string, numbers []float64) []byte {
	dst = append(dst, '{')
	for i, letter := range letters {
		dst = fmt.Appendf(jsontext.Separate(dst), `"%c":`, letter)
		dst = jsontext.AppendJavaFloat(dst, numbers[i], 64)
	}
	return dst
}

func appendPoint(dst, _ []byte, numbers []float64) []byte {
	dst = appendDoubles(dst, "xy", numbers)
	dst = append(dst, `,"wkb":`...)
	dst = appendWKB(dst, wkbPoint, nil, numbers[:2])
	return append(dst, `,"srid":null}`...)
}

func appendLine(dst, _ []byte, numbers []float64) []byte {
	return append(appendDoubles(dst, "abc", numbers), '}')
}

func appendCircle(dst, text []byte, numbers []float64) []byte {
	dst = append(dst, `{"center":`...)
	dst = appendPoint(dst, text, numbers)
	dst = append(dst, `,"radius":`...)
	dst = jsontext.AppendJavaFloat(dst, numbers[2], 64)
	return append(dst, '}')
}

func appendSegment(dst, _ []byte, numbers []float64) []byte {
	return appendOutline(dst, wkbLineString, numbers, `"type":"lseg"`)
}

func appendPath(dst, text []byte, numbers []float64) []byte {
	closed := text[0] == '('
	return appendOutline(dst, wkbLineString, numbers, fmt.Sprintf(`"type":"path","closed":"%t"`, closed))
}

func appendBox(dst, _ []byte, corners []float64) []byte {
	x1, y1 := corners[0], corners[1]
	x2, y2 := corners[2], corners[3]
	ring := []float64{x1, y1, x1, y2, x2, y2, x2, y1, x1, y1}
	return appendOutline(dst, wkbPolygon, ring, `"type":"box"`)
}

// appendPolygon repeats the first point at the end if need be, since a ring in WKB must be closed.
func appendPolygon(dst, _ []byte, numbers []float64) []byte {
	first, last := numbers[:2], numbers[len(numbers)-2:]
	if !slices.Equal(first, last) {
		numbers = append(numbers, first...)
	}
	return appendOutline(dst, wkbPolygon, numbers, `"type":"polygon"`)
}

func appendOutline(dst []byte, kind uint32, coordinates []float64, extensions string) []byte {
	counts := []uint32{uint32(len(coordinates) / 2)}
	if kind == wkbPolygon {
		counts = []uint32{1, counts[0]}
	}
	dst = append(dst, `{"wkb":`...)
	dst = appendWKB(dst, kind, counts, coordinates)
	return fmt.Appendf(dst, `,"srid":null,"extensions":{%s}}`, extensions)
}

func appendWKB(dst []byte, kind uint32, counts []uint32, coordinates []float64) []byte {
	const littleEndian = 1
	raw, _ := binary.Append([]byte{littleEndian}, binary.LittleEndian, append([]uint32{kind}, counts...))
	raw, _ = binary.Append(raw, binary.LittleEndian, coordinates)
	return appendBase64(dst, raw)
}

// spatialForm takes apart the bytes of an event.Spatial. Debezium has null for the SRID 0.
func spatialForm(isPoint bool) form {
	const sridBytes, wkbHeaderBytes = 4, 5
	s, end := geometrySchema, `,"extensions":null}`
	if isPoint {
		s, end = pointSchema, "}"
	}
	write := func(dst, raw []byte) ([]byte, bool) {
		if len(raw) < sridBytes+wkbHeaderBytes {
			return dst, false
		}
		wkb := raw[sridBytes:]
		if isPoint {
			coordinates := make([]float64, 2)
			if _, err := binary.Decode(wkb[wkbHeaderBytes:], byteOrderOf(wkb), coordinates); err != nil {
				return dst, false
			}
			dst = append(appendDoubles(dst, "xy", coordinates), ',')
		} else {
			dst = append(dst, '{')
		}
		dst = appendBase64(append(dst, `"wkb":`...), wkb)
		srid := "null"
		if n := int32(binary.LittleEndian.Uint32(raw)); n != 0 {
			srid = strconv.Itoa(int(n))
		}
		return append(dst, `,"srid":`+srid+end...), true
	}
	if isPoint {
		return form{Schema: s, write: write, zero: string(appendPoint(nil, nil, []float64{0, 0}))}
	}
	return form{Schema: s, write: write, zero: "null"}
}

func byteOrderOf(wkb []byte) binary.ByteOrder {
	if wkb[0] == 0 {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// extendedWKB writes PostGIS's bytes unchanged, with the SRID that they hold. end is the rest of the JSON object.
func extendedWKB(end string) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		raw, err := hex.AppendDecode(nil, text)
		if err != nil || len(raw) < 9 {
			return dst, false
		}
		order := byteOrderOf(raw)
		srid := "null"
		if order.Uint32(raw[1:])&wkbHasSRID != 0 {
			srid = strconv.Itoa(int(int32(order.Uint32(raw[5:]))))
		}
		dst = append(dst, `{"wkb":`...)
		dst = appendBase64(dst, raw)
		return append(dst, `,"srid":`+srid+end...), true
	}
}
