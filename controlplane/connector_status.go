package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *Service) showConnector(ctx context.Context, caller Caller, t store.Tenant, c store.Connector) (connectors.Connector, error) {
	list, err := s.showConnectors(ctx, caller, t, []store.Connector{c})
	if err != nil {
		return connectors.Connector{}, err
	}
	return list[0], nil
}

func (s *Service) showConnectors(ctx context.Context, caller Caller, tenant store.Tenant, rows []store.Connector) ([]connectors.Connector, error) {
	ids := make([]string, len(rows))
	for i, c := range rows {
		ids[i] = string(c.ID)
	}
	topics, err := s.Store.ConnectorTopics(ctx, ids)
	if err != nil {
		return nil, err
	}
	topicsOf := map[connectors.ID][]store.Topic{}
	for _, t := range topics {
		topicsOf[*t.ConnectorID] = append(topicsOf[*t.ConnectorID], t)
	}
	purged, err := s.Store.PurgedTopics(ctx, ids)
	if err != nil {
		return nil, err
	}
	workers, err := s.Store.LiveWorkers(ctx, store.LeaseTimeout)
	if err != nil {
		return nil, err
	}

	list := make([]connectors.Connector, len(rows))
	for i, c := range rows {
		status := statusOf(tenant, c, c.WorkerID != nil && slices.Contains(workers, *c.WorkerID), time.Now())
		if c.RowData != "" && status.State == c.State && !caller.readOnly {
			if err := s.auditRowData(ctx, caller, tenant.About(c.Name), "Read the connector's status, which names a row's key."); err != nil {
				return nil, err
			}
			status.Reason += " " + c.RowData
		}
		addTopics(&status, tenant, c, topicsOf[c.ID])
		for n, topic := range status.Topics {
			status.Topics[n].Purging = slices.Contains(purged, topic.Name)
		}
		list[i] = connectors.Connector{Spec: c.ShownSpec(topicsOf[c.ID]), Tagged: tenants.Tagged{ETag: connectorETag(c, topicsOf[c.ID])}, Status: status, CreatedAt: c.CreatedAt.UTC()}
	}
	return list, nil
}

// connectorETag changes with the spec. The revision stands for its secrets, and the id for a connector that was made again.
func connectorETag(c store.Connector, topics []store.Topic) string {
	return etagOf(struct {
		ID       connectors.ID
		Revision int64
		Spec     connectors.Spec
	}{c.ID, c.SpecRevision, c.ShownSpec(topics)})
}

func (p Precondition) requireOf(c store.Connector, topics []store.Topic) error {
	return p.require(connectorETag(c, topics), "connector "+c.Name)
}

// auditRowData tells the tenant that an operator has looked at its data.
func (s *Service) auditRowData(ctx context.Context, caller Caller, subject store.Subject, what string) error {
	if !caller.operator {
		return nil
	}
	return s.Store.Record(ctx, caller.did(subject, tenants.RowDataSeen, "%s", what).AtMostEvery(time.Hour))
}

// statusOf does not let a dead worker's last word stand.
func statusOf(t store.Tenant, c store.Connector, hasWorker bool, now time.Time) connectors.Status {
	status := connectors.Status{
		State: c.State, Reason: c.Reason, Slot: c.SlotName(), Publication: c.PublicationName(), Copy: c.Copy,
		WAL: c.Slot.WAL, DeletesTopics: c.DeleteTopics, ForeignSlots: c.Watch.Foreign, Skipped: c.Skipped, Pending: pending(c),
		Drained:  c.Finished && c.State == connectors.Paused && c.Spec.Snapshot.Mode != connectors.SnapshotOnly,
		Changing: c.Holdup == "" && (c.ReachedGeneration < c.Generation || c.Runnable && c.ReportedRevision < c.LayoutRevision),
	}
	if status.State == connectors.Streaming && c.CopyOrder > c.TakenOrder {
		status.State = connectors.Snapshotting
	}
	claimsToRun := c.State == connectors.Streaming || c.State == connectors.Snapshotting || c.State == connectors.Provisioning && c.Provisioned
	if claimsToRun && !hasWorker && now.Sub(c.ReportedAt) > store.LeaseTimeout {
		status.State, status.Reason = connectors.Retrying, "No worker is running it. Nothing is lost; if this lasts, tell the operator."
	}
	if c.Gap != "" && c.Desired != store.Deleted {
		status.State, status.Reason, status.Copy = connectors.NeedsCopy, c.Gap+" "+t.About(c.Name).GapRemedy(), nil
		status.Gap = true
	}
	if claimsToRun && status.State != connectors.Retrying && status.State != connectors.NeedsCopy && c.State != connectors.Provisioning {
		now = c.ReportedAt
	}
	status.Budget = c.Watch.InState(status.State, c.Slot).Budget(c.Slot.WAL, c.Limits(t))
	status.LagSeconds = max(now.Sub(c.CurrentAsOf), 0).Round(10 * time.Millisecond).Seconds()
	return status
}

