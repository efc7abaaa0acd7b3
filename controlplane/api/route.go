package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/headgate-cdc/headgate/client"
)

// route describes one operation that needs an API key.
type route struct {
	id     string
	method string
	path   string
	// status is that of a successful answer.
	status  int
	summary string
}

// handler carries out an operation. huma fills In from the request, and the OpenAPI document describes both types.
type handler[In, Out any] func(context.Context, *In) (Out, error)

type answer[T any] struct{ Body T }

// handle adds an operation whose result is its JSON body.
func handle[In, Out any](s *server, r route, use handler[In, Out]) {
	register(s, r, use, func(out Out) *answer[Out] { return &answer[Out]{Body: out} })
}

func register[In, Out, Answer any](s *server, r route, use handler[In, Out], toAnswer func(Out) *Answer) {
	operation := huma.Operation{
		OperationID:   r.id,
		Method:        r.method,
		Path:          r.path,
		DefaultStatus: r.status,
		Summary:       r.summary,
		MaxBodyBytes:  maxBodyBytes,
		Security:      []map[string][]string{{keyScheme: {}}},
		Middlewares:   huma.Middlewares{s.authenticate, s.refuseEmptyParameters, s.inspectBody},
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*Answer, error) {
		out, err := use(ctx, in)
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return toAnswer(out), nil
	})
}

// bodyWriter writes an answer's body as it comes. It is an alias because huma looks for exactly this type.
type bodyWriter = func(huma.Context)

// handleStream adds a GET operation whose body is streamed, and is not JSON.
func handleStream[In any](s *server, r route, contentType string, use handler[In, bodyWriter]) {
	handle(s, r, func(ctx context.Context, in *In) (bodyWriter, error) {
		write, err := use(ctx, in)
		if err != nil {
			return nil, err
		}
		return func(response huma.Context) {
			response.SetHeader("Content-Type", contentType+"; charset=utf-8")
			write(response)
		}, nil
	})
	success := s.api.OpenAPI().Paths[r.path].Get.Responses["200"]
	success.Content = map[string]*huma.MediaType{contentType: {Schema: &huma.Schema{Type: huma.TypeString}}}
}

// page gives the result of a use case that pages the form of a list.
func page[T any](items []T, next string, err error) (client.Page[T], error) {
	return client.Page[T]{Items: items, Next: next}, err
}

// list is page for a use case that returns all its items at once.
func list[T any](items []T, err error) (client.Page[T], error) { return page(items, "", err) }
