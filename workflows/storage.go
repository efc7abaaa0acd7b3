package workflows

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// tenantTopics is a tenant with the topics that Headgate has made for it.
type tenantTopics struct {
	tenant store.Tenant
	topics []store.Topic
}

// readTenantTopics returns the tenants that list gives, each with its topics.
func readTenantTopics(
	ctx context.Context, db *store.Store, list func(context.Context) ([]store.Tenant, error),
) ([]tenantTopics, error) {
	rows, err := list(ctx)
	if err != nil {
		return nil, fmt.Errorf("list tenants: %w", err)
	}
	topics, err := db.ClaimedTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("read topics: %w", err)
	}
	topicsOf := map[tenants.ID][]store.Topic{}
	for _, topic := range topics {
		topicsOf[topic.TenantID] = append(topicsOf[topic.TenantID], topic)
	}
	all := make([]tenantTopics, len(rows))
	for i, tenant := range rows {
		all[i] = tenantTopics{tenant: tenant, topics: topicsOf[tenant.ID]}
	}
	return all, nil
}

// uncompacted names the topics whose records can expire or be deleted.
func (t tenantTopics) uncompacted() (names []string) {
	for _, topic := range t.topics {
		if !topic.Compact {
			names = append(names, topic.Name)
		}
	}
	return names
}

// storage returns what the tenant uses of its limit, and false if a size is unknown.
func (t tenantTopics) storage(sizes kafka.TopicSizes) (tenants.Storage, bool) {
	namespace := t.tenant.Namespace()
	storage := tenants.Storage{Limit: t.tenant.Limits().StorageBytes}
	if len(t.tenant.TopicPrefixes) == 0 {
		for _, topic := range t.topics {
			storage.Stored += sizes.Size(topic.Name)
		}
	} else {
		// A granted prefix can hold topics that others have made. The workers count those too.
		for topic := range sizes.Sizes {
			if namespace.HoldsTopic(topic) {
				storage.Stored += sizes.Size(topic)
			}
		}
	}
	return storage, !slices.ContainsFunc(sizes.Offline, namespace.HoldsTopic)
}

// measureTopics measures the tenants' topics, and all that are under a prefix that one of them was granted.
func measureTopics(ctx context.Context, admin *broker.Admin, all []tenantTopics) (kafka.TopicSizes, error) {
	wanted := map[string]bool{}
	var granted tenants.Namespace
	for _, t := range all {
		granted.Granted = append(granted.Granted, t.tenant.TopicPrefixes...)
		for _, topic := range t.topics {
			wanted[topic.Name] = true
		}
	}
	if len(wanted) == 0 {
		return kafka.TopicSizes{}, nil
	}
	sizes, err := admin.MeasureTopics(ctx, func(topic string) bool { return wanted[topic] || granted.IsGranted(topic) })
	if err != nil {
		return kafka.TopicSizes{}, fmt.Errorf("measure topics: %w", err)
	}
	return sizes, nil
}

// partitionReaders has the consumer groups that read each partition.
type partitionReaders = map[broker.Partition][]broker.Reader
