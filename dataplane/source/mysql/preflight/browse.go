package preflight

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/tenants"
)

// browseTime is how long Browse goes on to further tables. It counts the rest as omitted, rather than fail.
const browseTime = 15 * time.Second

// Browse makes the preflight's checks of a server, and lists its tables, each with the problems that the preflight
// would find with it. Those of the URL's database come first.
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
	if err := p.warnIfPartlyVisible(ctx, p.db.Address().Database); err != nil {
		return err
	}
	var own, others []match.Relation
	for _, r := range relations {
		if r.Name.Schema == p.db.Address().Database {
			own = append(own, r)
		} else {
			others = append(others, r)
		}
	}
	relations, catalog.Omitted = inspection.Browsable(append(own, others...))
	names := make([]connectors.TableName, len(relations))
	for i, r := range relations {
		names[i] = r.Name
	}

	deadline := time.Now().Add(browseTime)
	for some := range slices.Chunk(names, tablesPerSession*maxExtraSessions) {
		if time.Now().After(deadline) {
			catalog.Omitted += len(some)
			continue
		}
		if err := p.lookUp(ctx, some...); err != nil {
			return err
		}
		if err := p.readSizes(ctx, some); err != nil {
			return err
		}
		for _, name := range some {
			catalog.Tables = append(catalog.Tables, p.describe(name, slices.Contains(columnsOf, name.String())))
		}
	}
	return nil
}

func (p *preflight) describe(name connectors.TableName, withColumns bool) connectors.CatalogTable {
	size := p.sizes[name]
	table := connectors.CatalogTable{
		Name: name.String(), Rows: size.Rows, Bytes: tenants.Size(size.Bytes), Key: []string{},
		Checks: p.Separately(func() { p.checkListedTable(name) }),
	}
	t := p.tables[name].table
	if t == nil {
		return table
	}
	table.Key = append(table.Key, t.Key().Columns()...)
	if withColumns {
		for _, c := range t.Catalog {
			table.Columns = append(table.Columns, connectors.CatalogColumn{Name: c.Name, Type: c.ColumnType})
		}
	}
	return table
}

// checkListedTable makes the checks that need no entry for the table in a spec.
func (p *preflight) checkListedTable(name connectors.TableName) {
	t := p.checkReadable(name)
	if t == nil {
		return
	}
	p.warnIfKeyless(t, connectors.Choice{})
	if problem := p.unloggedCascades(t); problem != "" {
		p.Warn(cascadesCheck, cascadesFix, "%s", problem)
	}
}
