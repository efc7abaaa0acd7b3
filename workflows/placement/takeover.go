package placement

import (
	"encoding/json"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/tenants"
)

// checkTakeover refuses a new connector that would take a slot from its readers, and leave their consumers or their records behind.
func (h Holdings) checkTakeover(router pgdb.Router, routes []connectors.Route, ledger ledger, checks *connectors.Checks) {
	const name = "takeover"
	src, courseOf := router.Spec.Source, router.Routings()
	for _, c := range h.Connectors {
		var other connectors.Source
		if json.Unmarshal(c.Source, &other) == nil && c.ID != ledger.id && c.Epoch == 0 && other.Slot == src.Slot && (other.SameDatabase(src) || src.SameDatabase(other)) {
			*checks = slices.DeleteFunc(*checks, func(check connectors.Check) bool { return check.Name == name }) // which takes its reader for Debezium
			checks.Fail(name, "Name another slot.", "The slot %s is the connector %s's.", src.Slot, c.Name)
			return
		}
	}
	for _, route := range routes {
		course, plain := courseOf(route), router.PlainTopic(route.Table)
		if _, exists := router.Existing[course.Topic]; course.Prefixed != "" && !exists {
			checks.Fail(name, "Have the operator add a prefix of that name to the tenant's topicPrefixes, by `headgate tenant set --topic-prefixes`. If new topics are meant, begin their names with the tenant's yourself.",
				"The records of %s would go to another topic than so far: to %s with the tenant's name in front.", route.Table, course.Prefixed)
			break
		}
		if !router.Spec.Reroutes() && ledger.taken(plain, route.Table, "") {
			checks.Fail(name, "Delete that topic once no connector writes to it, or leave the table out.", "The consumers of %s read %s, which another connector or table has.", route.Table, plain)
		}
	}

	var foreign tenants.Size
	found := false
	for topic, existing := range router.Existing {
		if _, entered := ledger.topics[connectors.CollisionKey(topic)]; !entered {
			foreign, found = foreign+existing.Bytes, true
		}
	}
	switch {
	case foreign > h.Room():
		checks.Fail("storage", "Ask the operator to raise storageBytes.", "The topics under the tenant's prefixes that Headgate has not made hold %s, and the tenant has %s left.", foreign, h.Room())
	case !found && router.Spec.Snapshot.Mode == connectors.SnapshotNever:
		checks.Warn(name, "Set snapshot.mode to initial, unless that is meant.", "There is no topic to take over, so the new ones will lack the rows so far.")
	}
}
