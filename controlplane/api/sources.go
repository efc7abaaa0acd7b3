package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/sse"
)

type eventsRequest struct {
	InConnector
	Tables []string `query:"table,explode" maxItems:"100" doc:"In SQL spelling. By default all."`
	Last   int      `query:"last" minimum:"0" maximum:"100" doc:"How many of the records that are there already come first."`
}

func (s *server) addSources() {
	handle(s, route{
		id:      "readCatalog",
		method:  http.MethodPost,
		path:    tenantPath + "/catalog",
		status:  http.StatusOK,
		summary: "Check a server and list a database's tables, and change nothing",
	}, func(ctx context.Context, in *tenantRequest[connectors.CatalogRequest]) (connectors.Catalog, error) {
		return s.service.Sources.Catalog(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handle(s, route{
		id:      "previewRecord",
		method:  http.MethodPost,
		path:    tenantPath + "/preview",
		status:  http.StatusOK,
		summary: "Show a record as a spec would have it written, and change nothing",
	}, func(ctx context.Context, in *tenantRequest[connectors.PreviewRequest]) (connectors.Preview, error) {
		return s.service.Sources.Preview(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handleStream(s, route{
		id:      "followEvents",
		method:  http.MethodGet,
		path:    connectorPath + "/events",
		status:  http.StatusOK,
		summary: "Follow a connector's records, as server-sent events",
	}, "text/event-stream", s.followEvents)
}

// followEvents sends a connector's records as they come. Unless the client has left, the last event is a problem
// that says why the stream has ended.
func (s *server) followEvents(ctx context.Context, in *eventsRequest) (bodyWriter, error) {
	request := connectors.Tail{Tables: in.Tables, Last: in.Last}
	tail, err := s.service.Tails.Open(ctx, callerOf(ctx), controlplane.Path(in.InConnector), request)
	if err != nil {
		return nil, err
	}
	return func(response huma.Context) {
		stream := sse.Begin(humaecho.UnwrapV4(response).Response())
		err := tail.Each(ctx, stream.Flush, func(event connectors.Event) {
			text, _ := json.Marshal(event)
			stream.Send("", text)
		})
		if ctx.Err() == nil {
			text, _ := json.Marshal(s.problemOf(ctx, err))
			stream.Send("problem", text)
		}
	}, nil
}
