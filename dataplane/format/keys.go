package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// KeySchema is the schema of a table's keys. It is zero if their bytes do not depend on one.
type KeySchema struct {
	// Text is a schema.Schema in JSON.
	Text string `json:"text"`
	// Types sums up the parts of the schema that decide the payload's bytes: the fields' names, types and scales.
	Types string `json:"types"`
	// Narrower is the schema from before an integer in the key was widened. Keys that fit it are still written with it,
	// so that they keep their bytes and their partitions.
	Narrower *KeySchema `json:"narrower,omitempty"`
}

func (e *Encoder) newKeySchema() KeySchema {
	var fields []schema.Member
	var types []string
	for _, i := range e.table.Key {
		c := e.envelope.rows.columns[i]
		fields = append(fields, c.Member)
		types = append(types, c.label+c.Kind+c.Name)
		if c.Kind == schema.Bytes.Kind {
			types = append(types, fmt.Sprint(c.Parameters[:min(len(c.Parameters), 1)])) // a decimal's scale
		}
	}
	name := schema.Adjustment(e.options.Format.SchemaNames).Name(e.topic.label() + ".Key")
	text := toJSON(schema.StructOf(fields...).Named(name, 0))
	return KeySchema{Text: string(text), Types: strings.Join(types, " ")}
}

func (s KeySchema) parse() *schema.Type {
	t := &schema.Type{}
	_ = json.Unmarshal([]byte(s.Text), &t.Schema) // toJSON wrote the text, so it is valid.
	return t
}

var integerBits = map[string]int{
	schema.Int8.Kind: 8, schema.Int16.Kind: 16, schema.Int32.Kind: 32, schema.Int64.Kind: 64,
}

// widens reports whether the schema differs from an old one only in integers that have become wider.
func (s KeySchema) widens(old KeySchema) bool {
	widest := strings.NewReplacer(":int8", ":int64", ":int16", ":int64", ":int32", ":int64")
	if widest.Replace(s.Types) != widest.Replace(old.Types) {
		return false
	}
	notNarrower := func(now, was schema.Member) bool { return integerBits[now.Kind] >= integerBits[was.Kind] }
	return slices.EqualFunc(s.parse().Fields, old.parse().Fields, notNarrower)
}

// typeOfKey returns the narrowest of the types that the keys have had which can hold a key, given as JSON.
func (e *Encoder) typeOfKey(key string) *schema.Type {
	for _, narrower := range slices.Backward(e.narrowerKeyTypes) {
		if holdsIntegers(narrower, key) {
			return narrower
		}
	}
	return e.keyType
}

// holdsIntegers reports whether each of a key's integers is within the range of its field in a type.
func holdsIntegers(keyType *schema.Type, key string) bool {
	for _, field := range keyType.Fields {
		bits, isInteger := integerBits[field.Kind]
		if !isInteger {
			continue
		}
		if _, err := strconv.ParseInt(schema.MemberOf(key, field.Field), 10, bits); err != nil {
			return false
		}
	}
	return true
}

func (e *Encoder) setKeySchema(s KeySchema) {
	e.keyType = s.parse()
	e.narrowerKeyTypes = nil
	for narrower := s.Narrower; narrower != nil; narrower = narrower.Narrower {
		e.narrowerKeyTypes = append(e.narrowerKeyTypes, narrower.parse())
	}
	if key, _ := e.options.Format.Encodings(); key == connectors.Avro || e.options.embedsSchema(true) {
		e.keySchema = s
	}
	if e.scratch == nil {
		e.keyWrapper = wrapper(e.keyType.Wrapper())
	}
}

// KeepKeySchema makes the encoder go on with the old schema of the keys, unless their types have changed. Otherwise a
// new default or enum label would change every key's bytes, and move its row to another partition.
// It returns the schema in use, and whether the keys that are already in the topic keep their bytes.
func (e *Encoder) KeepKeySchema(old KeySchema) (used KeySchema, kept bool) {
	wider := e.keySchema
	switch {
	case old.Text == "":
		// There is no old schema to keep.
	case old.Types == wider.Types:
		e.setKeySchema(old)
	case wider.widens(old):
		wider.Narrower = &old
		e.setKeySchema(wider)
	default:
		return e.keySchema, false
	}
	return e.keySchema, true
}

// SameKey reports whether two rows have one key.
func (e *Encoder) SameKey(a, b event.Row) bool {
	return bytes.Equal(e.appendBareKey(nil, a), e.appendBareKey(nil, b))
}

func (e *Encoder) appendWrappedKey(dst []byte, row event.Row) []byte {
	if e.narrowerKeyTypes != nil && e.keyWrapper != "" {
		key := e.appendBareKey(nil, row)
		return wrapper(e.typeOfKey(string(key)).Wrapper()).append(dst, key)
	}
	dst = append(dst, e.keyWrapper...)
	dst = e.appendBareKey(dst, row)
	return e.keyWrapper.close(dst)
}

func (e *Encoder) appendBareKey(dst []byte, row event.Row) []byte {
	dst = append(dst, '{')
	for _, i := range e.table.Key {
		dst = e.envelope.rows.appendMember(dst, &e.envelope.rows.columns[i], &row[i])
	}
	return append(dst, '}')
}

func (w *writer) key(row event.Row) Span {
	if len(w.encoder.table.Key) == 0 {
		return Span{}
	}
	start := len(w.batch.data)
	w.batch.data = w.encoder.appendWrappedKey(w.batch.data, row)
	return w.batch.since(start)
}

// keyHeader gives a row's key as Kafka Connect's headers have it: without a schema, and with a decimal as a number.
func (w *writer) keyHeader(name string, row event.Row) Header {
	b := w.batch
	start := len(b.data)
	b.data = append(b.data, '{')
	for _, i := range w.encoder.table.Key {
		c := &w.encoder.envelope.rows.columns[i]
		if c.Kind == schema.Bytes.Kind && w.encoder.table.Columns[i].Kind == event.Decimal {
			b.data = c.appendLabel(b.data)
			b.data = append(b.data, row[i].Text...)
		} else {
			b.data = w.encoder.envelope.rows.appendMember(b.data, c, &row[i])
		}
	}
	b.data = append(b.data, '}')
	return Header{name, b.since(start)}
}
