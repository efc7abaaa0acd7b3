package controlplane

import (
	"context"
	"fmt"
	"math"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
)

// fromSpecProperty marks a config that is only an outline of a connector which was made from a spec.
const fromSpecProperty = "headgate.spec"

// Configs manages connectors by their Debezium configs and Kafka Connect names, for the Kafka Connect API.
// It converts a config to a spec, and leaves the rest to [Specs] and [Connectors].
type Configs struct {
	store      *store.Store
	specs      *Specs
	connectors *Connectors
	preflight  *preflight
}

// Configured is a connector with all else that the Kafka Connect API shows of it.
type Configured struct {
	connectors.Connector
	// Config is as it was given, without secrets. For a connector that was made from a spec, it is an outline.
	Config debezium.Config
	// Server is its topic.prefix.
	Server string
	// Confirmed is its slot's position, as last seen.
	Confirmed uint64
	// Position is its checkpoint's, as last seen, in the source's notation.
	Position string
	// Started says that it has been provisioned at some time, and so has a position of its own.
	Started bool
	// Paused says that it has been asked to pause or to stop, and Stopped that it was the latter.
	Paused, Stopped bool
}

// TargetState is the state that Kafka Connect's API asks a connector to be in.
// To Headgate a stop is a pause, but that API reports the two differently.
type TargetState int

// The target states.
const (
	TargetRunning TargetState = iota
	TargetPaused
	TargetStopped
)

func configured(row store.Connector, connector connectors.Connector) Configured {
	var view connectors.ConnectView
	if row.Connect != nil {
		view = *row.Connect
	}
	if view.Config == nil {
		view.Config = outlineOfSpec(row)
	}
	paused := row.Desired == store.Paused
	return Configured{
		Connector: connector,
		Config:    view.Config,
		Server:    row.Naming().SourceName(),
		Confirmed: row.Slot.Confirmed,
		Position:  row.Slot.Position,
		Started:   row.Provisioned || row.Epoch > 0,
		Paused:    paused,
		Stopped:   paused && view.Stopped,
	}
}

func outlineOfSpec(c store.Connector) debezium.Config {
	address, _ := connectors.ParseAddress(c.Spec.Source.URL) // It was validated before it was stored.
	outline := debezium.Config{
		"name":              c.Name,
		"connector.class":   string(debezium.MySQL),
		"topic.prefix":      c.Naming().SourceName(),
		"database.hostname": address.First().Host,
		"database.port":     fmt.Sprint(address.First().Port),
		"database.user":     address.User,
		fromSpecProperty:    "true",
	}
	if address.Kind == connectors.PostgreSQL {
		outline["connector.class"] = string(debezium.Postgres)
		outline["slot.name"] = c.SlotName()
		outline["publication.name"] = c.PublicationName()
		outline["database.dbname"] = address.Database
	}
	return outline
}

func (c Configured) isFromSpec() bool { return c.Config[fromSpecProperty] != "" }

// List returns a tenant's connectors, except those that are being deleted.
func (s *Configs) List(ctx context.Context, caller Caller, tenant string) ([]Configured, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	rows, err := s.store.ListConnectors(ctx, t.ID, "", math.MaxInt32)
	if err != nil {
		return nil, fmt.Errorf("read connectors: %w", err)
	}
	described, err := describeConnectors(ctx, s.store, caller, t, rows)
	if err != nil {
		return nil, err
	}
	var all []Configured
	for i, row := range rows {
		if row.Desired != store.Deleted {
			all = append(all, configured(row, described[i]))
		}
	}
	return all, nil
}

// Get returns the connector that Kafka Connect's API knows by a name. One that is being deleted is not found.
func (s *Configs) Get(ctx context.Context, caller Caller, tenant, name string) (Configured, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return Configured{}, err
	}
	notFound := refuse(NotFound, "Connector %.200s not found", name)
	row, err := findConnectorOf(ctx, s.store, t, debezium.Name(name))
	if NotFound.Is(err) {
		return Configured{}, notFound
	}
	if err != nil {
		return Configured{}, err
	}
	connector, err := describeConnector(ctx, s.store, caller, t, row)
	if err != nil {
		return Configured{}, err
	}
	found := configured(row, connector)
	// Several of Kafka Connect's names can map to one of Headgate's.
	if row.Desired == store.Deleted || found.Config["name"] != name {
		return Configured{}, notFound
	}
	return found, nil
}

