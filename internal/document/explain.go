package document

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Explain turns huma's validation errors into fields and remedies.
// body is the schema of the location that they call "body", or nil.
func Explain(registry huma.Registry, body *huma.Schema, findings []error) field.Errors {
	e := explainer{registry: registry, body: body}
	e.explain(findings)
	return e.faults
}

// mostFaults is how many faults are explained, since looking for a field's right spelling takes time.
const mostFaults = 50

const emptyField = "it is empty: give it a value, or leave the field out if none is meant"

type explainer struct {
	registry huma.Registry
	body     *huma.Schema
	faults   field.Errors
}

func (e *explainer) explain(findings []error) {
	for _, err := range findings {
		if len(e.faults) >= mostFaults {
			return
		}
		finding, ok := errors.AsType[*huma.ErrorDetail](err)
		if !ok {
			continue
		}
		name := fmt.Sprintf("%.200s", strings.TrimPrefix(strings.TrimPrefix(finding.Location, "body."), "query."))
		var absent string
		if _, err := fmt.Sscanf(finding.Message, validation.MsgExpectedRequiredProperty, &absent); err == nil {
			e.faults.Add(strings.TrimPrefix(name+"."+absent, "body."), "it is missing; add it")
			continue
		}
		switch schema := e.schemaAt(finding.Location); {
		case finding.Message == validation.MsgUnexpectedProperty:
			e.faults.Add(name, "there is no such field; %s", e.suggest(finding.Location))
		case schema != nil && len(schema.OneOf) > 0:
			e.explainAlternative(schema, finding)
		case hasLeastSize(schema) && isEmpty(finding.Value):
			e.faults.Add(name, emptyField)
		default:
			e.faults.Add(name, "%s", finding.Message)
		}
	}
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	default:
		return value == ""
	}
}

// explainAlternative explains a value that matches neither of a schema's two alternatives, a string and another type.
// An object was evidently meant as the second, so it is validated against that alone.
func (e *explainer) explainAlternative(schema *huma.Schema, finding *huma.ErrorDetail) {
	if _, isObject := finding.Value.(map[string]any); isObject && e.resolve(schema).Type == huma.TypeObject {
		var result huma.ValidateResult
		path := huma.NewPathBuffer([]byte(finding.Location), len(finding.Location))
		huma.Validate(e.registry, e.resolve(schema), path, huma.ModeWriteToServer, finding.Value, &result)
		e.explain(result.Errors)
		return
	}
	e.faults.Add(strings.TrimPrefix(finding.Location, "body."), "give %s", schema.OneOf[0].Description)
}

func (e *explainer) suggest(location string) string {
	cut := strings.LastIndexByte(location, '.')
	parent := e.resolve(e.schemaAt(location[:max(cut, 0)]))
	if parent == nil {
		return "remove it"
	}
	known := slices.Sorted(maps.Keys(parent.Properties))
	if near, ok := field.Nearest(location[cut+1:], known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the fields here are " + strings.Join(known, ", ")
}

var locationStep = regexp.MustCompile(`\.[^.\[]+|\[\d+\]`)

// schemaAt returns the schema of a location such as body.tables[0].name, or nil.
func (e *explainer) schemaAt(location string) *huma.Schema {
	path, ok := strings.CutPrefix(location, "body")
	if !ok {
		return nil
	}
	schema := e.body
	for _, step := range locationStep.FindAllString(path, -1) {
		schema = e.resolve(schema)
		switch {
		case schema == nil:
			return nil
		case step[0] == '[':
			schema = schema.Items
		default:
			schema = schema.Properties[step[1:]]
		}
	}
	return schema
}

// resolve follows a reference, and of two alternatives takes the second: the one that is not a string.
func (e *explainer) resolve(schema *huma.Schema) *huma.Schema {
	if schema != nil && len(schema.OneOf) > 0 {
		schema = schema.OneOf[1]
	}
	if schema != nil && schema.Ref != "" {
		return e.registry.SchemaFromRef(schema.Ref)
	}
	return schema
}
