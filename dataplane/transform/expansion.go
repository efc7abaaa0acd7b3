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

// expansion turns a string that holds JSON into a document, with a schema that it infers.
type expansion struct{ dropEmpty bool }

// A document beyond these stays a string.
const (
	deepestDocument = 32
	widestObject    = 2000
	longestPath     = 1024
	// Each object of an array gets the fields of all.
	mostGrowth = 16
)

// unknown is the schema of null, which any other absorbs. mixed is that of values that have none in common.
var unknown, mixed = schema.Bytes.OrNull(), schema.Schema{}

// of returns the payload as it is unless that holds an object or an array that a schema can describe.
func (e expansion) of(name string, payload schema.Datum) schema.Datum {
	document := gjson.Parse(payload.Text())
	if !document.IsObject() && !document.IsArray() || !json.Valid([]byte(payload.Text())) {
		return payload
	}
	s := e.infer(name, document, 0)
	if s.Kind == mixed.Kind {
		return payload
	}
	limit := mostGrowth*len(document.Raw) + 4<<10
	if text := appendAs(nil, &s, document, limit); len(text) <= limit {
		return schema.Datum{Type: s.Type(), JSON: string(text)}
	}
	return payload
}

func (e expansion) infer(name string, v gjson.Result, depth int) schema.Schema {
	switch {
	case depth > deepestDocument || len(name) > longestPath:
		return mixed
	case v.IsArray():
		items := unknown
		for _, element := range v.ForEach {
			if items = unite(items, e.infer(name, element, depth+1)); items.Kind == mixed.Kind {
				return mixed
			}
		}
		return schema.ArrayOf(items).OrNull()
	case v.IsObject():
		s := schema.StructOf().OrNull().Named(name, 0)
		for key, member := range v.ForEach {
			if e.dropEmpty && (member.Type == gjson.Null || member.IsArray() && !member.Get("0").Exists()) {
				continue
			}
			if s = unite(s, schema.StructOf(schema.Field(key.Str, e.infer(name+"."+key.Str, member, depth+1)))); s.Kind == mixed.Kind {
				break
			}
		}
		return s
	case v.Type == gjson.Number:
		return numberSchema(v.Raw).OrNull()
	case v.Type == gjson.String:
		return schema.String.OrNull()
	case v.IsBool():
		return schema.Boolean.OrNull()
	default:
		return unknown
	}
}

var numbers = []string{schema.Int32.Kind, schema.Int64.Kind, schema.Double.Kind}

func numberSchema(text string) schema.Schema {
	for i, bits := range []int{32, 64} {
		if _, err := strconv.ParseInt(text, 10, bits); err == nil {
			return schema.Schema{Kind: numbers[i]}
		}
	}
	return schema.Double
}

// unite may change a's parts.
func unite(a, b schema.Schema) schema.Schema {
	switch one, other := slices.Index(numbers, a.Kind), slices.Index(numbers, b.Kind); {
	case a.Kind == unknown.Kind || one >= 0 && other > one:
		return b
	case b.Kind == unknown.Kind || other >= 0 && one >= other:
		return a
	case a.Kind != b.Kind:
		return mixed
	case a.Kind == schema.Array:
		if *a.Items = unite(*a.Items, *b.Items); a.Items.Kind == mixed.Kind {
			return mixed
		}
	}
	for _, field := range b.Fields {
		i := slices.IndexFunc(a.Fields, func(m schema.Member) bool { return m.Field == field.Field })
		if i < 0 {
			i, a.Fields = len(a.Fields), append(a.Fields, schema.Field(field.Field, unknown))
		}
		if a.Fields[i].Schema = unite(a.Fields[i].Schema, field.Schema); a.Fields[i].Kind == mixed.Kind || i >= widestObject {
			return mixed
		}
	}
	return a
}

// appendAs writes a value as JsonConverter would, but keeps the digits that a double would lose. It gives up beyond limit.
func appendAs(dst []byte, s *schema.Schema, v gjson.Result, limit int) []byte {
	const exactDigits = 15
	switch {
	case len(dst) > limit:
		return dst
	case v.Type == gjson.Null:
		return append(dst, "null"...)
	case s.Kind == schema.Struct:
		members := map[string]gjson.Result{}
		for key, member := range v.ForEach {
			members[key.Str] = member
		}
		dst = append(dst, '{')
		for _, field := range s.Fields {
			if len(dst) > limit {
				break
			}
			dst = appendAs(append(append(jsontext.Separate(dst), jsontext.Quote(field.Field)...), ':'), &field.Schema, members[field.Field], limit)
		}
		return append(dst, '}')
	case s.Kind == schema.Array:
		dst = append(dst, '[')
		for _, element := range v.ForEach {
			dst = appendAs(jsontext.Separate(dst), s.Items, element, limit)
		}
		return append(dst, ']')
	case s.Kind == schema.String.Kind:
		return jsontext.AppendJavaString(dst, []byte(v.Str))
	case s.Kind == schema.Double.Kind && len(strings.TrimRight(v.Raw, "0")) <= exactDigits && !math.IsInf(v.Num, 0):
		return jsontext.AppendJavaFloat(dst, v.Num, 64)
	default:
		return append(dst, v.Raw...)
	}
}