// Check runs the preflight on a config, for a new connector or in place of the one that has its name.
func (s *Configs) Check(
	ctx context.Context, caller Caller, tenant string, config debezium.Config,
) (connectors.Forecast, error) {
	if old, err := s.Get(ctx, caller, tenant, config["name"]); err == nil {
		spec, err := convertChange(config, old)
		if err != nil {
			return connectors.Forecast{}, err
		}
		return s.specs.CheckChange(ctx, caller, Path{tenant, old.Name}, spec, "")
	}
	spec, err := s.convertNew(ctx, caller, tenant, config)
	if err != nil {
		return connectors.Forecast{}, err
	}
	return s.specs.Check(ctx, caller, tenant, spec)
}

// Create makes a connector from a config. One that begins paused or stopped touches nothing until it is resumed.
func (s *Configs) Create(
	ctx context.Context, caller Caller, tenant string, config debezium.Config, target TargetState,
) error {
	if _, err := s.Get(ctx, caller, tenant, config["name"]); err == nil {
		return refuse(Conflict, "Connector %.200s already exists", config["name"])
	}
	spec, err := s.convertNew(ctx, caller, tenant, config)
	if err != nil {
		return err
	}
	initial := initialState{
		desired: store.Running,
		connect: &connectors.ConnectView{Config: config.Redacted(), Stopped: target == TargetStopped},
	}
	if target != TargetRunning {
		initial.desired = store.Paused
	}
	_, err = s.specs.create(ctx, caller, tenant, spec, initial)
	return err
}

// Change replaces the config of a connector that was made from one.
func (s *Configs) Change(
	ctx context.Context, caller Caller, tenant string, old Configured, config debezium.Config,
) error {
	spec, err := convertChange(config, old)
	if err != nil {
		return err
	}
	_, err = s.specs.change(ctx, caller, Path{tenant, old.Name}, spec, "", config.Redacted())
	return err
}

// SetOffset tells a connector that has not started where Debezium stopped. A nil offset clears that.
func (s *Configs) SetOffset(
	ctx context.Context, caller Caller, tenant string, old Configured, offset *connectors.Offset,
) error {
	spec := old.Spec
	spec.Source.Offset = offset
	if offset != nil {
		if spec.Source.Kind().HasSlots() && spec.Source.Slot == "" {
			return field.Invalid("offsets",
				"the source had no slot by the name in slot.name, so there is nothing to go on from")
		}
		spec.Snapshot.Mode = connectors.SnapshotNever
	}
	config := old.Config
	if old.isFromSpec() {
		config = nil
	} else if !spec.Source.TakesOver() {
		// There is nothing to go on from, so the snapshot that the config asks for is needed after all.
		spec.Snapshot.Mode = debezium.Convert(config).Spec.Snapshot.Mode
	}
	_, err := s.specs.change(ctx, caller, Path{tenant, old.Name}, spec, "", config)
	return err
}

// Pause pauses a connector, which the Kafka Connect API then reports as paused.
func (s *Configs) Pause(ctx context.Context, caller Caller, path Path) error {
	return s.pause(ctx, caller, path, TargetPaused)
}

// Stop pauses a connector, which the Kafka Connect API then reports as stopped.
func (s *Configs) Stop(ctx context.Context, caller Caller, path Path) error {
	return s.pause(ctx, caller, path, TargetStopped)
}

func (s *Configs) pause(ctx context.Context, caller Caller, path Path, target TargetState) error {
	_, c, err := findConnector(ctx, s.store, caller, Protect, path)
	if err != nil {
		return err
	}
	if err := s.store.SetStopped(ctx, target == TargetStopped, c.ID); err != nil {
		return fmt.Errorf("save target state: %w", err)
	}
	_, err = s.connectors.Pause(ctx, caller, path)
	return err
}
