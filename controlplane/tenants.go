package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// firstName is the name of a tenant's first API key and first Kafka credential.
const firstName = "default"

// Tenants onboards, reads, changes and deletes tenants.
type Tenants struct {
	store   *store.Store
	users   kafkaUsers
	signals signaller
}

// Create onboards a tenant. Its API key and Kafka password are in the result, and are never shown again.
func (s *Tenants) Create(ctx context.Context, caller Caller, request tenants.Request) (tenants.Tenant, error) {
	if err := caller.May(OperatorChange, ""); err != nil {
		return tenants.Tenant{}, err
	}
	if err := s.validateRequest(request); err != nil {
		return tenants.Tenant{}, err
	}
	logs.Note(ctx, "tenant", request.Name)

	var t store.Tenant
	var created tenants.Tenant
	err := s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		t, err = insertTenant(ctx, q, request)
		if err != nil {
			return err
		}
		created, err = s.issueFirstSecrets(ctx, q, t, request)
		if err != nil {
			return err
		}
		overrides := onlyIf(t.Overrides != tenants.Overrides{}, ", and set "+t.Overrides.String())
		return caller.record(ctx, q, t.Subject(), tenants.TenantCreated,
			"Onboarded the tenant on the plan %s%s.", t.Plan, overrides)
	})
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signals.tenantChanged(ctx, t)
	return created, nil
}

func (s *Tenants) validateRequest(request tenants.Request) error {
	faults := request.Limits.Check("limits.")
	faults.Check("name", tenants.CheckName(request.Name))
	if s.users.checkSupplied(&faults, "kafka", request.Kafka != nil) {
		s.users.checkLogin(&faults, "kafka.reader", request.Kafka.Reader)
		s.users.checkLogin(&faults, "kafka.writer", request.Kafka.Writer)
	}
	return faults.Err()
}

func insertTenant(ctx context.Context, q *store.Queries, request tenants.Request) (store.Tenant, error) {
	plan, err := findRequestedPlan(ctx, q, cmp.Or(request.Plan, tenants.DefaultPlan))
	if err != nil {
		return store.Tenant{}, err
	}
	t, err := q.InsertTenant(ctx, store.InsertTenantParams{
		ID:         tenants.ID(secret.NewID()),
		Name:       request.Name,
		Plan:       plan.Name,
		PlanLimits: plan.Limits,
		Overrides:  request.Limits,
	})
	if errors.Is(err, store.ErrNotFound) {
		return t, refuse(Conflict, "The name %q is taken. "+
			"Choose another name, or delete that tenant and wait until it is gone.", request.Name)
	}
	if err != nil {
		return t, fmt.Errorf("insert tenant: %w", err)
	}
	return t, requireOwnPrefixes(ctx, q, t)
}

// issueFirstSecrets gives a new tenant its Kafka writer and reader and an API key. It returns the tenant with the
// reader's password and the key.
func (s *Tenants) issueFirstSecrets(
	ctx context.Context, q *store.Queries, t store.Tenant, request tenants.Request,
) (tenants.Tenant, error) {
	var reader, writer *tenants.Login
	if request.Kafka != nil {
		reader = &request.Kafka.Reader
		writer = &request.Kafka.Writer
	}
	if _, err := s.users.insert(ctx, q, t, tenants.Writer, firstName, writer); err != nil {
		return tenants.Tenant{}, err
	}
	credential, err := s.users.insert(ctx, q, t, tenants.Reader, firstName, reader)
	if err != nil {
		return tenants.Tenant{}, err
	}
	key, err := insertKey(ctx, q, t.ID, tenants.KeyRequest{Name: firstName})
	if err != nil {
		return tenants.Tenant{}, err
	}
	tenant := describeTenant(t, credential.Kafka)
	tenant.APIKey = key.Key
	return tenant, nil
}

// Get reads one tenant.
func (s *Tenants) Get(ctx context.Context, caller Caller, name string) (tenants.Tenant, error) {
	t, err := findTenant(ctx, s.store, caller, Read, name)
	if err != nil {
		return tenants.Tenant{}, err
	}
	return s.describe(ctx, t)
}

// List returns a page of tenants, and the next page's After. A tenant sees only itself.
func (s *Tenants) List(ctx context.Context, caller Caller, page Page) ([]tenants.Tenant, string, error) {
	fetch := func(after string, limit int32) ([]store.Tenant, error) {
		if caller.operator {
			return s.store.ListTenants(ctx, after, limit)
		}
		own, err := findTenant(ctx, s.store, caller, Read, caller.tenantName)
		if err != nil || own.Name <= after {
			return nil, err
		}
		return []store.Tenant{own}, nil
	}
	rows, next, err := fetchPage(page, fetch, func(t store.Tenant) string { return t.Name })
	if err != nil {
		return nil, "", err
	}
	list, err := s.describeAll(ctx, rows...)
	return list, next, err
}

