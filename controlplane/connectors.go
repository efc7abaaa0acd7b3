package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Connectors reads connectors, and pauses, resumes, restarts and deletes them. [Specs] makes and changes them.
type Connectors struct {
	store   *store.Store
	signals signaller
}

// Get reads one connector.
func (s *Connectors) Get(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Read, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	return describeConnector(ctx, s.store, caller, t, c)
}

// List returns a page of a tenant's connectors, and the next page's After.
func (s *Connectors) List(
	ctx context.Context, caller Caller, tenant string, page Page,
) ([]connectors.Connector, string, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	fetch := func(after string, limit int32) ([]store.Connector, error) {
		return s.store.ListConnectors(ctx, t.ID, after, limit)
	}
	rows, next, err := fetchPage(page, fetch, func(c store.Connector) string { return c.Name })
	if err != nil {
		return nil, "", err
	}
	list, err := describeConnectors(ctx, s.store, caller, t, rows)
	return list, next, err
}

// History returns the latest samples of a connector's throughput, lag and retained WAL, oldest first.
func (s *Connectors) History(ctx context.Context, caller Caller, path Path) ([]connectors.Sample, error) {
	_, c, err := findConnector(ctx, s.store, caller, Read, path)
	if err != nil {
		return nil, err
	}
	rows, err := s.store.Samples(ctx, c.ID, connectors.MostSamples)
	if err != nil {
		return nil, fmt.Errorf("read samples: %w", err)
	}
	slices.Reverse(rows)
	return withRates(rows), nil
}

// withRates turns the running totals of stored samples, oldest first, into rates.
// A sample that has no newer report than the one before it repeats that one's rates.
func withRates(rows []store.Sample) []connectors.Sample {
	samples := []connectors.Sample{}
	var sample connectors.Sample
	for i, row := range rows {
		previous := rows[max(i-1, 0)]
		if seconds := row.ReportedAt.Sub(previous.ReportedAt).Seconds(); seconds > 0 {
			sample.EventsPerSecond = float64(row.EventsWritten-previous.EventsWritten) / seconds
			sample.BytesPerSecond = float64(row.BytesWritten-previous.BytesWritten) / seconds
		}
		sample.At = row.At.UTC()
		sample.LagSeconds = row.LagSeconds
		sample.RetainedWALBytes = row.RetainedBytes
		samples = append(samples, sample)
	}
	return samples
}

// Pause asks for the stream to stop. Once the state is paused, nothing more is delivered.
func (s *Connectors) Pause(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Protect, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	entry := caller.entry(t.About(c.Name), tenants.ConnectorPaused, "Paused the connector.")
	c, err = s.setDesired(ctx, c, store.Paused, entry)
	if err != nil {
		return connectors.Connector{}, err
	}
	return describeConnector(ctx, s.store, caller, t, c)
}

// Resume asks for the stream to go on from where it stopped.
func (s *Connectors) Resume(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	if err := requireResumable(t, c); err != nil {
		return connectors.Connector{}, err
	}
	entry := caller.entry(t.About(c.Name), tenants.ConnectorResumed, "Resumed the connector.")
	c, err = s.setDesired(ctx, c, store.Running, entry)
	if err != nil {
		return connectors.Connector{}, err
	}
	return describeConnector(ctx, s.store, caller, t, c)
}

// setDesired stores the desired state and signals the workflow. It records the entry only if that is a change.
func (s *Connectors) setDesired(
	ctx context.Context, c store.Connector, desired store.Desired, entry store.Entry,
) (store.Connector, error) {
	var saved store.Connector
	err := s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		saved, err = q.SetDesired(ctx, c.ID, desired)
		if err != nil || saved.Generation == c.Generation {
			return err
		}
		return q.Record(ctx, entry)
	})
	if errors.Is(err, store.ErrNotFound) {
		return c, errConnectorDeleting
	}
	if err != nil {
		return c, fmt.Errorf("set desired state: %w", err)
	}
	s.signals.connectorChanged(ctx, saved)
	return saved, nil
}

// Restart has a connector look at its tables again, and start afresh from its checkpoint.
// It does nothing to a connector that has yet to be provisioned.
func (s *Connectors) Restart(ctx context.Context, caller Caller, path Path) error {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return err
	}
	if err := requireResumable(t, c); err != nil {
		return err
	}
	if !c.Provisioned {
		return nil
	}
	err = s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		c, err = q.RequestRepublishing(ctx, c.ID)
		if err != nil {
			return fmt.Errorf("request restart: %w", err)
		}
		return caller.record(ctx, q, t.About(c.Name), tenants.ConnectorChanged, "Restarted the connector.")
	})
	if err != nil {
		return err
	}
	s.signals.connectorChanged(ctx, c)
	return nil
}

// requireResumable refuses a connector that cannot go on from its position: one that is being deleted, has a gap,
// or has finished.
func requireResumable(t store.Tenant, c store.Connector) error {
	switch c.Phase() {
	case store.PhaseDeleting:
		return errConnectorDeleting
	case store.PhaseGap:
		return refuse(Conflict, "The connector cannot go on from where it stopped. %s", t.About(c.Name).GapRemedy())
	case store.PhaseFinished:
		return refuse(Conflict, "%s", c.FinishedReason())
	}
	return nil
}

// Deletion is the options for deleting a connector.
type Deletion struct {
	// Topics has its topics deleted too.
	Topics bool
	// AbandonSource leaves the slot and publication on a source that cannot be reached, rather than wait for it.
	AbandonSource bool
	IfMatch       Precondition
}

// Delete has a connector torn down. It stays visible until that is done.
func (s *Connectors) Delete(
	ctx context.Context, caller Caller, path Path, deletion Deletion,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Protect, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	err = s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		c, err = markDeleted(ctx, q, c, deletion)
		if errors.Is(err, store.ErrNotFound) {
			return path.notFound()
		}
		if err != nil {
			return err
		}
		aboutTopics := "and kept its topics"
		if c.DeleteTopics {
			aboutTopics = "with its topics"
		}
		return caller.record(ctx, q, t.About(c.Name), tenants.ConnectorDeleted,
			"Deleted the connector, %s.", aboutTopics)
	})
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signals.connectorChanged(ctx, c)
	return describeConnector(ctx, s.store, caller, t, c)
}

// markDeleted returns the connector's new row, or store.ErrNotFound if it is gone.
// It accepts a connector that is being deleted already, since a second request can add to the options of the first.
func markDeleted(ctx context.Context, q *store.Queries, c store.Connector, deletion Deletion) (store.Connector, error) {
	locked, err := q.LockConnector(ctx, c.ID)
	if err != nil {
		return c, fmt.Errorf("lock connector: %w", err)
	}
	topics, err := topicsOf(ctx, q, c)
	if err != nil {
		return c, err
	}
	if err := deletion.IfMatch.requireOfConnector(locked, topics); err != nil {
		return c, err
	}
	marked, err := q.RequestConnectorDeletion(ctx, deletion.Topics, deletion.AbandonSource, c.TenantID, &c.Name)
	if err != nil {
		return c, fmt.Errorf("mark connector deleted: %w", err)
	}
	if len(marked) == 0 {
		return c, store.ErrNotFound
	}
	return marked[0], nil
}

// openSpec returns a connector's spec with its secrets.
func openSpec(c store.Connector, keyring *secret.Keyring) (connectors.Spec, error) {
	spec, err := c.OpenSpec(keyring)
	if err != nil {
		return spec, fmt.Errorf("decrypt secrets: %w", err)
	}
	return spec, nil
}
