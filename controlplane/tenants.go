package controlplane

import (
	"cmp"
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// firstName is the name of a tenant's first API key and first Kafka credential.
const firstName = "default"

// CreateTenant onboards a tenant. The result alone holds its API key and Kafka password.
func (s *Service) CreateTenant(ctx context.Context, caller Caller, request tenants.Request) (tenants.Tenant, error) {
	if err := caller.May(Operate, ""); err != nil {
		return tenants.Tenant{}, err
	}
	faults := request.Limits.Check("limits.")
	faults.Check("name", tenants.CheckName(request.Name))
	var reader, writer *tenants.Login
	if s.checkSupplied(&faults, "kafka", request.Kafka != nil) {
		reader, writer = &request.Kafka.Reader, &request.Kafka.Writer
		s.checkLogin(&faults, "kafka.reader", *reader)
		s.checkLogin(&faults, "kafka.writer", *writer)
	}
	if len(faults) > 0 {
		return tenants.Tenant{}, faults
	}
	logs.Note(ctx, "tenant", request.Name)

	var t store.Tenant
	var key tenants.Key
	var login tenants.Credential
	if err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if t, err = insertTenant(ctx, q, request); err != nil {
			return err
		}
		if _, err = s.insertUser(ctx, q, t, tenants.Writer, firstName, writer); err != nil {
			return err
		}
		if login, err = s.insertUser(ctx, q, t, tenants.Reader, firstName, reader); err != nil {
			return err
		}
		if key, err = insertKey(ctx, q, t.ID, tenants.KeyRequest{Name: firstName}); err != nil {
			return err
		}
		overridden := onlyIf(t.Overrides != tenants.Overrides{}, ", and set "+t.Overrides.String())
		return q.Record(ctx, caller.did(t.Subject(), tenants.TenantCreated, "Onboarded the tenant on the plan %s%s.", t.Plan, overridden))
	}); err != nil {
		return tenants.Tenant{}, err
	}
	s.signal(ctx, &t)
	tenant := describeTenant(t, login.Kafka)
	tenant.APIKey = key.Key
	return tenant, nil
}

func insertTenant(ctx context.Context, q *store.Queries, request tenants.Request) (store.Tenant, error) {
	plan, err := planToJoin(ctx, q, cmp.Or(request.Plan, tenants.DefaultPlan))
	if err != nil {
		return store.Tenant{}, err
	}
	t, err := q.InsertTenant(ctx, store.InsertTenantParams{
		ID: tenants.ID(secret.NewID()), Name: request.Name, Plan: plan.Name, PlanLimits: plan.Limits, Overrides: request.Limits,
	})
	if errors.Is(err, store.ErrNotFound) {
		return t, refuse(Conflict, "The name %q is taken. Choose another name, or delete that tenant and wait until it is gone.", request.Name)
	}
	if err != nil {
		return t, err
	}
	return t, requireOwnPrefixes(ctx, q, t)
}

// tenantETag changes with all that the operator or the tenant sets, the limits of its plan included, and not with its progress.
func tenantETag(t store.Tenant) string {
	return etagOf(store.Tenant{
		ID: t.ID, Suspended: t.Suspended, Plan: t.Plan, PlanLimits: t.PlanLimits, Overrides: t.Overrides,
		GroupPrefixes: t.GroupPrefixes, TopicPrefixes: t.TopicPrefixes, Networks: t.Networks,
	})
}

func (p Precondition) requireOfTenant(t store.Tenant) error {
	return p.require(tenantETag(t), "tenant "+t.Name)
}

func describeTenant(t store.Tenant, access tenants.KafkaAccess) tenants.Tenant {
	if t.Suspended && t.State != tenants.Deleting {
		t.State = tenants.Suspended
	}
	return tenants.Tenant{
		Tagged: tenants.Tagged{ETag: tenantETag(t)}, Inherited: tenants.DefaultLimits().With(t.PlanLimits),
		Name: t.Name, State: t.State, Reason: t.Reason, Plan: t.Plan, Limits: t.Limits(), Overrides: t.Overrides,
		GroupPrefixes: t.GroupPrefixes, TopicPrefixes: t.TopicPrefixes, Networks: t.Networks, Kafka: access, CreatedAt: t.CreatedAt.UTC(),
	}
}

