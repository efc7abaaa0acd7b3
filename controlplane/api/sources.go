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
	handle(s, route{"readCatalog", http.MethodPost, tenantPath + "/catalog", http.StatusOK, "Check a server and list a database's tables, and change nothing"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[connectors.CatalogRequest]) (connectors.Catalog, error) {
			return s.service.Catalog(ctx, caller, in.Tenant, in.Body)
		})

	handle(s, route{"previewRecord", http.MethodPost, tenantPath + "/preview", http.StatusOK, "Show a record as a spec would have it written, and change nothing"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[connectors.PreviewRequest]) (connectors.Preview, error) {
			return s.service.Preview(ctx, caller, in.Tenant, in.Body)
		})

	handleStream(s, route{"followEvents", http.MethodGet, connectorPath + "/events", http.StatusOK, "Follow a connector's records, as server-sent events"}, "text/event-stream",
		func(ctx context.Context, caller controlplane.Caller, in *eventsRequest) (func(huma.Context), error) {
			tail, err := s.service.OpenTail(ctx, caller, controlplane.Path(in.InConnector), connectors.Tail{Tables: in.Tables, Last: in.Last})
			return func(request huma.Context) {
				stream := sse.Begin(humaecho.UnwrapV4(request).Response())
				err := tail.Each(ctx, stream.Flush, func(event connectors.Event) {
					text, _ := json.Marshal(event)
					stream.Send("", text)
				})
				if ctx.Err() == nil {
					text, _ := json.Marshal(s.problemOf(ctx, err))
					stream.Send("problem", text)
				}
			}, err
		})
}
