package workflows

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// userActivities look after a tenant's Kafka users.
type userActivities struct {
	steps  tenantRunner
	store  *store.Store
	broker *broker.Admin
	keys   *secret.Keyring
}

// user is a Kafka user's row, and what Kafka should have of it unless it has expired.
type user struct {
	row    store.User
	wanted broker.User
}

func describeUsers(t store.Tenant, rows []store.User) []user {
	readers := 0 // They share the tenant's read quota.
	for _, row := range rows {
		if row.Role == tenants.Reader && !row.Expired {
			readers++
		}
	}
	users := make([]user, len(rows))
	for i, row := range rows {
		wanted := broker.User{Name: row.Username, Supplied: row.Supplied}
		if row.Role == tenants.Writer {
			wanted = wanted.AsWriter(t.Namespace(), t.Limits())
		} else {
			wanted = wanted.AsReader(t.Namespace(), t.AllGroupPrefixes(), t.Limits(), readers)
			if t.Suspended {
				wanted = wanted.Barred()
			}
		}
		users[i] = user{row: row, wanted: wanted}
	}
	return users
}

// forEachUser runs a step for each of a tenant's users. One that fails holds up no other.
func (a *userActivities) forEachUser(
	ctx context.Context, job Job, work func(context.Context, store.Tenant, user) error,
) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, t store.Tenant) error {
		rows, err := a.store.UsersOf(ctx, t)
		if err != nil {
			return fmt.Errorf("list Kafka users: %w", err)
		}
		var errs []error
		for _, u := range describeUsers(t, rows[t.ID]) {
			errs = append(errs, work(ctx, t, u))
		}
		return errors.Join(errs...)
	})
}

// GrantAccess sets up the tenant's users with their ACLs and quotas, and removes those that have expired.
func (a *userActivities) GrantAccess(ctx context.Context, job Job) error {
	return a.forEachUser(ctx, job, func(ctx context.Context, t store.Tenant, u user) error {
		if u.row.Expired {
			return a.revoke(ctx, u)
		}
		return a.grant(ctx, t, u)
	})
}

func (a *userActivities) grant(ctx context.Context, t store.Tenant, u user) error {
	password, err := u.row.OpenPassword(a.keys)
	if err != nil {
		return fmt.Errorf("decrypt Kafka password: %w", err)
	}
	if !u.row.Claimed {
		if err := a.broker.CheckConfined(ctx, t.Namespace(), u.row.Role, u.row.Username, password); err != nil {
			return fmt.Errorf("check Kafka user: %w", err)
		}
		if err := a.store.ClaimKafkaUser(ctx, u.row.ID); err != nil {
			return fmt.Errorf("claim Kafka user: %w", err)
		}
	}
	if err := a.broker.Grant(ctx, u.wanted, password); err != nil {
		return fmt.Errorf("grant access: %w", err)
	}
	return a.store.FinishKafkaUser(ctx, u.row.ID)
}

// revoke leaves a user in Kafka that was never claimed. It was supplied and refused, and may be anybody's.
func (a *userActivities) revoke(ctx context.Context, u user) error {
	if u.row.Claimed {
		if err := a.broker.Revoke(ctx, u.wanted); err != nil {
			return fmt.Errorf("revoke access: %w", err)
		}
	}
	return a.store.DeleteKafkaUser(ctx, u.row.ID)
}

// RevokeReaders ends the tenant's access to Kafka.
func (a *userActivities) RevokeReaders(ctx context.Context, job Job) error {
	return a.forEachUser(ctx, job, func(ctx context.Context, _ store.Tenant, u user) error {
		if u.row.Role != tenants.Reader {
			return nil
		}
		return a.revoke(ctx, u)
	})
}

// RevokeUsers removes every Kafka user that the tenant has left, among them the one that workers produced as.
func (a *userActivities) RevokeUsers(ctx context.Context, job Job) error {
	return a.forEachUser(ctx, job, func(ctx context.Context, _ store.Tenant, u user) error { return a.revoke(ctx, u) })
}
