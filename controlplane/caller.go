package controlplane

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Caller is who makes a request. The zero Caller may do nothing.
type Caller struct {
	operator            bool
	tenant              tenants.ID
	tenantName, keyName string
	readOnly, suspended bool
	// again authenticates anew, for a request that lasts.
	again func(context.Context) (Caller, error)
}

// Authenticate returns the holder of an API key, and counts the request against its rate. from is the client's address.
func (s *Service) Authenticate(ctx context.Context, key, from string) (Caller, error) {
	hash := secret.HashAPIKey(key)
	if key != "" && s.isRoot(hash) {
		return root, nil
	}
	return s.authenticate(ctx, hash, from, func(context.Context) ([]byte, error) { return hash, nil })
}

var root = Caller{operator: true, keyName: rootKeyName}

func (s *Service) isRoot(keyHash []byte) bool {
	return subtle.ConstantTimeCompare(keyHash, secret.HashAPIKey(s.OperatorKey)) == 1
}

// authenticate takes the hash of what was presented, and a way from that to the hash of a key.
func (s *Service) authenticate(ctx context.Context, presented []byte, from string, keyOf func(context.Context) ([]byte, error)) (Caller, error) {
	row := store.APIKeyByHashRow{APIKey: store.APIKey{Name: rootKeyName, LastUsedAt: new(time.Now())}}
	err := s.Throttle.admit(ctx, string(presented), from, func() (tenants.ID, error) {
		hash, err := keyOf(ctx)
		if err == nil && !s.isRoot(hash) {
			row, err = s.Store.APIKeyByHash(ctx, hash)
		}
		return row.APIKey.TenantID, err
	})
	if err != nil {
		return Caller{}, err
	}
	k := row.APIKey
	if k.LastUsedAt == nil || time.Since(*k.LastUsedAt) > time.Minute {
		err = s.Store.NoteAPIKeyUse(ctx, k.ID)
	}
	again := func(ctx context.Context) (Caller, error) { return s.authenticate(ctx, presented, from, keyOf) }
	return Caller{k.TenantID == "", k.TenantID, row.TenantName, k.Name, k.ReadOnly, row.Suspended, again}, err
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
	t, err := s.Store.TenantByName(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.operator && caller.tenant != t.ID {
		return store.Tenant{}, tenantNotFound(name)
	}
	return t, err
}

// did returns an entry for the activity, of something that the caller has done.
func (c Caller) did(subject store.Subject, kind tenants.Kind, format string, args ...any) store.Entry {
	entry := subject.Tell(kind, format, args...)
	if entry.Actor = "tenant/" + c.keyName; c.operator {
		entry.Actor = "operator/" + c.keyName
	}
	return entry
}
