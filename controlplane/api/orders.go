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

// orEmpty stands in for a body that was left out.
func orEmpty[Body any](body *Body) Body { return *cmp.Or(body, new(Body)) }

func (s *server) addOrders() {
	handle(s, route{"copyTables", http.MethodPost, connectorPath + "/snapshots", http.StatusAccepted, "Copy tables beside the stream, or heal a gap"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[*connectors.SnapshotRequest]) (connectors.Connector, error) {
			return s.service.Snapshot(ctx, caller, controlplane.Path(in.InConnector), orEmpty(in.Body))
		})

	handle(s, route{"acceptTables", http.MethodPost, connectorPath + "/accept", http.StatusAccepted, "Take topics as they are, and release held columns"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[*connectors.AcceptRequest]) (connectors.Connector, error) {
			return s.service.Accept(ctx, caller, controlplane.Path(in.InConnector), orEmpty(in.Body))
		})

	handle(s, route{"purgeTopics", http.MethodPost, connectorPath + "/purge", http.StatusAccepted, "Copy tables again, and then delete their topics' older records"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[*connectors.PurgeRequest]) (connectors.Connector, error) {
			return s.service.Purge(ctx, caller, controlplane.Path(in.InConnector), orEmpty(in.Body))
		})

	handle(s, route{"signalConnector", http.MethodPost, connectorPath + "/signals", http.StatusAccepted, "Send one of Debezium's signals"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[connectors.Signal]) (connectors.Connector, error) {
			return s.service.Signal(ctx, caller, controlplane.Path(in.InConnector), in.Body)
		})

	handle(s, route{"verifyConnector", http.MethodPost, verificationsPath, http.StatusAccepted, "Compare the topics with their tables, and perhaps repair them"},
		func(ctx context.Context, caller controlplane.Caller, in *connectorRequest[*connectors.VerificationRequest]) (connectors.Verification, error) {
			return s.service.Verify(ctx, caller, controlplane.Path(in.InConnector), orEmpty(in.Body))
		})

	handle(s, route{"listVerifications", http.MethodGet, verificationsPath, http.StatusOK, "List the latest verifications, without their tables"},
		func(ctx context.Context, caller controlplane.Caller, in *InConnector) (client.Page[connectors.Verification], error) {
			return list(s.service.Verifications(ctx, caller, controlplane.Path(*in)))
		})

	handle(s, route{"getVerification", http.MethodGet, verificationsPath + "/{id}", http.StatusOK, "Read a verification, with the keys that differ"},
		func(ctx context.Context, caller controlplane.Caller, in *verificationRequest) (connectors.Verification, error) {
			return s.service.Verification(ctx, caller, controlplane.Path(in.InConnector), in.ID)
		})
}
