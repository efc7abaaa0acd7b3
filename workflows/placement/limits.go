package placement

import (
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// admission checks the topics that one connector is to have, one by one.
type admission struct {
	tenant store.Tenant
	index  topicIndex
	spec   connectors.Spec
	// existing has the topics that a takeover may adopt.
	existing map[string]connectors.ExistingTopic
}

// admit completes a topic's row and checks it. It returns the partitions that the topic adds to the tenant's.
func (a admission) admit(topic *store.AssignTopicParams, checks *connectors.Checks) int {
	topic.TenantID = a.tenant.ID
	topic.ConnectorID = &a.index.connector
	topic.ConnectorName = a.spec.Name
	if known, found := a.index.find(topic.Name); found {
		if known.ConnectorID == nil {
			a.checkKept(known, *topic, checks)
		}
		return 0
	}
	row := store.Topic{Name: topic.Name, Kind: topic.Kind, Partitions: topic.Partitions, ConnectorID: topic.ConnectorID}
	if row.IsRouteOnly() {
		return 0
	}
	if !a.tenant.Namespace().HoldsTopic(topic.Name) {
		checks.Fail("topics", "Ask the operator to grant its prefix again.",
			"The topic %s is outside the tenant's namespace.", topic.Name)
	}
	if adopted, exists := a.existing[topic.Name]; exists {
		topic.Adopted = true
		topic.Compact = adopted.Compact
		a.checkAdopted(topic.Name, adopted, checks)
	}
	return row.CountedPartitions()
}

// checkAdopted refuses a topic that would lose records once it has the tenant's retention.
func (a admission) checkAdopted(name string, adopted connectors.ExistingTopic, checks *connectors.Checks) {
	retention := a.tenant.Limits().Retention
	keepsLonger := adopted.Retention < 0 || adopted.Retention > time.Duration(retention)
	if keepsLonger && !adopted.Compact {
		checks.Fail("topics", "Raise the tenant's retention, or have the topic's retention.ms lowered first.",
			"The topic %s keeps records for longer than the tenant's retention (%s), so adopting it would delete some.",
			name, retention)
	}
}

// checkKept checks a kept topic that the connector is to use again.
func (a admission) checkKept(kept store.Topic, wanted store.AssignTopicParams, checks *connectors.Checks) {
	missesChanges := a.spec.Snapshot.Mode == connectors.SnapshotNever && !a.spec.Source.TakesOver()
	switch {
	case kept.Deleting:
		checks.Fail("topics", "Try again in a moment.", "The topic %s is being deleted.", kept.Name)
	case kept.Partitions != wanted.Partitions || kept.Compact != wanted.Compact:
		checks.Fail("topics", "Use the same settings, or delete that topic once no connector writes to it.",
			"The topic %s exists, with %d partitions and compact: %t.", kept.Name, kept.Partitions, kept.Compact)
	case missesChanges && kept.Kind != store.MetadataTopic:
		checks.Warn("topics", "Set snapshot.mode to initial.",
			"The topic %s was kept, and will lack the changes made since.", kept.Name)
	}
}

// checkCounts takes the partitions that the tenant has, and those that the connector adds.
func (inv Inventory) checkCounts(spec connectors.Spec, partitions, added int, checks *connectors.Checks) {
	limits := inv.Tenant.Limits()
	if !inv.HasConnector(spec.Name) && len(inv.Connectors) >= limits.MaxConnectors {
		checks.Fail("limits", "Delete a connector, or ask the operator to raise maxConnectors.",
			"The tenant has %d of the %d connectors that it may have.", len(inv.Connectors), limits.MaxConnectors)
	}
	if added > 0 && partitions+added > limits.MaxPartitions {
		checks.Fail("limits", "Use fewer tables or partitions, or ask the operator to raise maxPartitions.",
			"The connector needs %d more partitions, and the tenant has %d of the %d that it may have.",
			added, partitions, limits.MaxPartitions)
	}
	checks.Pass("limits", "The connector fits the tenant's limits.")
}

// checkStorage refuses a first snapshot that would stop half way. Under a policy that deletes, it can get through.
func (inv Inventory) checkStorage(
	spec connectors.Spec, snapshot source.Estimate, partitions int, checks *connectors.Checks,
) {
	const name = "storage"
	limits := inv.Tenant.Limits()
	room := inv.Room()
	deletes := limits.WhenFull != tenants.Pause && !spec.Topics.Compact
	figures := fmt.Sprintf(
		"The first copy is about %d rows, or %s in Kafka, and the tenant has %s left of its storageBytes (%s).",
		snapshot.Rows, snapshot.Bytes, room, limits.StorageBytes)
	switch {
	case snapshot.Bytes > room && deletes:
		checks.Warn(name, "Have the consumers running from the start.",
			"%s Since whenFull is %s, its first rows will be deleted before its last are written.",
			figures, limits.WhenFull)
	case snapshot.Bytes > room:
		checks.Fail(name, "Choose fewer tables, set snapshot.mode to never, delete kept topics, "+
			"or ask the operator to raise storageBytes.", "%s", figures)
	case snapshot.Rows > 0:
		checks.Pass(name, "%s", figures)
	}
	activeSegments := tenants.Size(partitions) * limits.SegmentBytes()
	if deletes && partitions > 1 && activeSegments > limits.StorageBytes {
		checks.Warn(name, "Use fewer partitions, or ask the operator to raise storageBytes.",
			"Kafka frees a partition's last file only by retention. Those of %d partitions can hold %s, "+
				"so the streams may have to wait although whenFull is %s.", partitions, activeSegments, limits.WhenFull)
	}
	checks.Pass(name, "The tenant has %s left of its storageBytes (%s).", room, limits.StorageBytes)
}
