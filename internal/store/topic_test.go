package store

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestTopicsAreResolvedAndCountedByTheirKind(t *testing.T) {
	id := connectors.ID("c")
	topics := []Topic{
		{Kind: TableTopic, Name: "acme.shop.public.a", Partitions: 2, ConnectorID: &id},
		{Kind: RouteOnly, Name: RouteOnlyName(id, "acme.shop.public.b"), Partitions: 3, ConnectorID: &id},
		{Kind: RoutedTopic, Name: "acme.all", Partitions: 4, ConnectorID: &id},
		{Kind: MetadataTopic, MetadataKind: connectors.DeadLetters, Name: "acme.dead", Partitions: 1, ConnectorID: &id},
	}
	resolved := Connector{ID: id}.resolve(topics)
	if len(resolved.Routes) != 2 || resolved.Routes[1].Topic != "acme.shop.public.b" {
		t.Errorf("the routes are %+v", resolved.Routes)
	}
	if !slices.Equal(resolved.RoutedTopics, []connectors.RoutedTopic{{Topic: "acme.all", Partitions: 4}}) {
		t.Errorf("the routed topics are %+v", resolved.RoutedTopics)
	}
	if len(resolved.MetadataTopics) != 1 || resolved.MetadataTopics[connectors.DeadLetters] != "acme.dead" {
		t.Errorf("the metadata topics are %+v", resolved.MetadataTopics)
	}

	kept := Topic{Kind: MetadataTopic, Partitions: 1}
	var counted []int
	for _, topic := range append(topics, kept) {
		counted = append(counted, topic.CountedPartitions())
	}
	if !slices.Equal(counted, []int{2, 0, 4, 0, 1}) {
		t.Errorf("the topics count for %v partitions", counted)
	}
}

func TestOldValuesLastUntilTheirSegmentsHaveExpired(t *testing.T) {
	limits := tenants.Limits{Retention: tenants.Duration(4 * time.Hour)}
	hidden := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	topic := Topic{HiddenAt: &hidden, Choice: connectors.Choice{Exclude: []string{"email"}}}
	if !topic.HoldsOldValues(limits, hidden.Add(299*time.Minute)) {
		t.Error("they were taken for gone before the last segment could expire")
	}
	if topic.HoldsOldValues(limits, hidden.Add(5*time.Hour)) {
		t.Error("they outlast the retention")
	}
	topic.Compact = true
	if !topic.HoldsOldValues(limits, hidden.AddDate(1, 0, 0)) {
		t.Error("a compacted topic keeps them for ever")
	}
}

func TestShownSpecFollowsRenames(t *testing.T) {
	users := connectors.TableName{Schema: "public", Name: "users"}
	topics := []Topic{{Kind: TableTopic, Name: "acme.users", TableSchema: users.Schema, TableName: users.Name}}
	people := connectors.TableName{Schema: "crm", Name: "people"}
	renamed := []connectors.TableStatus{
		{Topic: "acme.users", Name: people, RenamedColumns: map[string]string{"email": "mail"}},
	}
	for listed, wantEntries := range map[string]int{"public.users": 1, "public.*": 2} {
		entry := connectors.TableEntry{Name: listed, Choice: connectors.Choice{Exclude: []string{"email"}}}
		c := Connector{Spec: connectors.Spec{Tables: []connectors.TableEntry{entry}}, Tables: renamed}
		shown := c.ShownSpec(topics)
		got, _ := shown.EntryFor(people)
		if len(shown.Tables) != wantEntries || !slices.Equal(got.Exclude, []string{"mail"}) {
			t.Errorf("%s became %+v", listed, shown.Tables)
		}

		c.SpecRevision = c.RunningRevision + 1
		if _, found := c.ShownSpec(topics).EntryFor(people); found {
			t.Errorf("%s followed a report on an earlier spec", listed)
		}
	}
}

func TestAnyTextIsMadeToFitAColumn(t *testing.T) {
	if got := FitText("a\x00b\xffc"); got != "ab?c" {
		t.Errorf("got %q", got)
	}
	if got := FitText(strings.Repeat("é", 5000)); utf8.RuneCountInString(got) != 4000 || !utf8.ValidString(got) {
		t.Errorf("got %d bytes", len(got))
	}
}
