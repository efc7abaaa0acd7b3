package workflows

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// user is a Kafka user's row, and what Kafka should have of it unless it has expired.
type user struct {
	store.User
	wanted broker.User
}

func describeUsers(t store.Tenant, rows []store.User) []user {
	readers := 0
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
		} else if wanted = wanted.AsReader(t.Namespace(), t.AllGroupPrefixes(), t.Limits(), readers); t.Suspended {
			wanted = wanted.Barred()
		}
		users[i] = user{row, wanted}
	}
	return users
}

// onUsers performs a step for each of a tenant's users, so that one that fails holds up no other.
func (a *Activities) onUsers(ctx context.Context, job Job, work func(context.Context, store.Tenant, user) error) error {
	return a.onTenant(ctx, job, 2*quick, func(ctx context.Context, t store.Tenant) error {
		rows, err := a.Store.UsersOf(ctx, t)
		for _, u := range describeUsers(t, rows[t.ID]) {
			err = errors.Join(err, work(ctx, t, u))
		}
		return err
	})
}

// GrantAccess sets up the tenant's users with their ACLs and quotas, and removes those that have expired.
func (a *Activities) GrantAccess(ctx context.Context, job Job) error {
	return a.onUsers(ctx, job, func(ctx context.Context, t store.Tenant, u user) error {
		if u.Expired {
			return a.revoke(ctx, u)
		}
		password, err := u.OpenPassword(a.Access.Keys)
		if err != nil {
			return err
		}
		if !u.Claimed {
			if err := a.Broker.CheckConfined(ctx, t.Namespace(), u.Role, u.Username, password); err != nil {
				return err
			}
			if err := a.Store.ClaimKafkaUser(ctx, u.ID); err != nil {
				return err
			}
		}
		if err := a.Broker.Grant(ctx, u.wanted, password); err != nil {
			return err
		}
		return a.Store.FinishKafkaUser(ctx, u.ID)
	})
}

// revoke does not touch a user that was supplied and refused: it may be anybody's.
func (a *Activities) revoke(ctx context.Context, u user) error {
	if u.Claimed {
		if err := a.Broker.Revoke(ctx, u.wanted); err != nil {
			return err
		}
	}
	return a.Store.DeleteKafkaUser(ctx, u.ID)
}

// RevokeReaders ends the tenant's access to Kafka.
func (a *Activities) RevokeReaders(ctx context.Context, job Job) error {
	return a.onUsers(ctx, job, func(ctx context.Context, _ store.Tenant, u user) error {
		if u.Role != tenants.Reader {
			return nil
		}
		return a.revoke(ctx, u)
	})
}

// RevokeUsers removes every Kafka user that the tenant has left, among them the one that workers produced as.
func (a *Activities) RevokeUsers(ctx context.Context, job Job) error {
	return a.onUsers(ctx, job, func(ctx context.Context, _ store.Tenant, u user) error { return a.revoke(ctx, u) })
}
