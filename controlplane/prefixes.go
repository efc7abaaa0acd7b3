package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/internal/store"
)

// requireOwnPrefixes refuses prefixes under which the tenant could use a group or topic that another can, or that leave out a topic of its own.
func requireOwnPrefixes(ctx context.Context, q *store.Queries, t store.Tenant) error {
	if err := q.LockPrefixes(ctx); err != nil {
		return err
	}
	for _, kind := range []struct {
		name, harm string
		prefixes   []string
		owner      func(context.Context, string) (string, error)
	}{
		{"group", "move the other's offsets", t.AllGroupPrefixes(), func(ctx context.Context, prefix string) (string, error) { return q.GroupPrefixOwner(ctx, t.ID, prefix) }},
		{"topic", "read the other's topics", t.Namespace().TopicPrefixes(), func(ctx context.Context, prefix string) (string, error) { return q.TopicPrefixOwner(ctx, prefix, t.ID) }},
	} {
		for _, prefix := range kind.prefixes {
			owner, err := kind.owner(ctx, prefix)
			if err == nil {
				return refuse(Conflict, "The %s prefix %q overlaps one of the tenant %s, so each could %s. Change one of the two.", kind.name, prefix, owner, kind.harm)
			}
			if !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	topics, err := q.TenantTopics(ctx, t.ID)
	for _, topic := range topics {
		if !topic.Unmade() && !t.Namespace().HoldsTopic(topic.Name) {
			return refuse(Conflict, "The tenant's topic %s would be outside its namespace. Keep that prefix until the topic is deleted.", topic.Name)
		}
	}
	return err
}
