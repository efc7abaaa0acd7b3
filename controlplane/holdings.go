package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// holdings is what a tenant already has of its share.
type holdings struct {
	tenant     store.Tenant
	connectors []store.TenantConnectorsRow
	topics     []store.Topic
}

func readHoldings(ctx context.Context, q *store.Queries, t store.Tenant) (h holdings, err error) {
	h.tenant = t
	if h.connectors, err = q.TenantConnectors(ctx, t.ID); err != nil {
		return h, err
	}
	h.topics, err = q.TenantTopics(ctx, t.ID)
	return h, err
}

func (h holdings) hasConnector(name string) bool {
	return slices.ContainsFunc(h.connectors, func(c store.TenantConnectorsRow) bool { return c.Name == name })
}

func (h holdings) stored() (bytes tenants.Size) {
	for _, topic := range h.topics {
		bytes += topic.Bytes
	}
	return bytes
}

func (h holdings) room() tenants.Size { return max(h.tenant.Limits().StorageBytes-h.stored(), 0) }

// place gives each table of a connector its topic, and adds to the checks whatever does not fit.
// A topic kept from a deleted connector is taken up again by the same table under the same connector name.
func (h holdings) place(spec connectors.Spec, findings *source.Findings) []store.AssignTopicParams {
	tables, checks := findings.Tables, &findings.Checks
	existing := map[string]store.Topic{}
	held := 0
	for _, topic := range h.topics {
		existing[connectors.CollisionKey(topic.Name)] = topic
		held += int(topic.Partitions)
	}
	tableNames := make([]connectors.TableName, len(tables))
	for i, table := range tables {
		tableNames[i] = table.Name
	}
	names := connectors.NameTopics([]string{h.tenant.Name, spec.Name}, spec.Topics.Delimiter, tableNames, func(name string, table connectors.TableName) bool {
		topic, found := existing[connectors.CollisionKey(name)]
		return found && (topic.ConnectorID != nil || topic.Name != name || topic.Table() != table)
	})

	topics := make([]store.AssignTopicParams, len(tables))
	added := 0
	for i, table := range tables {
		partitions := cmp.Or(table.Entry.Partitions, spec.Topics.Partitions)
		if !table.Keyed {
			partitions = 1 // nothing else would keep a row's changes in order
			if spec.Topics.Compact {
				checks.Fail("topics", "Give it a primary key, or set topics.compact to false.", "%s has no key, which a compacted topic needs.", table.Name)
			}
		}
		topics[i] = store.AssignTopicParams{
			Name: names[i], TenantID: h.tenant.ID, ConnectorName: spec.Name, Partitions: int32(partitions), Compact: spec.Topics.Compact,
			TableOID: table.OID, TableSchema: table.Name.Schema, TableName: table.Name.Name,
		}
		switch kept, found := existing[connectors.CollisionKey(names[i])]; {
		case !found:
			added += partitions
		case kept.Doomed:
			checks.Fail("topics", "Try again in a moment.", "The topic %s is being deleted.", kept.Name)
		case int(kept.Partitions) != partitions || kept.Compact != spec.Topics.Compact:
			checks.Fail("topics", "Use the same settings, or delete that topic once no connector writes to it.",
				"The topic %s exists, with %d partitions and compact: %t.", kept.Name, kept.Partitions, kept.Compact)
		case spec.Snapshot.Mode == connectors.SnapshotNever:
			checks.Warn("topics", "Set snapshot.mode to initial.", "The topic %s is kept from a deleted connector, and will lack the changes made since.", kept.Name)
		}
	}

	limits := h.tenant.Limits()
	if !h.hasConnector(spec.Name) && len(h.connectors) >= limits.MaxConnectors {
		checks.Fail("limits", "Delete a connector, or ask the operator to raise maxConnectors.", "The tenant has %d of the %d connectors that it may have.", len(h.connectors), limits.MaxConnectors)
	}
	if added > 0 && held+added > limits.MaxPartitions {
		checks.Fail("limits", "Use fewer tables or partitions, or ask the operator to raise maxPartitions.",
			"The connector needs %d more partitions, and the tenant has %d of the %d that it may have.", added, held, limits.MaxPartitions)
	}
	checks.Pass("limits", "The connector fits the tenant's limits.")
	h.checkStorage(spec, findings.Copy, held+added, checks)
	return topics
}

// checkStorage refuses a first copy that would stop half way. Under a policy that deletes, it can get through.
func (h holdings) checkStorage(spec connectors.Spec, first source.Estimate, partitions int, checks *connectors.Checks) {
	const name = "storage"
	limits := h.tenant.Limits()
	deletes := limits.WhenFull != tenants.Pause && !spec.Topics.Compact
	figures := fmt.Sprintf("The first copy is about %d rows, or %s in Kafka, and the tenant has %s left of its storageBytes (%s).", first.Rows, first.Bytes, h.room(), limits.StorageBytes)
	switch {
	case first.Bytes > h.room() && deletes:
		checks.Warn(name, "Have the consumers running from the start.", "%s Since whenFull is %s, its first rows will be deleted before its last are written.", figures, limits.WhenFull)
	case first.Bytes > h.room():
		checks.Fail(name, "Choose fewer tables, set snapshot.mode to never, delete kept topics, or ask the operator to raise storageBytes.", "%s", figures)
	case first.Rows > 0:
		checks.Pass(name, "%s", figures)
	}
	if unfreeable := tenants.Size(partitions) * limits.SegmentBytes(); deletes && partitions > 1 && unfreeable > limits.StorageBytes {
		checks.Warn(name, "Use fewer partitions, or ask the operator to raise storageBytes.",
			"Kafka frees a partition's last file only by retention. Those of %d partitions can hold %s, so the streams may have to wait although whenFull is %s.", partitions, unfreeable, limits.WhenFull)
	}
	checks.Pass(name, "The tenant has %s left of its storageBytes (%s).", h.room(), limits.StorageBytes)
}
