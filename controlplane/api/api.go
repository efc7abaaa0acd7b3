// Package api is the HTTP API. It translates requests into the control plane's use cases, and
// describes itself at /openapi.json.
package api

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/health"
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
	router.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{DisablePrintStack: true}), prepare)

	config := huma.DefaultConfig("Headgate", build.Version)
	config.Info.Description = "Multi-tenant change data capture, from PostgreSQL to Kafka."
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil // the docs page would load from a CDN
	config.RejectUnknownQueryParameters = true
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{keyScheme: {Type: "http", Scheme: "bearer"}}
	config.Transformers = []huma.Transformer{s.explainValidation}
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: func(data []byte, v any) error {
		return json.Unmarshal(withoutBOM(data), v)
	}}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	document.DescribeTypes(config.Components.Schemas)
	s.api = humaecho.NewV4(router, config)

	s.addHealth()
	s.addTenants()
	s.addPlans()
	s.addKeys()
	s.addCredentials()
	s.addConnectors()
	s.addOrders()
	s.addSources()
	s.addFigures()
	s.addUsage()
	s.addActivity()
	s.addDescriptions(router)
	return router
}

// prepare takes a body for JSON even under the type that `curl -d` gives it, and keeps answers, which can hold keys, out of caches.
func prepare(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if header := c.Request().Header; header.Get(echo.HeaderContentType) == echo.MIMEApplicationForm {
			header.Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
		}
		c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
		c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		return next(c)
	}
}

type callerKey struct{}

// authenticate runs before the body is read. It refuses what no use case would allow, so that no route can forget to.
func (s *server) authenticate(ctx huma.Context, next func(huma.Context)) {
	scheme, key, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		key = ""
	}
	from, _, _ := net.SplitHostPort(ctx.RemoteAddr())
	caller, err := s.service.Authenticate(ctx.Context(), strings.TrimSpace(key), from)
	act := controlplane.Protect
	if ctx.Method() == http.MethodGet {
		act = controlplane.Read
	}
	if err == nil {
		err = caller.May(act, ctx.Param("tenant"))
	}
	if err != nil {
		writeProblem(humaecho.UnwrapV4(ctx), s.problemOf(ctx.Context(), err))
		return
	}
	next(huma.WithValue(ctx, callerKey{}, caller))
}

// refuseEmptyParameters catches a shell's unset variable, which huma would take for the default.
func (s *server) refuseEmptyParameters(ctx huma.Context, next func(huma.Context)) {
	query := humaecho.UnwrapV4(ctx).QueryParams()
	header := humaecho.UnwrapV4(ctx).Request().Header
	for _, p := range ctx.Operation().Parameters {
		emptyQuery := p.In == "query" && slices.Contains(query[p.Name], "") && (p.Schema.Type == huma.TypeInteger || len(p.Schema.Enum) > 0)
		emptyHeader := p.In == "header" && slices.Contains(header.Values(p.Name), "")
		if emptyQuery || emptyHeader {
			writeProblem(humaecho.UnwrapV4(ctx), s.problemOf(ctx.Context(), field.Invalid(p.Name, "give it a value, or leave it out")))
			return
		}
	}
	next(ctx)
}

// route is one operation that needs a key.
type route struct {
	id, method, path string
	status           int
	summary          string
}

type answer[T any] struct{ Body T }

func handle[In, Out any](s *server, r route, use func(context.Context, controlplane.Caller, *In) (Out, error)) {
	register(s, r, use, func(out Out) *answer[Out] { return &answer[Out]{out} })
}

func register[In, Out, Answer any](s *server, r route, use func(context.Context, controlplane.Caller, *In) (Out, error), answerWith func(Out) *Answer) {
	huma.Register(s.api, huma.Operation{
		OperationID: r.id, Method: r.method, Path: r.path, DefaultStatus: r.status, Summary: r.summary,
		MaxBodyBytes: maxBodyBytes, Security: []map[string][]string{{keyScheme: {}}}, Middlewares: huma.Middlewares{s.authenticate, s.refuseEmptyParameters, s.inspectBody},
	}, func(ctx context.Context, in *In) (*Answer, error) {
		caller, _ := ctx.Value(callerKey{}).(controlplane.Caller)
		out, err := use(ctx, caller, in)
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return answerWith(out), nil
	})
}

// handleStream is handle for an answer that is written as it comes, and is no JSON.
func handleStream[In any](s *server, r route, contentType string, use func(context.Context, controlplane.Caller, *In) (func(huma.Context), error)) {
	handle(s, r, func(ctx context.Context, caller controlplane.Caller, in *In) (func(huma.Context), error) {
		write, err := use(ctx, caller, in)
		return func(ctx huma.Context) {
			ctx.SetHeader("Content-Type", contentType+"; charset=utf-8")
			write(ctx)
		}, err
	})
	s.api.OpenAPI().Paths[r.path].Get.Responses["200"].Content = map[string]*huma.MediaType{contentType: {Schema: &huma.Schema{Type: huma.TypeString}}}
}

// page and list give a use case's result the form of a list.
func page[T any](items []T, next string, err error) (client.Page[T], error) {
	return client.Page[T]{Items: items, Next: next}, err
}

func list[T any](items []T, err error) (client.Page[T], error) { return page(items, "", err) }

// Health is the answer of a server that is well.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

type readinessRequest struct {
	Only health.Dependency `query:"only" enum:"database,temporal,kafka" doc:"Requests are answered as long as the database is there."`
}

func (s *server) addHealth() {
	ok := &answer[Health]{Health{"ok"}}
	huma.Register(s.api, huma.Operation{OperationID: "healthz", Method: http.MethodGet, Path: "/healthz", Summary: "Whether the server runs"},
		func(context.Context, *struct{}) (*answer[Health], error) { return ok, nil })
	huma.Register(s.api, huma.Operation{OperationID: "readyz", Method: http.MethodGet, Path: "/readyz", Summary: "Whether the control database, Temporal and Kafka answer"},
		func(ctx context.Context, in *readinessRequest) (*answer[Health], error) {
			if err := s.service.Ready(ctx, in.Only); err != nil {
				return nil, s.problemOf(ctx, err)
			}
			return ok, nil
		})
}
