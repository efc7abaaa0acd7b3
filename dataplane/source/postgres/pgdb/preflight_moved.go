package pgdb

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// All of this file goes once its callers use the packages source and provision.

type (
	PreflightOptions = source.PreflightOptions
	Findings         = source.Findings
	Selected         = source.SelectedTable
	Estimate         = source.Estimate
	Router           = provision.Router
)

var (
	Moved  source.Provisioner
	ByName = provision.RoutesByName
)

func Preflight(ctx context.Context, spec connectors.Spec, dial DialFunc, options PreflightOptions) (Findings, error) {
	none := func(context.Context, connectors.Source) (map[string]connectors.ExistingTopic, error) { return nil, nil }
	return provision.Preflight{Adapter: Moved, Dial: dial, Adoptable: none}.Run(ctx, spec, options)
}

func Browse(ctx context.Context, request connectors.CatalogRequest, dial DialFunc, options PreflightOptions) (connectors.Catalog, error) {
	return Moved.Browse(ctx, request, dial, options)
}

func routeOf(routes []connectors.Route, table Table) (connectors.Route, bool) {
	return Selected{OID: table.OID, Name: table.Name}.RouteIn(routes)
}

func names(spec connectors.Spec, table connectors.TableName) bool {
	return slices.ContainsFunc(spec.Tables, func(entry connectors.TableEntry) bool {
		pattern, _ := connectors.ParsePattern(entry.Name)
		return !pattern.IsWildcard() && pattern.Matches(table)
	})
}
