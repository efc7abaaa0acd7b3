package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/tenants"
)

// stateSummary is a state in plain words: a title, what it means, and what a person should do or expect next.
type stateSummary struct{ title, text, next string }

func summarize(c connectors.Connector, owner tenants.Tenant) stateSummary {
	status := c.Status
	reason := advice.InConsole(status.Reason)
	hasSlot := c.Source.Kind().HasSlots()
	switch overallState(status) {
	case connectors.Provisioning:
		made := either(hasSlot, "the topics, the publication and the replication slot", "the topics")
		return stateSummary{
			title: "Setting up",
			text:  cmp.Or(reason, "Headgate is creating "+made+"."),
			next:  "This usually takes a few seconds.",
		}
	case connectors.Snapshotting:
		return stateSummary{
			title: "Taking a snapshot",
			text:  cmp.Or(reason, "The tables' existing rows are being copied to Kafka."),
			next:  "Changes made meanwhile are streamed too.",
		}
	case connectors.Streaming:
		return stateSummary{
			title: "Streaming",
			text:  cmp.Or(reason, "Every committed change goes to Kafka, exactly once."),
			next:  describeChecking(status),
		}
	case connectors.Paused:
		if c.Snapshot.Mode == connectors.SnapshotOnly || status.Drained {
			return stateSummary{title: "Not running", text: reason}
		}
		if !hasSlot {
			return stateSummary{
				title: "Paused",
				text:  "Nothing is delivered, and the database keeps its log only for as long as it is set to.",
				next:  "Resume it before the changes that it has not read expire.",
			}
		}
		return stateSummary{
			title: "Paused",
			text:  "Nothing is delivered, and the database keeps every change meanwhile.",
			next:  "Resume it before its slot reaches the WAL or idle limit.",
		}
	case connectors.Throttled:
		return stateSummary{title: either(owner.State == tenants.Suspended, "Suspended", "Throttled"), text: reason}
	case connectors.Retrying:
		return stateSummary{title: "Retrying", text: reason, next: "This should clear by itself."}
	case connectors.Blocked:
		return stateSummary{
			title: "Blocked",
			text:  reason,
			next:  "Once that is fixed, it resumes by itself with nothing lost.",
		}
	case connectors.NeedsCopy:
		if !status.Gap {
			return summarizeTables(status)
		}
		return stateSummary{
			title: "Needs a new copy",
			text:  reason,
			next:  "Until then, the topics may differ from the tables.",
		}
	default:
		return stateSummary{
			title: "Deleting",
			text:  cmp.Or(reason, "Headgate is removing whatever it has made for the connector."),
		}
	}
}

// summarizeTables is for a connector that runs, and has tables that wait for a person.
func summarizeTables(status connectors.Status) stateSummary {
	others := ""
	if status.State != connectors.NeedsCopy {
		others = " The other tables are streaming."
	}
	if stale := tablesWhere(status, tableNeedsSnapshot); len(stale) > 0 {
		return stateSummary{
			title: counted(len(stale), "table") + either(len(stale) == 1, " needs", " need") + " a copy",
			text:  advice.InConsole(stale[0].Reason),
			next:  "Copying the rows again (a snapshot) corrects the topic. You can also keep the topic as it is." + others,
		}
	}
	dropped := tablesWhere(status, isDropped)
	return stateSummary{
		title: counted(len(dropped), "table") + either(len(dropped) == 1, " was", " were") + " dropped",
		text:  "The database no longer has " + namesOf(dropped) + ".",
		next:  "Remove it from the connector, or create it again." + others,
	}
}

func describeChecking(status connectors.Status) string {
	checking := tablesWhere(status, func(t connectors.Topic) bool { return t.State == connectors.Checking })
	if len(checking) == 0 {
		return ""
	}
	return "Headgate is comparing " + namesOf(checking) + " with Kafka, which needs no action."
}

// overallState returns a connector's state, or needs-copy if it runs and any of its tables is in that state.
// The fleet's page follows the same rule.
func overallState(status connectors.Status) connectors.State {
	running := status.State == connectors.Streaming || status.State == connectors.Snapshotting
	waitsForPerson := func(t connectors.Topic) bool { return t.State == connectors.NeedsCopy }
	if running && slices.ContainsFunc(status.Topics, waitsForPerson) {
		return connectors.NeedsCopy
	}
	return status.State
}

func isDropped(t connectors.Topic) bool { return t.Dropped && t.State == connectors.NeedsCopy }

func tableNeedsSnapshot(t connectors.Topic) bool {
	return t.State == connectors.NeedsCopy && !t.Dropped
}

func awaitsPurge(t connectors.Topic) bool { return t.OldValues && !t.Purging }

func isPurging(t connectors.Topic) bool { return t.Purging }

func stillExists(t connectors.Topic) bool { return !t.Dropped }

// namedTableNeedsSnapshot is tableNeedsSnapshot for a table's name.
func namedTableNeedsSnapshot(status connectors.Status, table string) bool {
	return slices.ContainsFunc(status.Topics, func(t connectors.Topic) bool {
		return t.Table == table && tableNeedsSnapshot(t)
	})
}

// needsSnapshot reports whether a snapshot would help. It would not for a table that was dropped.
func needsSnapshot(status connectors.Status) bool {
	return status.Gap || slices.ContainsFunc(status.Topics, tableNeedsSnapshot)
}

func tablesWhere(status connectors.Status, matches func(connectors.Topic) bool) []connectors.Topic {
	return slices.DeleteFunc(slices.Clone(status.Topics), func(t connectors.Topic) bool { return !matches(t) })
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

// notableFirst puts the tables that need a snapshot first, and then those in a snapshot or being checked.
func notableFirst(topics []connectors.Topic) []connectors.Topic {
	rank := map[connectors.State]int{connectors.NeedsCopy: -3, connectors.Snapshotting: -2, connectors.Checking: -1}
	return slices.SortedStableFunc(slices.Values(topics), func(a, b connectors.Topic) int {
		return cmp.Compare(rank[a.State], rank[b.State])
	})
}
