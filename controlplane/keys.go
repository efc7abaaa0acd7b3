package controlplane

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	maxKeys = 100

	defaultGrace = tenants.Day
	maxGrace     = 30 * tenants.Day
)

// Keys manages the API keys of tenants and of the operator.
type Keys struct {
	store *store.Store
}

// Owner says whose keys are meant: a tenant's, or with Operator set, the operator's own.
type Owner struct {
	Tenant   string
	Operator bool
}

// Issue makes an API key. The key itself is in the result, and is never shown again.
func (s *Keys) Issue(ctx context.Context, caller Caller, owner Owner, request tenants.KeyRequest) (tenants.Key, error) {
	var key tenants.Key
	err := s.withLock(ctx, caller, Change, owner, func(q *store.Queries, subject store.Subject) error {
		if err := tenants.CheckName(request.Name); err != nil {
			return field.Invalid("name", "%s", err)
		}
		if owner.Operator && request.Name == rootKeyName {
			return field.Invalid("name",
				"%q stands for the key in the server's settings: choose another name", rootKeyName)
		}
		existing, err := q.APIKeys(ctx, subject.TenantID)
		if err != nil {
			return fmt.Errorf("read keys: %w", err)
		}
		// The activity calls a key by its name, so only a rotated key and its successor may share one.
		hasName := func(k store.APIKey) bool { return k.Name == request.Name && k.ExpiresAt == nil }
		if slices.ContainsFunc(existing, hasName) {
			return refuse(Conflict,
				"There is a key called %s already. Choose another name, or rotate that key.", request.Name)
		}
		key, err = insertKey(ctx, q, subject.TenantID, request)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, subject, tenants.KeyChanged,
			"Issued the %sAPI key %s (%s).", onlyIf(key.ReadOnly, "read-only "), key.Name, key.ID)
	})
	return key, err
}

// List returns the keys that work, oldest first.
func (s *Keys) List(ctx context.Context, caller Caller, owner Owner) ([]tenants.Key, error) {
	var t store.Tenant // The operator's keys have the empty tenant id.
	var err error
	if owner.Operator {
		err = caller.May(OperatorRead, "")
	} else {
		t, err = findTenant(ctx, s.store, caller, Read, owner.Tenant)
	}
	if err != nil {
		return nil, err
	}
	rows, err := s.store.APIKeys(ctx, t.ID)
	if err != nil {
		return nil, fmt.Errorf("read keys: %w", err)
	}
	return convertAll(rows, describeKey), nil
}

// Rotate issues a key with the name and rights of an existing one, which goes on working for the grace period.
func (s *Keys) Rotate(
	ctx context.Context, caller Caller, owner Owner, id string, rotation tenants.Rotation,
) (tenants.Key, error) {
	var key tenants.Key
	err := s.withLock(ctx, caller, Change, owner, func(q *store.Queries, subject store.Subject) error {
		grace, err := graceOf(rotation)
		if err != nil {
			return err
		}
		old, err := expireKey(ctx, q, subject.TenantID, id, grace)
		if err != nil {
			return err
		}
		key, err = insertKey(ctx, q, subject.TenantID, tenants.KeyRequest{Name: old.Name, ReadOnly: old.ReadOnly})
		if err != nil {
			return err
		}
		return caller.record(ctx, q, subject, tenants.KeyChanged,
			"Rotated the API key %s from %s to %s, with a grace of %s.",
			old.Name, old.ID, key.ID, tenants.Duration(grace))
	})
	return key, err
}

// Revoke ends a key at once.
func (s *Keys) Revoke(ctx context.Context, caller Caller, owner Owner, id string) (tenants.Key, error) {
	var old store.APIKey
	err := s.withLock(ctx, caller, Protect, owner, func(q *store.Queries, subject store.Subject) (err error) {
		old, err = expireKey(ctx, q, subject.TenantID, id, 0)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, subject, tenants.KeyChanged, "Revoked the API key %s (%s).", old.Name, old.ID)
	})
	if err != nil {
		return tenants.Key{}, err
	}
	return describeKey(old), nil
}

// withLock runs change in a transaction that has locked an owner's keys. action is what the caller needs to be
// allowed for a tenant's keys.
func (s *Keys) withLock(
	ctx context.Context, caller Caller, action Action, owner Owner, change func(*store.Queries, store.Subject) error,
) error {
	if owner.Operator {
		if err := caller.May(OperatorChange, ""); err != nil {
			return err
		}
		return s.store.InTransaction(ctx, func(q *store.Queries) error {
			if err := q.LockOperatorKeys(ctx); err != nil {
				return fmt.Errorf("lock operator keys: %w", err)
			}
			return change(q, operatorSubject)
		})
	}
	t, err := findTenant(ctx, s.store, caller, action, owner.Tenant)
	if err != nil {
		return err
	}
	return withTenantLock(ctx, s.store, t.ID, func(q *store.Queries, t store.Tenant) error {
		return change(q, t.Subject())
	})
}

func insertKey(
	ctx context.Context, q *store.Queries, owner tenants.ID, request tenants.KeyRequest,
) (tenants.Key, error) {
	existing, err := q.APIKeys(ctx, owner)
	if err != nil {
		return tenants.Key{}, fmt.Errorf("read keys: %w", err)
	}
	if len(existing) >= maxKeys {
		return tenants.Key{}, refuse(Conflict, "There are %d keys already. Revoke one first.", maxKeys)
	}
	text := secret.NewAPIKey()
	row, err := q.InsertAPIKey(ctx, store.InsertAPIKeyParams{
		ID:       secret.NewID(),
		Hash:     secret.HashAPIKey(text),
		TenantID: owner,
		Name:     request.Name,
		ReadOnly: request.ReadOnly,
	})
	if err != nil {
		return tenants.Key{}, fmt.Errorf("insert key: %w", err)
	}
	key := describeKey(row)
	key.Key = text
	return key, nil
}

func expireKey(
	ctx context.Context, q *store.Queries, owner tenants.ID, id string, grace time.Duration,
) (store.APIKey, error) {
	return findByID("API key", id, func() (store.APIKey, error) { return q.ExpireAPIKey(ctx, grace, owner, id) })
}

func describeKey(k store.APIKey) tenants.Key {
	return tenants.Key{
		ID:         k.ID,
		Name:       k.Name,
		ReadOnly:   k.ReadOnly,
		CreatedAt:  k.CreatedAt.UTC(),
		LastUsedAt: utc(k.LastUsedAt),
		ExpiresAt:  utc(k.ExpiresAt),
	}
}

// graceOf returns how long a rotated key or credential goes on working.
func graceOf(rotation tenants.Rotation) (time.Duration, error) {
	switch {
	case rotation.Grace == nil:
		return time.Duration(defaultGrace), nil
	case *rotation.Grace < 0 || *rotation.Grace > maxGrace:
		return 0, field.Invalid("grace", "choose a value from 0s to %s", maxGrace)
	default:
		return time.Duration(*rotation.Grace), nil
	}
}
