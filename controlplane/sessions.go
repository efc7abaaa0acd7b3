package controlplane

import (
	"context"
	"fmt"
	"log/slog"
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

// PersonPrefix comes before a person's name wherever a key's name would stand. No key's name holds a colon.
const PersonPrefix = "sso:"

// Sessions signs people in to the console, by an API key or through the single sign-on provider.
type Sessions struct {
	store    *store.Store
	auth     *Auth
	provider *sso.Provider
	log      *slog.Logger
}

// Provider returns the single sign-on provider, or nil if people sign in only by key.
func (s *Sessions) Provider() *sso.Provider { return s.provider }

// LogProviderFailure logs an error of the provider's, which is for the operator alone to see.
func (s *Sessions) LogProviderFailure(ctx context.Context, err error) {
	s.log.WarnContext(ctx, "single sign-on failed", "error", err)
}

// SignIn returns a session token that stands for an API key, so that the browser need not keep the key.
func (s *Sessions) SignIn(ctx context.Context, key, clientAddress string) (token string, err error) {
	if _, err := s.auth.Authenticate(ctx, key, clientAddress); err != nil {
		return "", err
	}
	return s.begin(ctx, store.InsertSessionParams{KeyHash: secret.HashAPIKey(key), Groups: []string{}})
}

// SignInPerson returns a session token for a person whom the provider has authenticated.
func (s *Sessions) SignInPerson(ctx context.Context, person sso.Person) (token string, err error) {
	name := store.FitText(person.Name)
	logs.Note(ctx, "actor", PersonPrefix+name)
	groups := slices.DeleteFunc(person.Groups, func(group string) bool {
		return len(s.provider.Rules.Roles(group)) == 0
	})
	roles, err := s.rolesOf(ctx, groups)
	if err != nil {
		return "", err
	}
	if len(roles) == 0 {
		return "", refuse(Forbidden, "You are signed in as %s, and none of your groups has a role in Headgate. "+
			"Ask the operator for one.", name)
	}
	return s.begin(ctx, store.InsertSessionParams{
		KeyHash: secret.HashAPIKey(PersonPrefix + person.Subject),
		Person:  name,
		Groups:  groups,
	})
}

func (s *Sessions) begin(ctx context.Context, session store.InsertSessionParams) (token string, err error) {
	token = secret.NewPassword()
	session.Hash = secret.HashAPIKey(token)
	session.Life = SessionLife
	if err := s.store.InsertSession(ctx, session); err != nil {
		return "", fmt.Errorf("insert session: %w", err)
	}
	return token, nil
}

// Authenticate returns the holder of a session token, and counts the request against that holder's rate.
// tenant is the one that the request names, if any. A person with several roles acts in the one that suits it.
func (s *Sessions) Authenticate(ctx context.Context, token, clientAddress, tenant string) (Caller, error) {
	hash := secret.HashAPIKey(token)
	return s.auth.authenticate(ctx, hash, clientAddress, func(ctx context.Context) (Caller, error) {
		return s.holderOf(ctx, hash, tenant)
	})
}

// holderOf returns store.ErrNotFound if the session has ended, its key has, or its person has no role left.
func (s *Sessions) holderOf(ctx context.Context, tokenHash []byte, tenant string) (Caller, error) {
	session, err := s.store.Session(ctx, tokenHash)
	if err != nil {
		return Caller{}, fmt.Errorf("read session: %w", err)
	}
	if session.Person == "" {
		return s.auth.holderOf(ctx, session.KeyHash)
	}
	roles, err := s.rolesOf(ctx, session.Groups)
	if err != nil {
		return Caller{}, err
	}
	if len(roles) == 0 {
		return Caller{}, store.ErrNotFound
	}
	caller := chooseRole(roles, tenant)
	caller.keyName = PersonPrefix + session.Person
	return caller, nil
}

// chooseRole returns the role in which a person acts on a tenant, with the names of the other roles.
// An operator who may make changes always acts as that. roles is not empty, and has any operator's role first.
func chooseRole(roles []Caller, tenant string) Caller {
	chosen := roles[0]
	isFullOperator := chosen.operator && !chosen.readOnly
	own := slices.IndexFunc(roles, func(role Caller) bool { return !role.operator && role.tenantName == tenant })
	if own >= 0 && !isFullOperator {
		chosen = roles[own]
	}
	for _, other := range roles {
		if other.tenantName != chosen.tenantName {
			chosen.otherRoles = append(chosen.otherRoles, other.tenantName)
		}
	}
	return chosen
}

// rolesOf returns a Caller for each role that some groups have. It applies the rules and reads the tenants at every
// request, so a rule that is removed ends the sessions that relied on it.
func (s *Sessions) rolesOf(ctx context.Context, groups []string) ([]Caller, error) {
	if s.provider == nil {
		return nil, nil
	}
	roles := s.provider.Rules.Roles(groups...)
	rows, err := s.store.TenantsByName(ctx, convertAll(roles, func(r sso.Role) string { return r.Tenant }))
	if err != nil {
		return nil, fmt.Errorf("read tenants: %w", err)
	}
	var callers []Caller
	for _, role := range roles {
		if role.Tenant == "" {
			callers = append(callers, Caller{operator: true, readOnly: role.ReadOnly})
			continue
		}
		i := slices.IndexFunc(rows, func(t store.Tenant) bool {
			return t.Name == role.Tenant && t.State != tenants.Deleting
		})
		if i >= 0 {
			callers = append(callers, Caller{
				tenant:     rows[i].ID,
				tenantName: role.Tenant,
				readOnly:   role.ReadOnly,
				suspended:  rows[i].Suspended,
			})
		}
	}
	return callers, nil
}

// SignOut ends a session at once.
func (s *Sessions) SignOut(ctx context.Context, token string) error {
	if err := s.store.DeleteSession(ctx, secret.HashAPIKey(token)); err != nil {
		return fmt.Errorf("delete session: %w", err)
	}
	return nil
}
