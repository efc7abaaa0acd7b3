package provision

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Discovery adds to a running connector the tables that have come to match its spec. It does no I/O.
//
// Nobody has asked for the change, so it must not disturb the tables that are streamed already. They keep their
// topics and their rules, whatever the preflight says of them, and a new table that does not fit is skipped.
type Discovery struct {
	Spec connectors.Spec
	// Routes and SignalTable are what the connector has so far.
	Routes      []connectors.Route
	SignalTable connectors.TableID
	// ForgetDropped removes the tables that Statuses shows as dropped. It takes a person's request for a snapshot.
	ForgetDropped bool
	Statuses      []connectors.TableStatus
	// Failures returns the checks that would fail if the connector had the candidate's tables.
	// The routes are those that it keeps.
	Failures func(candidate source.Findings, routes []connectors.Route) connectors.Checks
}

// Discovered is the outcome of a Discovery.
type Discovered struct {
	// Findings has all tables that the connector is to have, and those that are skipped. It has no checks.
	Findings source.Findings
	// Routes are the earlier routes that are kept.
	Routes []connectors.Route
	// Added has the tables that are new, or that get another route because of a rename.
	Added []source.SelectedTable
	// Changed says that the connector needs a new resolved spec.
	Changed bool
}

// Run takes the findings of a preflight of the running connector.
func (d Discovery) Run(found source.Findings) Discovered {
	routes := d.Routes
	if d.ForgetDropped {
		routes = d.withoutDropped(found)
	}
	next := source.Findings{SignalTable: d.SignalTable, Existing: found.Existing}
	if len(found.Checks.Failed()) == 0 {
		next.SignalTable = found.SignalTable
	}
	candidates := slices.DeleteFunc(slices.Clone(found.Tables), func(table source.SelectedTable) bool {
		return table.KeepsRoute(d.Spec, routes)
	})
	added, unfit := fitting(candidates, func(some []source.SelectedTable) connectors.Checks {
		candidate := next
		candidate.Tables = withRoutedTables(some, routes, found)
		return d.Failures(candidate, routes)
	})
	next.Tables = withRoutedTables(added, routes, found)
	next.Skipped = slices.Concat(found.Skipped, unfit)
	return Discovered{
		Findings: next,
		Routes:   routes,
		Added:    added,
		Changed:  len(added) > 0 || len(routes) < len(d.Routes) || next.SignalTable != d.SignalTable,
	}
}

// withoutDropped returns the routes but for those of dropped tables that only a wildcard selected, and that no
// table has replaced. It never returns none.
func (d Discovery) withoutDropped(found source.Findings) []connectors.Route {
	kept := slices.DeleteFunc(slices.Clone(d.Routes), func(route connectors.Route) bool {
		dropped := slices.ContainsFunc(d.Statuses, func(status connectors.TableStatus) bool {
			return status.Topic == route.Topic && status.Dropped
		})
		return dropped && !found.Has(route.Table) && !listsByName(d.Spec, route.Table)
	})
	if len(kept) == 0 {
		return d.Routes
	}
	return kept
}

// listsByName reports whether a spec lists a table by its name.
func listsByName(spec connectors.Spec, table connectors.TableName) bool {
	return slices.ContainsFunc(spec.Tables, func(entry connectors.TableEntry) bool {
		pattern, _ := spec.Syntax().ParsePattern(entry.Name)
		return !pattern.IsWildcard() && pattern.Matches(table)
	})
}

// withRoutedTables returns the added tables, followed by those that the routes stand for. The latter keep their
// rules, even under a name that another entry of the spec matches.
func withRoutedTables(
	added []source.SelectedTable, routes []connectors.Route, found source.Findings,
) []source.SelectedTable {
	addedNames := map[connectors.TableName]bool{}
	addedIDs := map[connectors.TableID]bool{}
	for _, table := range added {
		addedNames[table.Name] = true
		addedIDs[table.ID] = true
	}
	tables := slices.Clone(added)
	for _, route := range routes {
		if addedIDs[route.ID] {
			continue
		}
		// It counts as keyed, so that no check of its topic fails for a table that is streamed already.
		table := source.SelectedTable{ID: route.ID, Name: route.Table, Keyed: true}
		if addedNames[route.Table] {
			// Another table has taken its name, and so its topic. It stays only if the spec selects its new name.
			i := slices.IndexFunc(found.Tables, func(t source.SelectedTable) bool { return t.ID == route.ID })
			if i < 0 {
				continue
			}
			table = found.Tables[i]
		}
		table.Entry.Choice = route.Choice
		tables = append(tables, table)
	}
	return tables
}

// fitting returns those of the candidates that can be added together, and why each of the others is skipped.
// failures gives the checks that fail if just some of them are added.
func fitting(
	candidates []source.SelectedTable, failures func([]source.SelectedTable) connectors.Checks,
) (fit []source.SelectedTable, skipped []connectors.SkippedTable) {
	if len(failures(candidates)) == 0 {
		return candidates, nil
	}
	for _, table := range candidates {
		failed := failures(append(fit, table))
		if len(failed) > 0 {
			skipped = append(skipped, connectors.SkippedTable{Table: table.Name.String(), Reason: failed.String()})
			continue
		}
		fit = append(fit, table)
	}
	return fit, skipped
}
