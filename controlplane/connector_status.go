package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
)

func (s *Service) showConnector(ctx context.Context, c store.Connector) (connectors.Connector, error) {
	list, err := s.showConnectors(ctx, []store.Connector{c})
	if err != nil {
		return connectors.Connector{}, err
	}
	return list[0], nil
}

func (s *Service) showConnectors(ctx context.Context, rows []store.Connector) ([]connectors.Connector, error) {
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
		status := statusOf(c, c.WorkerID != nil && slices.Contains(workers, *c.WorkerID), time.Now())
		status.Topics = append([]connectors.Topic{}, topicsOf[c.ID]...)
		list[i] = connectors.Connector{Spec: c.Spec, Status: status, CreatedAt: c.CreatedAt.UTC()}
	}
	return list, nil
}

// statusOf does not let a dead worker's last word stand.
func statusOf(c store.Connector, hasWorker bool, now time.Time) connectors.Status {
	status := connectors.Status{State: c.State, Reason: c.Reason, Slot: c.ID.ObjectName(), Publication: c.PublicationName(), WAL: c.WAL, Copy: c.Copy}
	claimsToRun := c.State == connectors.Streaming || c.State == connectors.Snapshotting || c.State == connectors.Provisioning && c.Provisioned
	if claimsToRun && !hasWorker && now.Sub(c.ReportedAt) > store.LeaseTimeout {
		status.State, status.Reason = connectors.Retrying, "No worker is running it. Nothing is lost; if this lasts, tell the operator."
	}
	if status.State == connectors.Streaming {
		now = c.ReportedAt
	}
	status.LagSeconds = max(now.Sub(c.CurrentAsOf), 0).Round(10 * time.Millisecond).Seconds()
	return status
}
