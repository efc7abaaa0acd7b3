package avro

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// In Confluent's wire format, a header of the magic byte and the schema's id precedes the Avro.
const (
	magic       = 0
	headerBytes = 5
)

// Append appends a datum, given the id of its Schema in a registry, and reports whether the payload fits its type.
func Append(dst []byte, id int32, d schema.Datum) ([]byte, bool) {
	dst = append(dst, magic)
	dst = binary.BigEndian.AppendUint32(dst, uint32(id))
	w := writer{out: dst}
	w.write(&d.Type.Schema, gjson.Parse(d.JSON))
	return w.out, !w.mismatch
}

type writer struct {
	out []byte
	// mismatch is set once a value does not fit its schema. The output is then useless.
	mismatch bool
}

func (w *writer) writeLong(n int64) { w.out = binary.AppendVarint(w.out, n) }

func (w *writer) require(fits bool) {
	if !fits {
		w.mismatch = true
	}
}

func (w *writer) write(s *schema.Schema, v gjson.Result) {
	isNull := v.Type == gjson.Null
	if s.Optional {
		w.writeLong(unionBranch(s, isNull))
	}
	if isNull {
		w.require(s.Optional)
		return
	}
	switch s.Kind {
	case schema.Boolean.Kind:
		var bit byte
		if v.Bool() {
			bit = 1
		}
		w.out = append(w.out, bit)
	case schema.Int8.Kind, schema.Int16.Kind, schema.Int32.Kind, schema.Int64.Kind:
		n, err := strconv.ParseInt(v.Raw, 10, 64)
		w.require(err == nil)
		w.writeLong(n)
	case schema.Float.Kind:
		n, err := strconv.ParseFloat(strings.Trim(v.Raw, `"`), 32)
		w.require(err == nil)
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(n)))
	case schema.Double.Kind:
		n, err := strconv.ParseFloat(strings.Trim(v.Raw, `"`), 64)
		w.require(err == nil)
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(n))
	case schema.String.Kind:
		w.require(v.Type == gjson.String)
		w.writeLong(int64(len(v.Str)))
		w.out = append(w.out, v.Str...)
	case schema.Bytes.Kind:
		raw, fits := bytesOf(s, v)
		w.require(fits)
		w.writeLong(int64(len(raw)))
		w.out = append(w.out, raw...)
	case schema.Struct:
		w.writeRecord(s, v)
	default:
		w.writeCollection(s, v)
	}
}

// bytesOf reads base64, or the number that may stand for a whole decimal.
func bytesOf(s *schema.Schema, v gjson.Result) (_ []byte, fits bool) {
	if v.Type != gjson.Number {
		raw, err := base64.StdEncoding.DecodeString(v.Str)
		return raw, err == nil
	}
	n, isWhole := new(big.Int).SetString(v.Raw, 10)
	if !isWhole || s.Name != schema.DecimalName || parameterOr(*s, "scale", "0") != "0" {
		return nil, false
	}
	return schema.DecimalBytes(n), true
}

// unionBranch returns the index of a value's branch in the union that Schema writes for an optional schema.
func unionBranch(s *schema.Schema, isNull bool) int64 {
	nullIsFirst := !hasDefault(s)
	if isNull == nullIsFirst {
		return 0
	}
	return 1
}

// writeRecord writes null for a field that the object lacks.
func (w *writer) writeRecord(s *schema.Schema, object gjson.Result) {
	values := make([]gjson.Result, len(s.Fields))
	next := 0 // Members usually come in the order of the fields, which saves the search.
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

// writeCollection writes an array or a map as one block, followed by the empty block that ends it.
func (w *writer) writeCollection(s *schema.Schema, collection gjson.Result) {
	var count int64
	for range collection.ForEach {
		count++
	}
	if count > 0 {
		w.writeLong(count)
	}
	for key, value := range collection.ForEach {
		if s.Kind == schema.Array {
			w.write(s.Items, value)
			continue
		}
		if collection.IsArray() { // A map whose keys are not strings is an array of pairs in JSON.
			key, value = value.Get("0"), value.Get("1")
		}
		w.write(s.Keys, key)
		w.write(s.Values, value)
	}
	w.writeLong(0)
}
