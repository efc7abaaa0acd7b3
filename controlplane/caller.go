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
}

// Authenticate returns the holder of an API key, and counts the request against its rate. from is the client's address.
func (s *Service) Authenticate(ctx context.Context, key, from string) (Caller, error) {
	hash := secret.HashAPIKey(key)
	if key != "" && subtle.ConstantTimeCompare(hash, secret.HashAPIKey(s.OperatorKey)) == 1 {
		return Caller{operator: true, keyName: rootKeyName}, nil
	}
	var row store.APIKeyByHashRow
	err := s.Throttle.admit(ctx, string(hash), from, func() (_ tenants.ID, err error) {
		row, err = s.Store.APIKeyByHash(ctx, hash)
		return row.APIKey.TenantID, err
	})
	if err != nil {
		return Caller{}, err
	}
	k := row.APIKey
	if k.LastUsedAt == nil || time.Since(*k.LastUsedAt) > time.Minute {
		err = s.Store.NoteAPIKeyUse(ctx, k.ID)
	}
	return Caller{k.TenantID == "", k.TenantID, row.TenantName, k.Name, k.ReadOnly, row.Suspended}, err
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
	case c.readOnly && act != Read && act != Oversee:
		return refuse(Forbidden, "This key is read-only. Use another to make changes.")
	case c.suspended && act == Change:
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
