package controlplane

import (
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const mostCredentials = 10

// checkSupplied requires a login from the operator exactly where Headgate cannot make users, and reports whether there is one.
func (s *Service) checkSupplied(faults *field.Errors, name string, given bool) bool {
	switch needed := s.Broker.Lacks(broker.Users); {
	case needed && !given:
		faults.Add(name, "Headgate cannot make users in this Kafka: the operator must make them, and supply their logins here")
	case given && !needed:
		faults.Add(name, "remove it: Headgate makes the users of this Kafka itself")
	default:
		return given
	}
	return false
}

func (s *Service) checkLogin(faults *field.Errors, name string, login tenants.Login) {
	if login.Check(faults, name); login.Username == s.Broker.Cluster().User {
		faults.Add(name+".username", "that is Headgate's own administrator: make a user for this tenant alone")
	}
}

func (s *Service) kafkaAccess(t store.Tenant, username, password string) tenants.KafkaAccess {
	ns := t.Namespace()
	return tenants.KafkaAccess{
		Brokers: s.TenantListener.Brokers, SecurityProtocol: s.TenantListener.Protocol, Mechanism: kafka.Mechanism, Username: username, Password: password,
		TopicPrefix: ns.TopicPrefixes()[0], GroupPrefix: ns.GroupPrefix(), IsolationLevel: "read_committed",
	}.WithClients()
}

func (s *Service) showCredential(t store.Tenant, u store.User, password string) tenants.Credential {
	state := tenants.CredentialProvisioning
	if u.Expired {
		state = tenants.CredentialRevoking
	} else if u.Ready {
		state = tenants.CredentialActive
	}
	return tenants.Credential{ID: u.ID, Name: u.Name, State: state, Kafka: s.kafkaAccess(t, u.Username, password), CreatedAt: u.CreatedAt.UTC(), ExpiresAt: utc(u.ExpiresAt)}
}

// insertUser makes up a login unless one is supplied. Only a password that it made up is in the result.
func (s *Service) insertUser(ctx context.Context, q *store.Queries, t store.Tenant, role tenants.Role, name string, supplied *tenants.Login) (tenants.Credential, error) {
	id := secret.NewID()
	login := tenants.Login{Username: t.Namespace().User(role, id), Password: secret.NewPassword()}
	shown := login.Password
	if supplied != nil {
		login, shown = *supplied, ""
	}
	row, err := q.PutKafkaUser(ctx, store.PutKafkaUserParams{
		ID: id, TenantID: t.ID, Role: role, Name: name, Username: login.Username,
		Password: store.SealPassword(s.Keys, login.Username, login.Password), Supplied: supplied != nil,
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(Conflict, "The Kafka user %q is in use. Every reader and writer needs a user of its own.", login.Username)
	}
	return s.showCredential(t, store.User{KafkaUser: row}, shown), err
}

func readersOf(ctx context.Context, q *store.Queries, t store.Tenant) ([]store.User, error) {
	users, err := q.UsersOf(ctx, t)
	return slices.DeleteFunc(users[t.ID], func(u store.User) bool { return u.Role != tenants.Reader }), err
}

func (s *Service) insertReader(ctx context.Context, q *store.Queries, t store.Tenant, name string, supplied *tenants.Login) (tenants.Credential, error) {
	readers, err := readersOf(ctx, q, t)
	if err != nil {
		return tenants.Credential{}, err
	}
	// Each is given a least quota, so their number must not multiply the tenant's rate. Two are needed to rotate.
	limits := t.Limits()
	if most := min(max(int(limits.ReadBytesPerSecond/broker.LeastReadQuota(limits)), 2), mostCredentials); len(readers) >= most {
		return tenants.Credential{}, refuse(Conflict, "The tenant has %d Kafka credentials already. Revoke one, and wait until it is gone.", most)
	}
	return s.insertUser(ctx, q, t, tenants.Reader, name, supplied)
}

// Credentials lists the Kafka logins of a tenant's consumers, oldest first.
func (s *Service) Credentials(ctx context.Context, caller Caller, tenant string) ([]tenants.Credential, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	readers, err := readersOf(ctx, s.Store.Queries, t)
	return each(readers, func(u store.User) tenants.Credential { return s.showCredential(t, u, "") }), err
}

// IssueCredential makes another Kafka login. The result alone holds its password.
func (s *Service) IssueCredential(ctx context.Context, caller Caller, tenant string, request tenants.CredentialRequest) (issued tenants.Credential, err error) {
	act := Change
	if request.Login != nil {
		act = Operate
	}
	t, err := s.tenant(ctx, caller, act, tenant)
	if err != nil {
		return issued, err
	}
	var faults field.Errors
	if faults.Check("name", tenants.CheckName(request.Name)); s.checkSupplied(&faults, "login", request.Login != nil) {
		s.checkLogin(&faults, "login", *request.Login)
	}
	if len(faults) > 0 {
		return issued, faults
	}
	err = s.changeInKafka(ctx, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		if issued, err = s.insertReader(ctx, q, t, request.Name, request.Login); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.CredentialChanged, "Issued the Kafka credential %s (%s).", issued.Name, issued.ID))
	})
	return issued, err
}

// RotateCredential issues a login like an existing one, which goes on working for a while.
func (s *Service) RotateCredential(ctx context.Context, caller Caller, tenant, id string, rotation tenants.Rotation) (issued tenants.Credential, err error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err != nil {
		return issued, err
	}
	if s.Broker.Lacks(broker.Users) {
		return issued, refuse(Conflict, "Headgate cannot make users in this Kafka. Have the operator supply another credential, and then revoke this one.")
	}
	grace, err := graceOf(rotation)
	if err != nil {
		return issued, err
	}
	err = s.changeInKafka(ctx, t.ID, func(q *store.Queries, t store.Tenant) error {
		old, err := byID("working Kafka credential", id, func() (store.KafkaUser, error) { return q.ExpireReader(ctx, grace, t.ID, id) })
		if err != nil {
			return err
		}
		if issued, err = s.insertReader(ctx, q, t, old.Name, nil); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.CredentialChanged,
			"Rotated the Kafka credential %s from %s to %s, with a grace of %s.", old.Name, old.ID, issued.ID, tenants.Duration(grace)))
	})
	return issued, err
}

// RevokeCredential has a login removed, which also stops the consumers that are using it.
func (s *Service) RevokeCredential(ctx context.Context, caller Caller, tenant, id string) (tenants.Credential, error) {
	t, err := s.tenant(ctx, caller, Protect, tenant)
	if err != nil {
		return tenants.Credential{}, err
	}
	var old store.KafkaUser
	err = s.changeInKafka(ctx, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		if old, err = byID("Kafka credential", id, func() (store.KafkaUser, error) { return q.ExpireReader(ctx, 0, t.ID, id) }); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.CredentialChanged, "Revoked the Kafka credential %s (%s).", old.Name, old.ID))
	})
	return s.showCredential(t, store.User{KafkaUser: old, Expired: true}, ""), err
}
