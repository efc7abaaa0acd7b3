package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// CreateTenant onboards a tenant. The result alone holds its API key and Kafka password.
func (s *Service) CreateTenant(ctx context.Context, caller Caller, request tenants.Request) (tenants.Tenant, error) {
	if err := caller.mustBeOperator(); err != nil {
		return tenants.Tenant{}, err
	}
	faults := request.Limits.Check("limits.")
	faults.Check("name", tenants.CheckName(request.Name))
	if len(faults) > 0 {
		return tenants.Tenant{}, faults
	}

	ns := tenants.Namespace{ID: tenants.ID(secret.NewID()), Name: request.Name}
	key, password := secret.NewAPIKey(), secret.NewPassword()
	var row store.Tenant
	err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		row, err = q.InsertTenant(ctx, store.InsertTenantParams{
			ID: ns.ID, Name: ns.Name, Overrides: request.Limits,
			ReaderPassword: store.SealPassword(s.Keys, ns.Reader(), password),
			WriterPassword: store.SealPassword(s.Keys, ns.Writer(), secret.NewPassword()),
		})
		if errors.Is(err, store.ErrNotFound) {
			return refuse(Conflict, "The name %q is taken. Choose another name, or delete that tenant and wait until it is gone.", ns.Name)
		}
		if err != nil {
			return err
		}
		return q.InsertAPIKey(ctx, secret.HashAPIKey(key), ns.ID)
	})
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signal(ctx, &row)
	tenant := s.showTenant(row)
	tenant.APIKey, tenant.Kafka.Password = key, password
	return tenant, nil
}

func (s *Service) showTenant(t store.Tenant) tenants.Tenant {
	ns := t.Namespace()
	return tenants.Tenant{
		Name: t.Name, State: t.State, Reason: t.Reason, Limits: t.Limits(), CreatedAt: t.CreatedAt.UTC(),
		Kafka: tenants.KafkaAccess{
			Brokers: s.Broker.Cluster().Brokers, SecurityProtocol: kafka.SecurityProtocol, Mechanism: kafka.Mechanism, Username: ns.Reader(),
			TopicPrefix: ns.TopicPrefixes()[0], GroupPrefix: ns.GroupPrefix(), IsolationLevel: "read_committed",
		},
	}
}

// Tenant reads one tenant.
func (s *Service) Tenant(ctx context.Context, caller Caller, name string) (tenants.Tenant, error) {
	t, err := s.tenant(ctx, caller, name)
	return s.showTenant(t), err
}

// Tenants lists a page of tenants, and returns the next page's After. A tenant sees itself alone.
func (s *Service) Tenants(ctx context.Context, caller Caller, r Range) ([]tenants.Tenant, string, error) {
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Tenant, error) {
		if caller.operator {
			return s.Store.ListTenants(ctx, after, limit)
		}
		own, err := s.Store.Tenant(ctx, caller.tenant)
		if err != nil || own.Name <= after {
			return nil, err
		}
		return []store.Tenant{own}, nil
	}, func(t store.Tenant) string { return t.Name })
	list := make([]tenants.Tenant, len(rows))
	for i, row := range rows {
		list[i] = s.showTenant(row)
	}
	return list, next, err
}

// changeTenant runs change in a transaction that holds the tenant's row, unless the tenant is being deleted.
func (s *Service) changeTenant(ctx context.Context, id tenants.ID, change func(*store.Queries, store.Tenant) error) error {
	return s.Store.InTransaction(ctx, func(q *store.Queries) error {
		t, err := q.LockTenant(ctx, id)
		if errors.Is(err, store.ErrNotFound) || t.State == tenants.Deleting {
			return refuse(Conflict, "The tenant is being deleted. Onboard it again once it is gone.")
		}
		if err != nil {
			return err
		}
		return change(q, t)
	})
}

// SetLimits changes the limits that overrides names, and returns them all.
func (s *Service) SetLimits(ctx context.Context, caller Caller, name string, overrides tenants.Overrides) (tenants.Limits, error) {
	t, err := s.tenant(ctx, caller, name)
	if err != nil {
		return tenants.Limits{}, err
	}
	if !caller.operator && overrides != (tenants.Overrides{Retention: overrides.Retention}) {
		return tenants.Limits{}, refuse(Forbidden, "A tenant may change only retention. Ask the operator for the other limits.")
	}
	if err := overrides.Check("").Err(); err != nil {
		return tenants.Limits{}, err
	}
	if err := s.changeTenant(ctx, t.ID, func(q *store.Queries, _ store.Tenant) (err error) {
		t, err = q.MergeTenantOverrides(ctx, overrides, t.ID)
		return err
	}); err != nil {
		return tenants.Limits{}, err
	}
	s.signal(ctx, &t)
	return t.Limits(), nil
}

// DeleteTenant revokes the tenant's API keys at once, and has all that it has torn down, topics included.
func (s *Service) DeleteTenant(ctx context.Context, caller Caller, name string, abandonSources bool) (tenants.Tenant, error) {
	t, err := s.tenant(ctx, caller, name)
	if err == nil {
		err = caller.mustBeOperator()
	}
	if err != nil {
		return tenants.Tenant{}, err
	}
	var doomed []store.Connector
	err = s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if t, err = q.RequestTenantDeletion(ctx, t.ID); err != nil {
			return err
		}
		if doomed, err = q.RequestConnectorDeletion(ctx, true, abandonSources, t.ID, nil); err != nil {
			return err
		}
		return q.DeleteAPIKeys(ctx, t.ID)
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(NotFound, "The tenant %q is gone.", name)
	}
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signal(ctx, &t, doomed...)
	return s.showTenant(t), nil
}
