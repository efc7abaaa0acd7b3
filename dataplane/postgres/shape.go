package postgres

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/source"
)

// shape is a table's columns at one time, with how to read each.
type shape struct {
	table *event.Table
	types []*valueType
}

type columnDefinition struct {
	name string
	oid  uint32
}

func newShape(ctx context.Context, types *typeCatalog, table source.Capture, columns []columnDefinition) (shape, error) {
	s := shape{table: &event.Table{ID: table.OID, Schema: table.Name.Schema, Name: table.Name.Name}}
	for _, column := range columns {
		t, err := types.resolve(ctx, column.oid, 0)
		if err != nil {
			return shape{}, err
		}
		s.types = append(s.types, t)
		s.table.Columns = append(s.table.Columns, event.Column{Name: column.name, Kind: t.kind})
	}
	for _, name := range table.Key {
		i := slices.IndexFunc(columns, func(column columnDefinition) bool { return column.name == name })
		if i < 0 {
			return shape{}, connectors.Gap("The key column %q of %s was renamed or dropped, so new records would not match the old ones.", name, table.Name)
		}
		s.table.Key = append(s.table.Key, i)
	}
	return s, nil
}