func (s *Service) showTenants(ctx context.Context, rows ...store.Tenant) ([]tenants.Tenant, error) {
	users, err := s.Store.UsersOf(ctx, rows...)
	list := make([]tenants.Tenant, len(rows))
	for i, t := range rows {
		var newest string
		for _, user := range users[t.ID] {
			if user.Role == tenants.Reader && !user.Expired {
				newest = user.Username
			}
		}
		list[i] = describeTenant(t, s.kafkaAccess(t, newest, ""))
	}
	return list, err
}

func (s *Service) showTenant(ctx context.Context, t store.Tenant) (tenants.Tenant, error) {
	list, err := s.showTenants(ctx, t)
	return list[0], err
}

// Tenant reads one tenant.
func (s *Service) Tenant(ctx context.Context, caller Caller, name string) (tenants.Tenant, error) {
	t, err := s.tenant(ctx, caller, Read, name)
	if err != nil {
		return tenants.Tenant{}, err
	}
	return s.showTenant(ctx, t)
}

// Tenants lists a page of tenants, and returns the next page's After. A tenant sees itself alone.
func (s *Service) Tenants(ctx context.Context, caller Caller, r Range) ([]tenants.Tenant, string, error) {
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Tenant, error) {
		if caller.operator {
			return s.Store.ListTenants(ctx, after, limit)
		}
		own, err := s.tenant(ctx, caller, Read, caller.tenantName)
		if err != nil || own.Name <= after {
			return nil, err
		}
		return []store.Tenant{own}, nil
	}, func(t store.Tenant) string { return t.Name })
	if err != nil {
		return nil, "", err
	}
	list, err := s.showTenants(ctx, rows...)
	return list, next, err
}

// lockTenant holds the tenant's row until the transaction ends, unless the tenant is being deleted.
func lockTenant(ctx context.Context, q *store.Queries, id tenants.ID) (store.Tenant, error) {
	t, err := q.LockTenant(ctx, id)
	if errors.Is(err, store.ErrNotFound) || t.State == tenants.Deleting {
		return t, refuse(Conflict, "The tenant is being deleted. Onboard it again once it is gone.")
	}
	return t, err
}

// changeTenant runs change in a transaction that holds the tenant's row.
func (s *Service) changeTenant(ctx context.Context, id tenants.ID, change func(*store.Queries, store.Tenant) error) error {
	return s.Store.InTransaction(ctx, func(q *store.Queries) error {
		t, err := lockTenant(ctx, q, id)
		if err != nil {
			return err
		}
		return change(q, t)
	})
}

// changeInKafka is changeTenant for a change that the tenant's workflow must carry out.
func (s *Service) changeInKafka(ctx context.Context, id tenants.ID, change func(*store.Queries, store.Tenant) error) error {
	var changed store.Tenant
	err := s.changeTenant(ctx, id, func(q *store.Queries, t store.Tenant) (err error) {
		if err = change(q, t); err == nil {
			changed, err = q.TouchTenant(ctx, id)
		}
		return err
	})
	if err == nil {
		s.signal(ctx, &changed)
	}
	return err
}

// DeleteTenant revokes the tenant's API keys at once, and has all that it has torn down, topics included.
func (s *Service) DeleteTenant(ctx context.Context, caller Caller, name string, abandonSources bool, ifMatch Precondition) (tenants.Tenant, error) {
	t, err := s.tenant(ctx, caller, Operate, name)
	if err != nil {
		return tenants.Tenant{}, err
	}
	var doomed []store.Connector
	err = s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if t, err = q.RequestTenantDeletion(ctx, t.ID); err != nil {
			return err
		}
		if err := ifMatch.requireOfTenant(t); err != nil {
			return err
		}
		if doomed, err = q.RequestConnectorDeletion(ctx, true, abandonSources, t.ID, nil); err != nil {
			return err
		}
		if err := q.DeleteAPIKeys(ctx, t.ID); err != nil {
			return err
		}
		abandoning := onlyIf(abandonSources, ", and gave up on the databases that cannot be reached")
		return q.Record(ctx, caller.did(store.Subject{Tenant: t.Name}, tenants.TenantDeleted, "Deleted the tenant with its topics%s.", abandoning))
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(NotFound, "The tenant %q is gone.", name)
	}
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signal(ctx, &t, doomed...)
	return s.showTenant(ctx, t)
}
