package document

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

var errTooDeep = fmt.Errorf("it is nested more than %d deep", mostDepth)

const repeatedKey = "it is given twice, and one would be lost: keep one"

// Inspect finds in a JSON text what huma's validation lets pass: deep nesting, a key that is given
// twice, and null for a field that must not be empty. It leaves a text that is not JSON to its decoder.
func Inspect(registry huma.Registry, schema *huma.Schema, text []byte) field.Errors {
	if !json.Valid(text) {
		return nil
	}
	e := explainer{registry: registry}
	e.inspect(schema, gjson.ParseBytes(text), "", 0)
	return e.faults
}

// inspect looks at one value, whose schema is nil where none describes it.
func (e *explainer) inspect(schema *huma.Schema, value gjson.Result, name string, depth int) {
	if depth > mostDepth {
		e.faults.Check(name, errTooDeep)
		return
	}
	if value.Type == gjson.Null && hasLeastSize(schema) {
		e.faults.Add(name, emptyField)
	}
	if value.Type != gjson.JSON {
		return
	}
	schema = e.resolve(schema)
	if schema == nil {
		schema = &huma.Schema{}
	}
	seen := map[string]bool{}
	for key, part := range value.ForEach {
		switch {
		case len(e.faults) >= mostFaults:
			return
		case value.IsArray():
			e.inspect(schema.Items, part, fmt.Sprintf("%s[%d]", name, key.Int()), depth+1)
		case seen[key.Str]:
			e.faults.Add(memberName(name, key.Str), repeatedKey)
		default:
			seen[key.Str] = true
			e.inspect(schema.Properties[key.Str], part, memberName(name, key.Str), depth+1)
		}
	}
}

// hasLeastSize reports whether a field's tags give it a least length, even one of 0. Such a field may be
// left out, but may not be null, which is what a template leaves when it fails to fill in a value.
func hasLeastSize(schema *huma.Schema) bool {
	if schema == nil {
		return false
	}
	return schema.MinItems != nil || schema.MinLength != nil || schema.MinProperties != nil
}

// documentSchemas holds the schemas of all kinds of document. It is only read once it is made.
var documentSchemas = sync.OnceValue(func() huma.Registry {
	registry := newRegistry()
	describeKinds(registry)
	return registry
})

// check validates a JSON text against the schema of T. Its error is field.Errors.
func check[T Connector | Tenant | Plan](text []byte) error {
	var tree any
	if err := json.Unmarshal(text, &tree); err != nil {
		return err
	}
	registry := documentSchemas()
	schema := registry.Schema(reflect.TypeFor[T](), false, "")
	var result huma.ValidateResult
	path := huma.NewPathBuffer([]byte("body"), len("body"))
	huma.Validate(registry, schema, path, huma.ModeWriteToServer, tree, &result)
	faults := Inspect(registry, schema, text)
	if len(faults) == 0 {
		faults = Explain(registry, schema, result.Errors)
	}
	return faults.Err()
}
