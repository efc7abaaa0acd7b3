package preflight

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/tenants"
)

// Browse makes the preflight's checks of a server, and lists the database's tables, each with the problems that the
// preflight would find with it.
func Browse(
	ctx context.Context, request connectors.CatalogRequest, dial source.DialFunc, options source.PreflightOptions,
) (connectors.Catalog, error) {
	var catalog connectors.Catalog
	p := &preflight{Inspection: inspection.ForBrowsing(request, options)}
	err := p.examine(ctx, dial, func(ctx context.Context) error { return p.listTables(ctx, request.ColumnsOf, &catalog) })
	p.Complete(&catalog, p.provider.name)
	return catalog, err
}

// listTables adds the tables to a catalog. Only those named in columnsOf get their columns.
func (p *preflight) listTables(ctx context.Context, columnsOf []string, catalog *connectors.Catalog) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	relations, catalog.Omitted = inspection.Browsable(relations)
	var oids []uint32
	for _, r := range relations {
		oids = append(oids, pgdb.OID(r.ID))
	}
	facts, err := pgdb.ReadFacts(ctx, p.conn, oids)
	if err != nil {
		return err
	}
	rows, err := pgdb.ReadRowEstimates(ctx, p.conn, oids)
	if err != nil {
		return err
	}
	sizes, err := pgdb.ReadTableBytes(ctx, p.conn, oids)
	if err != nil {
		return err
	}

	for _, t := range facts {
		table := connectors.CatalogTable{
			Name:   t.Name.String(),
			Rows:   rows[t.OID],
			Bytes:  tenants.Size(sizes[t.OID]),
			Key:    append([]string{}, t.Key()...),
			Checks: p.Separately(func() { p.checkListedTable(t) }),
		}
		if slices.Contains(columnsOf, table.Name) {
			table.Columns, err = p.listColumns(ctx, t.OID)
			if err != nil {
				return err
			}
		}
		catalog.Tables = append(catalog.Tables, table)
	}
	return nil
}

// checkListedTable makes the checks that need no entry for the table in a spec.
func (p *preflight) checkListedTable(t pgdb.TableFacts) {
	t.CheckIdentity(&p.Found.Checks, p.version)
	// A role that may read some of the columns will do, once the others are excluded.
	needed := t.Columns
	if len(t.Unreadable) > 0 && len(t.Unreadable) < len(t.Columns) {
		needed = t.Key()
		p.Warn("rights", "Exclude them.", "The role may not read %s of %s.", pgdb.JoinNames(t.Unreadable), t.Name)
	}
	p.checkReadRights([]tableRead{{table: t, columns: needed}})
	p.checkContents(t, connectors.Choice{})
	if !t.Owned && p.Spec.Source.Publication == "" {
		p.Warn("publication", "", "The role does not own %s, so its owner must make the publication.", t.Name)
	}
}

// listColumns returns the columns that PostgreSQL would send of a table.
func (p *preflight) listColumns(ctx context.Context, table uint32) ([]connectors.CatalogColumn, error) {
	attributes, err := pgdb.Attributes(ctx, p.conn, p.Spec.Source.Publication, table)
	if err != nil {
		return nil, err
	}
	var columns []connectors.CatalogColumn
	for _, attribute := range attributes {
		if attribute.Sent {
			columns = append(columns, connectors.CatalogColumn{Name: attribute.Name, Type: attribute.Type})
		}
	}
	return columns, nil
}
