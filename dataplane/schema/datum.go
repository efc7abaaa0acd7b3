package schema

import (
	"github.com/tidwall/gjson"
)

// Type is an immutable schema, with a cache of what has been computed from it. The records of one table share a Type,
// so that this work is done once and not for each record. It is not safe for concurrent use.
type Type struct {
	Schema
	wrapper string
	derived map[Derivation]*Type
	// IDs caches the schema's id in a registry, by subject.
	IDs map[string]int32
}

// Derivation names one way to get a type from another. It is the key by which the result is cached.
type Derivation struct {
	// Step is the index of a transform in the spec's list, or fieldStep.
	Step int
	Name string
}

// fieldStep is the Step that takes one field out of a struct.
const fieldStep = -1

// Type returns the schema as a Type with an empty cache.
func (s Schema) Type() *Type { return &Type{Schema: s} }

// Wrapper returns what JsonConverter writes before a payload of the type.
func (t *Type) Wrapper() string {
	if t.wrapper == "" {
		t.wrapper = `{"schema":` + string(t.appendOpenJSON(nil)) + `},"payload":`
	}
	return t.wrapper
}

// Derive returns the type that derive makes of this one. The result is cached under how.
func (t *Type) Derive(how Derivation, derive func(Schema) Schema) *Type {
	const maxCached = 1024 // A Name can come from a row, so the cache needs a bound.
	if t.derived == nil || len(t.derived) > maxCached {
		t.derived = map[Derivation]*Type{}
	}
	if t.derived[how] == nil {
		t.derived[how] = derive(t.Schema).Type()
	}
	return t.derived[how]
}

// Datum is a key or a value: a type, and a payload in JSON. The zero Datum is Kafka's null, as in a tombstone.
// A Datum whose JSON is "null" is a payload like any other.
type Datum struct {
	Type *Type
	JSON string
}

// Get returns a struct's field, which is null if the payload lacks it, and reports whether the type has it.
func (d Datum) Get(field string) (Datum, bool) {
	if d.Type == nil {
		return Datum{}, false
	}
	s, found := d.Type.Find(field)
	if !found {
		return Datum{}, false
	}
	fieldType := d.Type.Derive(Derivation{Step: fieldStep, Name: field}, func(Schema) Schema { return s })
	return Datum{Type: fieldType, JSON: MemberOf(d.JSON, field)}, true
}

// MemberOf returns the JSON of an object's member, which is null if it has none of that name.
func MemberOf(object, name string) string {
	if member := gjson.Get(object, gjson.Escape(name)); member.Exists() {
		return member.Raw
	}
	return "null"
}

// IsNull reports whether it is Kafka's null or JSON's.
func (d Datum) IsNull() bool { return d.JSON == "" || d.JSON == "null" }

// Text returns a string without its quotes, and anything else as JSON. It is empty for a null.
func (d Datum) Text() string {
	switch {
	case d.IsNull():
		return ""
	case d.JSON[0] == '"':
		return gjson.Parse(d.JSON).Str
	default:
		return d.JSON
	}
}
