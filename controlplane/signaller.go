package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows"
)

const signalTimeout = 2 * time.Second

// signaller tells workflows of changes that have been committed. A signal that fails is only logged, because the
// catch-up schedule signals every row whose workflow is behind.
type signaller struct {
	workflows *workflows.Client
	log       *slog.Logger
}

// tenantChanged signals a tenant's workflow, and those of the connectors that changed with it.
func (s signaller) tenantChanged(ctx context.Context, tenant store.Tenant, connectors ...store.Connector) {
	s.changed(ctx, []store.Tenant{tenant}, connectors)
}

func (s signaller) connectorChanged(ctx context.Context, connector store.Connector) {
	s.changed(ctx, nil, []store.Connector{connector})
}

func (s signaller) changed(ctx context.Context, tenants []store.Tenant, connectors []store.Connector) {
	// The change is committed, so the signal is sent even if the client has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), signalTimeout)
	defer cancel()
	if err := s.send(ctx, tenants, connectors); err != nil {
		s.log.WarnContext(ctx, "workflow not signalled; the schedule will start it", "error", err)
	}
}

func (s signaller) send(ctx context.Context, tenants []store.Tenant, connectors []store.Connector) error {
	for _, t := range tenants {
		if err := s.workflows.TenantChanged(ctx, t.ID, t.Generation); err != nil {
			return fmt.Errorf("signal tenant: %w", err)
		}
	}
	for _, c := range connectors {
		if err := s.workflows.ConnectorChanged(ctx, c.ID, c.Generation); err != nil {
			return fmt.Errorf("signal connector: %w", err)
		}
	}
	return nil
}
