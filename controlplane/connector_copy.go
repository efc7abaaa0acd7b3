package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// CopyAnew heals a gap. The connector begins a new epoch, as if it had just been made: the
// preflight, the tables that its spec selects now, a new slot, and a copy behind a truncate.
func (s *Service) CopyAnew(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	noGap := refuse(Conflict, "Only a connector in needs-copy can be copied anew. Read its status.")
	if c.Gap == "" {
		return connectors.Connector{}, noGap
	}
	spec := c.Spec
	spec.Snapshot.Mode = connectors.SnapshotInitial
	if spec.Source, err = c.OpenSource(s.Keys); err != nil {
		return connectors.Connector{}, err
	}
	found, err := s.preflight(ctx, caller, t, spec, c.ID.ObjectName())
	if err != nil {
		return connectors.Connector{}, err
	}

	if err := s.changeTenant(ctx, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		if c, err = q.BeginAnew(ctx, c.ID); errors.Is(err, store.ErrNotFound) {
			return noGap
		}
		if err == nil {
			err = q.ReleaseTopics(ctx, &c.ID)
		}
		if err != nil {
			return err
		}
		held, err := readHoldings(ctx, q, t)
		if err == nil {
			err = assignTopics(ctx, q, held, c.ID, spec, found)
		}
		if err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.CopyRequested, "Asked for a new copy. Each topic gets a truncate, and then its table's rows."))
	}); err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, caller, t, c)
}
