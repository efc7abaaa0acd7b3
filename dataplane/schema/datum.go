package schema

import (
	"github.com/tidwall/gjson"
)

// Type is a schema that never changes, with all that has been worked out from it. It is not safe for concurrent use.
type Type struct {
	Schema
	wrapper string
	derived map[Derivation]*Type
	// IDs has its id in a registry, by subject.
	IDs map[string]int32
}

// Derivation names one way to get a type from another.
type Derivation struct {
	// Step is the place of a transform in its list, or -1.
	Step int
	Name string
}

// Type returns a type of the schema.
func (s Schema) Type() *Type { return &Type{Schema: s} }

// Wrapper returns what JsonConverter writes before a payload of the type.
func (t *Type) Wrapper() string {
	if t.wrapper == "" {
		t.wrapper = `{"schema":` + string(t.appendJSON(nil)) + `},"payload":`
	}
	return t.wrapper
}

// Derive returns the type that derive makes of this one, and calls it only once.
func (t *Type) Derive(how Derivation, derive func(Schema) Schema) *Type {
	const most = 1024 // a Name can come from a row
	if t.derived == nil || len(t.derived) > most {
		t.derived = map[Derivation]*Type{}
	}
	if t.derived[how] == nil {
		t.derived[how] = derive(t.Schema).Type()
	}
	return t.derived[how]
}

// Datum is a key or a value: a type, and a payload in JSON. The zero Datum is Kafka's null, and that of a JSON null is not.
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
	return Datum{d.Type.Derive(Derivation{-1, field}, func(Schema) Schema { return s }), MemberOf(d.JSON, field)}, true
}

// MemberOf returns the JSON of an object's member, which is null if it has none of that name.
func MemberOf(object, name string) string {
	if member := gjson.Get(object, gjson.Escape(name)); member.Exists() {
		return member.Raw
	}
	return "null"
}

// IsNull reports whether it is either kind of null.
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
