package provision

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

func tableName(name string) connectors.TableName {
	return connectors.TableName{Schema: "public", Name: name}
}

func keyed(id connectors.TableID, name string) source.SelectedTable {
	return source.SelectedTable{ID: id, Name: tableName(name), Keyed: true}
}

func routeOf(id connectors.TableID, name string) connectors.Route {
	return connectors.Route{Topic: "shop.public." + name, Partitions: 3, ID: id, Table: tableName(name)}
}

func specOf(tables ...string) connectors.Spec {
	spec := connectors.Spec{Name: "shop"}
	spec.Topics.Partitions = 3
	for _, table := range tables {
		spec.Tables = append(spec.Tables, connectors.TableEntry{Name: table})
	}
	return spec.WithDefaults()
}

func topicsOf(routes []connectors.Route) (topics []string) {
	for _, route := range routes {
		topics = append(topics, strings.TrimPrefix(route.Topic, "shop.public."))
	}
	return topics
}

func requireEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTopicFollowsItsTableUnlessAnotherTakesTheName(t *testing.T) {
	router := Router{Naming: connectors.Naming{Spec: specOf("public.*")}, Routes: []connectors.Route{routeOf("1", "a")}}
	for name, c := range map[string]struct {
		tables []source.SelectedTable
		want   []string
	}{
		"renamed":                {[]source.SelectedTable{keyed("1", "b")}, []string{"a"}},
		"dropped and made again": {[]source.SelectedTable{keyed("2", "a")}, []string{"a"}},
		"swapped for another":    {[]source.SelectedTable{keyed("1", "old"), keyed("2", "a")}, []string{"old", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			var checks connectors.Checks
			requireEqual(t, c.want, topicsOf(router.Route(c.tables, &checks)))
			requireEqual(t, nil, checks)
		})
	}
}

func TestKeylessTableGetsOnePartitionAndNoCompactedTopic(t *testing.T) {
	router := Router{Naming: connectors.Naming{Spec: specOf("public.*")}}
	tables := []source.SelectedTable{keyed("1", "a"), {ID: "2", Name: tableName("log")}}
	var checks connectors.Checks
	routes := router.Route(tables, &checks)
	requireEqual(t, []int32{3, 1}, []int32{routes[0].Partitions, routes[1].Partitions})
	requireEqual(t, nil, checks)

	router.Naming.Spec.Topics.Compact = true
	router.Route(tables, &checks)
	if len(checks.Failed()) != 1 || !strings.Contains(checks.String(), "public.log has no key") {
		t.Errorf("got %s", checks)
	}
}

func TestOnlyAPersonsSpecIsRefusedForOtherPartitions(t *testing.T) {
	for _, strict := range []bool{false, true} {
		router := Router{
			Naming: connectors.Naming{Spec: specOf("public.*")}, Routes: []connectors.Route{routeOf("1", "a")}, Strict: strict,
		}
		router.Naming.Spec.Topics.Partitions = 6
		var checks connectors.Checks
		routes := router.Route([]source.SelectedTable{keyed("1", "a"), keyed("2", "b")}, &checks)
		requireEqual(t, strict, len(checks.Failed()) > 0)
		requireEqual(t, []int32{3, 6}, []int32{routes[0].Partitions, routes[1].Partitions})
		requireEqual(t, !strict, routes[1].Discovered)
	}
}

func TestAdoptedTopicKeepsItsSettings(t *testing.T) {
	router := Router{
		Naming:   connectors.Naming{Spec: specOf("public.a")},
		Existing: map[string]connectors.ExistingTopic{"shop.public.a": {Partitions: 12, Compact: true}},
	}
	route := router.Route([]source.SelectedTable{keyed("1", "a")}, new(connectors.Checks))[0]
	if route.Partitions != 12 || !route.Compact {
		t.Errorf("got %+v", route)
	}
}

func TestMetadataTopicAvoidsATakenNameAndThenKeepsItsOwn(t *testing.T) {
	router := Router{
		Naming: connectors.Naming{Spec: specOf("public.a")},
		Taken:  func(topic string, _ TopicUse) bool { return topic == "shop.schema-changes" },
	}
	found := source.Findings{Tables: []source.SelectedTable{keyed("1", "a")}}
	first := router.Resolve(found, new(connectors.Checks))
	requireEqual(t, "shop.schema-changes-2", first.MetadataTopics[connectors.SchemaChanges])

	router.Taken = nil
	router.MetadataTopics = first.MetadataTopics
	requireEqual(t, first.MetadataTopics, router.Resolve(found, new(connectors.Checks)).MetadataTopics)
}

func TestMergedTablesShareARoutedTopicThatSuitsTheLargest(t *testing.T) {
	spec := specOf("public.*")
	spec.Transforms = []connectors.Transform{{Route: &connectors.Rewrite{Regex: ".*", Replacement: "all"}}}
	large := keyed("2", "b")
	large.Entry.Partitions = 8
	found := source.Findings{Tables: []source.SelectedTable{keyed("1", "a"), large}}
	router := Router{Naming: connectors.Naming{Spec: spec}}
	resolved := router.Resolve(found, new(connectors.Checks))
	requireEqual(t, []connectors.RoutedTopic{{Topic: "all", Partitions: 8}}, resolved.RoutedTopics)

	router.RoutedTopics = []connectors.RoutedTopic{{Topic: "all", Partitions: 2}}
	requireEqual(t, router.RoutedTopics, router.Resolve(found, new(connectors.Checks)).RoutedTopics)
}

func TestRoutedTopicThatIsNotAdmittedIsRefusedForAWhile(t *testing.T) {
	router := Router{Naming: connectors.Naming{Spec: specOf("public.a")}}
	answers := map[string]Admission{"free": Admitted, "taken": NameTaken, "extra": NoRoom}
	admit := func(topic connectors.RoutedTopic) Admission { return answers[topic.Topic] }

	refusal := router.AddRoutedTopics([]string{"free", "taken"}, connectors.TopicRefusal{}, admit)
	requireEqual(t, []string{"taken"}, refusal.Taken)
	requireEqual(t, false, refusal.Full)
	requireEqual(t, true, router.AddRoutedTopics([]string{"extra"}, refusal, admit).Full)
}

func TestRoutesByNameTakeTheLastReportedNames(t *testing.T) {
	routes := []connectors.Route{routeOf("1", "a"), routeOf("2", "b")}
	want := []connectors.Route{routeOf("", "a"), routeOf("", "b")}
	want[0].Table = tableName("renamed")
	statuses := []connectors.TableStatus{{Topic: "shop.public.a", Name: tableName("renamed")}}
	requireEqual(t, want, RoutesByName(routes, statuses))
	requireEqual(t, "1", routes[0].ID)
}
