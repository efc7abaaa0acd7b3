package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

const (
	connectorsPath = tenantPath + "/connectors"
	connectorPath  = connectorsPath + "/{connector}"
)

// InConnector is the part of a request that names a connector.
type InConnector struct {
	Tenant    string `path:"tenant"`
	Connector string `path:"connector"`
}

type connectorRequest[Body any] struct {
	InConnector
	Body Body
}

type changeConnectorRequest struct {
	InConnector
	Conditional
	Body connectors.Spec
}

type deleteConnectorRequest struct {
	InConnector
	Conditional
	SourceFate
	Topics string `query:"topics" enum:"keep,delete" default:"keep"`
}

// onConnector adapts a use case that needs nothing but a connector's path.
func onConnector[Out any](use func(context.Context, controlplane.Caller, controlplane.Path) (Out, error)) func(context.Context, controlplane.Caller, *InConnector) (Out, error) {
	return func(ctx context.Context, caller controlplane.Caller, in *InConnector) (Out, error) {
		return use(ctx, caller, controlplane.Path(*in))
	}
}

func (s *server) addConnectors() {
	handle(s, route{"checkConnector", http.MethodPost, connectorsPath + "/check", http.StatusOK, "Run the preflight on a spec, and change nothing"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[connectors.Spec]) (connectors.Forecast, error) {
			return s.service.CheckConnector(ctx, caller, in.Tenant, in.Body)
		})

	handleTagged(s, route{"createConnector", http.MethodPost, connectorsPath, http.StatusCreated, "Make a connector, if its spec passes the preflight"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantRequest[connectors.Spec]) (connectors.Connector, error) {
			return s.service.CreateConnector(ctx, caller, in.Tenant, in.Body)
		})

	handle(s, route{"listConnectors", http.MethodGet, connectorsPath, http.StatusOK, "List a tenant's connectors by name"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantPageRequest) (client.Page[connectors.Connector], error) {
			return page(s.service.Connectors(ctx, caller, in.Tenant, controlplane.Range(in.Paged)))
		})

	handleTagged(s, route{"getConnector", http.MethodGet, connectorPath, http.StatusOK, "Read a connector's spec and status"}, onConnector(s.service.Connector))
	handle(s, route{"pauseConnector", http.MethodPost, connectorPath + "/pause", http.StatusAccepted, "Pause a connector"}, onConnector(s.service.Pause))
	handle(s, route{"resumeConnector", http.MethodPost, connectorPath + "/resume", http.StatusAccepted, "Resume a connector"}, onConnector(s.service.Resume))

	handle(s, route{"drainConnector", http.MethodPost, connectorPath + "/drain", http.StatusAccepted, "Deliver all that the source has and let go of it, as before its upgrade"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[*connectors.DrainRequest]) (connectors.Connector, error) {
			return s.service.Drain(ctx, caller, controlplane.Path(in.InConnector), orEmpty(in.Body))
		})
	handle(s, route{"attachConnector", http.MethodPost, connectorPath + "/attach", http.StatusAccepted, "Go on from a drain, with no copy"}, onConnector(s.service.Attach))

	handle(s, route{"checkChange", http.MethodPost, connectorPath + "/check", http.StatusOK, "Say what replacing a connector's spec would do, and change nothing"},
		func(ctx context.Context, caller controlplane.Caller, in *changeConnectorRequest) (connectors.Forecast, error) {
			return s.service.CheckChange(ctx, caller, controlplane.Path(in.InConnector), in.Body, in.IfMatch)
		})

	handleTagged(s, route{"changeConnector", http.MethodPut, connectorPath, http.StatusOK, "Replace a connector's spec, if the new one passes the preflight"},
		func(ctx context.Context, caller controlplane.Caller, in *changeConnectorRequest) (connectors.Connector, error) {
			return s.service.ChangeConnector(ctx, caller, controlplane.Path(in.InConnector), in.Body, in.IfMatch)
		})

	handle(s, route{"deleteConnector", http.MethodDelete, connectorPath, http.StatusAccepted, "Delete a connector, its slot and its publication"},
		func(ctx context.Context, caller controlplane.Caller, in *deleteConnectorRequest) (connectors.Connector, error) {
			deletion := controlplane.Deletion{Topics: in.Topics == "delete", AbandonSource: in.Source == "abandon", IfMatch: in.IfMatch}
			return s.service.DeleteConnector(ctx, caller, controlplane.Path(in.InConnector), deletion)
		})
}
