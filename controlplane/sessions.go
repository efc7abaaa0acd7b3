package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/sso"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// SessionLife is how long a sign-in lasts, unless its key ends first.
const SessionLife = 12 * time.Hour

// SignIn returns a token that stands for an API key, so that a browser need not keep that.
func (s *Service) SignIn(ctx context.Context, key, from string) (token string, err error) {
	if _, err := s.Authenticate(ctx, key, from); err != nil {
		return "", err
	}
	return s.beginSession(ctx, store.InsertSessionParams{KeyHash: secret.HashAPIKey(key), Groups: []string{}})
}

// SignInPerson is SignIn for someone for whom the provider has vouched.
func (s *Service) SignInPerson(ctx context.Context, person sso.Person) (token string, err error) {
	name := store.FitText(person.Name)
	logs.Note(ctx, "actor", PersonPrefix+name)
	groups := slices.DeleteFunc(person.Groups, func(group string) bool { return len(s.SSO.Rules.Roles(group)) == 0 })
	roles, err := s.rolesOf(ctx, groups)
	if err != nil {
		return "", err
	}
	if len(roles) == 0 {
		return "", refuse(Forbidden, "You are signed in as %s, and none of your groups has a role in Headgate. Ask the operator for one.", name)
	}
	return s.beginSession(ctx, store.InsertSessionParams{KeyHash: secret.HashAPIKey(PersonPrefix + person.Subject), Person: name, Groups: groups})
}

func (s *Service) beginSession(ctx context.Context, session store.InsertSessionParams) (token string, err error) {
	token = secret.NewPassword()
	session.Hash, session.Life = secret.HashAPIKey(token), SessionLife
	return token, s.Store.InsertSession(ctx, session)
}

// PersonPrefix begins a person's name where a key's would stand. No key's name holds a colon.
const PersonPrefix = "sso:"

// AuthenticateSession is Authenticate for a session's token. A person with several roles acts in the one that suits the tenant.
func (s *Service) AuthenticateSession(ctx context.Context, token, from, tenant string) (Caller, error) {
	hash := secret.HashAPIKey(token)
	return s.authenticate(ctx, hash, from, func(ctx context.Context) (Caller, error) {
		session, err := s.Store.Session(ctx, hash)
		if err != nil {
			return Caller{}, err
		}
		if session.Person == "" {
			return s.holderOf(ctx, session.KeyHash)
		}
		roles, err := s.rolesOf(ctx, session.Groups)
		if err != nil {
			return Caller{}, err
		}
		if len(roles) == 0 {
			return Caller{}, store.ErrNotFound
		}
		caller := roles[0]
		if i := slices.IndexFunc(roles, func(c Caller) bool { return !c.operator && c.tenantName == tenant }); i > 0 && (!caller.operator || caller.readOnly) {
			caller = roles[i]
		}
		caller.keyName = PersonPrefix + session.Person
		for _, other := range roles {
			if other.tenantName != caller.tenantName {
				caller.otherRoles = append(caller.otherRoles, other.tenantName)
			}
		}
		return caller, nil
	})
}

// rolesOf goes by the rules and the tenants as they are now, so a rule that is taken away ends its sessions.
func (s *Service) rolesOf(ctx context.Context, groups []string) (callers []Caller, err error) {
	if s.SSO == nil {
		return nil, nil
	}
	roles := s.SSO.Rules.Roles(groups...)
	rows, err := s.Store.TenantsByName(ctx, each(roles, func(r sso.Role) string { return r.Tenant }))
	for _, role := range roles {
		if i := slices.IndexFunc(rows, func(t store.Tenant) bool { return t.Name == role.Tenant && t.State != tenants.Deleting }); i >= 0 {
			callers = append(callers, Caller{tenant: rows[i].ID, tenantName: role.Tenant, readOnly: role.ReadOnly, suspended: rows[i].Suspended})
		} else if role.Tenant == "" {
			callers = append(callers, Caller{operator: true, readOnly: role.ReadOnly})
		}
	}
	return callers, err
}

// SignOut ends a session at once.
func (s *Service) SignOut(ctx context.Context, token string) error {
	return s.Store.DeleteSession(ctx, secret.HashAPIKey(token))
}
