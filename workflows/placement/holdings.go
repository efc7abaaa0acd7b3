// Package placement fits a connector's tables into its tenant's share, and enters their topics in
// the ledger. Requests and workflows both do so, under a lock on the tenant's row.
package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Holdings is what a tenant already has of its share.
type Holdings struct {
	Tenant     store.Tenant
	Connectors []store.TenantConnectorsRow
	Topics     []store.Topic
}

// Read returns a tenant's holdings.
func Read(ctx context.Context, q *store.Queries, t store.Tenant) (h Holdings, err error) {
	h.Tenant = t
	if h.Connectors, err = q.TenantConnectors(ctx, t.ID); err != nil {
		return h, err
	}
	h.Topics, err = q.TenantTopics(ctx, t.ID)
	return h, err
}

// HasConnector reports whether a name is taken.
func (h Holdings) HasConnector(name string) bool {
	return slices.ContainsFunc(h.Connectors, func(c store.TenantConnectorsRow) bool { return c.Name == name })
}

// TopicsOf returns one connector's topics.
func (h Holdings) TopicsOf(id connectors.ID) []store.Topic {
	return slices.DeleteFunc(slices.Clone(h.Topics), func(t store.Topic) bool { return t.ConnectorID == nil || *t.ConnectorID != id })
}

// ledger is the tenant's topics, as one connector sees them.
type ledger struct {
	id connectors.ID
	// topics is by connectors.CollisionKey.
	topics     map[string]store.Topic
	partitions int
}

func (h Holdings) ledger(id connectors.ID) ledger {
	l := ledger{id: id, topics: map[string]store.Topic{}}
	for _, topic := range h.Topics {
		l.topics[connectors.CollisionKey(topic.Name)], l.partitions = topic, l.partitions+topic.CountedPartitions()
	}
	return l
}

// taken reports whether a name is not free for that use.
func (l ledger) taken(name string, table connectors.TableName, side connectors.MetadataKind) bool {
	topic, found := l.topics[connectors.CollisionKey(name)]
	own := topic.ConnectorID == nil || *topic.ConnectorID == l.id
	return found && (!own || topic.Name != name || topic.Table() != table || topic.Side != side)
}

// Stored returns the size of the topics, as last metered.
func (h Holdings) Stored() (bytes tenants.Size) {
	for _, topic := range h.Topics {
		bytes += topic.Bytes
	}
	return bytes
}

// Room returns what is left of storageBytes.
func (h Holdings) Room() tenants.Size { return max(h.Tenant.Limits().StorageBytes-h.Stored(), 0) }

// checkStorage refuses a first copy that would stop half way. Under a policy that deletes, it can get through.
func (h Holdings) checkStorage(spec connectors.Spec, first pgdb.Estimate, partitions int, checks *connectors.Checks) {
	const name = "storage"
	limits := h.Tenant.Limits()
	deletes := limits.WhenFull != tenants.Pause && !spec.Topics.Compact
	figures := fmt.Sprintf("The first copy is about %d rows, or %s in Kafka, and the tenant has %s left of its storageBytes (%s).", first.Rows, first.Bytes, h.Room(), limits.StorageBytes)
	switch {
	case first.Bytes > h.Room() && deletes:
		checks.Warn(name, "Have the consumers running from the start.", "%s Since whenFull is %s, its first rows will be deleted before its last are written.", figures, limits.WhenFull)
	case first.Bytes > h.Room():
		checks.Fail(name, "Choose fewer tables, set snapshot.mode to never, delete kept topics, or ask the operator to raise storageBytes.", "%s", figures)
	case first.Rows > 0:
		checks.Pass(name, "%s", figures)
	}
	if unfreeable := tenants.Size(partitions) * limits.SegmentBytes(); deletes && partitions > 1 && unfreeable > limits.StorageBytes {
		checks.Warn(name, "Use fewer partitions, or ask the operator to raise storageBytes.",
			"Kafka frees a partition's last file only by retention. Those of %d partitions can hold %s, so the streams may have to wait although whenFull is %s.", partitions, unfreeable, limits.WhenFull)
	}
	checks.Pass(name, "The tenant has %s left of its storageBytes (%s).", h.Room(), limits.StorageBytes)
}
