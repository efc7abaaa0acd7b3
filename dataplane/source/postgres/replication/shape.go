package replication

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// shape is a table's columns at one time, with how to read each.
type shape struct {
	table *event.Table
	types []*valueType
}

func newShape(oid uint32, name connectors.TableName) shape {
	return shape{table: &event.Table{ID: pgdb.TableID(oid), Schema: name.Schema, Name: name.Name}}
}

func (s *shape) add(ctx context.Context, types *typeCatalog, column event.Column, use typeUse) error {
	t, err := types.resolve(ctx, use.oid, 0)
	if err != nil {
		return err
	}
	column.Kind = t.kind
	column.Detail = t.detail(use.modifier)
	column.TypeID = typeID(use.oid, column.Type)
	s.types = append(s.types, t)
	s.table.Columns = append(s.table.Columns, column)
	return nil
}

// catalogShape returns the shape of those of a table's attributes that the publication sends.
func catalogShape(
	ctx context.Context, types *typeCatalog, oid uint32, name connectors.TableName, attributes []pgdb.Attribute,
) (shape, error) {
	s := newShape(oid, name)
	for _, a := range attributes {
		if !a.Sent {
			continue
		}
		column := event.Column{Name: a.Name, Type: a.Type, ID: a.ID, Logged: true}
		if err := s.add(ctx, types, column, typeUse{a.TypeOID, a.Modifier}); err != nil {
			return s, err
		}
		if err := s.constrain(ctx, types, len(s.types)-1, a); err != nil {
			return s, err
		}
	}
	return s, nil
}

// Describer gives tables the shapes that the stream would. It is not safe for concurrent use.
type Describer struct{ types *typeCatalog }

// NewDescriber looks each type up once.
func NewDescriber(db *pgdb.DB) Describer { return Describer{newTypeCatalog(db, db.Catalog())} }

// Describe returns the shape of a table with these columns.
func (d Describer) Describe(
	ctx context.Context, table pgdb.Capture, attributes []pgdb.Attribute,
) (*event.Table, error) {
	s, err := catalogShape(ctx, d.types, table.OID, table.Name, attributes)
	return s.table, err
}
