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
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// KeySchema is the schema of a table's keys. It is zero if their bytes do not depend on one.
type KeySchema struct {
	// Text is a schema.Schema in JSON.
	Text string `json:"text"`
	// Types stands for as much of it as decides the payload.
	Types string `json:"types"`
	// Narrower is the schema from before an integer in the key was widened. The keys that fit it keep it, and so keep their bytes and partitions.
	Narrower *KeySchema `json:"narrower,omitempty"`
}

func (e *Encoder) newKeySchema() KeySchema {
	var fields []schema.Member
	var types []string
	for _, i := range e.table.Key {
		c := e.envelope.columns[i]
		fields, types = append(fields, c.Member), append(types, c.label+c.Kind+c.Name)
		if c.Kind == schema.Bytes.Kind {
			types = append(types, fmt.Sprint(c.Parameters[:min(len(c.Parameters), 1)])) // a decimal's scale
		}
	}
	name := schema.Adjustment(e.options.Format.SchemaNames).Name(e.topic.label() + ".Key")
	return KeySchema{Text: string(toJSON(schema.StructOf(fields...).Named(name, 0))), Types: strings.Join(types, " ")}
}

func (s KeySchema) parse() *schema.Type {
	t := &schema.Type{}
	_ = json.Unmarshal([]byte(s.Text), &t.Schema) // which toJSON has written
	return t
}

var integerBits = map[string]int{schema.Int16.Kind: 16, schema.Int32.Kind: 32, schema.Int64.Kind: 64}

// widens reports whether the schema differs from an old one only in integers that have become wider.
func (s KeySchema) widens(old KeySchema) bool {
	sameButForIntegers := strings.NewReplacer(":int16", ":int64", ":int32", ":int64").Replace
	return sameButForIntegers(s.Types) == sameButForIntegers(old.Types) &&
		slices.EqualFunc(s.parse().Fields, old.parse().Fields, func(now, was schema.Member) bool { return integerBits[now.Kind] >= integerBits[was.Kind] })
}

// typeOfKey returns the narrowest type that has ever held a key.
func (e *Encoder) typeOfKey(key string) *schema.Type {
	for _, narrower := range slices.Backward(e.narrowerKeyTypes) {
		if !slices.ContainsFunc(narrower.Fields, func(field schema.Member) bool {
			bits, isInteger := integerBits[field.Kind]
			_, err := strconv.ParseInt(schema.MemberOf(key, field.Field), 10, bits)
			return isInteger && err != nil
		}) {
			return narrower
		}
	}
	return e.keyType
}

func (e *Encoder) setKeySchema(s KeySchema) {
	e.keyType = s.parse()
	e.narrowerKeyTypes = nil
	for narrower := s.Narrower; narrower != nil; narrower = narrower.Narrower {
		e.narrowerKeyTypes = append(e.narrowerKeyTypes, narrower.parse())
	}
	if key, _ := e.options.Format.Encodings(); key == connectors.Avro || e.options.wraps(true) {
		e.keySchema = s
	}
	if e.drafted == nil {
		e.keyWrapper = wrapper(e.keyType.Wrapper())
	}
}

// KeepKeySchema has the keys go on with the schema that they have had, unless their types have changed. It returns the one in use,
// and whether the keys that the topic has keep their bytes.
// A new default or enum label would otherwise change every key's bytes, and move its row to another partition.
func (e *Encoder) KeepKeySchema(old KeySchema) (used KeySchema, kept bool) {
	switch wider := e.keySchema; {
	case old.Text == "":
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
	return e.keyWrapper.close(e.appendBareKey(append(dst, e.keyWrapper...), row))
}

func (e *Encoder) appendBareKey(dst []byte, row event.Row) []byte {
	dst = append(dst, '{')
	for _, i := range e.table.Key {
		dst = e.envelope.appendMember(dst, &e.envelope.columns[i], &row[i])
	}
	return append(dst, '}')
}

func (w *writer) key(row event.Row) Span {
	if len(w.table.Key) == 0 {
		return Span{}
	}
	start := len(w.batch.data)
	w.batch.data = w.appendWrappedKey(w.batch.data, row)
	return w.batch.since(start)
}

// keyHeader gives a row's key as Kafka Connect's headers have it: without a schema, and with a decimal as a number.
func (w *writer) keyHeader(name string, row event.Row) Header {
	b := w.batch
	start := len(b.data)
	b.data = append(b.data, '{')
	for _, i := range w.table.Key {
		if c := &w.envelope.columns[i]; c.Kind == schema.Bytes.Kind && w.table.Columns[i].Kind == event.Decimal {
			b.data = append(append(jsontext.Separate(b.data), c.label...), row[i].Text...)
		} else {
			b.data = w.envelope.appendMember(b.data, c, &row[i])
		}
	}
	b.data = append(b.data, '}')
	return Header{name, b.since(start)}
}
