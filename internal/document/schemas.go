// Package document reads and writes spec files. It checks them, and API requests, against the schemas of their types,
// and explains what is wrong.
package document

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// huma learns through a global that a field's case matters.
func init() { huma.ValidateStrictCasing = true } //nolint:gochecknoinits // See above.

// DescribeTypes gives schemas to the types whose JSON is not their Go shape, without their packages knowing huma.
func DescribeTypes(registry huma.Registry) {
	registry.RegisterTypeAlias(reflect.TypeFor[tenants.Size](), reflect.TypeFor[size]())
	registry.RegisterTypeAlias(reflect.TypeFor[tenants.Duration](), reflect.TypeFor[duration]())
	registry.RegisterTypeAlias(reflect.TypeFor[tenants.LimitsChange](), reflect.TypeFor[tenants.Overrides]())
	registry.RegisterTypeAlias(reflect.TypeFor[connectors.TableEntry](), reflect.TypeFor[tableEntry]())
}

func newRegistry() huma.Registry {
	registry := huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer)
	DescribeTypes(registry)
	return registry
}

// describeKinds adds the schema of each kind of document, and returns references to them.
func describeKinds(registry huma.Registry) (kinds []*huma.Schema) {
	types := []reflect.Type{reflect.TypeFor[Connector](), reflect.TypeFor[Tenant](), reflect.TypeFor[Plan]()}
	for _, kind := range types {
		kinds = append(kinds, registry.Schema(kind, true, ""))
	}
	return kinds
}

// SpecSchema returns the JSON Schema of a document, for editors.
var SpecSchema = sync.OnceValue(func() []byte {
	registry := newRegistry()
	kinds := describeKinds(registry)
	for _, schema := range registry.Map() {
		AllowNulls(schema)
	}
	text, _ := json.MarshalIndent(struct {
		Dialect string                  `json:"$schema"`
		Title   string                  `json:"title"`
		AnyOf   []*huma.Schema          `json:"anyOf"`
		Defs    map[string]*huma.Schema `json:"$defs"`
	}{
		Dialect: "https://json-schema.org/draft/2020-12/schema",
		Title:   "A Headgate connector, tenant or plan",
		AnyOf:   kinds,
		Defs:    registry.Map(),
	}, "", "  ")
	return text
})

// AllowNulls makes an object's schema say what validation does: a field that may be left out may also be null, unless
// it has a least size.
func AllowNulls(object *huma.Schema) {
	for name, property := range object.Properties {
		if !slices.Contains(object.Required, name) && !hasLeastSize(property) {
			object.Properties[name] = &huma.Schema{
				Description: property.Description,
				AnyOf:       []*huma.Schema{property, {Type: "null"}},
			}
		}
	}
}

type (
	size       struct{}
	duration   struct{}
	tableEntry struct{}

	longTableEntry connectors.TableEntry
)

// stringOr returns the schema of a value that is either a string or of another type.
func stringOr(description string, text, other *huma.Schema) *huma.Schema {
	text.Type = huma.TypeString
	// The description is kept here too, because a field's own description replaces the outer one.
	text.Description = description
	schema := &huma.Schema{Description: description, OneOf: []*huma.Schema{text, other}}
	schema.PrecomputeMessages()
	return schema
}

func (size) Schema(huma.Registry) *huma.Schema {
	return stringOr(`a number of bytes, or a size like "10GiB" or "1.5GB", without a comma`,
		&huma.Schema{Pattern: tenants.SizePattern}, &huma.Schema{Type: huma.TypeInteger})
}

func (duration) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:               huma.TypeString,
		Examples:           []any{"7d"},
		Pattern:            `^(([0-9]{1,3}w([0-9]{1,4}d)?|[0-9]{1,4}d)([0-9]{1,5}[hms]){0,3}|([0-9]{1,6}[hms]){1,3})$`,
		PatternDescription: `a duration like "90s", "30m" (minutes), "12h", "7d" or "2w"`,
	}
}

func (tableEntry) Schema(registry huma.Registry) *huma.Schema {
	return stringOr(`a table's name like "public.orders", or an object with its name and options`,
		&huma.Schema{}, registry.Schema(reflect.TypeFor[longTableEntry](), true, ""))
}
