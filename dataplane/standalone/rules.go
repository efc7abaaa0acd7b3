package standalone

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// setLayout replaces the layout, and remembers the rules of the tables that leave it.
func (l *ledger) setLayout(next connectors.ResolvedSpec) {
	l.Removed = slices.DeleteFunc(slices.Concat(l.Removed, l.Layout.Routes), func(old connectors.Route) bool {
		return !old.Choice.HidesAnything() || slices.ContainsFunc(next.Routes, func(route connectors.Route) bool { return route.Topic == old.Topic })
	})
	l.Layout = next
}

// checkKeptRules fails each table that would return to its topic without its rules. The server
// would add them to the spec, but here the spec is the user's file. routes has one for each table.
func (l ledger) checkKeptRules(tables []pgdb.Selected, routes []connectors.Route, checks *connectors.Checks) {
	for i, table := range tables {
		for _, old := range l.Removed {
			if old.Topic == routes[i].Topic {
				table.Entry.RequireRules(table.Name, old.Choice, checks)
			}
		}
	}
}
