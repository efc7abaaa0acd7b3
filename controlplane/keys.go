package controlplane

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const mostKeys = 100

// Owner is whose keys are meant: a tenant's, or with Operator set, the operator's own.
type Owner struct {
	Tenant   string
	Operator bool
}

// withKeys runs work in a transaction, on an owner's keys.
func (s *Service) withKeys(ctx context.Context, caller Caller, act Act, owner Owner, work func(*store.Queries, store.Subject) error) error {
	if owner.Operator {
		if err := caller.May(Operate, ""); err != nil {
			return err
		}
		return s.Store.InTransaction(ctx, func(q *store.Queries) error {
			if err := q.LockOperatorKeys(ctx); err != nil {
				return err
			}
			return work(q, store.Subject{})
		})
	}
	t, err := s.tenant(ctx, caller, act, owner.Tenant)
	if err != nil {
		return err
	}
	return s.changeTenant(ctx, t.ID, func(q *store.Queries, t store.Tenant) error { return work(q, t.Subject()) })
}

func utc(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}

func showKey(k store.APIKey) tenants.Key {
	return tenants.Key{ID: k.ID, Name: k.Name, ReadOnly: k.ReadOnly, CreatedAt: k.CreatedAt.UTC(), LastUsedAt: utc(k.LastUsedAt), ExpiresAt: utc(k.ExpiresAt)}
}

func insertKey(ctx context.Context, q *store.Queries, owner tenants.ID, request tenants.KeyRequest) (tenants.Key, error) {
	held, err := q.APIKeys(ctx, owner)
	if err != nil {
		return tenants.Key{}, err
	}
	if len(held) >= mostKeys {
		return tenants.Key{}, refuse(Conflict, "There are %d keys already. Revoke one first.", mostKeys)
	}
	text := secret.NewAPIKey()
	row, err := q.InsertAPIKey(ctx, store.InsertAPIKeyParams{ID: secret.NewID(), Hash: secret.HashAPIKey(text), TenantID: owner, Name: request.Name, ReadOnly: request.ReadOnly})
	key := showKey(row)
	key.Key = text
	return key, err
}

// IssueKey makes an API key. The result alone holds it.
func (s *Service) IssueKey(ctx context.Context, caller Caller, owner Owner, request tenants.KeyRequest) (key tenants.Key, err error) {
	err = s.withKeys(ctx, caller, Change, owner, func(q *store.Queries, subject store.Subject) (err error) {
		if err := tenants.CheckName(request.Name); err != nil {
			return field.Invalid("name", "%s", err)
		}
		if owner.Operator && request.Name == rootKeyName {
			return field.Invalid("name", "%q stands for the key in the server's settings: choose another name", rootKeyName)
		}
		held, err := q.APIKeys(ctx, subject.TenantID)
		if err != nil {
			return err
		}
		// The activity calls a key by its name, so only a key and its successors may share one.
		if slices.ContainsFunc(held, func(k store.APIKey) bool { return k.Name == request.Name && k.ExpiresAt == nil }) {
			return refuse(Conflict, "There is a key called %s already. Choose another name, or rotate that key.", request.Name)
		}
		if key, err = insertKey(ctx, q, subject.TenantID, request); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(subject, tenants.KeyChanged, "Issued the %sAPI key %s (%s).", onlyIf(key.ReadOnly, "read-only "), key.Name, key.ID))
	})
	return key, err
}

// APIKeys lists the keys that work, oldest first.
func (s *Service) APIKeys(ctx context.Context, caller Caller, owner Owner) ([]tenants.Key, error) {
	var t store.Tenant
	err := caller.May(Oversee, "")
	if !owner.Operator {
		t, err = s.tenant(ctx, caller, Read, owner.Tenant)
	}
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.APIKeys(ctx, t.ID)
	return each(rows, showKey), err
}

var idPattern = regexp.MustCompile(`^[a-z0-9]{1,40}$`)

// byID calls find only with a text that an id can be.
func byID[T any](what, id string, find func() (T, error)) (row T, err error) {
	if err = store.ErrNotFound; idPattern.MatchString(id) {
		row, err = find()
	}
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(NotFound, "There is no %s with that id. List them to see their ids.", what)
	}
	return row, err
}

func graceOf(rotation tenants.Rotation) (time.Duration, error) {
	const longest = 30 * tenants.Day
	switch {
	case rotation.Grace == nil:
		return time.Duration(tenants.Day), nil
	case *rotation.Grace < 0 || *rotation.Grace > longest:
		return 0, field.Invalid("grace", "choose a value from 0s to %s", longest)
	default:
		return time.Duration(*rotation.Grace), nil
	}
}

// RotateKey issues a key like an existing one, which goes on working for a while.
func (s *Service) RotateKey(ctx context.Context, caller Caller, owner Owner, id string, rotation tenants.Rotation) (key tenants.Key, err error) {
	err = s.withKeys(ctx, caller, Change, owner, func(q *store.Queries, subject store.Subject) error {
		grace, err := graceOf(rotation)
		if err != nil {
			return err
		}
		old, err := byID("API key", id, func() (store.APIKey, error) { return q.ExpireAPIKey(ctx, grace, subject.TenantID, id) })
		if err != nil {
			return err
		}
		if key, err = insertKey(ctx, q, subject.TenantID, tenants.KeyRequest{Name: old.Name, ReadOnly: old.ReadOnly}); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(subject, tenants.KeyChanged, "Rotated the API key %s from %s to %s, with a grace of %s.", old.Name, old.ID, key.ID, tenants.Duration(grace)))
	})
	return key, err
}

// RevokeKey ends a key at once.
func (s *Service) RevokeKey(ctx context.Context, caller Caller, owner Owner, id string) (tenants.Key, error) {
	var old store.APIKey
	err := s.withKeys(ctx, caller, Protect, owner, func(q *store.Queries, subject store.Subject) (err error) {
		if old, err = byID("API key", id, func() (store.APIKey, error) { return q.ExpireAPIKey(ctx, 0, subject.TenantID, id) }); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(subject, tenants.KeyChanged, "Revoked the API key %s (%s).", old.Name, old.ID))
	})
	return showKey(old), err
}
