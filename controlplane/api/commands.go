package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

const verificationsPath = connectorPath + "/verifications"

type verificationRequest struct {
	InConnector
	ByID
}

// orEmpty returns a body, or its zero value if it was left out.
func orEmpty[Body any](body *Body) Body { return *cmp.Or(body, new(Body)) }

func (s *server) addCommands() {
	handle(s, route{
		id:      "copyTables",
		method:  http.MethodPost,
		path:    connectorPath + "/snapshots",
		status:  http.StatusAccepted,
		summary: "Copy tables beside the stream, or heal a gap",
	}, func(ctx context.Context, in *connectorRequest[*connectors.SnapshotRequest]) (connectors.Connector, error) {
		return s.service.Commands.Snapshot(ctx, callerOf(ctx), controlplane.Path(in.InConnector), orEmpty(in.Body))
	})

	handle(s, route{
		id:      "acceptTables",
		method:  http.MethodPost,
		path:    connectorPath + "/accept",
		status:  http.StatusAccepted,
		summary: "Take topics as they are, and release held columns",
	}, func(ctx context.Context, in *connectorRequest[*connectors.AcceptRequest]) (connectors.Connector, error) {
		return s.service.Commands.Accept(ctx, callerOf(ctx), controlplane.Path(in.InConnector), orEmpty(in.Body))
	})

	handle(s, route{
		id:      "purgeTopics",
		method:  http.MethodPost,
		path:    connectorPath + "/purge",
		status:  http.StatusAccepted,
		summary: "Copy tables again, and then delete their topics' older records",
	}, func(ctx context.Context, in *connectorRequest[*connectors.PurgeRequest]) (connectors.Connector, error) {
		return s.service.Commands.Purge(ctx, callerOf(ctx), controlplane.Path(in.InConnector), orEmpty(in.Body))
	})

	handle(s, route{
		id:      "signalConnector",
		method:  http.MethodPost,
		path:    connectorPath + "/signals",
		status:  http.StatusAccepted,
		summary: "Send one of Debezium's signals",
	}, func(ctx context.Context, in *connectorRequest[connectors.Signal]) (connectors.Connector, error) {
		return s.service.Commands.Signal(ctx, callerOf(ctx), controlplane.Path(in.InConnector), in.Body)
	})

	handle(s, route{
		id:      "verifyConnector",
		method:  http.MethodPost,
		path:    verificationsPath,
		status:  http.StatusAccepted,
		summary: "Compare the topics with their tables, and perhaps repair them",
	}, func(ctx context.Context, in *connectorRequest[*connectors.VerificationRequest]) (connectors.Verification, error) {
		return s.service.Verifications.Start(ctx, callerOf(ctx), controlplane.Path(in.InConnector), orEmpty(in.Body))
	})

	handle(s, route{
		id:      "listVerifications",
		method:  http.MethodGet,
		path:    verificationsPath,
		status:  http.StatusOK,
		summary: "List the latest verifications, without their tables",
	}, func(ctx context.Context, in *InConnector) (client.Page[connectors.Verification], error) {
		return list(s.service.Verifications.List(ctx, callerOf(ctx), controlplane.Path(*in)))
	})

	handle(s, route{
		id:      "getVerification",
		method:  http.MethodGet,
		path:    verificationsPath + "/{id}",
		status:  http.StatusOK,
		summary: "Read a verification, with the keys that differ",
	}, func(ctx context.Context, in *verificationRequest) (connectors.Verification, error) {
		return s.service.Verifications.Get(ctx, callerOf(ctx), controlplane.Path(in.InConnector), in.ID)
	})
}
