package transform

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// jsonExpander turns a string that holds JSON into a document, with a schema that it infers.
type jsonExpander struct{ dropEmpty bool }

// A document beyond these limits stays a string.
const (
	maxDocumentDepth = 32
	maxObjectFields  = 2000
	maxPathBytes     = 1024
	// maxGrowth bounds how many times longer a document may get. Each object of an array gets the fields of all.
	maxGrowth = 16
)

var (
	// nullSchema is inferred for null. Merged with any other schema, it gives that other.
	nullSchema = schema.Bytes.OrNull()
	// noSchema stands for values that no one schema describes.
	noSchema = schema.Schema{}
)

func isNoSchema(s schema.Schema) bool { return s.Kind == noSchema.Kind }

// expand returns the payload unchanged unless it holds an object or an array that a schema can describe.
func (e jsonExpander) expand(name string, payload schema.Datum) schema.Datum {
	text := payload.Text()
	document := gjson.Parse(text)
	isContainer := document.IsObject() || document.IsArray()
	if !isContainer || !json.Valid([]byte(text)) {
		return payload
	}
	s := e.infer(name, document, 0)
	if isNoSchema(s) {
		return payload
	}
	limit := maxGrowth*len(document.Raw) + 4<<10
	expanded := appendValue(nil, &s, document, limit)
	if len(expanded) > limit {
		return payload
	}
	return schema.Datum{Type: s.Type(), JSON: string(expanded)}
}

// infer returns the schema of a value, whose path becomes the name of an object's struct.
func (e jsonExpander) infer(path string, v gjson.Result, depth int) schema.Schema {
	switch {
	case depth > maxDocumentDepth || len(path) > maxPathBytes:
		return noSchema
	case v.IsArray():
		return e.inferArray(path, v, depth)
	case v.IsObject():
		return e.inferObject(path, v, depth)
	case v.Type == gjson.Number:
		return numberSchema(v.Raw).OrNull()
	case v.Type == gjson.String:
		return schema.String.OrNull()
	case v.IsBool():
		return schema.Boolean.OrNull()
	default:
		return nullSchema
	}
}

func (e jsonExpander) inferArray(path string, array gjson.Result, depth int) schema.Schema {
	items := nullSchema
	for _, element := range array.ForEach {
		items = mergeSchemas(items, e.infer(path, element, depth+1))
		if isNoSchema(items) {
			return noSchema
		}
	}
	return schema.ArrayOf(items).OrNull()
}

func (e jsonExpander) inferObject(path string, object gjson.Result, depth int) schema.Schema {
	s := schema.StructOf().OrNull().Named(path, 0)
	for key, member := range object.ForEach {
		if e.dropEmpty && isEmpty(member) {
			continue
		}
		field := schema.Field(key.Str, e.infer(path+"."+key.Str, member, depth+1))
		s = mergeSchemas(s, schema.StructOf(field))
		if isNoSchema(s) {
			return noSchema
		}
	}
	return s
}

// isEmpty reports whether a value is null or an empty array.
func isEmpty(v gjson.Result) bool {
	if v.IsArray() {
		return !v.Get("0").Exists()
	}
	return v.Type == gjson.Null
}

// numberKinds is ordered from narrowest to widest.
var numberKinds = []string{schema.Int32.Kind, schema.Int64.Kind, schema.Double.Kind}

// numberSchema returns the narrowest schema that holds a number.
func numberSchema(text string) schema.Schema {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return schema.Double
	case n < math.MinInt32 || n > math.MaxInt32:
		return schema.Int64
	default:
		return schema.Int32
	}
}

// mergeSchemas returns a schema that describes the values of both, or noSchema. It may change a's fields and items.
func mergeSchemas(a, b schema.Schema) schema.Schema {
	widthA := slices.Index(numberKinds, a.Kind)
	widthB := slices.Index(numberKinds, b.Kind)
	areNumbers := widthA >= 0 && widthB >= 0
	switch {
	case a.Kind == nullSchema.Kind:
		return b
	case b.Kind == nullSchema.Kind:
		return a
	case areNumbers && widthB > widthA:
		return b
	case areNumbers:
		return a
	case a.Kind != b.Kind:
		return noSchema
	case a.Kind == schema.Array:
		*a.Items = mergeSchemas(*a.Items, *b.Items)
		if isNoSchema(*a.Items) {
			return noSchema
		}
		return a
	default:
		return mergeFields(a, b.Fields)
	}
}

func mergeFields(s schema.Schema, fields []schema.Member) schema.Schema {
	for _, field := range fields {
		i := slices.IndexFunc(s.Fields, func(m schema.Member) bool { return m.Field == field.Field })
		if i < 0 {
			i = len(s.Fields)
			s.Fields = append(s.Fields, schema.Field(field.Field, nullSchema))
		}
		merged := mergeSchemas(s.Fields[i].Schema, field.Schema)
		if isNoSchema(merged) || i >= maxObjectFields {
			return noSchema
		}
		s.Fields[i].Schema = merged
	}
	return s
}

// appendValue writes a value as Kafka's JsonConverter would, but keeps the digits that a double would lose.
// It stops early once dst is longer than limit.
func appendValue(dst []byte, s *schema.Schema, v gjson.Result, limit int) []byte {
	switch {
	case len(dst) > limit:
		return dst
	case v.Type == gjson.Null:
		return append(dst, "null"...)
	case s.Kind == schema.Struct:
		return appendObject(dst, s, v, limit)
	case s.Kind == schema.Array:
		dst = append(dst, '[')
		for _, element := range v.ForEach {
			dst = jsontext.Separate(dst)
			dst = appendValue(dst, s.Items, element, limit)
		}
		return append(dst, ']')
	case s.Kind == schema.String.Kind:
		return jsontext.AppendJavaString(dst, []byte(v.Str))
	case s.Kind == schema.Double.Kind && fitsDouble(v):
		return jsontext.AppendJavaFloat(dst, v.Num, 64)
	default:
		return append(dst, v.Raw...)
	}
}

func appendObject(dst []byte, s *schema.Schema, object gjson.Result, limit int) []byte {
	members := map[string]gjson.Result{}
	for key, member := range object.ForEach {
		members[key.Str] = member
	}
	dst = append(dst, '{')
	for _, field := range s.Fields {
		if len(dst) > limit {
			break
		}
		dst = jsontext.Separate(dst)
		dst = append(dst, jsontext.Quote(field.Field)...)
		dst = append(dst, ':')
		dst = appendValue(dst, &field.Schema, members[field.Field], limit)
	}
	return append(dst, '}')
}

func fitsDouble(number gjson.Result) bool {
	const exactDigits = 15
	return len(strings.TrimRight(number.Raw, "0")) <= exactDigits && !math.IsInf(number.Num, 0)
}
