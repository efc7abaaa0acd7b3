package provision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Router names a connector's topics. It does no I/O.
//
// A name, once given, is kept: consumers depend on it. So the router is told what the connector has so far, and finds
// names only for what is new.
type Router struct {
	Naming connectors.Naming

	// Routes, RoutedTopics and MetadataTopics are what the connector has so far.
	Routes         []connectors.Route
	RoutedTopics   []connectors.RoutedTopic
	MetadataTopics map[connectors.MetadataKind]string

	// Strict says that a person has just sent the spec. Settings that a table's topic does not have are then refused.
	Strict bool
	// Taken reports whether a name is not free for a use. If it is nil, every name is free.
	Taken func(topic string, use TopicUse) bool
	// Existing has the topics that a takeover may adopt.
	Existing map[string]connectors.ExistingTopic
}

// TopicUse says what a topic is for. At most one field is set, and none for a routed topic.
type TopicUse struct {
	// Table is set for a table's own topic.
	Table connectors.TableName
	// Metadata is set for a metadata topic.
	Metadata connectors.MetadataKind
}

// Resolve names all topics for the tables that a preflight has found, and adds to the checks whatever cannot be.
// The result has a route for each table, in the same order. Its revisions are left to the caller.
func (r Router) Resolve(found source.Findings, checks *connectors.Checks) connectors.ResolvedSpec {
	resolved := connectors.ResolvedSpec{
		Naming:         r.Naming,
		Routes:         r.Route(found.Tables, checks),
		MetadataTopics: map[connectors.MetadataKind]string{},
		SignalTable:    found.SignalTable,
	}
	resolved.RoutedTopics = r.routedTopicsFor(resolved.Routes, checks)
	for _, routed := range resolved.RoutedTopics {
		if r.isTaken(routed.Topic, TopicUse{}) {
			checks.Fail("topics", "Change the transforms, or delete that topic once no connector writes to it.",
				"The topic %s is another connector's, or was kept from a table.", routed.Topic)
		}
	}
	for _, kind := range r.Naming.Spec.MetadataKinds() {
		name, named := r.MetadataTopics[kind]
		if !named {
			name = kind.Topic(r.Naming.Prefix(), func(name string) bool {
				return r.isTaken(name, TopicUse{Metadata: kind}) || Collides(name, resolved.Topics())
			})
		}
		resolved.MetadataTopics[kind] = name
	}
	return resolved
}

func (r Router) isTaken(topic string, use TopicUse) bool {
	return r.Taken != nil && r.Taken(topic, use)
}

// Collides reports whether Kafka could not tell a topic of that name from one of the others.
func Collides(name string, others []string) bool {
	key := connectors.CollisionKey(name)
	return slices.ContainsFunc(others, func(other string) bool { return connectors.CollisionKey(other) == key })
}

// Route returns a route for each table, in the same order, and adds to the checks whatever cannot be.
func (r Router) Route(tables []source.SelectedTable, checks *connectors.Checks) []connectors.Route {
	routes := make([]connectors.Route, len(tables))
	var unnamed []int
	inherited := inheritRoutes(r.Routes, tables)
	for i, table := range tables {
		routes[i] = r.routeFor(table, inherited[i], checks)
		if inherited[i] == nil {
			unnamed = append(unnamed, i)
		}
	}

	newTables := make([]connectors.TableName, len(unnamed))
	for n, i := range unnamed {
		newTables[n] = tables[i].Name
	}
	routingOf := r.Naming.Routings()
	for n, name := range r.nameTopics(newTables) {
		table := tables[unnamed[n]]
		route := &routes[unnamed[n]]
		route.Topic = name
		route.Discovered = len(r.Routes) > 0 && !r.Strict
		if adopted, exists := r.Existing[routingOf(*route).Topic]; exists {
			route.Partitions = adopted.Partitions
			route.Compact = adopted.Compact
		}
		if !table.Keyed && route.Compact && !r.Naming.Spec.Topics.Compact {
			checks.Fail("topics", "Give it a primary key.",
				"%s has no key, which its compacted topic needs.", table.Name)
		}
	}
	return routes
}

// routeFor returns a table's route. It has no topic yet if the table inherits none.
func (r Router) routeFor(
	table source.SelectedTable, inherited *connectors.Route, checks *connectors.Checks,
) connectors.Route {
	spec := r.Naming.Spec
	route := connectors.Route{
		Table:      table.Name,
		Partitions: int32(cmp.Or(table.Entry.Partitions, spec.Topics.Partitions)),
		Compact:    spec.Topics.Compact,
	}
	if !table.Keyed {
		route.Partitions = 1 // Nothing else would keep a row's changes in order.
	}
	if inherited != nil {
		repartitions := table.Keyed && inherited.Partitions != route.Partitions
		differs := repartitions || inherited.Compact != route.Compact
		// Topics that a takeover has adopted have their own settings, whatever the spec says.
		if differs && r.Strict && !spec.Source.TakesOver() {
			checks.Fail("topics",
				fmt.Sprintf("Keep topics.compact as it was, and give its entry partitions: %d.", inherited.Partitions),
				"The topic of %s has %d partitions and compact: %t, which cannot change.",
				table.Name, inherited.Partitions, inherited.Compact)
		}
		route = *inherited
	}
	if !table.Keyed && route.Compact {
		checks.Fail("topics", "Give it a primary key, or set topics.compact to false.",
			"%s has no key, which a compacted topic needs.", table.Name)
	}
	route.ID = table.ID
	route.Choice = table.Entry.Choice
	if table.Columns != nil && route.Choice.HidesAnything() {
		route.Columns = table.Binding().UnnumberedColumns()
	}
	return route
}

