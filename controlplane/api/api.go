// Package api is the HTTP API. It translates requests into the control plane's use cases, and
// describes itself at /openapi.json.
package api

import (
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/build"
)

const (
	maxBodyBytes = 1 << 20
	keyScheme    = "apiKey"
)

type server struct {
	service *controlplane.Service
	api     huma.API
}

// Handler returns the whole API.
func Handler(service *controlplane.Service) http.Handler {
	s := &server{service: service}
	router := echo.New()
	router.HTTPErrorHandler = s.answerRouterError
	router.Pre(middleware.RemoveTrailingSlash())
	router.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{DisablePrintStack: true}), setHeaders)
	s.api = humaecho.NewV4(router, s.humaConfig())

	s.addHealth()
	s.addTenants()
	s.addPlans()
	s.addKeys()
	s.addCredentials()
	s.addConnectors()
	s.addCommands()
	s.addSources()
	s.addMonitoring()
	s.addUsage()
	s.addActivity()
	s.addWebhooks()
	s.addDescriptions(router)
	return router
}

func (s *server) humaConfig() huma.Config {
	config := huma.DefaultConfig("Headgate", build.Version)
	config.Info.Description = "Multi-tenant change data capture, from PostgreSQL, MySQL and MariaDB to Kafka."
	config.RejectUnknownQueryParameters = true
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{keyScheme: {Type: "http", Scheme: "bearer"}}
	config.Transformers = []huma.Transformer{s.explainValidation}

	// addDescriptions serves the documents. huma's own documentation page is off, since it would load from a CDN.
	config.OpenAPIPath = ""
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil

	format := huma.Format{
		Marshal:   huma.DefaultJSONFormat.Marshal,
		Unmarshal: func(data []byte, v any) error { return json.Unmarshal(withoutBOM(data), v) },
	}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	document.DescribeTypes(config.Components.Schemas)
	return config
}
