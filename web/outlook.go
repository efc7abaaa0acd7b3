package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// outlook is a connector's state in plain words, with what a person should do about it.
type outlook struct{ title, text, next string }

func outlookOf(c connectors.Connector, owner tenants.Tenant) outlook {
	status := c.Status
	reason := inConsole(status.Reason)
	switch overallState(status) {
	case connectors.Provisioning:
		return outlook{"Setting up", cmp.Or(reason, "Headgate is creating the topics, the publication and the replication slot."), "This usually takes a few seconds."}
	case connectors.Snapshotting:
		return outlook{"Copying rows", cmp.Or(reason, "The tables' existing rows are being copied to Kafka."), "Changes made meanwhile are streamed too."}
	case connectors.Streaming:
		return outlook{"Streaming", cmp.Or(reason, "Every committed change goes to Kafka, exactly once."), aboutChecking(status)}
	case connectors.Paused:
		if c.Snapshot.Mode == connectors.SnapshotOnly || status.Drained {
			return outlook{"Not running", reason, ""}
		}
		return outlook{"Paused", "Nothing is delivered, and the database keeps every change meanwhile.", "Resume it before its slot's budget runs out."}
	case connectors.Throttled:
		return outlook{either(owner.State == tenants.Suspended, "Suspended", "Throttled"), reason, ""}
	case connectors.Retrying:
		return outlook{"Retrying", reason, "This should clear by itself."}
	case connectors.Blocked:
		return outlook{"Blocked", reason, "Once that is fixed, it resumes by itself with nothing lost."}
	case connectors.NeedsCopy:
		if status.Gap {
			return outlook{"Needs a new copy", reason, "Until then, the topics may differ from the tables."}
		}
		return outlookOfTables(status)
	default:
		return outlook{"Deleting", cmp.Or(reason, "Headgate is dropping the slot and the publication."), ""}
	}
}

// outlookOfTables is for a connector that runs, and has tables that wait for a person.
func outlookOfTables(status connectors.Status) outlook {
	others := ""
	if status.State != connectors.NeedsCopy {
		others = " The other tables are streaming."
	}
	if stale := tablesWhere(status, canBeCopied); len(stale) > 0 {
		title := counted(len(stale), "table") + either(len(stale) == 1, " needs", " need") + " a copy"
		return outlook{title, inConsole(stale[0].Reason), "A copy makes the topic equal to the table again. You can also keep the topic as it is." + others}
	}
	dropped := tablesWhere(status, isDropped)
	title := counted(len(dropped), "table") + either(len(dropped) == 1, " was", " were") + " dropped"
	return outlook{title, "The database no longer has " + namesOf(dropped) + ".", "Remove it from the connector, or create it again." + others}
}

func aboutChecking(status connectors.Status) string {
	checking := tablesWhere(status, func(t connectors.Topic) bool { return t.State == connectors.Checking })
	if len(checking) == 0 {
		return ""
	}
	return "Headgate is comparing " + namesOf(checking) + " with Kafka, which needs no action."
}

// overallState is needs-copy as soon as one table of a running connector is, as in the fleet.
func overallState(status connectors.Status) connectors.State {
	running := status.State == connectors.Streaming || status.State == connectors.Snapshotting
	if running && slices.ContainsFunc(status.Topics, func(t connectors.Topic) bool { return t.State == connectors.NeedsCopy }) {
		return connectors.NeedsCopy
	}
	return status.State
}

func isDropped(t connectors.Topic) bool { return t.Dropped && t.State == connectors.NeedsCopy }

func canBeCopied(t connectors.Topic) bool { return t.State == connectors.NeedsCopy && !t.Dropped }

func awaitsPurge(t connectors.Topic) bool { return t.OldValues && !t.Purging }

// needsCopy reports whether a copy would help.
func needsCopy(status connectors.Status) bool {
	return status.Gap || slices.ContainsFunc(status.Topics, canBeCopied)
}

func tablesWhere(status connectors.Status, holds func(connectors.Topic) bool) []connectors.Topic {
	return slices.DeleteFunc(slices.Clone(status.Topics), func(t connectors.Topic) bool { return !holds(t) })
}

// namesOf names the first few tables, and counts the others.
func namesOf(tables []connectors.Topic) string {
	const most = 3
	var names []string
	for _, t := range tables[:min(len(tables), most)] {
		names = append(names, t.Table)
	}
	if len(tables) > most {
		return fmt.Sprintf("%s and %s more", strings.Join(names, ", "), count(len(tables)-most))
	}
	return strings.Join(names, ", ")
}

// notableFirst puts the tables that need a copy first, and then those that are being copied or checked.
func notableFirst(topics []connectors.Topic) []connectors.Topic {
	rank := map[connectors.State]int{connectors.NeedsCopy: -3, connectors.Snapshotting: -2, connectors.Checking: -1}
	return slices.SortedStableFunc(slices.Values(topics), func(a, b connectors.Topic) int { return cmp.Compare(rank[a.State], rank[b.State]) })
}
