package controlplane

import (
	"context"
	"slices"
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
	topicsOf := map[connectors.ID][]connectors.Topic{}
	for _, t := range topics {
		topicsOf[*t.ConnectorID] = append(topicsOf[*t.ConnectorID], connectors.Topic{Table: t.Table().String(), Name: t.Name, Partitions: t.Partitions})
	}
	workers, err := s.Store.LiveWorkers(ctx, store.LeaseTimeout)
	if err != nil {
		return nil, err
	}

	list := make([]connectors.Connector, len(rows))
	for i, c := range rows {
		status := statusOf(tenant, c, c.WorkerID != nil && slices.Contains(workers, *c.WorkerID), time.Now())
		if c.RowData != "" && status.State == c.State {
			if err := s.auditRowData(ctx, caller, tenant.About(c.Name)); err != nil {
				return nil, err
			}
			status.Reason += " " + c.RowData
		}
		status.Topics = append([]connectors.Topic{}, topicsOf[c.ID]...)
		list[i] = connectors.Connector{Spec: c.Spec, Status: status, CreatedAt: c.CreatedAt.UTC()}
	}
	return list, nil
}

// auditRowData tells the tenant that an operator has looked at its data.
func (s *Service) auditRowData(ctx context.Context, caller Caller, subject store.Subject) error {
	if !caller.operator {
		return nil
	}
	return s.Store.Record(ctx, caller.did(subject, tenants.RowDataSeen, "Read the connector's status, which names a row's key.").AtMostEvery(time.Hour))
}

// statusOf does not let a dead worker's last word stand.
func statusOf(t store.Tenant, c store.Connector, hasWorker bool, now time.Time) connectors.Status {
	status := connectors.Status{
		State: c.State, Reason: c.Reason, Slot: c.ID.ObjectName(), Publication: c.PublicationName(), Copy: c.Copy,
		WAL: c.Slot.WAL, Budget: c.Watch.Budget(c.Slot.WAL, c.Limits(t)), ForeignSlots: c.Watch.Foreign,
	}
	claimsToRun := c.State == connectors.Streaming || c.State == connectors.Snapshotting || c.State == connectors.Provisioning && c.Provisioned
	if claimsToRun && !hasWorker && now.Sub(c.ReportedAt) > store.LeaseTimeout {
		status.State, status.Reason = connectors.Retrying, "No worker is running it. Nothing is lost; if this lasts, tell the operator."
	}
	if c.Gap != "" && c.Desired != store.Deleted {
		status.State, status.Reason, status.Copy = connectors.NeedsCopy, c.Gap+" "+t.About(c.Name).GapRemedy(), nil
	}
	if status.State == connectors.Streaming {
		now = c.ReportedAt
	}
	status.LagSeconds = max(now.Sub(c.CurrentAsOf), 0).Round(10 * time.Millisecond).Seconds()
	return status
}
