package format

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// structuredForm returns the form of a type that Debezium takes apart, and that is otherwise sent as text.
func structuredForm(d event.Detail) (form, bool) {
	switch d.Subtype {
	case event.Bits:
		return bitsForm(d), true
	case event.Vector:
		s := schema.ArrayOf(schema.Double).Debezium("data.DoubleVector")
		return form{Schema: s, write: vector(64), zero: "[]"}, true
	case event.FloatVector, event.HalfVector:
		s := schema.ArrayOf(schema.Float).Debezium("data.FloatVector")
		return form{Schema: s, write: vector(32), zero: "[]"}, true
	case event.SparseVector:
		s := schema.StructOf(
			schema.Field("dimensions", schema.Int16),
			schema.Field("vector", schema.MapOf(schema.Int16, schema.Double)),
		).Debezium("data.SparseDoubleVector").Documented("Sparse double vector")
		return form{Schema: s, write: appendSparseVector, zero: `{"dimensions":0,"vector":[]}`}, true
	default:
		return geometryForm(d.Subtype)
	}
}

// bitsForm makes a single bit a boolean, and any other bit string bytes.
func bitsForm(d event.Detail) form {
	length := math.MaxInt32
	if d.Sized {
		length = d.Size
	}
	if length == 1 {
		return form{Schema: schema.Boolean, write: appendSingleBit, zero: "false", placeholder: []byte("0")}
	}
	return form{Schema: bitsSchema(length), write: always(appendBits), zero: `""`, placeholder: []byte("00")}
}

func bitsSchema(length int) schema.Schema {
	return schema.Bytes.Debezium("data.Bits").With("length", strconv.Itoa(length))
}

func appendSingleBit(dst, text []byte) ([]byte, bool) {
	return strconv.AppendBool(dst, string(text) == "1"), len(text) == 1
}

// appendBits puts the last digit in the lowest bit of the first byte, and leaves out high bytes that are zero.
func appendBits(dst, text []byte) []byte {
	text = bytes.TrimLeft(text, "0")
	raw := make([]byte, (len(text)+7)/8)
	for i, digit := range text {
		bit := len(text) - 1 - i
		raw[bit/8] |= digit & 1 << (bit % 8)
	}
	return appendBase64(dst, raw)
}

// numbersIn returns the numbers between a text's brackets and separators, as floats of that many bits.
func numbersIn(text []byte, bits int) (numbers []float64, fits bool) {
	for field := range bytes.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("()[]{}<>,:/", r) }) {
		number, err := strconv.ParseFloat(string(field), bits)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, number)
	}
	return numbers, true
}

func vector(bits int) writeScalar {
	return func(dst, text []byte) ([]byte, bool) {
		numbers, fits := numbersIn(text, bits)
		dst = append(dst, '[')
		for _, number := range numbers {
			dst = jsontext.AppendJavaFloat(jsontext.Separate(dst), number, bits)
		}
		return append(dst, ']'), fits
	}
}

func appendSparseVector(dst, text []byte) ([]byte, bool) {
	numbers, fits := numbersIn(text, 64)
	if !fits || len(numbers)%2 == 0 || numbers[len(numbers)-1] > math.MaxInt16 {
		return dst, false
	}
	entries := slices.Collect(slices.Chunk(numbers[:len(numbers)-1], 2))
	sortAsHashMap(entries, 1, func(entry []float64) uint32 { return uint32(entry[0]) })
	dst = fmt.Appendf(dst, `{"dimensions":%.0f,"vector":[`, numbers[len(numbers)-1])
	for _, entry := range entries {
		dst = fmt.Appendf(jsontext.Separate(dst), "[%.0f,", entry[0])
		dst = jsontext.AppendJavaFloat(dst, entry[1], 64)
		dst = append(dst, ']')
	}
	return append(dst, "]}"...), true
}

// sortAsHashMap sorts entries into the iteration order of a Java HashMap that began with that many buckets.
// Debezium writes maps in that order, and our records must have the same bytes.
func sortAsHashMap[T any](entries []T, buckets uint32, hash func(T) uint32) {
	for 4*len(entries) > 3*int(buckets) {
		buckets *= 2
	}
	bucket := func(entry T) uint32 {
		h := hash(entry)
		return (h ^ h>>16) % buckets
	}
	slices.SortStableFunc(entries, func(a, b T) int { return cmp.Compare(bucket(a), bucket(b)) })
}

// pairsForm writes an hstore as a map, or else as a string that holds a JSON object.
func pairsForm(asMap bool) form {
	if asMap {
		write := func(dst, text []byte) []byte { return appendPairs(dst, text, jsontext.AppendJavaString) }
		return form{Schema: schema.MapOf(schema.String, schema.String.OrNull()), write: always(write), zero: "{}"}
	}
	write := func(dst, text []byte) []byte {
		object := appendPairs(nil, text, jsontext.AppendString)
		return jsontext.AppendJavaString(dst, object)
	}
	return form{Schema: schema.String.Debezium("data.Json"), write: always(write), zero: `"{}"`}
}

var (
	pair           = regexp.MustCompile(`(?s)"((?:[^"\\]|\\.)*)"=>(?:"((?:[^"\\]|\\.)*)"|(NULL))`)
	unescapeInPair = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

func appendPairs(dst, text []byte, appendText func(dst, text []byte) []byte) []byte {
	type entry struct {
		key, value string
		null       bool
		hash       uint32
	}
	var entries []entry
	for _, match := range pair.FindAllStringSubmatch(string(text), -1) {
		e := entry{
			key:   unescapeInPair.Replace(match[1]),
			value: unescapeInPair.Replace(match[2]),
			null:  match[3] != "",
		}
		// This is Java's String.hashCode.
		for _, unit := range utf16.Encode([]rune(e.key)) {
			e.hash = 31*e.hash + uint32(unit)
		}
		entries = append(entries, e)
	}
	sortAsHashMap(entries, 16, func(e entry) uint32 { return e.hash })
	dst = append(dst, '{')
	for _, e := range entries {
		dst = appendText(jsontext.Separate(dst), []byte(e.key))
		dst = append(dst, ':')
		if e.null {
			dst = append(dst, "null"...)
		} else {
			dst = appendText(dst, []byte(e.value))
		}
	}
	return append(dst, '}')
}
