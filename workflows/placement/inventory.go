// Package placement fits a connector's tables into its tenant's limits, and records their topics in the control
// database. Requests and workflows both do so, under a lock on the tenant's row.
package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Inventory is the connectors and topics that a tenant has. Its topics include the kept ones, which belong to no
// connector any more but still count towards the tenant's limits.
type Inventory struct {
	Tenant     store.Tenant
	Connectors []store.TenantConnectorsRow
	Topics     []store.Topic
}

// Read returns a tenant's inventory.
func Read(ctx context.Context, q *store.Queries, tenant store.Tenant) (Inventory, error) {
	rows, err := q.TenantConnectors(ctx, tenant.ID)
	if err != nil {
		return Inventory{}, fmt.Errorf("list connectors: %w", err)
	}
	topics, err := q.TenantTopics(ctx, tenant.ID)
	if err != nil {
		return Inventory{}, fmt.Errorf("list topics: %w", err)
	}
	return Inventory{Tenant: tenant, Connectors: rows, Topics: topics}, nil
}

// HasConnector reports whether a name is taken.
func (inv Inventory) HasConnector(name string) bool {
	return slices.ContainsFunc(inv.Connectors, func(c store.TenantConnectorsRow) bool { return c.Name == name })
}

// TopicsOf returns one connector's topics.
func (inv Inventory) TopicsOf(id connectors.ID) []store.Topic {
	return slices.DeleteFunc(slices.Clone(inv.Topics), func(t store.Topic) bool {
		return t.ConnectorID == nil || *t.ConnectorID != id
	})
}

// Stored returns the size of the topics, as last measured.
func (inv Inventory) Stored() (bytes tenants.Size) {
	for _, topic := range inv.Topics {
		bytes += topic.Bytes
	}
	return bytes
}

// Room returns what is left of storageBytes.
func (inv Inventory) Room() tenants.Size {
	return max(inv.Tenant.Limits().StorageBytes-inv.Stored(), 0)
}

// topicIndex finds a tenant's topics by name, on behalf of one connector.
type topicIndex struct {
	connector connectors.ID
	// byKey is keyed by connectors.CollisionKey.
	byKey map[string]store.Topic
	// partitions is what all of the topics take of maxPartitions.
	partitions int
}

func (inv Inventory) indexFor(id connectors.ID) topicIndex {
	index := topicIndex{connector: id, byKey: map[string]store.Topic{}}
	for _, topic := range inv.Topics {
		index.byKey[connectors.CollisionKey(topic.Name)] = topic
		index.partitions += topic.CountedPartitions()
	}
	return index
}

// find returns the topic that Kafka could not tell from one of that name.
func (x topicIndex) find(name string) (store.Topic, bool) {
	topic, found := x.byKey[connectors.CollisionKey(name)]
	return topic, found
}

// taken reports whether a name is not free for a use. The connector's own topics and the kept ones are free for the
// very use that they were made for.
func (x topicIndex) taken(name string, use provision.TopicUse) bool {
	topic, found := x.find(name)
	if !found {
		return false
	}
	available := isAvailableTo(topic, x.connector)
	sameUse := topic.Name == name && use == provision.TopicUse{Table: topic.Table(), Metadata: topic.MetadataKind}
	return !available || !sameUse
}

// isAvailableTo reports whether a topic is a connector's own, or a kept one.
func isAvailableTo(topic store.Topic, id connectors.ID) bool {
	return topic.ConnectorID == nil || *topic.ConnectorID == id
}