func pending(c store.Connector) string {
	switch {
	case c.Desired == store.Deleted:
		return ""
	case c.Finished && c.Outdated:
		return "The spec has changed, and holds once the connector runs again."
	case c.Finished:
		return ""
	case c.Holdup != "" && (c.Runnable || c.Gap != ""):
		return c.Holdup
	case c.Gap != "":
		return ""
	case c.Outdated || c.Reselect:
		return "The topics and the publication have yet to follow the spec."
	case c.RunningRevision < c.LayoutRevision:
		return "A worker has yet to take up the spec."
	case c.LastOrder > c.TakenOrder:
		return "A worker has yet to take up what was last asked for."
	}
	return ""
}

// addTopics also has the connector's own state and reason tell of the tables that need a copy.
func addTopics(status *connectors.Status, t store.Tenant, c store.Connector, topics []store.Topic) {
	seen := map[string]connectors.TableStatus{}
	for _, table := range c.Tables {
		seen[table.Topic] = table
	}
	status.Topics, status.SideTopics = []connectors.Topic{}, []string{}
	course, partitions := c.Naming().Routings(), map[string]int32{}
	for _, topic := range topics {
		if partitions[topic.Name] = topic.Partitions; topic.Side == connectors.RoutedKind {
			status.RoutedTopics = append(status.RoutedTopics, topic.Name)
		}
	}
	var stale []connectors.TableStatus
	for _, topic := range topics {
		if topic.IsSide() {
			status.SideTopics = append(status.SideTopics, topic.Name)
		}
		if topic.Side != "" {
			continue
		}
		table, name := seen[topic.Route().Topic], course(topic.Route()).Topic
		shown := connectors.Topic{Table: cmp.Or(table.Name, topic.Table()).String(), Name: cmp.Or(name, connectors.VariedTopics), Partitions: partitions[name], Reason: table.Stale}
		shown.Dropped = table.Dropped
		shown.OldValues = topic.HoldsOldValues(t.Limits(), time.Now())
		if len(table.HeldColumns) > 0 {
			status.HeldColumns = append(status.HeldColumns, connectors.HeldColumns{Table: shown.Table, Columns: table.HeldColumns})
		}
		switch {
		case table.Stale != "":
			shown.State, stale = connectors.NeedsCopy, append(stale, table)
		case table.Copying && c.Gap == "":
			shown.State = connectors.Snapshotting
		case table.Checking != "" && c.Gap == "":
			shown.State = connectors.Checking
			shown.Reason = table.Checking
		}
		status.Topics = append(status.Topics, shown)
	}
	if len(stale) == 0 || status.State != connectors.Streaming {
		return
	}
	if len(stale) == len(status.Topics) {
		status.State = connectors.NeedsCopy
	}
	remedy := fmt.Sprintf("A copy is needed of %d of the %d tables. %s", len(stale), len(status.Topics), t.About(c.Name).HowToCopy())
	if stale[0].Dropped {
		remedy = "Make a table of that name again and ask for a copy, or take it out of the spec."
	}
	status.Reason = strings.TrimSpace(stale[0].Stale + " " + remedy + " " + status.Reason)
}
