package controlplane

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Caller is who makes a request. The zero Caller may do nothing.
type Caller struct {
	operator            bool
	tenant              tenants.ID
	tenantName, keyName string
	readOnly, suspended bool
	otherRoles          []string
	// again authenticates anew, for a request that lasts.
	again func(context.Context) (Caller, error)
}

// Authenticate returns the holder of an API key, and counts the request against its rate. from is the client's address.
func (s *Service) Authenticate(ctx context.Context, key, from string) (Caller, error) {
	hash := secret.HashAPIKey(key)
	if s.isRoot(hash) {
		logs.Note(ctx, "actor", root.actor())
		return root, nil
	}
	return s.authenticate(ctx, hash, from, func(ctx context.Context) (Caller, error) { return s.holderOf(ctx, hash) })
}

var root = Caller{operator: true, keyName: rootKeyName}

func (s *Service) isRoot(keyHash []byte) bool {
	return s.OperatorKey != "" && subtle.ConstantTimeCompare(keyHash, secret.HashAPIKey(s.OperatorKey)) == 1
}

func (s *Service) holderOf(ctx context.Context, keyHash []byte) (Caller, error) {
	if s.isRoot(keyHash) {
		return root, nil
	}
	row, err := s.Store.APIKeyByHash(ctx, keyHash)
	if err != nil {
		return Caller{}, err
	}
	k := row.APIKey
	if k.LastUsedAt == nil || time.Since(*k.LastUsedAt) > time.Minute {
		err = s.Store.NoteAPIKeyUse(ctx, k.ID)
	}
	return Caller{operator: k.TenantID == "", tenant: k.TenantID, tenantName: row.TenantName, keyName: k.Name, readOnly: k.ReadOnly, suspended: row.Suspended}, err
}

// authenticate takes the hash of what was presented, and a way to find its holder or store.ErrNotFound.
func (s *Service) authenticate(ctx context.Context, presented []byte, from string, find func(context.Context) (Caller, error)) (caller Caller, err error) {
	if err := s.Throttle.admit(ctx, string(presented), from, func() (tenants.ID, error) {
		caller, err = find(ctx)
		return caller.tenant, err
	}); err != nil {
		return Caller{}, err
	}
	logs.Note(ctx, "actor", caller.actor())
	if !caller.operator {
		logs.Note(ctx, "tenant", caller.tenantName)
	}
	caller.again = func(ctx context.Context) (Caller, error) { return s.authenticate(ctx, presented, from, find) }
	return caller, nil
}

// OtherRoles lists the other tenants for which a person may act. The empty name stands for the operator.
func (c Caller) OtherRoles() []string { return c.otherRoles }

func (c Caller) actor() string {
	if c.operator {
		return "operator/" + c.keyName
	}
	return "tenant/" + c.keyName
}

// Identity says who the caller is.
func (c Caller) Identity() tenants.Identity {
	return tenants.Identity{Operator: c.operator, Tenant: c.tenantName, Key: c.keyName, ReadOnly: c.readOnly, Suspended: c.suspended}
}

// rootKeyName stands for the key in the server's settings.
const rootKeyName = "root"

// Act is a kind of thing that a caller may do.
type Act int

// The acts.
const (
	Read Act = iota
	// Protect is a change that even a suspended tenant may make, to spare its database or end a leak.
	Protect
	Change
	SeeRows // which a key that is only for watching over a connector may not
	Oversee // reading, for the operator alone
	Operate // changing, for the operator alone
)

// May refuses an act on the tenant of that name, or on none if it is empty. Another's tenant is not
// found, just as if it did not exist.
func (c Caller) May(act Act, tenant string) error {
	switch {
	case !c.operator && (c.tenant == "" || tenant != "" && tenant != c.tenantName):
		return tenantNotFound(tenant)
	case !c.operator && act >= Oversee:
		return refuse(Forbidden, "Only the operator may do this. Use an operator's key.")
	case c.readOnly && act == SeeRows:
		return refuse(Forbidden, "A read-only key may not see row data. Use another.")
	case c.readOnly && act != Read && act != Oversee:
		return refuse(Forbidden, "This key is read-only. Use another to make changes.")
	case c.suspended && (act == Change || act == SeeRows):
		return refuse(Forbidden, "The tenant is suspended, and can only read, pause, delete and revoke. Ask the operator to reinstate it.")
	}
	return nil
}

func tenantNotFound(name string) error {
	return refuse(NotFound, "There is no tenant %.60q that this key can see. Check the name and the key.", name)
}

// tenant finds a tenant on which the caller may act.
func (s *Service) tenant(ctx context.Context, caller Caller, act Act, name string) (store.Tenant, error) {
	if tenants.CheckName(name) != nil {
		return store.Tenant{}, tenantNotFound(name)
	}
	if err := caller.May(act, name); err != nil {
		return store.Tenant{}, err
	}
	logs.Note(ctx, "tenant", name)
	t, err := s.Store.TenantByName(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.operator && caller.tenant != t.ID {
		return store.Tenant{}, tenantNotFound(name)
	}
	return t, err
}

// did returns an entry for the activity, of something that the caller has done.
func (c Caller) did(subject store.Subject, kind tenants.Kind, format string, args ...any) store.Entry {
	entry := subject.Tell(kind, format, args...)
	entry.Actor = c.actor()
	return entry
}
