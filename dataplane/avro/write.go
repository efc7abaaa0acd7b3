package avro

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// Append appends a datum, given the id of its Schema in a registry, and reports whether the payload fits its type.
func Append(dst []byte, id int32, d schema.Datum) ([]byte, bool) {
	w := writer{out: binary.BigEndian.AppendUint32(append(dst, magic), uint32(id))}
	w.write(&d.Type.Schema, gjson.Parse(d.JSON))
	return w.out, !w.unfit
}

const magic = 0

type writer struct {
	out   []byte
	unfit bool
}

func (w *writer) long(n int64) { w.out = binary.AppendVarint(w.out, n) }

func (w *writer) check(err error) { w.unfit = w.unfit || err != nil }

func (w *writer) write(s *schema.Schema, v gjson.Result) {
	isNull := v.Type == gjson.Null
	switch {
	case s.Optional && isNull == nullFirst(s):
		w.long(0)
	case s.Optional:
		w.long(1)
	case isNull:
		w.unfit = true
	}
	if isNull {
		return
	}
	switch s.Kind {
	case schema.Boolean.Kind:
		var bit byte
		if v.Bool() {
			bit = 1
		}
		w.out = append(w.out, bit)
	case schema.Int16.Kind, schema.Int32.Kind, schema.Int64.Kind:
		n, err := strconv.ParseInt(v.Raw, 10, 64)
		w.check(err)
		w.long(n)
	case schema.Float.Kind:
		n, err := strconv.ParseFloat(strings.Trim(v.Raw, `"`), 32)
		w.check(err)
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(n)))
	case schema.Double.Kind:
		n, err := strconv.ParseFloat(strings.Trim(v.Raw, `"`), 64)
		w.check(err)
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(n))
	case schema.String.Kind:
		w.long(int64(len(v.Str)))
		w.out, w.unfit = append(w.out, v.Str...), w.unfit || v.Type != gjson.String
	case schema.Bytes.Kind:
		raw, err := base64.StdEncoding.DecodeString(v.Str)
		w.check(err)
		w.long(int64(len(raw)))
		w.out = append(w.out, raw...)
	case schema.Struct:
		w.writeRecord(s, v)
	default:
		w.writeCollection(s, v)
	}
}

// writeRecord takes a member that is left out for null.
func (w *writer) writeRecord(s *schema.Schema, object gjson.Result) {
	values, next := make([]gjson.Result, len(s.Fields)), 0
	for name, value := range object.ForEach {
		if next >= len(s.Fields) || s.Fields[next].Field != name.Str {
			next = slices.IndexFunc(s.Fields, func(m schema.Member) bool { return m.Field == name.Str })
		}
		if next >= 0 {
			values[next] = value
		}
		next++
	}
	for i, value := range values {
		w.write(&s.Fields[i].Schema, value)
	}
}

func (w *writer) writeCollection(s *schema.Schema, collection gjson.Result) {
	var count int64
	for range collection.ForEach {
		count++
	}
	if count > 0 {
		w.long(count)
	}
	for key, value := range collection.ForEach {
		if s.Kind == schema.Array {
			w.write(s.Items, value)
			continue
		}
		if collection.IsArray() {
			key, value = value.Get("0"), value.Get("1")
		}
		w.write(s.Keys, key)
		w.write(s.Values, value)
	}
	w.long(0)
}
