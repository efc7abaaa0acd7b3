package api

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// setHeaders has a body read as JSON even under the content type that `curl -d` gives it.
// It also keeps answers, which can hold keys, out of caches.
func setHeaders(next echo.HandlerFunc) echo.HandlerFunc {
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

// callerOf returns the caller that authenticate has found, or else the zero Caller, who may do nothing.
func callerOf(ctx context.Context) controlplane.Caller {
	caller, _ := ctx.Value(callerKey{}).(controlplane.Caller)
	return caller
}

// authenticate finds the caller before the body is read.
func (s *server) authenticate(ctx huma.Context, next func(huma.Context)) {
	caller, err := s.findCaller(ctx)
	if err != nil {
		s.refuse(ctx, err)
		return
	}
	next(huma.WithValue(ctx, callerKey{}, caller))
}

// findCaller also requires the least right that the request's method could need. The use case checks the exact one,
// but this way no route can reach another tenant, or let a read-only key write, by forgetting to.
func (s *server) findCaller(ctx huma.Context) (controlplane.Caller, error) {
	scheme, key, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		key = ""
	}
	clientAddress, _, _ := net.SplitHostPort(ctx.RemoteAddr())
	caller, err := s.service.Auth.Authenticate(ctx.Context(), strings.TrimSpace(key), clientAddress)
	if err != nil {
		return caller, err
	}
	least := controlplane.Protect
	if ctx.Method() == http.MethodGet {
		least = controlplane.Read
	}
	return caller, caller.May(least, ctx.Param("tenant"))
}

// refuseEmptyParameters catches a shell's unset variable, which huma would take for the parameter's default.
func (s *server) refuseEmptyParameters(ctx huma.Context, next func(huma.Context)) {
	for _, parameter := range ctx.Operation().Parameters {
		if lacksValue(humaecho.UnwrapV4(ctx), parameter) {
			s.refuse(ctx, field.Invalid(parameter.Name, "give it a value, or leave it out"))
			return
		}
	}
	next(ctx)
}

// lacksValue reports whether a parameter is given, but empty. A query parameter that takes free text may be.
func lacksValue(c echo.Context, parameter *huma.Param) bool {
	switch parameter.In {
	case "query":
		freeText := parameter.Schema.Type != huma.TypeInteger && len(parameter.Schema.Enum) == 0
		return !freeText && slices.Contains(c.QueryParams()[parameter.Name], "")
	case "header":
		return slices.Contains(c.Request().Header.Values(parameter.Name), "")
	default:
		return false
	}
}

// refuse answers with an error from a middleware.
func (s *server) refuse(ctx huma.Context, err error) {
	writeProblem(humaecho.UnwrapV4(ctx), s.problemOf(ctx.Context(), err))
}
