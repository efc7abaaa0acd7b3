package pgdb

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// This file goes together with Dispensable.

func routeOf(routes []connectors.Route, table Table) (connectors.Route, bool) {
	return source.SelectedTable{OID: table.OID, Name: table.Name}.RouteIn(routes)
}

func names(spec connectors.Spec, table connectors.TableName) bool {
	return slices.ContainsFunc(spec.Tables, func(entry connectors.TableEntry) bool {
		pattern, _ := connectors.ParsePattern(entry.Name)
		return !pattern.IsWildcard() && pattern.Matches(table)
	})
}
