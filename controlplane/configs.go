package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// This file is the use cases of connectors that are known by a Debezium config.

// Configured is a connector as Kafka Connect's API needs it.
type Configured struct {
	connectors.Connector
	// Config is as it was given, without secrets. For a connector that a spec has made, it only outlines that.
	Config debezium.Config
	// Server is its topic.prefix, and Confirmed its slot's position as last seen.
	Server    string
	Confirmed uint64
	// Begun says that it has been provisioned. Stopped is a pause that was asked for by that word.
	Begun, Paused, Stopped bool
}

func configured(c store.Connector, shown connectors.Connector) Configured {
	view, paused := *cmp.Or(c.Connect, &connectors.ConnectView{}), c.Desired == store.Paused
	if view.Config == nil {
		address, _ := connectors.ParseAddress(c.Spec.Source.URL)
		view.Config = debezium.Config{
			"name": c.Name, "connector.class": debezium.Class, "topic.prefix": c.Naming().SourceName(), "slot.name": c.SlotName(), "publication.name": c.PublicationName(),
			"database.hostname": address.First().Host, "database.port": fmt.Sprint(address.First().Port), "database.user": address.User, "database.dbname": address.Database, "headgate.spec": "true",
		}
	}
	return Configured{shown, view.Config, c.Naming().SourceName(), c.Slot.Confirmed, c.Provisioned || c.Epoch > 0, paused, paused && view.Stopped}
}

// AllConfigured returns a tenant's connectors, but for those that are being deleted.
func (s *Service) AllConfigured(ctx context.Context, caller Caller, tenant string) (all []Configured, err error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.ListConnectors(ctx, t.ID, "", math.MaxInt32)
	if err != nil {
		return nil, err
	}
	shown, err := s.showConnectors(ctx, caller, t, rows)
	for i := range shown {
		if rows[i].Desired != store.Deleted {
			all = append(all, configured(rows[i], shown[i]))
		}
	}
	return all, err
}

// Configured returns the connector that has a name of Kafka Connect's.
func (s *Service) Configured(ctx context.Context, caller Caller, tenant, name string) (Configured, error) {
	t, c, err := s.connector(ctx, caller, Read, Path{tenant, debezium.Name(name)})
	var found Configured
	if err == nil {
		found.Connector, err = s.showConnector(ctx, caller, t, c)
		found = configured(c, found.Connector)
	}
	if NotFound.Is(err) && t.ID != "" || err == nil && (c.Desired == store.Deleted || found.Config["name"] != name) {
		return Configured{}, refuse(NotFound, "Connector %.200s not found", name)
	}
	return found, err
}

// inherit has a conversion use what the source has, as Debezium would: a slot, and a publication that it names.
// A slot that no topic goes with has only been made ahead of time, and so spares no copy.
func (s *Service) inherit(ctx context.Context, caller Caller, tenant string, c *debezium.Conversion) error {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err = cmp.Or(err, c.Err()); err != nil {
		return err
	}
	var slot pgdb.Slot
	var hasPublication bool
	if err := s.Throttle.dial(ctx, caller, t.ID, func() error {
		db, err := pgdb.Open(c.Spec.Source, s.Guard.With(t.Networks).DialContext)
		if err != nil {
			return err
		}
		defer db.Close()
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		if slot, err = db.Slot(ctx, c.Slot); err == nil {
			hasPublication, err = db.HasPublication(ctx, c.Publication)
		}
		if err != nil {
			_, reason := connectors.Explain(err)
			return field.Invalid("database.hostname", "%s", reason)
		}
		return nil
	}); err != nil {
		return err
	}
	if hasPublication && c.NamesPublication {
		c.UsePublication()
	}
	mode := c.Spec.WithDefaults().Snapshot.Mode
	if !slot.Exists || mode == connectors.SnapshotOnly {
		return nil
	}
	c.TakeOver(nil)
	held, found, err := s.preflightNew(ctx, caller, t, c.Spec.WithDefaults())
	naming := connectors.Naming{Namespace: t.Namespace(), Spec: c.Spec.WithDefaults()}
	course := naming.Routings()
	for _, topic := range held.Topics {
		delete(found.Existing, topic.Name)
	}
	if !slices.ContainsFunc(found.Tables, func(table pgdb.Selected) bool {
		topic := course(connectors.Route{Topic: naming.PlainTopic(table.Name)}).Topic
		_, exists := found.Existing[topic]
		return exists || topic == "" && len(found.Existing) > 0
	}) {
		c.Spec.Snapshot.Mode = mode
	}
	return err
}

