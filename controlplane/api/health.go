package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/headgate-cdc/headgate/internal/lib/health"
)

// Health is the answer of a server that is well.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

type readinessRequest struct {
	Only health.Dependency `query:"only" enum:"database,temporal,kafka" doc:"Requests are answered as long as the database is there."`
}

// addHealth adds the probes, which need no key.
func (s *server) addHealth() {
	ok := &answer[Health]{Body: Health{Status: "ok"}}

	huma.Register(s.api, huma.Operation{
		OperationID: "healthz",
		Method:      http.MethodGet,
		Path:        "/healthz",
		Summary:     "Whether the server runs",
	}, func(context.Context, *struct{}) (*answer[Health], error) {
		return ok, nil
	})

	huma.Register(s.api, huma.Operation{
		OperationID: "readyz",
		Method:      http.MethodGet,
		Path:        "/readyz",
		Summary:     "Whether the control database, Temporal and Kafka answer",
	}, func(ctx context.Context, in *readinessRequest) (*answer[Health], error) {
		if err := s.service.Health.Ready(ctx, in.Only); err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return ok, nil
	})
}
