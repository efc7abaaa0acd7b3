package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/tenants"
)

// Namespace returns the tenant's names in Kafka.
func (t Tenant) Namespace() tenants.Namespace {
	return tenants.Namespace{Name: t.Name, Granted: t.TopicPrefixes}
}

// OwnsGroup reports whether the tenant may use a consumer group.
func (t Tenant) OwnsGroup(group string) bool {
	return slices.ContainsFunc(t.AllGroupPrefixes(), func(prefix string) bool {
		return strings.HasPrefix(group, prefix)
	})
}

// AllGroupPrefixes returns the tenant's own prefix for consumer groups, and those that it was granted.
func (t Tenant) AllGroupPrefixes() []string {
	return append([]string{t.Namespace().GroupPrefix()}, t.GroupPrefixes...)
}

// Limits returns the limits in force.
func (t Tenant) Limits() tenants.Limits {
	return tenants.DefaultLimits().With(t.PlanLimits).With(t.Overrides)
}

// User is a Kafka user, and whether it has expired by the database's clock.
type User struct {
	KafkaUser
	Expired bool
}

// UsersOf returns each tenant's Kafka users, oldest first.
func (q *Queries) UsersOf(ctx context.Context, owners ...Tenant) (map[tenants.ID][]User, error) {
	ids := make([]string, len(owners))
	for i, t := range owners {
		ids[i] = string(t.ID)
	}
	rows, err := q.KafkaUsers(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read Kafka users: %w", err)
	}
	users := map[tenants.ID][]User{}
	for _, row := range rows {
		owner := row.KafkaUser.TenantID
		users[owner] = append(users[owner], User{KafkaUser: row.KafkaUser, Expired: row.Expired})
	}
	return users, nil
}