// CheckConfig runs the preflight on a config, for a new connector or in place of the one that has its name.
func (s *Service) CheckConfig(ctx context.Context, caller Caller, tenant string, config debezium.Config) (connectors.Forecast, error) {
	conversion := debezium.Convert(config)
	if old, err := s.Configured(ctx, caller, tenant, config["name"]); err == nil {
		if err := succeed(&conversion, config, old); err != nil {
			return connectors.Forecast{}, err
		}
		return s.CheckChange(ctx, caller, Path{tenant, old.Name}, conversion.Spec, "")
	}
	if err := s.inherit(ctx, caller, tenant, &conversion); err != nil {
		return connectors.Forecast{}, err
	}
	return s.CheckConnector(ctx, caller, tenant, conversion.Spec)
}

// CreateFromConfig makes a connector. One that begins paused or stopped touches nothing until it is resumed.
func (s *Service) CreateFromConfig(ctx context.Context, caller Caller, tenant string, config debezium.Config, paused, stopped bool) error {
	if _, err := s.Configured(ctx, caller, tenant, config["name"]); err == nil {
		return refuse(Conflict, "Connector %.200s already exists", config["name"])
	}
	conversion, row := debezium.Convert(config), store.InsertConnectorParams{Desired: store.Running, Connect: &connectors.ConnectView{Config: config.Redacted(), Stopped: stopped}}
	if paused || stopped {
		row.Desired = store.Paused
	}
	err := s.inherit(ctx, caller, tenant, &conversion)
	if err == nil {
		_, err = s.createConnector(ctx, caller, tenant, conversion.Spec, row)
	}
	return err
}

// succeed gives a conversion what was settled when a connector was made.
func succeed(c *debezium.Conversion, config debezium.Config, old Configured) error {
	before := debezium.Convert(old.Config)
	if old.Config["headgate.spec"] != "" { // a spec has made it, whose masks and filters a config would drop
		return before.Err()
	}
	if c.Err() == nil {
		if faults := config.Unchangeable(old.Config); faults != nil {
			return faults
		}
	}
	src := &c.Spec.Source
	src.Slot, src.Offset = old.Source.Slot, old.Source.Offset
	if old.Source.Publication == "" {
		c.MakePublication()
	} else {
		c.UsePublication()
	}
	if c.Spec.Snapshot == before.Spec.Snapshot {
		c.Spec.Snapshot = old.Snapshot
	}
	return c.Err()
}

// ChangeConfig replaces a connector's spec, if a config has made that.
func (s *Service) ChangeConfig(ctx context.Context, caller Caller, tenant string, old Configured, config debezium.Config) error {
	conversion := debezium.Convert(config)
	err := succeed(&conversion, config, old)
	if err == nil {
		_, err = s.changeSpec(ctx, caller, Path{tenant, old.Name}, conversion.Spec, "", config.Redacted())
	}
	return err
}

// SetOffset tells a connector that has not begun where Debezium has stopped, or with nil, forgets that.
func (s *Service) SetOffset(ctx context.Context, caller Caller, tenant string, old Configured, offset *connectors.Offset) error {
	spec, config := old.Spec, old.Config
	if spec.Source.Offset = offset; offset != nil {
		spec.Snapshot.Mode = connectors.SnapshotNever
	}
	if offset != nil && spec.Source.Slot == "" {
		return field.Invalid("offsets", "the source had no slot by the name in slot.name, so there is nothing to go on from")
	}
	if config["headgate.spec"] != "" {
		config = nil
	}
	_, err := s.changeSpec(ctx, caller, Path{tenant, old.Name}, spec, "", config)
	return err
}

// Halt pauses a connector, and notes whether that is called a stop.
func (s *Service) Halt(ctx context.Context, caller Caller, path Path, stopped bool) error {
	_, c, err := s.connector(ctx, caller, Protect, path)
	if err == nil {
		err = s.Store.SetStopped(ctx, stopped, c.ID)
	}
	if err == nil {
		_, err = s.Pause(ctx, caller, path)
	}
	return err
}

// Restart has a connector look at its tables again, and start afresh from its checkpoint.
func (s *Service) Restart(ctx context.Context, caller Caller, path Path) error {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err == nil {
		err = requireStream(t, c)
	}
	if err != nil || !c.Provisioned {
		return err
	}
	if err = s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if c, err = q.RequestRepublishing(ctx, c.ID); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.ConnectorChanged, "Restarted the connector."))
	}); err == nil {
		s.signal(ctx, nil, c)
	}
	return err
}
