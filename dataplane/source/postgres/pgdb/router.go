package pgdb

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// inherit returns, for each table, the one of a connector's routes whose topic it has, or nil.
//
// A topic follows its table through renames. But a table that takes the name for which a topic was
// made takes the topic too, as after a table is dropped and made again, or swapped for a rebuilt one.
func inherit(routes []connectors.Route, tables []Selected) []*connectors.Route {
	byOID, byName := map[uint32]*connectors.Route{}, map[connectors.TableName]*connectors.Route{}
	for i := range routes {
		byOID[routes[i].OID], byName[routes[i].Table] = &routes[i], &routes[i]
	}
	inherited := make([]*connectors.Route, len(tables))
	taken := map[*connectors.Route]bool{}
	for i, table := range tables {
		inherited[i], taken[byName[table.Name]] = byName[table.Name], true
	}
	for i, table := range tables {
		if route := byOID[table.OID]; inherited[i] == nil && !taken[route] {
			inherited[i] = route
		}
	}
	return inherited
}

// routeOf returns a table's route, if it has one.
func routeOf(routes []connectors.Route, table Table) (connectors.Route, bool) {
	i := slices.IndexFunc(routes, func(r connectors.Route) bool { return r.OID == table.OID || r.OID == 0 && r.Table == table.Name })
	if i < 0 {
		return connectors.Route{}, false
	}
	return routes[i], true
}

// isSettled reports whether a table has a route, and no new name that calls for another.
func isSettled(spec connectors.Spec, routes []connectors.Route, table Table) bool {
	route, routed := routeOf(routes, table)
	return routed && (route.Table == table.Name ||
		!spec.Forbids(table.Name, route.Choice) && !slices.ContainsFunc(routes, func(other connectors.Route) bool { return other.Table == table.Name }))
}

// Router gives a connector's tables their topics.
type Router struct {
	connectors.Naming
	// Routes and Strict are as in Circumstances. Strict also refuses settings that a table's topic does not have.
	Routes []connectors.Route
	Strict bool
	// Taken reports whether a topic is somebody else's. It may be nil.
	Taken func(topic string, table connectors.TableName) bool
	// Existing has the topics that a takeover may adopt.
	Existing map[string]connectors.ExistingTopic
}

// Route returns a route for each table, and adds to the checks whatever cannot be.
func (r Router) Route(tables []Selected, checks *connectors.Checks) []connectors.Route {
	routes, own := make([]connectors.Route, len(tables)), map[string]bool{}
	for _, route := range r.Routes {
		own[connectors.CollisionKey(route.Topic)] = true
	}
	var fresh []connectors.TableName
	for i, old := range inherit(r.Routes, tables) {
		table := tables[i]
		route := connectors.Route{Partitions: int32(cmp.Or(table.Entry.Partitions, r.Spec.Topics.Partitions)), Compact: r.Spec.Topics.Compact, Table: table.Name}
		if !table.Keyed {
			route.Partitions = 1 // nothing else would keep a row's changes in order
		}
		switch {
		case old == nil:
			fresh = append(fresh, table.Name)
		case r.Strict && r.Spec.Source.Slot == "" && (old.Compact != route.Compact || table.Keyed && old.Partitions != route.Partitions):
			checks.Fail("topics", fmt.Sprintf("Keep topics.compact as it was, and give its entry partitions: %d.", old.Partitions),
				"The topic of %s has %d partitions and compact: %t, which cannot change.", table.Name, old.Partitions, old.Compact)
			fallthrough
		default:
			route = *old
		}
		if !table.Keyed && route.Compact {
			checks.Fail("topics", "Give it a primary key, or set topics.compact to false.", "%s has no key, which a compacted topic needs.", table.Name)
		}
		route.OID, route.Choice = table.OID, table.Entry.Choice
		routes[i] = route
	}

	course := r.Routings()
	names := connectors.NameTopics(r.Prefix(), r.Spec.Topics.Delimiter, fresh, func(topic string, table connectors.TableName) bool {
		return own[connectors.CollisionKey(topic)] || r.Taken != nil && !r.Spec.Reroutes() && r.Taken(topic, table)
	})
	for i := range routes {
		if routes[i].Topic == "" {
			routes[i].Topic, routes[i].Discovered, names = names[0], len(r.Routes) > 0 && !r.Strict, names[1:]
			if found, adopted := r.Existing[course(routes[i]).Topic]; adopted {
				routes[i].Partitions, routes[i].Compact = found.Partitions, found.Compact
			}
			if !tables[i].Keyed && routes[i].Compact && !r.Spec.Topics.Compact {
				checks.Fail("topics", "Give it a primary key.", "%s has no key, which its compacted topic needs.", tables[i].Name)
			}
		}
	}
	return routes
}

