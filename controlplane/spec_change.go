package controlplane

import (
	"context"
	"fmt"
	"reflect"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// specChange is a valid request to replace a connector's spec. Both of its specs hold their secrets.
type specChange struct {
	tenant    store.Tenant
	connector store.Connector
	ifMatch   Precondition
	old       connectors.Spec
	requested connectors.Spec
}

// isNoOp reports whether saving spec would change nothing. Saving the same spec for a blocked connector is a change,
// because it may be waiting for a person to confirm its spec.
func (c specChange) isNoOp(spec connectors.Spec) bool {
	return spec.Equal(c.old) && c.connector.Desired != store.Deleted && c.connector.State != connectors.Blocked
}

// readChange completes a spec with its defaults and the connector's stored secrets, and validates the change.
func (s *Specs) readChange(
	ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition,
) (specChange, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return specChange{}, err
	}
	topics, err := topicsOf(ctx, s.store.Queries, c)
	if err != nil {
		return specChange{}, err
	}
	if err := ifMatch.requireOfConnector(c, topics); err != nil {
		return specChange{}, err
	}
	old, err := openSpec(c, s.keyring)
	if err != nil {
		return specChange{}, err
	}
	spec = spec.WithDefaults().WithSecretsOf(old)
	// A connector that was created paused has touched nothing, so it can still be told where to begin.
	isUntouched := c.Desired == store.Paused && c.Epoch == 0 && !c.Provisioned && !store.AnyClaimed(topics)
	if !c.TakesOver() && !isUntouched && !reflect.DeepEqual(spec.Source.Offset, old.Source.Offset) {
		return specChange{}, field.Invalid("source.offset",
			"the connector has begun, and keeps its own position: put the value back")
	}
	if err := spec.ValidateChange(old); err != nil {
		return specChange{}, err
	}
	return specChange{tenant: t, connector: c, ifMatch: ifMatch, old: old, requested: spec}, nil
}

// CheckChange says what Change would do, and changes nothing.
func (s *Specs) CheckChange(
	ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition,
) (connectors.Forecast, error) {
	change, err := s.readChange(ctx, caller, path, spec, ifMatch)
	if err != nil {
		return connectors.Forecast{}, err
	}
	c, old := change.connector, change.old
	if c.Desired == store.Deleted {
		return connectors.Forecast{}, errConnectorDeleting
	}
	checked, err := s.preflight.checkChange(ctx, caller, change.tenant, c, change.requested)
	if err != nil {
		return connectors.Forecast{}, err
	}
	topics := checked.held.TopicsOf(c.ID)
	forecast := checked.place(c).Plan(checked.spec, topics)
	if !change.requested.Equal(old) && !checked.spec.Equal(old) {
		forecast.Changes = checked.spec.ChangesFrom(c.ShownSpec(topics).With(old.Secrets()))
		if len(forecast.Changes) == 0 {
			// The spec differs from the stored one only by the renames that the API already shows.
			forecast.Changes = checked.spec.ChangesFrom(old)
		}
	}
	if len(forecast.Changes) == 0 && c.State == connectors.Blocked {
		forecast.Changes = []string{"none, but the connector is blocked and would take up its spec afresh"}
	}
	return forecast, nil
}

// Change replaces a connector's spec, if the new one passes the preflight. Tables that it adds get a snapshot, and
// the others stream on from where they are. Sending the same spec does nothing.
func (s *Specs) Change(
	ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition,
) (connectors.Connector, error) {
	return s.change(ctx, caller, path, spec, ifMatch, nil)
}

// change is Change that also stores the Debezium config from which the spec was made. config is nil if there is none.
func (s *Specs) change(
	ctx context.Context, caller Caller, path Path, spec connectors.Spec, ifMatch Precondition, config debezium.Config,
) (connectors.Connector, error) {
	change, err := s.readChange(ctx, caller, path, spec, ifMatch)
	if err != nil {
		return connectors.Connector{}, err
	}
	t, c := change.tenant, change.connector
	checked := checkedSpec{spec: change.requested}
	if !change.isNoOp(change.requested) {
		checked, err = s.preflight.checkChange(ctx, caller, t, c, change.requested)
		if err != nil {
			return connectors.Connector{}, err
		}
	}

	// The preflight may have completed the requested spec into the stored one.
	if change.isNoOp(checked.spec) {
		if config != nil {
			if err := saveConfig(ctx, s.store.Queries, c, config); err != nil {
				return connectors.Connector{}, err
			}
		}
		return describeConnector(ctx, s.store, caller, t, c)
	}

	c, err = s.saveChange(ctx, caller, change, checked, config)
	if err != nil {
		return connectors.Connector{}, err
	}
	s.signals.connectorChanged(ctx, c)
	return describeConnector(ctx, s.store, caller, t, c)
}

// saveChange stores a checked spec in one transaction, and returns the connector's new row.
func (s *Specs) saveChange(
	ctx context.Context, caller Caller, change specChange, checked checkedSpec, config debezium.Config,
) (store.Connector, error) {
	c := change.connector
	sealed, err := store.SealSecrets(s.keyring, c.ID, checked.spec)
	if err != nil {
		return c, fmt.Errorf("encrypt secrets: %w", err)
	}
	save := func(q *store.Queries, held placement.Inventory, locked store.Connector) error {
		topics := held.TopicsOf(c.ID)
		// Another change may have been saved during the preflight.
		if err := change.ifMatch.requireOfConnector(locked, topics); err != nil {
			return err
		}
		placed, err := checked.savePlacement(ctx, q, held, c)
		if err != nil {
			return err
		}
		// The stream stops first if the change forbids something that it sends.
		// So does a connector that only takes a snapshot, since that could otherwise finish under the old spec.
		stopFirst := placed.Disturbs(topics) || checked.spec.Snapshot.Mode == connectors.SnapshotOnly
		c, err = q.ChangeSpec(ctx, checked.spec.Redacted(), sealed, stopFirst, c.ID)
		if err != nil {
			return fmt.Errorf("save spec: %w", err)
		}
		if err := saveConfig(ctx, q, c, config); err != nil {
			return err
		}
		return caller.record(ctx, q, change.tenant.About(c.Name), tenants.ConnectorChanged,
			"Changed the spec, which selects %d of the source's tables.%s",
			len(checked.found.Tables), checked.rulesNote(placed))
	}
	err = withConnectorLock(ctx, s.store, c, save)
	return c, err
}

// saveConfig replaces the config that the Kafka Connect API shows. With nil, that API shows an outline of the spec.
func saveConfig(ctx context.Context, q *store.Queries, c store.Connector, config debezium.Config) error {
	view := &connectors.ConnectView{Config: config, Stopped: c.Connect != nil && c.Connect.Stopped}
	if err := q.SetConnect(ctx, c.ID, view); err != nil {
		return fmt.Errorf("save config: %w", err)
	}
	return nil
}
