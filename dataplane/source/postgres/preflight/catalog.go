package preflight

import (
	"cmp"
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const mostCatalogTables = 5000

// Browse makes the preflight's checks of a server, and lists the database's tables, each with what would be found of it.
func Browse(ctx context.Context, request connectors.CatalogRequest, dial source.DialFunc, options source.PreflightOptions) (connectors.Catalog, error) {
	catalog := connectors.Catalog{Tables: []connectors.CatalogTable{}}
	p := &preflight{options: options, spec: connectors.Spec{Source: request.Source}.WithDefaults()}
	err := p.examine(ctx, dial, func(ctx context.Context) error { return p.listTables(ctx, request.ColumnsOf, &catalog) })
	catalog.Report, catalog.Provider = p.found.Checks.Report(), p.provider.name
	return catalog, err
}

func (p *preflight) listTables(ctx context.Context, columnsOf []string, catalog *connectors.Catalog) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	var oids []uint32
	for _, r := range relations {
		if r.HasChanges() && len(r.Ancestors) == 0 {
			oids = append(oids, r.OID)
		}
	}
	oids, catalog.Omitted = oids[:min(len(oids), mostCatalogTables)], max(len(oids)-mostCatalogTables, 0)
	facts, factsErr := pgdb.ReadFacts(ctx, p.conn, oids)
	rows, rowsErr := pgdb.ReadRowEstimates(ctx, p.conn, oids)
	sizes, sizesErr := pgdb.ReadTableBytes(ctx, p.conn, oids)
	if err := cmp.Or(factsErr, rowsErr, sizesErr); err != nil {
		return err
	}

	for _, t := range facts {
		alone := *p
		alone.found.Checks = nil
		t.CheckIdentity(&alone.found.Checks, p.version)
		// A role that may read some of the columns will do, once the others are excluded.
		needed := t.Columns
		if len(t.Unreadable) > 0 && len(t.Unreadable) < len(t.Columns) {
			needed = t.Key()
			alone.found.Checks.Warn("rights", "Exclude them.", "The role may not read %s of %s.", pgdb.JoinNames(t.Unreadable), t.Name)
		}
		alone.checkReadRights([]tableRead{{t, needed}})
		if alone.checkContents(t, connectors.Choice{}); !t.Owned && p.spec.Source.Publication == "" {
			alone.found.Checks.Warn("publication", "", "The role does not own %s, so its owner must make the publication.", t.Name)
		}
		table := connectors.CatalogTable{Name: t.Name.String(), Rows: rows[t.OID], Bytes: tenants.Size(sizes[t.OID]), Key: append([]string{}, t.Key()...), Checks: alone.found.Checks}
		if slices.Contains(columnsOf, table.Name) {
			attributes, err := pgdb.Attributes(ctx, p.conn, p.spec.Source.Publication, t.OID)
			if err != nil {
				return err
			}
			for _, a := range slices.DeleteFunc(attributes, func(a pgdb.Attribute) bool { return !a.Sent }) {
				table.Columns = append(table.Columns, connectors.CatalogColumn{Name: a.Name, Type: a.Type})
			}
		}
		catalog.Tables = append(catalog.Tables, table)
	}
	return nil
}
