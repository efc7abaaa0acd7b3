package controlplane

import (
	"context"
	"errors"
	"reflect"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

var errDeleting = refuse(Conflict, "The connector is being deleted. Make it again once it is gone.")

// changeConnector runs change with the rows of a connector and its tenant locked.
func (s *Service) changeConnector(ctx context.Context, c store.Connector, change func(*store.Queries, placement.Holdings, store.Connector) error) error {
	return s.changeTenant(ctx, c.TenantID, func(q *store.Queries, t store.Tenant) error {
		c, err := lockConnector(ctx, q, c.ID)
		if err != nil {
			return err
		}
		held, err := placement.Read(ctx, q, t)
		if err != nil {
			return err
		}
		return change(q, held, c)
	})
}

func lockConnector(ctx context.Context, q *store.Queries, id connectors.ID) (store.Connector, error) {
	c, err := q.LockConnector(ctx, id)
	if errors.Is(err, store.ErrNotFound) || c.Desired == store.Deleted {
		return c, errDeleting
	}
	return c, err
}

// readChange completes and validates a spec that is to replace a connector's, and returns the old one with its secrets.
func (s *Service) readChange(ctx context.Context, caller Caller, path Path, spec *connectors.Spec, ifMatch Precondition) (t store.Tenant, c store.Connector, old connectors.Spec, err error) {
	if t, c, err = s.connector(ctx, caller, Change, path); err != nil {
		return t, c, old, err
	}
	topics, err := s.Store.TopicsOf(ctx, c.ID)
	if err != nil {
		return t, c, old, err
	}
	if err := ifMatch.requireOf(c, topics); err != nil {
		return t, c, old, err
	}
	if old, err = c.OpenSpec(s.Keys); err != nil {
		return t, c, old, err
	}
	if *spec = spec.WithDefaults().WithSecretsOf(old); !c.TakesOver() && !reflect.DeepEqual(spec.Source.Offset, old.Source.Offset) {
		return t, c, old, field.Invalid("source.offset", "the connector has begun, and keeps its own position: put the value back")
	}
	return t, c, old, spec.ValidateChange(old)
}

// CheckChange says what ChangeConnector would do, and changes nothing.
func (s *Service) CheckChange(ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition) (connectors.Forecast, error) {
	t, c, old, err := s.readChange(ctx, caller, path, &spec, ifMatch)
	if err == nil && c.Desired == store.Deleted {
		err = errDeleting
	}
	if err != nil {
		return connectors.Forecast{}, err
	}
	e, err := s.examineChange(ctx, caller, t, c, spec)
	if err != nil {
		return connectors.Forecast{}, err
	}
	topics := e.held.TopicsOf(c.ID)
	plan := e.place(c).Plan(e.spec, topics)
	if !spec.Equal(old) && !e.spec.Equal(old) {
		plan.Changes = e.spec.ChangesFrom(c.ShownSpec(topics).With(old.Secrets()))
		if len(plan.Changes) == 0 { // it only takes up renames
			plan.Changes = e.spec.ChangesFrom(old)
		}
	}
	if len(plan.Changes) == 0 && c.State == connectors.Blocked {
		plan.Changes = []string{"none, but the connector is blocked and would take up its spec afresh"}
	}
	return plan, nil
}

// ChangeConnector replaces a connector's spec, if the new one passes the preflight. Tables that it
// adds are copied, and the others stream on from where they are. Sending the same spec does nothing.
func (s *Service) ChangeConnector(ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition) (connectors.Connector, error) {
	return s.changeSpec(ctx, caller, path, spec, ifMatch, nil)
}

// changeSpec takes the properties that the spec was made from, or nil.
func (s *Service) changeSpec(ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition, config map[string]string) (connectors.Connector, error) {
	t, c, old, err := s.readChange(ctx, caller, path, &spec, ifMatch)
	if err != nil {
		return connectors.Connector{}, err
	}
	// A blocked connector may be waiting for just that: a person who vouches for its spec.
	isNoChange := func(spec connectors.Spec) bool {
		return c.Desired != store.Deleted && spec.Equal(old) && c.State != connectors.Blocked
	}
	e := examined{spec: spec}
	if !isNoChange(spec) {
		e, err = s.examineChange(ctx, caller, t, c, spec)
		if err != nil {
			return connectors.Connector{}, err
		}
	}
	if isNoChange(e.spec) {
		if config != nil {
			if err := s.Store.SetConnect(ctx, c.ID, withConfig(c, config)); err != nil {
				return connectors.Connector{}, err
			}
		}
		return s.showConnector(ctx, caller, t, c)
	}
	sealed, err := store.SealSecrets(s.Keys, c.ID, e.spec)
	if err != nil {
		return connectors.Connector{}, err
	}

	spec = e.spec.Redacted()
	if err := s.changeConnector(ctx, c, func(q *store.Queries, held placement.Holdings, locked store.Connector) (err error) {
		topics := held.TopicsOf(c.ID)
		// Another change may have been saved during the preflight.
		if err := ifMatch.requireOf(locked, topics); err != nil {
			return err
		}
		placed := examined{spec: spec, held: held, found: e.found}.place(c)
		if err := errors.Join(placed.Save(ctx, q), q.SetExcluded(ctx, c.ID, e.found.Excluded)); err != nil {
			return err
		}
		hold := placed.Disturbs(topics) || spec.Snapshot.Mode == connectors.SnapshotOnly // which could finish under the old spec
		if c, err = q.ChangeSpec(ctx, spec, sealed, hold, c.ID); err != nil {
			return err
		}
		if err := q.SetConnect(ctx, c.ID, withConfig(c, config)); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorChanged, "Changed the spec, which selects %d of the source's tables.%s", len(e.found.Tables), e.aboutRules(placed)))
	}); err != nil {
		return connectors.Connector{}, err
	}
	s.signal(ctx, nil, c)
	return s.showConnector(ctx, caller, t, c)
}

func withConfig(c store.Connector, config map[string]string) *connectors.ConnectView {
	return &connectors.ConnectView{Config: config, Stopped: c.Connect != nil && c.Connect.Stopped}
}

func (s *Service) examineChange(ctx context.Context, caller Caller, t store.Tenant, c store.Connector, spec connectors.Spec) (examined, error) {
	return examine(c, spec, func(spec connectors.Spec) (placement.Holdings, pgdb.Findings, error) {
		return s.preflightChange(ctx, caller, t, c, spec)
	})
}

func (s *Service) preflightChange(ctx context.Context, caller Caller, t store.Tenant, c store.Connector, spec connectors.Spec) (held placement.Holdings, found pgdb.Findings, err error) {
	if held, err = placement.Read(ctx, s.Store.Queries, t); err != nil {
		return held, found, err
	}
	found, err = s.preflight(ctx, caller, t, spec, pgdb.PreflightOptions{
		Room: held.Room(), Slot: c.SlotName(), Running: true, TakesOver: c.TakesOver() && c.Desired == store.Paused, Routes: store.Routes(held.TopicsOf(c.ID)), Strict: true,
		Excluded: c.Excluded, Saved: c.Spec,
	})
	if err != nil || !found.Reached || found.HasSlot || spec.Source.SameDatabase(c.Spec.Source) {
		return held, found, err
	}
	// Nobody would ever drop what is left behind.
	made, err := s.Store.HasSourceObjects(ctx, c.ID)
	if made || !c.Provisioned {
		found.Checks.Fail("connection", "To move to another database, delete the connector and make it again; it takes up its kept topics.",
			"The database at the new address does not have the connector's slot, %s.", c.SlotName())
	}
	return held, found, err
}
