package placement

import (
	"encoding/json"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/tenants"
)

const takeoverCheck = "takeover"

// checkTakeover refuses a new connector that would take a slot from one of the tenant's other connectors, or that
// would leave the consumers or the records of the slot's last reader behind.
func (inv Inventory) checkTakeover(
	resolved connectors.ResolvedSpec, existing map[string]connectors.ExistingTopic, index topicIndex,
	checks *connectors.Checks,
) {
	src := resolved.Spec.Source
	if reader, found := inv.readerOfSlot(src, index.connector); found {
		// The preflight's own finding on that slot takes its reader for Debezium, and would mislead.
		*checks = slices.DeleteFunc(*checks, func(check connectors.Check) bool { return check.Name == takeoverCheck })
		checks.Fail(takeoverCheck, "Name another slot.", "The slot %s is the connector %s's.", src.Slot, reader)
		return
	}
	checkTopicsStay(resolved, existing, index, checks)

	var foreignBytes tenants.Size
	foreignTopics := 0
	for name, topic := range existing {
		if _, recorded := index.find(name); !recorded {
			foreignBytes += topic.Bytes
			foreignTopics++
		}
	}
	switch {
	case foreignBytes > inv.Room():
		checks.Fail("storage", "Ask the operator to raise storageBytes.",
			"The topics under the tenant's prefixes that Headgate has not made hold %s, and the tenant has %s left.",
			foreignBytes, inv.Room())
	case foreignTopics == 0 && resolved.Spec.Snapshot.Mode == connectors.SnapshotNever:
		checks.Warn(takeoverCheck, "Set snapshot.mode to initial, unless that is meant.",
			"There is no topic to take over, so the new ones will lack the rows so far.")
	}
}

// readerOfSlot returns the name of another connector that has taken over the source's slot, and still reads it.
func (inv Inventory) readerOfSlot(src connectors.Source, self connectors.ID) (string, bool) {
	for _, c := range inv.Connectors {
		if c.ID == self || c.Epoch > 0 { // A later epoch has a slot of its own.
			continue
		}
		var other connectors.Source
		if err := json.Unmarshal(c.Source, &other); err != nil {
			continue
		}
		sameDatabase := other.SameDatabase(src) || src.SameDatabase(other)
		if src.Slot != "" && sameDatabase && other.Slot == src.Slot {
			return c.Name, true
		}
	}
	return "", false
}

// checkTopicsStay fails a table whose records would go to another topic than the one that its consumers read.
func checkTopicsStay(
	resolved connectors.ResolvedSpec, existing map[string]connectors.ExistingTopic, index topicIndex,
	checks *connectors.Checks,
) {
	routingOf := resolved.Routings()
	for _, route := range resolved.Routes {
		routing := routingOf(route)
		_, exists := existing[routing.Topic]
		if routing.Prefixed != "" && !exists {
			fix := "Have the operator add a prefix of that name to the tenant's topicPrefixes, " +
				advice.SetTopicPrefixes.String() +
				". If new topics are meant, begin their names with the tenant's yourself."
			checks.Fail(takeoverCheck, fix,
				"The records of %s would go to another topic than so far: to %s with the tenant's name in front.",
				route.Table, routing.Prefixed)
			return
		}
		plain := resolved.PlainTopic(route.Table)
		if !resolved.Spec.Reroutes() && index.taken(plain, provision.TopicUse{Table: route.Table}) {
			checks.Fail(takeoverCheck, "Delete that topic once no connector writes to it, or leave the table out.",
				"The consumers of %s read %s, which another connector or table has.", route.Table, plain)
		}
	}
}
