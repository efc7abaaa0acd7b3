package controlplane

import (
	"context"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// rootKeyName is the name of the operator's key in the server's settings.
const rootKeyName = "root"

var root = Caller{operator: true, keyName: rootKeyName}

// Auth finds out who makes a request.
type Auth struct {
	store       *store.Store
	throttle    *throttle
	operatorKey string
}

// Authenticate returns the holder of an API key, and counts the request against that holder's rate.
func (a *Auth) Authenticate(ctx context.Context, key, clientAddress string) (Caller, error) {
	hash := secret.HashAPIKey(key)
	if a.isRoot(hash) {
		logs.Note(ctx, "actor", root.actor())
		return root, nil
	}
	return a.authenticate(ctx, hash, clientAddress, func(ctx context.Context) (Caller, error) {
		return a.holderOf(ctx, hash)
	})
}

func (a *Auth) isRoot(keyHash []byte) bool {
	return a.operatorKey != "" && subtle.ConstantTimeCompare(keyHash, secret.HashAPIKey(a.operatorKey)) == 1
}

// holderOf returns store.ErrNotFound for a key that is unknown or has expired.
func (a *Auth) holderOf(ctx context.Context, keyHash []byte) (Caller, error) {
	if a.isRoot(keyHash) {
		return root, nil
	}
	row, err := a.store.APIKeyByHash(ctx, keyHash)
	if err != nil {
		return Caller{}, fmt.Errorf("look up key: %w", err)
	}
	key := row.APIKey
	if key.LastUsedAt == nil || time.Since(*key.LastUsedAt) > time.Minute {
		if err := a.store.NoteAPIKeyUse(ctx, key.ID); err != nil {
			return Caller{}, fmt.Errorf("note key use: %w", err)
		}
	}
	return Caller{
		operator:   key.TenantID == "",
		tenant:     key.TenantID,
		tenantName: row.TenantName,
		keyName:    key.Name,
		readOnly:   key.ReadOnly,
		suspended:  row.Suspended,
	}, nil
}

// authenticate calls findHolder within the rate limits. hash is that of the key or session token that was presented,
// and findHolder returns store.ErrNotFound if nobody holds it.
func (a *Auth) authenticate(
	ctx context.Context, hash []byte, clientAddress string, findHolder func(context.Context) (Caller, error),
) (Caller, error) {
	var caller Caller
	err := a.throttle.admit(ctx, string(hash), clientAddress, func() (tenants.ID, error) {
		var err error
		caller, err = findHolder(ctx)
		return caller.tenant, err
	})
	if err != nil {
		return Caller{}, err
	}
	logs.Note(ctx, "actor", caller.actor())
	if !caller.operator {
		logs.Note(ctx, "tenant", caller.tenantName)
	}
	caller.reauthenticate = func(ctx context.Context) (Caller, error) {
		return a.authenticate(ctx, hash, clientAddress, findHolder)
	}
	return caller, nil
}
