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
	UnreachableSource
	Topics string `query:"topics" enum:"keep,delete" default:"keep"`
}

// onConnector adapts a use case that needs nothing but a connector's path.
func onConnector[Out any](
	use func(context.Context, controlplane.Caller, controlplane.Path) (Out, error),
) handler[InConnector, Out] {
	return func(ctx context.Context, in *InConnector) (Out, error) {
		return use(ctx, callerOf(ctx), controlplane.Path(*in))
	}
}

func (s *server) addConnectors() {
	handle(s, route{
		id:      "checkConnector",
		method:  http.MethodPost,
		path:    connectorsPath + "/check",
		status:  http.StatusOK,
		summary: "Run the preflight on a spec, and change nothing",
	}, func(ctx context.Context, in *tenantRequest[connectors.Spec]) (connectors.Forecast, error) {
		return s.service.Specs.Check(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handleTagged(s, route{
		id:      "createConnector",
		method:  http.MethodPost,
		path:    connectorsPath,
		status:  http.StatusCreated,
		summary: "Make a connector, if its spec passes the preflight",
	}, func(ctx context.Context, in *tenantRequest[connectors.Spec]) (connectors.Connector, error) {
		return s.service.Specs.Create(ctx, callerOf(ctx), in.Tenant, in.Body)
	})

	handle(s, route{
		id:      "listConnectors",
		method:  http.MethodGet,
		path:    connectorsPath,
		status:  http.StatusOK,
		summary: "List a tenant's connectors by name",
	}, func(ctx context.Context, in *tenantPageRequest) (client.Page[connectors.Connector], error) {
		return page(s.service.Connectors.List(ctx, callerOf(ctx), in.Tenant, controlplane.Page(in.Paged)))
	})

	handleTagged(s, route{
		id:      "getConnector",
		method:  http.MethodGet,
		path:    connectorPath,
		status:  http.StatusOK,
		summary: "Read a connector's spec and status",
	}, onConnector(s.service.Connectors.Get))

	handle(s, route{
		id:      "pauseConnector",
		method:  http.MethodPost,
		path:    connectorPath + "/pause",
		status:  http.StatusAccepted,
		summary: "Pause a connector",
	}, onConnector(s.service.Connectors.Pause))

	handle(s, route{
		id:      "resumeConnector",
		method:  http.MethodPost,
		path:    connectorPath + "/resume",
		status:  http.StatusAccepted,
		summary: "Resume a connector",
	}, onConnector(s.service.Connectors.Resume))

	handle(s, route{
		id:      "drainConnector",
		method:  http.MethodPost,
		path:    connectorPath + "/drain",
		status:  http.StatusAccepted,
		summary: "Deliver all that the source has and let go of it, as before its upgrade",
	}, func(ctx context.Context, in *connectorRequest[*connectors.DrainRequest]) (connectors.Connector, error) {
		return s.service.Commands.Drain(ctx, callerOf(ctx), controlplane.Path(in.InConnector), orEmpty(in.Body))
	})

	handle(s, route{
		id:      "attachConnector",
		method:  http.MethodPost,
		path:    connectorPath + "/attach",
		status:  http.StatusAccepted,
		summary: "Go on from a drain, with no copy",
	}, onConnector(s.service.Commands.Attach))

	handle(s, route{
		id:      "checkChange",
		method:  http.MethodPost,
		path:    connectorPath + "/check",
		status:  http.StatusOK,
		summary: "Say what replacing a connector's spec would do, and change nothing",
	}, func(ctx context.Context, in *changeConnectorRequest) (connectors.Forecast, error) {
		return s.service.Specs.CheckChange(ctx, callerOf(ctx), controlplane.Path(in.InConnector), in.Body, in.IfMatch)
	})

	handleTagged(s, route{
		id:      "changeConnector",
		method:  http.MethodPut,
		path:    connectorPath,
		status:  http.StatusOK,
		summary: "Replace a connector's spec, if the new one passes the preflight",
	}, func(ctx context.Context, in *changeConnectorRequest) (connectors.Connector, error) {
		return s.service.Specs.Change(ctx, callerOf(ctx), controlplane.Path(in.InConnector), in.Body, in.IfMatch)
	})

	handle(s, route{
		id:      "deleteConnector",
		method:  http.MethodDelete,
		path:    connectorPath,
		status:  http.StatusAccepted,
		summary: "Delete a connector, with any slot and publication of its own",
	}, func(ctx context.Context, in *deleteConnectorRequest) (connectors.Connector, error) {
		deletion := controlplane.Deletion{
			Topics:        in.Topics == "delete",
			AbandonSource: in.abandonsSource(),
			IfMatch:       in.IfMatch,
		}
		return s.service.Connectors.Delete(ctx, callerOf(ctx), controlplane.Path(in.InConnector), deletion)
	})
}
