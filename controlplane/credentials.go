package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const maxCredentials = 10

// Credentials manages the Kafka logins of tenants' consumers.
type Credentials struct {
	store   *store.Store
	users   kafkaUsers
	signals signaller
}

// List returns a tenant's credentials, oldest first.
func (s *Credentials) List(ctx context.Context, caller Caller, tenant string) ([]tenants.Credential, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	readers, err := readersOf(ctx, s.store.Queries, t)
	if err != nil {
		return nil, err
	}
	return convertAll(readers, func(user store.User) tenants.Credential { return s.users.describe(t, user, "") }), nil
}

// Issue makes another credential. Its password is in the result, and is never shown again.
func (s *Credentials) Issue(
	ctx context.Context, caller Caller, tenant string, request tenants.CredentialRequest,
) (tenants.Credential, error) {
	action := Change
	if request.Login != nil {
		action = OperatorChange
	}
	t, err := findTenant(ctx, s.store, caller, action, tenant)
	if err != nil {
		return tenants.Credential{}, err
	}
	var faults field.Errors
	faults.Check("name", tenants.CheckName(request.Name))
	if s.users.checkSupplied(&faults, "login", request.Login != nil) {
		s.users.checkLogin(&faults, "login", *request.Login)
	}
	if len(faults) > 0 {
		return tenants.Credential{}, faults
	}
	var issued tenants.Credential
	err = changeInKafka(ctx, s.store, s.signals, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		issued, err = s.insertReader(ctx, q, t, request.Name, request.Login)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, t.Subject(), tenants.CredentialChanged,
			"Issued the Kafka credential %s (%s).", issued.Name, issued.ID)
	})
	return issued, err
}

// Rotate issues a credential with the name of an existing one, which goes on working for the grace period.
func (s *Credentials) Rotate(
	ctx context.Context, caller Caller, tenant, id string, rotation tenants.Rotation,
) (tenants.Credential, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return tenants.Credential{}, err
	}
	if s.users.mustBeSupplied() {
		return tenants.Credential{}, refuse(Conflict, "Headgate cannot make users in this Kafka. "+
			"Have the operator supply another credential, and then revoke this one.")
	}
	grace, err := graceOf(rotation)
	if err != nil {
		return tenants.Credential{}, err
	}
	var issued tenants.Credential
	err = changeInKafka(ctx, s.store, s.signals, t.ID, func(q *store.Queries, t store.Tenant) error {
		old, err := findByID("working Kafka credential", id, func() (store.KafkaUser, error) {
			return q.ExpireReader(ctx, grace, t.ID, id)
		})
		if err != nil {
			return err
		}
		issued, err = s.insertReader(ctx, q, t, old.Name, nil)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, t.Subject(), tenants.CredentialChanged,
			"Rotated the Kafka credential %s from %s to %s, with a grace of %s.",
			old.Name, old.ID, issued.ID, tenants.Duration(grace))
	})
	return issued, err
}

// Revoke has a credential removed, which also stops the consumers that are using it.
func (s *Credentials) Revoke(ctx context.Context, caller Caller, tenant, id string) (tenants.Credential, error) {
	t, err := findTenant(ctx, s.store, caller, Protect, tenant)
	if err != nil {
		return tenants.Credential{}, err
	}
	var old store.KafkaUser
	err = changeInKafka(ctx, s.store, s.signals, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		old, err = findByID("Kafka credential", id, func() (store.KafkaUser, error) {
			return q.ExpireReader(ctx, 0, t.ID, id)
		})
		if err != nil {
			return err
		}
		return caller.record(ctx, q, t.Subject(), tenants.CredentialChanged,
			"Revoked the Kafka credential %s (%s).", old.Name, old.ID)
	})
	if err != nil {
		return tenants.Credential{}, err
	}
	return s.users.describe(t, store.User{KafkaUser: old, Expired: true}, ""), nil
}

func (s *Credentials) insertReader(
	ctx context.Context, q *store.Queries, t store.Tenant, name string, supplied *tenants.Login,
) (tenants.Credential, error) {
	readers, err := readersOf(ctx, q, t)
	if err != nil {
		return tenants.Credential{}, err
	}
	if limit := credentialLimit(t.Limits()); len(readers) >= limit {
		return tenants.Credential{}, refuse(Conflict,
			"The tenant has %d Kafka credentials already. Revoke one, and wait until it is gone.", limit)
	}
	return s.users.insert(ctx, q, t, tenants.Reader, name, supplied)
}

// credentialLimit returns how many credentials a tenant may have. Each gets a minimum read quota, so too many of
// them would together exceed the tenant's read rate. Two are always allowed, since a rotation needs that many.
func credentialLimit(limits tenants.Limits) int {
	withinRate := int(limits.ReadBytesPerSecond / broker.LeastReadQuota(limits))
	return min(max(withinRate, 2), maxCredentials)
}

func readersOf(ctx context.Context, q *store.Queries, t store.Tenant) ([]store.User, error) {
	users, err := q.UsersOf(ctx, t)
	if err != nil {
		return nil, fmt.Errorf("read Kafka users: %w", err)
	}
	return slices.DeleteFunc(users[t.ID], func(u store.User) bool { return u.Role != tenants.Reader }), nil
}
