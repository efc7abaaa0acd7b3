package replication

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// shape is a table's columns at one time, with how to read each.
type shape struct {
	table *event.Table
	types []*valueType
}

func newShape(oid uint32, name connectors.TableName) shape {
	return shape{table: &event.Table{ID: source.TableID(oid), Schema: name.Schema, Name: name.Name}}
}

func (s *shape) add(ctx context.Context, types *typeCatalog, column event.Column, use typeUse) error {
	t, err := types.resolve(ctx, use.oid, 0)
	if err == nil {
		column.Kind, column.Detail = t.kind, t.detail(use.modifier)
		column.TypeID = typeID(use.oid, column.Type)
		s.types, s.table.Columns = append(s.types, t), append(s.table.Columns, column)
	}
	return err
}

func catalogShape(ctx context.Context, types *typeCatalog, oid uint32, name connectors.TableName, attributes []pgdb.Attribute) (shape, error) {
	s := newShape(oid, name)
	for _, a := range attributes {
		if a.Sent {
			if err := s.add(ctx, types, event.Column{Name: a.Name, Type: a.Type, ID: a.ID, Logged: true}, typeUse{a.TypeOID, a.Modifier}); err != nil {
				return s, err
			}
			if err := s.constrain(ctx, types, len(s.types)-1, a); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// Describer gives tables the shapes that the stream would. It is not safe for concurrent use.
type Describer struct{ types *typeCatalog }

// NewDescriber looks each type up once.
func NewDescriber(db *pgdb.DB) Describer { return Describer{newTypeCatalog(db, db.Catalog())} }

// Describe returns the shape of a table with these columns.
func (d Describer) Describe(ctx context.Context, table pgdb.Capture, attributes []pgdb.Attribute) (*event.Table, error) {
	s, err := catalogShape(ctx, d.types, table.OID, table.Name, attributes)
	return s.table, err
}

// identify gives ids to the columns of a shape that the stream has only named, in the transaction xid.
// The catalog is of some later time, and known, unless it is nil, of an earlier one.
//
// Columns never change their order, so one can be a given attribute only if it comes after all
// earlier ones that still exist, and after no more than all that ever did. Names decide the rest.
func identify(columns []event.Column, catalog []pgdb.Attribute, known []event.Column, xid uint32) {
	if len(catalog) == 0 {
		identifyWithoutCatalog(columns, known)
		return
	}
	var newestKnown int16
	for _, column := range known {
		newestKnown = max(newestKnown, column.ID)
	}
	isKnown := func(id int16, name string) bool {
		return slices.ContainsFunc(known, func(c event.Column) bool {
			return (c.ID == id || slices.Contains(c.MayBe, id)) && (name == "" || c.Name == name)
		})
	}
	candidates := make([][]pgdb.Attribute, len(columns))
	least, most := 0, 0
	for _, a := range catalog {
		if !a.Sent && (!a.Dropped || a.ID < newestKnown && !isKnown(a.ID, "")) {
			continue
		}
		for i := least; i <= most && i < len(columns); i++ {
			candidates[i] = append(candidates[i], a)
		}
		if most++; !a.Dropped {
			least++
		}
	}

	// A column that was added after the transaction may have the name that a dropped one had in it.
	mayBeLater := func(i int, a pgdb.Attribute) bool {
		return a.ID > newestKnown && int32(a.Version-xid) > 0 && slices.ContainsFunc(candidates[i], func(b pgdb.Attribute) bool { return b.Dropped && isKnown(b.ID, "") })
	}
	taken := map[int16]bool{}
	for _, fits := range []func(i int, a pgdb.Attribute) bool{
		func(i int, a pgdb.Attribute) bool {
			return !a.Dropped && a.Name == columns[i].Name && !mayBeLater(i, a)
		},
		func(i int, a pgdb.Attribute) bool { return isKnown(a.ID, columns[i].Name) },
		func(i int, _ pgdb.Attribute) bool { return len(candidates[i]) == 1 },
	} {
		for i := range columns {
			candidates[i] = slices.DeleteFunc(candidates[i], func(a pgdb.Attribute) bool { return taken[a.ID] })
			if at := slices.IndexFunc(candidates[i], func(a pgdb.Attribute) bool { return fits(i, a) }); at >= 0 && columns[i].ID == 0 {
				columns[i].ID, taken[candidates[i][at].ID] = candidates[i][at].ID, true
			}
		}
	}
	for i := range columns {
		if columns[i].ID != 0 {
			continue
		}
		for _, a := range candidates[i] {
			columns[i].MayBe = append(columns[i].MayBe, a.ID)
		}
	}
}

// identifyWithoutCatalog is for a table that is gone. From the first name that differs from what
// was known, a column may be any that stood at or after its place.
func identifyWithoutCatalog(columns, known []event.Column) {
	same := true
	for i := range columns[:min(len(columns), len(known))] {
		if same = same && columns[i].Name == known[i].Name; same {
			columns[i].ID, columns[i].MayBe = known[i].ID, known[i].MayBe
			continue
		}
		for _, c := range known[i:] {
			columns[i].MayBe = append(append(columns[i].MayBe, c.ID), c.MayBe...)
		}
		slices.Sort(columns[i].MayBe)
		columns[i].MayBe = slices.Compact(columns[i].MayBe)
	}
}
