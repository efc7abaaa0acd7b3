package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// kafkaUsers validates, stores and describes tenants' Kafka logins. The tenant's workflow creates them in Kafka.
type kafkaUsers struct {
	broker   *broker.Admin
	listener Listener
	keyring  *secret.Keyring
}

// mustBeSupplied reports whether Headgate cannot create users in this Kafka, so that the operator must.
func (u kafkaUsers) mustBeSupplied() bool { return u.broker.Lacks(broker.Users) }

// checkSupplied adds a fault unless a request supplies logins exactly when it must.
// It reports whether there are logins for checkLogin to check.
func (u kafkaUsers) checkSupplied(faults *field.Errors, name string, supplied bool) bool {
	needed := u.mustBeSupplied()
	if needed && !supplied {
		faults.Add(name, "Headgate cannot make users in this Kafka: "+
			"the operator must make them, and supply their logins here")
	}
	if supplied && !needed {
		faults.Add(name, "remove it: Headgate makes the users of this Kafka itself")
	}
	return supplied && needed
}

func (u kafkaUsers) checkLogin(faults *field.Errors, name string, login tenants.Login) {
	login.Check(faults, name)
	if login.Username == u.broker.Cluster().User {
		faults.Add(name+".username", "that is Headgate's own administrator: make a user for this tenant alone")
	}
}

// insert stores the login that is supplied, or generates one if that is nil.
// The result holds the password only if it was generated.
func (u kafkaUsers) insert(
	ctx context.Context, q *store.Queries, t store.Tenant, role tenants.Role, name string, supplied *tenants.Login,
) (tenants.Credential, error) {
	id := secret.NewID()
	login := tenants.Login{Username: t.Namespace().User(role, id), Password: secret.NewPassword()}
	shownPassword := login.Password
	if supplied != nil {
		login = *supplied
		shownPassword = ""
	}
	row, err := q.PutKafkaUser(ctx, store.PutKafkaUserParams{
		ID:       id,
		TenantID: t.ID,
		Role:     role,
		Name:     name,
		Username: login.Username,
		Password: store.SealPassword(u.keyring, login.Username, login.Password),
		Supplied: supplied != nil,
	})
	if errors.Is(err, store.ErrNotFound) {
		return tenants.Credential{}, refuse(Conflict,
			"The Kafka user %q is in use. Every reader and writer needs a user of its own.", login.Username)
	}
	if err != nil {
		return tenants.Credential{}, fmt.Errorf("insert Kafka user: %w", err)
	}
	return u.describe(t, store.User{KafkaUser: row}, shownPassword), nil
}

func (u kafkaUsers) describe(t store.Tenant, user store.User, password string) tenants.Credential {
	state := tenants.CredentialProvisioning
	if user.Expired {
		state = tenants.CredentialRevoking
	} else if user.Ready {
		state = tenants.CredentialActive
	}
	return tenants.Credential{
		ID:        user.ID,
		Name:      user.Name,
		State:     state,
		Kafka:     u.access(t, user.Username, password),
		CreatedAt: user.CreatedAt.UTC(),
		ExpiresAt: utc(user.ExpiresAt),
	}
}

// access returns all that a consumer needs to connect with a login.
func (u kafkaUsers) access(t store.Tenant, username, password string) tenants.KafkaAccess {
	namespace := t.Namespace()
	return tenants.KafkaAccess{
		Brokers:          u.listener.Brokers,
		SecurityProtocol: u.listener.Protocol,
		Mechanism:        kafka.Mechanism,
		Username:         username,
		Password:         password,
		TopicPrefix:      namespace.TopicPrefixes()[0],
		GroupPrefix:      namespace.GroupPrefix(),
		IsolationLevel:   "read_committed",
	}.WithClients()
}
