// Package controlplane holds the use cases, once, for every way in. A use case checks who asks,
// validates, commits the desired state, and signals the workflow that makes it so.
package controlplane

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/headgate-cdc/headgate/internal/broker"
	"github.com/headgate-cdc/headgate/internal/egress"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows"
)

// Service is safe for concurrent use. Besides the errors of this package, its methods return
// field.Errors for bad input.
type Service struct {
	Store       *store.Store
	Broker      *broker.Admin
	Workflows   *workflows.Client
	Keys        *secret.Keyring
	Guard       egress.Guard
	OperatorKey string
	Log         *slog.Logger
}

// Caller is who makes a request. The zero Caller may do nothing.
type Caller struct {
	operator bool
	tenant   tenants.ID
}

// Authenticate returns the holder of an API key.
func (s *Service) Authenticate(ctx context.Context, key string) (Caller, error) {
	hash := secret.HashAPIKey(key)
	if key != "" && subtle.ConstantTimeCompare(hash, secret.HashAPIKey(s.OperatorKey)) == 1 {
		return Caller{operator: true}, nil
	}
	tenant, err := s.Store.TenantOfAPIKey(ctx, hash)
	if errors.Is(err, store.ErrNotFound) {
		return Caller{}, refuse(Unauthenticated, `Send a valid API key, as "Authorization: Bearer <key>".`)
	}
	return Caller{tenant: tenant}, err
}

func (c Caller) mustBeOperator() error {
	if !c.operator {
		return refuse(Forbidden, "Only the operator may do this. Use the operator's key.")
	}
	return nil
}

// tenant finds a tenant that the caller may see. Another's is not found, just as if it did not exist.
func (s *Service) tenant(ctx context.Context, caller Caller, name string) (store.Tenant, error) {
	notFound := refuse(NotFound, "There is no tenant %.60q that this key can see. Check the name and the key.", name)
	if tenants.CheckName(name) != nil {
		return store.Tenant{}, notFound
	}
	t, err := s.Store.TenantByName(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.operator && caller.tenant != t.ID {
		return store.Tenant{}, notFound
	}
	return t, err
}

// signal tells workflows of committed changes. It may fail: the catch-up schedule tells them again.
func (s *Service) signal(ctx context.Context, tenant *store.Tenant, connectors ...store.Connector) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	var err error
	if tenant != nil {
		err = s.Workflows.TenantChanged(ctx, tenant.ID, tenant.Generation)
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

// Ready returns an error that names the first service that does not answer.
func (s *Service) Ready(ctx context.Context) error {
	for _, service := range []struct {
		name string
		ping func(context.Context) error
	}{{"The control database", s.Store.Ping}, {"Temporal", s.Workflows.Ping}, {"Kafka", s.Broker.Ping}} {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		err := service.ping(ctx)
		cancel()
		if err != nil {
			return &Error{Unavailable, fmt.Sprintf("%s does not answer.", service.name)}
		}
	}
	return nil
}
