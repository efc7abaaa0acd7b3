package api

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/headgate-cdc/headgate/internal/document"
)

// inspectBody refuses faults in a JSON body that huma would let pass.
// A body that is too long, or is not JSON at all, is left for huma to refuse.
func (s *server) inspectBody(ctx huma.Context, next func(huma.Context)) {
	body := ctx.Operation().RequestBody
	if body == nil {
		next(ctx)
		return
	}
	c := humaecho.UnwrapV4(ctx)
	request := c.Request()
	_ = ctx.SetReadDeadline(time.Now().Add(ctx.Operation().BodyReadTimeout))
	text, err := io.ReadAll(io.LimitReader(request.Body, maxBodyBytes))
	if err != nil {
		writeProblem(c, newProblem(http.StatusRequestTimeout, "The body has not arrived whole. Send the request again."))
		return
	}
	schema := body.Content["application/json"].Schema
	faults := document.Inspect(s.api.OpenAPI().Components.Schemas, schema, withoutBOM(text))
	if len(faults) > 0 {
		s.refuse(ctx, faults)
		return
	}
	request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), request.Body))
	next(ctx)
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
