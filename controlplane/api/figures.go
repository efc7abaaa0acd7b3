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

func (s *server) addFigures() {
	handle(s, route{"whoAmI", http.MethodGet, "/v1/me", http.StatusOK, "Say whose the key is"},
		func(_ context.Context, caller controlplane.Caller, _ *struct{}) (tenants.Identity, error) {
			return caller.Identity(), nil
		})

	handle(s, route{"listHistory", http.MethodGet, connectorPath + "/history", http.StatusOK, "List a connector's latest throughput, lag and retained WAL, oldest first"},
		func(ctx context.Context, caller controlplane.Caller, in *InConnector) (client.Page[connectors.Sample], error) {
			return list(s.service.History(ctx, caller, controlplane.Path(*in)))
		})

	handle(s, route{"listGroups", http.MethodGet, tenantPath + "/groups", http.StatusOK, "List a tenant's consumer groups with their lag"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (client.Page[tenants.Group], error) {
			return list(s.service.Groups(ctx, caller, in.Tenant))
		})

	handle(s, route{"listFleet", http.MethodGet, "/v1/fleet", http.StatusOK, "List tenants, those that are doing worst first"},
		func(ctx context.Context, caller controlplane.Caller, in *fleetRequest) (connectors.Fleet, error) {
			return s.service.Fleet(ctx, caller, in.Search, controlplane.Range(in.Paged))
		})

	handle(s, route{"listWorkers", http.MethodGet, "/v1/workers", http.StatusOK, "List the workers"},
		func(ctx context.Context, caller controlplane.Caller, _ *struct{}) (client.Page[connectors.Worker], error) {
			return list(s.service.Workers(ctx, caller))
		})
}
