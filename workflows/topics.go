package workflows

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
)

// describeTopic returns a topic as it should be under its tenant's limits.
func describeTopic(topic store.Topic, tenant store.Tenant) broker.Topic {
	return broker.TableTopic(topic.Name, topic.Partitions, topic.Compact, tenant.Limits())
}

func describeTopics(topics []store.Topic, tenant store.Tenant) []broker.Topic {
	described := make([]broker.Topic, len(topics))
	for i, topic := range topics {
		described[i] = describeTopic(topic, tenant)
	}
	return described
}

// deleteTopics deletes from Kafka the internal topics, and those of the topics that Headgate has claimed.
// It then forgets the rows of all.
func deleteTopics(
	ctx context.Context, db *store.Store, admin *broker.Admin, topics []store.Topic, internal ...string,
) error {
	deleted := slices.Clone(internal)
	var forgotten []string
	for _, topic := range topics {
		forgotten = append(forgotten, topic.Name)
		if topic.Claimed {
			deleted = append(deleted, topic.Name)
		}
	}
	if err := admin.DeleteTopics(ctx, deleted...); err != nil {
		return fmt.Errorf("delete topics: %w", err)
	}
	if err := db.ForgetTopics(ctx, forgotten); err != nil {
		return fmt.Errorf("forget topics: %w", err)
	}
	if err := db.ForgetUnusedRules(ctx); err != nil {
		return fmt.Errorf("forget unused rules: %w", err)
	}
	return nil
}
