package controlplane

import (
	"cmp"
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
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

// place gives each table of a new connector its topic, and adds to checks whatever does not fit.
// A topic kept from a deleted connector is taken up again by the same table under the same connector name.
func (h holdings) place(spec connectors.Spec, tables []source.Selected, checks *connectors.Checks) []store.AssignTopicParams {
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
			Name: names[i], TenantID: h.tenant.ID, Partitions: int32(partitions), Compact: spec.Topics.Compact,
			TableOID: table.OID, TableSchema: table.Name.Schema, TableName: table.Name.Name,
		}
		switch kept, found := existing[connectors.CollisionKey(names[i])]; {
		case !found:
			added += partitions
		case int(kept.Partitions) != partitions || kept.Compact != spec.Topics.Compact:
			checks.Fail("topics", "Use the same settings, or another name for the connector.",
				"The topic %s is kept from a deleted connector, with %d partitions and compact: %t.", kept.Name, kept.Partitions, kept.Compact)
		case spec.Snapshot.Mode == connectors.SnapshotNever:
			checks.Warn("topics", "Set snapshot.mode to initial.", "The topic %s is kept from a deleted connector, and will lack the changes made since.", kept.Name)
		}
	}

	limits := h.tenant.Limits()
	if len(h.connectors) >= limits.MaxConnectors {
		checks.Fail("limits", "Delete a connector, or ask the operator to raise maxConnectors.", "The tenant has %d of the %d connectors that it may have.", len(h.connectors), limits.MaxConnectors)
	}
	if added > 0 && held+added > limits.MaxPartitions {
		checks.Fail("limits", "Use fewer tables or partitions, or ask the operator to raise maxPartitions.",
			"The connector needs %d more partitions, and the tenant has %d of the %d that it may have.", added, held, limits.MaxPartitions)
	}
	checks.Pass("limits", "The connector fits the tenant's limits.")
	return topics
}
