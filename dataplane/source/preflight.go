package source

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// PreflightOptions is what a preflight must know beyond the spec.
type PreflightOptions struct {
	// Room is the storage that the first snapshot may take. A snapshot that surely fits is not estimated.
	Room tenants.Size
	// Slot is the name of the connector's slot, if it has had one.
	Slot string
	// Running says that the connector goes on from its position. Otherwise its slot will be dropped, and every
	// table gets a new snapshot.
	Running bool
	// TakesOver says that the connector has yet to begin at the spec's slot or offset.
	TakesOver bool
	// Routes are the connector's, if it has any. A route without an id stands for the table of its name.
	// If there are routes, a further table that cannot be captured is skipped, and fails no check.
	Routes []connectors.Route
	// Strict says that a person has just sent the spec. A table that it lists by name is then never skipped.
	Strict bool
	// Excluded is Findings.Excluded from when the spec was last saved.
	Excluded []connectors.ExcludedTable
	// Saved is the spec that the connector has had so far. It is zero for a new one.
	Saved connectors.Spec
}

// OnlyDiscovers reports whether the preflight only looks for new tables of a running connector, under its saved spec.
func (o PreflightOptions) OnlyDiscovers() bool { return o.Running && !o.Strict }

// Findings is the outcome of a preflight.
type Findings struct {
	Checks  connectors.Checks
	Tables  []SelectedTable
	Skipped []connectors.SkippedTable
	// Excluded has the tables that excludeTables names, also by a name that they have lost.
	Excluded []connectors.ExcludedTable
	// SignalTable is empty if there is none.
	SignalTable connectors.TableID
	// Reached says that the database answered.
	Reached bool
	// HasSlot says that the database has PreflightOptions.Slot. A database that needs no slot sets it too.
	HasSlot bool
	// Snapshot is zero unless the first snapshot was estimated.
	Snapshot Estimate
	// Existing has the Kafka topics that a takeover may adopt. An adapter leaves it to provision.Preflight.
	Existing map[string]connectors.ExistingTopic
}

// Has reports whether the spec was found to select a table of that name.
func (f Findings) Has(name connectors.TableName) bool {
	return slices.ContainsFunc(f.Tables, func(table SelectedTable) bool { return table.Name == name })
}

// Skip notes that a table is left out because it has failed some checks.
func (f *Findings) Skip(table connectors.TableName, failed connectors.Checks) {
	f.Skipped = append(f.Skipped, connectors.SkippedTable{Table: table.String(), Reason: failed.String()})
	f.Checks.Warn("tables", "", "%s is left out. %s", table, failed)
}

// Estimate is the size of a first snapshot, as Kafka would store it.
type Estimate struct {
	Rows  int64
	Bytes tenants.Size
}

// SelectedTable is a table that a spec selects.
type SelectedTable struct {
	// ID identifies the table, as in connectors.Route.
	ID   connectors.TableID
	Name connectors.TableName
	// Keyed says that its records have a key.
	Keyed bool
	// Rows is taken from the database's statistics.
	Rows int64
	// Entry is the entry of the spec that selects it: one that names it, or else the first that matches.
	Entry connectors.TableEntry
	// Columns gives each column's number by its name. It is nil if the table was not looked at.
	Columns map[string]int16
}

// Binding returns the table's present names.
func (t SelectedTable) Binding() connectors.Binding {
	return connectors.Binding{Table: t.Name, Columns: t.Columns}
}

// ByWildcard reports whether only a wildcard selects the table.
func (t SelectedTable) ByWildcard(syntax connectors.Syntax) bool {
	pattern, _ := syntax.ParsePattern(t.Entry.Name)
	return pattern.IsWildcard()
}

// RouteIn returns the table's route, if it has one. A route without an id stands for the table of its name.
func (t SelectedTable) RouteIn(routes []connectors.Route) (connectors.Route, bool) {
	for _, route := range routes {
		standsForName := route.ID == "" && route.Table == t.Name
		if route.ID == t.ID || standsForName {
			return route, true
		}
	}
	return connectors.Route{}, false
}

// KeepsRoute reports whether the table has a route that still suits it. A renamed table needs another route if the
// spec hides more of it under its new name, or if that is the name for which another topic was made.
func (t SelectedTable) KeepsRoute(spec connectors.Spec, routes []connectors.Route) bool {
	route, routed := t.RouteIn(routes)
	if !routed {
		return false
	}
	if route.Table == t.Name {
		return true
	}
	replacesAnother := slices.ContainsFunc(routes, func(other connectors.Route) bool { return other.Table == t.Name })
	return !replacesAnother && !spec.Forbids(t.Name, route.Choice)
}