// Outlets returns a connector's outlets, and after them those that its routes are known to need.
func (r Router) Outlets(outlets []connectors.RoutedTopic, routes []connectors.Route, checks *connectors.Checks) []connectors.RoutedTopic {
	if !r.Spec.Reroutes() {
		return nil
	}
	course, standing := r.Routings(), len(outlets)
	outlets = slices.Clone(outlets)
	for _, route := range routes {
		topic := course(route).Topic
		switch i := slices.IndexFunc(outlets, func(o connectors.RoutedTopic) bool {
			return connectors.CollisionKey(o.Topic) == connectors.CollisionKey(topic)
		}); {
		case topic == "":
		case connectors.CheckTopic(topic) != nil || i >= 0 && outlets[i].Topic != topic:
			checks.Fail("topics", "Change the transforms.", "%s would go to %.260q, which is too long, or differs from another topic only in dots and underscores.", route.Table, topic)
		case i < 0:
			outlets = append(outlets, r.Outlet(topic, route.Partitions))
		case i >= standing:
			outlets[i] = r.Outlet(topic, max(outlets[i].Partitions, route.Partitions))
		}
	}
	return outlets
}

// Outlet returns a new one, which is as Kafka has it if it is adopted.
func (r Router) Outlet(topic string, partitions int32) connectors.RoutedTopic {
	if found, adopted := r.Existing[topic]; adopted {
		return connectors.RoutedTopic{Topic: topic, Partitions: found.Partitions, Compact: found.Compact}
	}
	return connectors.RoutedTopic{Topic: topic, Partitions: partitions, Compact: r.Spec.Topics.Compact}
}

// ByName returns routes for a connector that begins anew, on a source whose OIDs may all be others.
// Each stands for the name that its table had last.
func ByName(routes []connectors.Route, seen []connectors.TableStatus) []connectors.Route {
	routes = slices.Clone(routes)
	for i, route := range routes {
		if at := slices.IndexFunc(seen, func(s connectors.TableStatus) bool { return s.Topic == route.Topic }); at >= 0 {
			routes[i].Table = seen[at].Name
		}
		routes[i].OID = 0
	}
	return routes
}

// Newcomers returns the tables found that have no route, or the wrong one for the name that they have been given.
func (f Findings) Newcomers(spec connectors.Spec, routes []connectors.Route) []Selected {
	return slices.DeleteFunc(slices.Clone(f.Tables), func(table Selected) bool { return isSettled(spec, routes, table.Table) })
}

// Standing returns the routes but for those of dropped tables that the spec does not name, and none has replaced. It leaves at least one.
func (f Findings) Standing(spec connectors.Spec, routes []connectors.Route, seen []connectors.TableStatus) []connectors.Route {
	standing := slices.DeleteFunc(slices.Clone(routes), func(route connectors.Route) bool {
		return slices.ContainsFunc(seen, func(s connectors.TableStatus) bool { return s.Topic == route.Topic && s.Dropped }) &&
			!slices.ContainsFunc(f.Tables, func(table Selected) bool { return table.Name == route.Table }) &&
			!names(spec, route.Table)
	})
	if len(standing) == 0 {
		return routes
	}
	return standing
}

// names reports whether a spec lists a table by its name.
func names(spec connectors.Spec, table connectors.TableName) bool {
	return slices.ContainsFunc(spec.Tables, func(entry connectors.TableEntry) bool {
		pattern, _ := connectors.ParsePattern(entry.Name)
		return !pattern.IsWildcard() && pattern.Matches(table)
	})
}

// Beside returns the tables of a connector that takes up some newcomers, and otherwise stays as it
// is. A table keeps its choice even under a name that another entry matches.
func (f Findings) Beside(routes []connectors.Route, newcomers []Selected) []Selected {
	tables, replaced, moved := slices.Clone(newcomers), map[connectors.TableName]bool{}, map[uint32]bool{}
	for _, table := range newcomers {
		replaced[table.Name], moved[table.OID] = true, true
	}
	for _, route := range routes {
		table := Selected{Table: Table{route.OID, route.Table}, Keyed: true}
		if replaced[route.Table] || moved[route.OID] {
			i := slices.IndexFunc(f.Tables, func(found Selected) bool { return found.OID == route.OID })
			if i < 0 || moved[route.OID] {
				continue
			}
			table = f.Tables[i]
		}
		table.Entry.Choice = route.Choice
		tables = append(tables, table)
	}
	return tables
}

// Fitting returns those of the newcomers that can be taken up together, and why each of the others is skipped.
// failures gives the checks that fail if just some of them are taken up.
func Fitting(newcomers []Selected, failures func([]Selected) connectors.Checks) (fitting []Selected, skipped []connectors.SkippedTable) {
	if len(failures(newcomers)) == 0 {
		return newcomers, nil
	}
	for _, table := range newcomers {
		if failed := failures(append(fitting, table)); len(failed) > 0 {
			skipped = append(skipped, connectors.SkippedTable{Table: table.Name.String(), Reason: failed.String()})
		} else {
			fitting = append(fitting, table)
		}
	}
	return fitting, skipped
}
