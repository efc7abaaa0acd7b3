package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// History returns a connector's latest samples, oldest first.
func (s *Service) History(ctx context.Context, caller Caller, path Path) ([]connectors.Sample, error) {
	_, c, err := s.connector(ctx, caller, Read, path)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.Samples(ctx, c.ID, connectors.MostSamples)
	slices.Reverse(rows)
	samples := []connectors.Sample{}
	var sample connectors.Sample
	for i, row := range rows {
		// Without a new report, the rates stand.
		if before := rows[max(i-1, 0)]; row.ReportedAt.After(before.ReportedAt) {
			seconds := row.ReportedAt.Sub(before.ReportedAt).Seconds()
			sample.EventsPerSecond, sample.BytesPerSecond = float64(row.EventsWritten-before.EventsWritten)/seconds, float64(row.BytesWritten-before.BytesWritten)/seconds
		}
		sample.At, sample.LagSeconds, sample.RetainedWALBytes = row.At.UTC(), row.LagSeconds, row.RetainedBytes
		samples = append(samples, sample)
	}
	return samples, err
}

// Groups lists a tenant's consumer groups with their lag, by name.
func (s *Service) Groups(ctx context.Context, caller Caller, tenant string) (groups []tenants.Group, err error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	err = s.Throttle.dial(ctx, caller, t.ID, func() (err error) {
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		groups, err = s.Broker.Lags(bounded, t.Namespace(), t.OwnsGroup)
		return s.unavailable(ctx, err)
	})
	return groups, err
}
