package pgdb

import (
	"cmp"
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const mostCatalogTables = 5000

// Browse makes the preflight's checks of a server, and lists the database's tables, each with what would be found of it.
func Browse(ctx context.Context, request connectors.CatalogRequest, dial DialFunc, circumstances PreflightOptions) (connectors.Catalog, error) {
	catalog := connectors.Catalog{Tables: []connectors.CatalogTable{}}
	p := &preflight{PreflightOptions: circumstances, spec: connectors.Spec{Source: request.Source}.WithDefaults()}
	err := p.examine(ctx, dial, func(ctx context.Context) error { return p.listTables(ctx, request.ColumnsOf, &catalog) })
	catalog.Report, catalog.Provider = p.checks.Report(), p.provider.name
	return catalog, err
}

func (p *preflight) listTables(ctx context.Context, columnsOf []string, catalog *connectors.Catalog) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	var oids []uint32
	for _, r := range relations {
		if r.isTable && r.logged && len(r.ancestors) == 0 {
			oids = append(oids, r.OID)
		}
	}
	oids, catalog.Omitted = oids[:min(len(oids), mostCatalogTables)], max(len(oids)-mostCatalogTables, 0)
	facts, factsErr := ReadFacts(ctx, p.conn, oids)
	rows, rowsErr := ReadRowEstimates(ctx, p.conn, oids)
	sizes, sizesErr := ReadTableBytes(ctx, p.conn, oids)
	if err := cmp.Or(factsErr, rowsErr, sizesErr); err != nil {
		return err
	}

	for _, t := range facts {
		alone := *p
		alone.checks = nil
		t.CheckIdentity(&alone.checks, p.version)
		// A role that may read some of the columns will do, once the others are excluded.
		needed := t.Columns
		if len(t.Unreadable) > 0 && len(t.Unreadable) < len(t.Columns) {
			needed = t.Key()
			alone.checks.Warn("rights", "Exclude them.", "The role may not read %s of %s.", JoinNames(t.Unreadable), t.Name)
		}
		alone.checkReadRights([]tableRead{{t, needed}})
		if alone.checkContents(t, connectors.Choice{}); !t.Owned && p.spec.Source.Publication == "" {
			alone.checks.Warn("publication", "", "The role does not own %s, so its owner must make the publication.", t.Name)
		}
		table := connectors.CatalogTable{Name: t.Name.String(), Rows: rows[t.OID], Bytes: tenants.Size(sizes[t.OID]), Key: append([]string{}, t.Key()...), Checks: alone.checks}
		if slices.Contains(columnsOf, table.Name) {
			attributes, err := Attributes(ctx, p.conn, p.spec.Source.Publication, t.OID)
			if err != nil {
				return err
			}
			for _, a := range slices.DeleteFunc(attributes, func(a Attribute) bool { return !a.Sent }) {
				table.Columns = append(table.Columns, connectors.CatalogColumn{Name: a.Name, Type: a.Type})
			}
		}
		catalog.Tables = append(catalog.Tables, table)
	}
	return nil
}
