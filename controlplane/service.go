// Package controlplane holds the use cases, once, for every way in. A use case checks who asks,
// validates, commits the desired state, and signals the workflow that makes it so.
package controlplane

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/sso"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows"
)

// Service is safe for concurrent use. Besides the errors of this package, its methods return
// field.Errors for bad input.
type Service struct {
	Store          *store.Store
	Broker         *broker.Admin
	TenantListener Listener
	Workflows      *workflows.Client
	Keys           *secret.Keyring
	Guard          egress.Guard
	Throttle       *Throttle
	OperatorKey    string
	// SSO is nil if people sign in only by key.
	SSO *sso.Provider
	Log *slog.Logger

	registries registries
	readiness  singleflight.Group
	ranking    atomic.Pointer[ranking]
}

// Listener is where tenants' consumers reach Kafka.
type Listener struct {
	Brokers  []string
	Protocol string
}

// signal is signalAll for at most one tenant.
func (s *Service) signal(ctx context.Context, tenant *store.Tenant, connectors ...store.Connector) {
	var changed []store.Tenant
	if tenant != nil {
		changed = append(changed, *tenant)
	}
	s.signalAll(ctx, changed, connectors)
}

// signalAll tells workflows of committed changes. It may fail: the catch-up schedule tells them again.
func (s *Service) signalAll(ctx context.Context, tenants []store.Tenant, connectors []store.Connector) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	var err error
	for _, t := range tenants {
		if err == nil {
			err = s.Workflows.TenantChanged(ctx, t.ID, t.Generation)
		}
	}
	for _, c := range connectors {
		if err == nil {
			err = s.Workflows.ConnectorChanged(ctx, c.ID, c.Generation)
		}
	}
	if err != nil {
		s.Log.WarnContext(ctx, "workflow not signalled; the schedule will start it", "error", err)
	}
}