// nameTopics returns a free name for each of the tables.
func (r Router) nameTopics(tables []connectors.TableName) []string {
	own := map[string]bool{}
	for _, route := range r.Routes {
		own[connectors.CollisionKey(route.Topic)] = true
	}
	// Where transforms choose the topics, a route's name is no topic, and so cannot be another connector's.
	namesAreTopics := !r.Naming.Spec.Reroutes()
	taken := func(topic string, table connectors.TableName) bool {
		if own[connectors.CollisionKey(topic)] {
			return true
		}
		return namesAreTopics && r.isTaken(topic, TopicUse{Table: table})
	}
	return connectors.NameTopics(r.Naming.Prefix(), r.Naming.Spec.Topics.Delimiter, tables, taken)
}

// inheritRoutes returns, for each table, the route whose topic it has, or nil.
//
// A topic follows its table through renames. But a table that takes the name for which a topic was
// made takes the topic too, as after a table is dropped and made again, or swapped for a rebuilt one.
func inheritRoutes(routes []connectors.Route, tables []source.SelectedTable) []*connectors.Route {
	byID := map[connectors.TableID]*connectors.Route{}
	byName := map[connectors.TableName]*connectors.Route{}
	for i := range routes {
		byID[routes[i].ID] = &routes[i]
		byName[routes[i].Table] = &routes[i]
	}
	inherited := make([]*connectors.Route, len(tables))
	takenByName := map[*connectors.Route]bool{}
	for i, table := range tables {
		inherited[i] = byName[table.Name]
		takenByName[inherited[i]] = true
	}
	for i, table := range tables {
		route := byID[table.ID]
		if inherited[i] == nil && !takenByName[route] {
			inherited[i] = route
		}
	}
	return inherited
}

// routedTopicsFor returns the connector's routed topics, and after them those that the routes are known to need.
func (r Router) routedTopicsFor(routes []connectors.Route, checks *connectors.Checks) []connectors.RoutedTopic {
	if !r.Naming.Spec.Reroutes() {
		return nil
	}
	routingOf := r.Naming.Routings()
	topics := slices.Clone(r.RoutedTopics)
	for _, route := range routes {
		name := routingOf(route).Topic
		if name == "" { // Each record chooses its own.
			continue
		}
		i := slices.IndexFunc(topics, func(known connectors.RoutedTopic) bool {
			return connectors.CollisionKey(known.Topic) == connectors.CollisionKey(name)
		})
		collides := i >= 0 && topics[i].Topic != name
		switch {
		case collides || connectors.CheckTopic(name) != nil:
			checks.Fail("topics", "Change the transforms.",
				"%s would go to %.260q, which is too long, or differs from another topic only in dots and underscores.",
				route.Table, name)
		case i < 0:
			topics = append(topics, r.newRoutedTopic(name, route.Partitions))
		case i >= len(r.RoutedTopics): // It is not made yet, so it can still grow to suit each of its tables.
			topics[i] = r.newRoutedTopic(name, max(topics[i].Partitions, route.Partitions))
		}
	}
	return topics
}

// newRoutedTopic describes a topic as the spec would have it, or as Kafka has it if it is adopted.
func (r Router) newRoutedTopic(name string, partitions int32) connectors.RoutedTopic {
	if adopted, exists := r.Existing[name]; exists {
		return connectors.RoutedTopic{Topic: name, Partitions: adopted.Partitions, Compact: adopted.Compact}
	}
	return connectors.RoutedTopic{Topic: name, Partitions: partitions, Compact: r.Naming.Spec.Topics.Compact}
}

// Admission is the answer to a request for a routed topic.
type Admission int

const (
	// Admitted says that the connector has been given the topic.
	Admitted Admission = iota
	// NameTaken says that this topic cannot be made.
	NameTaken
	// NoRoom says that no further topic can be made.
	NoRoom
)

// AddRoutedTopics offers admit each of the topics that records have asked for. It returns the refusal, extended by
// the topics that were not admitted, so that the pipeline does not ask for them again at once.
func (r Router) AddRoutedTopics(
	wanted []string, refusal connectors.TopicRefusal, admit func(connectors.RoutedTopic) Admission,
) connectors.TopicRefusal {
	for _, name := range wanted {
		admission := admit(r.newRoutedTopic(name, int32(r.Naming.Spec.Topics.Partitions)))
		if admission != Admitted {
			refusal = refusal.With(name, admission == NoRoom, time.Now())
		}
	}
	return refusal
}

// RoutesByName returns routes for a connector that begins a new epoch, perhaps on a database whose ids are all
// different. Each route has no id, and stands for the name that its table had in the last status.
func RoutesByName(routes []connectors.Route, statuses []connectors.TableStatus) []connectors.Route {
	routes = slices.Clone(routes)
	for i, route := range routes {
		at := slices.IndexFunc(statuses, func(status connectors.TableStatus) bool { return status.Topic == route.Topic })
		if at >= 0 {
			routes[i].Table = statuses[at].Name
		}
		routes[i].ID = ""
	}
	return routes
}
