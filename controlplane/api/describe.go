package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/headgate-cdc/headgate/internal/document"
)

// addDescriptions serves the OpenAPI document of the operations that have been added, and the schema of spec files.
func (s *server) addDescriptions(router *echo.Echo) {
	openAPI, err := describe(s.api.OpenAPI())
	router.GET("/openapi.json", func(c echo.Context) error {
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, openAPI)
	})
	router.GET("/connector.schema.json", func(c echo.Context) error {
		return c.JSONBlob(http.StatusOK, document.SpecSchema())
	})
}

// describe returns the OpenAPI document, which says that a request's optional fields may be null.
// huma validates requests by the same schemas, so they are loosened only while the document is written.
func describe(api *huma.OpenAPI) ([]byte, error) {
	loosened := loosenedSchemas{registry: api.Components.Schemas, original: map[*huma.Schema]map[string]*huma.Schema{}}
	defer loosened.restore()
	for _, path := range api.Paths {
		for _, operation := range []*huma.Operation{path.Post, path.Put, path.Patch} {
			if operation != nil && operation.RequestBody != nil {
				loosened.allowNulls(operation.RequestBody.Content["application/json"].Schema)
			}
		}
	}
	return json.Marshal(api)
}

// loosenedSchemas changes schemas in place, and can undo that.
type loosenedSchemas struct {
	registry huma.Registry
	// original has the properties that each changed schema had.
	original map[*huma.Schema]map[string]*huma.Schema
}

// allowNulls lets the optional fields of a schema, and of all schemas within it, be null.
func (l loosenedSchemas) allowNulls(schema *huma.Schema) {
	if schema != nil && schema.Ref != "" {
		schema = l.registry.SchemaFromRef(schema.Ref)
	}
	if schema == nil || l.original[schema] != nil {
		return
	}
	l.original[schema] = maps.Clone(schema.Properties)
	properties := slices.Collect(maps.Values(schema.Properties))
	for _, part := range slices.Concat([]*huma.Schema{schema.Items}, schema.OneOf, properties) {
		l.allowNulls(part)
	}
	document.AllowNulls(schema)
}

func (l loosenedSchemas) restore() {
	for schema, properties := range l.original {
		schema.Properties = properties
	}
}
