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

// addDescriptions serves the OpenAPI document of the operations so far, and the schema of spec files.
func (s *server) addDescriptions(router *echo.Echo) {
	openAPI, err := describe(s.api.OpenAPI())
	router.GET("/openapi.json", func(c echo.Context) error {
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, openAPI)
	})
	router.GET("/connector.schema.json", func(c echo.Context) error { return c.JSONBlob(http.StatusOK, document.SpecSchema()) })
}

// describe says that a request's optional fields may be null. It leaves the schemas as they were, since they also validate.
func describe(api *huma.OpenAPI) ([]byte, error) {
	strict := map[*huma.Schema]map[string]*huma.Schema{}
	var loosen func(*huma.Schema)
	loosen = func(schema *huma.Schema) {
		if schema != nil && schema.Ref != "" {
			schema = api.Components.Schemas.SchemaFromRef(schema.Ref)
		}
		if schema == nil || strict[schema] != nil {
			return
		}
		strict[schema] = maps.Clone(schema.Properties)
		for _, part := range slices.AppendSeq(append([]*huma.Schema{schema.Items}, schema.OneOf...), maps.Values(schema.Properties)) {
			loosen(part)
		}
		document.AllowNulls(schema)
	}
	for _, path := range api.Paths {
		for _, operation := range []*huma.Operation{path.Post, path.Put, path.Patch} {
			if operation != nil && operation.RequestBody != nil {
				loosen(operation.RequestBody.Content["application/json"].Schema)
			}
		}
	}
	text, err := json.Marshal(api)
	for schema, properties := range strict {
		schema.Properties = properties
	}
	return text, err
}