// Delete revokes a tenant's API keys at once, and has all that it owns torn down, topics included.
// abandonSources leaves slots and publications on the sources that cannot be reached, rather than wait for those.
func (s *Tenants) Delete(
	ctx context.Context, caller Caller, name string, abandonSources bool, ifMatch Precondition,
) (tenants.Tenant, error) {
	t, err := findTenant(ctx, s.store, caller, OperatorChange, name)
	if err != nil {
		return tenants.Tenant{}, err
	}
	var deleted []store.Connector
	err = s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		t, err = q.RequestTenantDeletion(ctx, t.ID)
		if err != nil {
			return fmt.Errorf("mark tenant deleted: %w", err)
		}
		if err := ifMatch.requireOfTenant(t); err != nil {
			return err
		}
		const withTopics = true
		deleted, err = q.RequestConnectorDeletion(ctx, withTopics, abandonSources, t.ID, nil)
		if err != nil {
			return fmt.Errorf("mark connectors deleted: %w", err)
		}
		if err := q.DeleteAPIKeys(ctx, t.ID); err != nil {
			return fmt.Errorf("delete keys: %w", err)
		}
		// The entry has no tenant id, since only the operator is left to read it.
		return caller.record(ctx, q, store.Subject{Tenant: t.Name}, tenants.TenantDeleted,
			"Deleted the tenant with its topics%s.",
			onlyIf(abandonSources, ", and gave up on the databases that cannot be reached"))
	})
	if errors.Is(err, store.ErrNotFound) {
		return tenants.Tenant{}, refuse(NotFound, "The tenant %q is gone.", name)
	}
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signals.tenantChanged(ctx, t, deleted...)
	return s.describe(ctx, t)
}

func (s *Tenants) describe(ctx context.Context, t store.Tenant) (tenants.Tenant, error) {
	list, err := s.describeAll(ctx, t)
	if err != nil {
		return tenants.Tenant{}, err
	}
	return list[0], nil
}

// describeAll returns tenants as the API shows them, each with the username of its newest working reader.
func (s *Tenants) describeAll(ctx context.Context, rows ...store.Tenant) ([]tenants.Tenant, error) {
	users, err := s.store.UsersOf(ctx, rows...)
	if err != nil {
		return nil, fmt.Errorf("read Kafka users: %w", err)
	}
	return convertAll(rows, func(t store.Tenant) tenants.Tenant {
		var newestReader string
		for _, user := range users[t.ID] {
			if user.Role == tenants.Reader && !user.Expired {
				newestReader = user.Username
			}
		}
		return describeTenant(t, s.users.access(t, newestReader, ""))
	}), nil
}

func describeTenant(t store.Tenant, access tenants.KafkaAccess) tenants.Tenant {
	state := t.State
	if t.Suspended && state != tenants.Deleting {
		state = tenants.Suspended
	}
	return tenants.Tenant{
		Tagged:        tenants.Tagged{ETag: tenantETag(t)},
		Name:          t.Name,
		State:         state,
		Reason:        t.Reason,
		Plan:          t.Plan,
		Limits:        t.Limits(),
		Overrides:     t.Overrides,
		Inherited:     tenants.DefaultLimits().With(t.PlanLimits),
		GroupPrefixes: t.GroupPrefixes,
		TopicPrefixes: t.TopicPrefixes,
		Networks:      t.Networks,
		Kafka:         access,
		CreatedAt:     t.CreatedAt.UTC(),
	}
}

// tenantETag changes with all that the operator or the tenant sets, including the limits of its plan.
// It does not change with the progress of the tenant's workflow.
func tenantETag(t store.Tenant) string {
	return etagOf(store.Tenant{
		ID:            t.ID,
		Suspended:     t.Suspended,
		Plan:          t.Plan,
		PlanLimits:    t.PlanLimits,
		Overrides:     t.Overrides,
		GroupPrefixes: t.GroupPrefixes,
		TopicPrefixes: t.TopicPrefixes,
		Networks:      t.Networks,
	})
}

func (p Precondition) requireOfTenant(t store.Tenant) error {
	return p.require(tenantETag(t), "tenant "+t.Name)
}
