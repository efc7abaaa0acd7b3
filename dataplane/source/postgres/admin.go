package postgres

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/preflight"
)

// Preflight implements source.Provisioner.
func (Adapter) Preflight(
	ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	return preflight.Run(ctx, spec, dial, options)
}

// Browse implements source.Provisioner.
func (Adapter) Browse(
	ctx context.Context, request connectors.CatalogRequest, dial source.DialFunc, options source.PreflightOptions,
) (connectors.Catalog, error) {
	return preflight.Browse(ctx, request, dial, options)
}

// Objects returns the publication and the slot. The publication must be made first, because the slot looks it up as
// of each change that it decodes.
func (Adapter) Objects(src connectors.Source, id connectors.ID, epoch int64) []source.Object {
	publication := source.Object{Kind: source.PublicationObject, Name: id.ObjectName()}
	if src.Publication != "" {
		publication.Name = src.Publication
		publication.Ownership = source.Supplied
	}
	slot := source.Object{Kind: source.SlotObject, Name: src.SlotName(id, epoch)}
	if src.Slot != "" && epoch == 0 {
		slot.Ownership = source.TakenOver
	}
	return []source.Object{publication, slot}
}

// OpenAdmin implements source.Provisioner. The result connects when it is first used.
func (Adapter) OpenAdmin(src connectors.Source, dial source.DialFunc) (source.Admin, error) {
	db, err := pgdb.Open(src, dial)
	if err != nil {
		return nil, err
	}
	return admin{db: db, src: src}, nil
}

// admin is PostgreSQL's source.Admin.
type admin struct {
	db  *pgdb.DB
	src connectors.Source
}

func (a admin) Close() { a.db.Close() }

func (a admin) Exists(ctx context.Context, object source.Object) (bool, error) {
	if object.Kind == source.PublicationObject {
		return a.db.HasPublication(ctx, object.Name)
	}
	slot, err := a.db.Slot(ctx, object.Name)
	if err != nil {
		return false, err
	}
	return slot.Exists, nil
}

func (a admin) Ensure(
	ctx context.Context, object source.Object, resolved connectors.ResolvedSpec, waiting func(reason string),
) error {
	switch {
	case object.Ownership == source.Supplied:
		return a.requirePublication(ctx, object.Name)
	case object.Ownership == source.TakenOver:
		return a.db.RequireTakeover(ctx, a.src)
	case object.Kind == source.PublicationObject:
		return a.db.EnsurePublication(ctx, object.Name, resolved)
	default:
		return a.db.EnsureSlot(ctx, object.Name, waiting)
	}
}

func (a admin) requirePublication(ctx context.Context, name string) error {
	exists, err := a.db.HasPublication(ctx, name)
	if err != nil {
		return err
	}
	if !exists {
		return connectors.Block("The publication %q does not exist. Have the owner make it.", name)
	}
	return nil
}

// Update has nothing to do for a slot, which serves any tables.
func (a admin) Update(ctx context.Context, object source.Object, before, next connectors.ResolvedSpec) error {
	if object.Kind != source.PublicationObject {
		return nil
	}
	return a.db.UpdatePublication(ctx, object.Name, before, next)
}

func (a admin) Drop(ctx context.Context, object source.Object) error {
	if object.Kind == source.PublicationObject {
		return a.db.DropPublication(ctx, object.Name)
	}
	return a.db.DropSlot(ctx, object.Name)
}

// ProtectWrites takes out of Headgate's own publication each table that has lost the replica identity which it needs.
func (a admin) ProtectWrites(ctx context.Context, objects []source.Object) ([]string, error) {
	publication, found := source.ObjectOf(objects, source.PublicationObject)
	if !found || publication.Ownership != source.Owned {
		return nil, nil
	}
	withdrawn, err := a.db.ProtectWrites(ctx, publication.Name)
	var explanations []string
	for _, table := range withdrawn {
		// The withdrawal must be reported even if its reason cannot be read.
		explanation, _ := a.db.ExplainUnfit(ctx, publication.Name, table, "")
		explanations = append(explanations, explanation)
	}
	return explanations, err
}

func (a admin) CurrentPosition(ctx context.Context) (string, error) {
	now, err := pgdb.ReadVisibility(ctx, a.db.Catalog())
	if err != nil {
		return "", err
	}
	return now.Position.String(), nil
}

func (a admin) Retention(ctx context.Context, objects []source.Object) (connectors.SlotReading, error) {
	slot, _ := source.ObjectOf(objects, source.SlotObject)
	return a.db.ReadSlot(ctx, slot.Name)
}
