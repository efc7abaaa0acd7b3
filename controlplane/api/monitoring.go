package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

type fleetRequest struct {
	Search string `query:"search" doc:"Only the tenants that have this in their names."`
	Paged
}

func (s *server) addMonitoring() {
	handle(s, route{
		id:      "whoAmI",
		method:  http.MethodGet,
		path:    "/v1/me",
		status:  http.StatusOK,
		summary: "Say whose the key is",
	}, func(ctx context.Context, _ *struct{}) (tenants.Identity, error) {
		return callerOf(ctx).Identity(), nil
	})

	handle(s, route{
		id:      "listHistory",
		method:  http.MethodGet,
		path:    connectorPath + "/history",
		status:  http.StatusOK,
		summary: "List a connector's latest throughput, lag and retained WAL, oldest first",
	}, func(ctx context.Context, in *InConnector) (client.Page[connectors.Sample], error) {
		return list(s.service.Connectors.History(ctx, callerOf(ctx), controlplane.Path(*in)))
	})

	handle(s, route{
		id:      "listGroups",
		method:  http.MethodGet,
		path:    tenantPath + "/groups",
		status:  http.StatusOK,
		summary: "List a tenant's consumer groups with their lag",
	}, func(ctx context.Context, in *InTenant) (client.Page[tenants.Group], error) {
		return list(s.service.Groups.List(ctx, callerOf(ctx), in.Tenant))
	})

	handle(s, route{
		id:      "listFleet",
		method:  http.MethodGet,
		path:    "/v1/fleet",
		status:  http.StatusOK,
		summary: "List tenants, those that are doing worst first",
	}, func(ctx context.Context, in *fleetRequest) (connectors.Fleet, error) {
		return s.service.Fleet.List(ctx, callerOf(ctx), in.Search, controlplane.Page(in.Paged))
	})

	handle(s, route{
		id:      "listWorkers",
		method:  http.MethodGet,
		path:    "/v1/workers",
		status:  http.StatusOK,
		summary: "List the workers",
	}, func(ctx context.Context, _ *struct{}) (client.Page[connectors.Worker], error) {
		return list(s.service.Fleet.Workers(ctx, callerOf(ctx)))
	})
}
