package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/store"
)

// requireOwnPrefixes refuses prefixes that would let a tenant use a group or a topic that another tenant can use.
// It also refuses prefixes that leave out one of the tenant's own topics.
func requireOwnPrefixes(ctx context.Context, q *store.Queries, t store.Tenant) error {
	if err := q.LockPrefixes(ctx); err != nil {
		return fmt.Errorf("lock prefixes: %w", err)
	}
	groupOwner := func(prefix string) (string, error) { return q.GroupPrefixOwner(ctx, t.ID, prefix) }
	if err := requireNoOverlap("group", "move the other's offsets", t.AllGroupPrefixes(), groupOwner); err != nil {
		return err
	}
	namespace := t.Namespace()
	topicOwner := func(prefix string) (string, error) { return q.TopicPrefixOwner(ctx, prefix, t.ID) }
	if err := requireNoOverlap("topic", "read the other's topics", namespace.TopicPrefixes(), topicOwner); err != nil {
		return err
	}

	topics, err := q.TenantTopics(ctx, t.ID)
	if err != nil {
		return fmt.Errorf("read topics: %w", err)
	}
	for _, topic := range topics {
		if !topic.IsRouteOnly() && !namespace.HoldsTopic(topic.Name) {
			return refuse(Conflict, "The tenant's topic %s would be outside its namespace. "+
				"Keep that prefix until the topic is deleted.", topic.Name)
		}
	}
	return nil
}

// requireNoOverlap refuses the first prefix for which otherOwner finds a tenant. harm says what an overlap would allow.
func requireNoOverlap(kind, harm string, prefixes []string, otherOwner func(prefix string) (string, error)) error {
	for _, prefix := range prefixes {
		owner, err := otherOwner(prefix)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("find prefix owner: %w", err)
		}
		return refuse(Conflict, "The %s prefix %q overlaps one of the tenant %s, so each could %s. "+
			"Change one of the two.", kind, prefix, owner, harm)
	}
	return nil
}
