package controlplane

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
)

// statusOf derives a connector's status from its row, apart from its topics.
//
// The row has the state that a worker or the workflow last reported. That is overridden where it is known to be out
// of date: a snapshot has been requested since, the worker that reported it has died, or there is a gap.
func statusOf(t store.Tenant, c store.Connector, hasWorker bool, now time.Time) connectors.Status {
	phase := c.Phase()
	workerBehind := phase.Runnable() && c.ReportedRevision < c.ResolvedRevision
	status := connectors.Status{
		State:         c.State,
		Reason:        c.Reason,
		Slot:          c.SlotName(),
		Publication:   c.PublicationName(),
		Copy:          c.Copy,
		WAL:           c.Slot.WAL,
		DeletesTopics: c.DeleteTopics,
		ForeignSlots:  c.Watch.Foreign,
		Skipped:       c.Skipped,
		Pending:       pending(c),
		Drained:       c.Finished && c.State == connectors.Paused && c.Spec.Snapshot.Mode != connectors.SnapshotOnly,
		Changing:      c.WorkflowError == "" && (!c.Settled() || workerBehind),
	}
	if status.State == connectors.Streaming && c.LastSnapshotCommand > c.AppliedCommand {
		status.State = connectors.Snapshotting
	}
	awaitsFirstReport := c.State == connectors.Provisioning && c.Provisioned
	needsWorker := isRunning(c.State) || awaitsFirstReport
	if needsWorker && !hasWorker && now.Sub(c.ReportedAt) > store.LeaseTimeout {
		status.State = connectors.Retrying
		status.Reason = "No worker is running it. Nothing is lost; if this lasts, tell the operator."
	}
	if phase == store.PhaseGap {
		status.State = connectors.NeedsCopy
		status.Reason = c.Gap + " " + t.About(c.Name).GapRemedy()
		status.Copy = nil
		status.Gap = true
	}
	lag := c.Lag(isRunning(status.State), now)
	status.LagSeconds = lag.Round(10 * time.Millisecond).Seconds()
	if c.HasSlot() {
		status.Budget = c.Watch.InState(status.State, c.Slot).Budget(c.Slot.WAL, c.Limits(t))
	}
	if c.NeedsLog() {
		status.Retention = c.Slot.RetentionAt(lag)
	}
	return status
}

func isRunning(state connectors.State) bool {
	return state == connectors.Streaming || state == connectors.Snapshotting
}

// pending says what has been asked of a connector and is not yet in force, or returns "".
func pending(c store.Connector) string {
	phase := c.Phase()
	switch {
	case phase == store.PhaseDeleting:
		return ""
	case phase == store.PhaseFinished && c.Outdated:
		return "The spec has changed, and holds once the connector runs again."
	case phase == store.PhaseFinished:
		return ""
	case c.WorkflowError != "" && (phase.Runnable() || phase == store.PhaseGap):
		return c.WorkflowError
	case phase == store.PhaseGap:
		return ""
	case c.Outdated || c.Reselect:
		return "The topics and the source have yet to follow the spec."
	case c.RunningRevision < c.ResolvedRevision:
		return "A worker has yet to take up the spec."
	case c.LastCommand > c.AppliedCommand:
		return "A worker has yet to take up what was last asked for."
	}
	return ""
}

// addTopics adds a connector's topics and the state of each table to its status.
// If tables need a snapshot, the connector's own state and reason say so too.
func addTopics(status *connectors.Status, t store.Tenant, c store.Connector, topics []store.Topic) {
	reported := map[string]connectors.TableStatus{}
	for _, table := range c.Tables {
		reported[table.Topic] = table
	}
	partitions := map[string]int32{}
	for _, topic := range topics {
		partitions[topic.Name] = topic.Partitions
	}
	routingOf := c.Naming().Routings()

	status.Topics = []connectors.Topic{}
	status.SideTopics = []string{}
	var stale []connectors.TableStatus
	for _, topic := range topics {
		switch topic.Kind {
		case store.RoutedTopic:
			status.RoutedTopics = append(status.RoutedTopics, topic.Name)
			continue
		case store.MetadataTopic:
			status.SideTopics = append(status.SideTopics, topic.Name)
			continue
		}
		table := reported[topic.Route().Topic]
		name := routingOf(topic.Route()).Topic
		shown := connectors.Topic{
			Table:      cmp.Or(table.Name, topic.Table()).String(),
			Name:       cmp.Or(name, connectors.VariedTopics),
			Partitions: partitions[name],
			Dropped:    table.Dropped,
			OldValues:  topic.HoldsOldValues(t.Limits(), time.Now()),
		}
		shown.State, shown.Reason = tableState(table, c.Gap != "")
		status.Topics = append(status.Topics, shown)
		if len(table.HeldColumns) > 0 {
			held := connectors.HeldColumns{Table: shown.Table, Columns: table.HeldColumns}
			status.HeldColumns = append(status.HeldColumns, held)
		}
		if shown.State == connectors.NeedsCopy {
			stale = append(stale, table)
		}
	}
	if len(stale) > 0 && status.State == connectors.Streaming {
		reportStaleTables(status, t.About(c.Name), stale)
	}
}

// tableState returns a table's own state and its reason. The state is empty if the table just follows its connector.
func tableState(table connectors.TableStatus, connectorHasGap bool) (connectors.State, string) {
	switch {
	case table.Stale != "":
		return connectors.NeedsCopy, table.Stale
	case connectorHasGap:
		return "", ""
	case table.Copying:
		return connectors.Snapshotting, ""
	case table.Checking != "":
		return connectors.Checking, table.Checking
	}
	return "", ""
}

// reportStaleTables has a streaming connector's reason tell of the tables that need a snapshot.
// If all of them do, that becomes the connector's state.
func reportStaleTables(status *connectors.Status, subject store.Subject, stale []connectors.TableStatus) {
	if len(stale) == len(status.Topics) {
		status.State = connectors.NeedsCopy
	}
	remedy := fmt.Sprintf("A copy is needed of %d of the %d tables. %s",
		len(stale), len(status.Topics), subject.HowToCopy())
	if stale[0].Dropped {
		remedy = "Make a table of that name again and ask for a copy, or take it out of the spec."
	}
	status.Reason = strings.TrimSpace(stale[0].Stale + " " + remedy + " " + status.Reason)
}
