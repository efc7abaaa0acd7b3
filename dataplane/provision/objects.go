package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// ObjectRecord is the lasting record of what has been made on one connector's database.
type ObjectRecord interface {
	// ObjectName returns the name of the recorded object of a kind, or "" if there is none.
	ObjectName(ctx context.Context, kind source.ObjectKind) (string, error)
	AddObject(ctx context.Context, object source.Object) error
	ForgetObject(ctx context.Context, kind source.ObjectKind) error
}

// TableRecord holds the tables that one connector is to have.
type TableRecord interface {
	// Wanted returns the resolved spec that provisioning works towards.
	Wanted(ctx context.Context) (connectors.ResolvedSpec, error)
	// LeaveOut removes a route from what Wanted returns, and tells the connector's owner why.
	LeaveOut(ctx context.Context, route connectors.Route, reason string) error
}

// SourceSteps are the steps that make and update one connector's objects on its database.
type SourceSteps struct {
	Admin source.ObjectManager
	// Objects is what the adapter lists for the connector's present epoch.
	Objects []source.Object
	Record  ObjectRecord
	Tables  TableRecord
	// Waiting is told why a step waits for the application, perhaps from another goroutine.
	Waiting func(reason string)
}

// MakeAll makes every object, in the adapter's order.
func (s SourceSteps) MakeAll(ctx context.Context) error {
	for _, object := range s.Objects {
		if err := s.Make(ctx, object.Kind); err != nil {
			return err
		}
	}
	return nil
}

// Make makes the object of one kind, or checks it if it is not Headgate's to make.
// It does nothing if the database needs no object of that kind.
func (s SourceSteps) Make(ctx context.Context, kind source.ObjectKind) error {
	object, needed := source.ObjectOf(s.Objects, kind)
	if !needed {
		return nil
	}
	if object.Ownership == source.Owned {
		if err := s.claim(ctx, object); err != nil {
			return err
		}
	}
	return s.applyWanted(ctx, connectors.ResolvedSpec{}, func(wanted connectors.ResolvedSpec) error {
		return s.Admin.Ensure(ctx, object, wanted, s.Waiting)
	})
}

// claim records an object that is about to be made, provided that it does not exist yet.
// That something has our name is no proof that we made it.
func (s SourceSteps) claim(ctx context.Context, object source.Object) error {
	recorded, err := s.Record.ObjectName(ctx, object.Kind)
	if err != nil {
		return fmt.Errorf("look up %s: %w", object.Kind, err)
	}
	if recorded != "" {
		return nil
	}
	exists, err := s.Admin.Exists(ctx, object)
	if err != nil {
		return err
	}
	if exists {
		return connectors.Block("The source has a %s named %s, and Headgate did not make it. "+
			"Drop it, or delete the connector and make it again.", object.Kind, object.Name)
	}
	if err := s.Record.AddObject(ctx, object); err != nil {
		return fmt.Errorf("record %s: %w", object.Kind, err)
	}
	return nil
}

// Update readies the objects for a stream that goes from the resolved spec before to the wanted one.
func (s SourceSteps) Update(ctx context.Context, before connectors.ResolvedSpec) error {
	return s.applyWanted(ctx, before, func(wanted connectors.ResolvedSpec) error {
		for _, object := range s.Objects {
			if err := s.Admin.Update(ctx, object, before, wanted); err != nil {
				return err
			}
		}
		return nil
	})
}

// applyWanted calls apply with the wanted resolved spec. If the database refuses a new table, such as one that has
// lost its key since the preflight, that table is left out and apply is called again, so that it holds up no other.
func (s SourceSteps) applyWanted(
	ctx context.Context, before connectors.ResolvedSpec, apply func(connectors.ResolvedSpec) error,
) error {
	for {
		wanted, err := s.Tables.Wanted(ctx)
		if err != nil {
			return fmt.Errorf("read wanted tables: %w", err)
		}
		err = apply(wanted)
		refused, isRefusal := errors.AsType[*source.RefusedTableError](err)
		if !isRefusal {
			return err
		}
		route, optional := optionalRoute(refused.ID, before, wanted)
		if !optional {
			return err
		}
		if err := s.Tables.LeaveOut(ctx, route, refused.Reason); err != nil {
			return fmt.Errorf("leave out table: %w", err)
		}
	}
}

// optionalRoute returns a table's route if the wanted spec can do without it: the table is not streamed yet, and is
// not the only one. A new connector, which has no routes before, also needs every table that its spec lists by name.
func optionalRoute(id connectors.TableID, before, wanted connectors.ResolvedSpec) (connectors.Route, bool) {
	isTables := func(route connectors.Route) bool { return route.ID == id }
	i := slices.IndexFunc(wanted.Routes, isTables)
	if i < 0 || len(wanted.Routes) == 1 || slices.ContainsFunc(before.Routes, isTables) {
		return connectors.Route{}, false
	}
	route := wanted.Routes[i]
	if len(before.Routes) == 0 && listsByName(wanted.Spec, route.Table) {
		return connectors.Route{}, false
	}
	return route, true
}

// RecordTakeovers makes the objects that were taken over Headgate's to drop. It belongs to the very end of
// provisioning: until then, deleting the connector leaves them to their last reader.
func RecordTakeovers(ctx context.Context, record ObjectRecord, objects []source.Object) error {
	for _, object := range objects {
		if object.Ownership != source.TakenOver {
			continue
		}
		if err := record.AddObject(ctx, object); err != nil {
			return fmt.Errorf("record %s: %w", object.Kind, err)
		}
	}
	return nil
}

// DropObject calls drop with the recorded object of a kind, if there is one, and forgets it once that has succeeded.
// It goes by the record and not by the spec, because the object may be of an earlier epoch.
func DropObject(
	ctx context.Context, record ObjectRecord, kind source.ObjectKind, drop func(context.Context, source.Object) error,
) error {
	name, err := record.ObjectName(ctx, kind)
	if err != nil {
		return fmt.Errorf("look up %s: %w", kind, err)
	}
	if name == "" {
		return nil
	}
	if err := drop(ctx, source.Object{Kind: kind, Name: name}); err != nil {
		return err
	}
	if err := record.ForgetObject(ctx, kind); err != nil {
		return fmt.Errorf("forget %s: %w", kind, err)
	}
	return nil
}

// DropAll drops the recorded objects, in the reverse of the order in which they are made.
func (s SourceSteps) DropAll(ctx context.Context) error {
	for _, object := range slices.Backward(s.Objects) {
		if err := DropObject(ctx, s.Record, object.Kind, s.Admin.Drop); err != nil {
			return err
		}
	}
	return nil
}
