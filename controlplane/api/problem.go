package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

const problemType = "application/problem+json"

// Problem is the body of every failure.
type Problem struct {
	client.Problem
	// findings are huma's validation errors. They quote the values that were sent, which can be secrets,
	// so the client gets only what explainValidation makes of them.
	findings []error
}

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests:
		return http.Header{"Retry-After": {"1"}}
	default:
		return nil
	}
}

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *Problem {
	return &Problem{Problem: client.Problem{Title: http.StatusText(status), Status: status, Detail: detail}}
}

// huma builds its own errors, and finds their schema, through the global huma.NewError.
func init() { //nolint:gochecknoinits // See above.
	huma.NewError = func(status int, detail string, findings ...error) huma.StatusError {
		switch status {
		case http.StatusRequestEntityTooLarge:
			detail = fmt.Sprintf("The body is over the limit of %d bytes. "+
				"Send less: a wildcard can stand for many tables.", maxBodyBytes)
		case http.StatusUnsupportedMediaType:
			detail = `Send the body as JSON, with "Content-Type: application/json".`
			findings = nil
		}
		p := newProblem(status, detail)
		p.findings = findings
		return p
	}
}

func (s *server) problemOf(ctx context.Context, err error) *Problem {
	failure := s.service.Explainer.Explain(ctx, err)
	p := newProblem(failure.Status, failure.Message)
	p.Checks = failure.Checks
	if failure.Faults != nil {
		p.setFaults(failure.Faults)
	}
	return p
}

// explainValidation is a huma.Transformer that turns huma's validation errors into faults of fields.
func (s *server) explainValidation(ctx huma.Context, _ string, body any) (any, error) {
	p, ok := body.(*Problem)
	if !ok || len(p.findings) == 0 || p.Status >= http.StatusInternalServerError {
		return body, nil
	}
	var schema *huma.Schema
	if request := ctx.Operation().RequestBody; request != nil {
		schema = request.Content["application/json"].Schema
	}
	if faults := document.Explain(s.api.OpenAPI().Components.Schemas, schema, p.findings); len(faults) > 0 {
		p.setFaults(faults)
	}
	return p, nil
}

func (p *Problem) setFaults(faults field.Errors) {
	p.Errors = faults[:min(len(faults), controlplane.MaxFaults)]
	p.Detail = p.Errors.Error()
}

func (s *server) answerRouterError(err error, c echo.Context) {
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		writeProblem(c, newProblem(routing.Code, "The API has no such operation. /openapi.json lists those that it has."))
		return
	}
	writeProblem(c, s.problemOf(c.Request().Context(), err))
}

func writeProblem(c echo.Context, p *Problem) {
	body, err := json.Marshal(p)
	if err != nil || c.Response().Committed {
		return
	}
	maps.Copy(c.Response().Header(), p.GetHeaders())
	_ = c.Blob(p.Status, problemType, body) // It fails only if the client has gone.
}
