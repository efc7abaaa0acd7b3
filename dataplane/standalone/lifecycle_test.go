package standalone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/tenants"
)

// fakeSite is a database and a Kafka cluster in memory. It notes each change to either.
type fakeSite struct {
	tables  []string
	refused string
	objects map[source.ObjectKind]string
	topics  map[string]bool
	// kafkaErr fails the making of topics.
	kafkaErr error
	state    []byte
	changes  []string
}

func newSite(tables ...string) *fakeSite {
	return &fakeSite{tables: tables, objects: map[source.ObjectKind]string{}, topics: map[string]bool{}}
}

func (s *fakeSite) note(change string) { s.changes = append(s.changes, change) }

// requireChanges checks what has changed since the last call.
func (s *fakeSite) requireChanges(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, s.changes); diff != "" {
		t.Error(diff)
	}
	s.changes = nil
}

// fakeAdapter has the real adapter's objects, and finds the site's tables that the spec selects.
type fakeAdapter struct {
	source.Adapter
	site *fakeSite
}

func (a fakeAdapter) Preflight(
	_ context.Context, spec connectors.Spec, _ source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	found := source.Findings{Reached: true, HasSlot: a.site.objects[source.SlotObject] == options.Slot}
	for i, table := range a.site.tables {
		name := connectors.TableName{Schema: "public", Name: table}
		for _, entry := range spec.Tables {
			if spec.Syntax().Selector(entry.Name)(name) {
				id := connectors.TableID(strconv.Itoa(i + 1))
				selected := source.SelectedTable{ID: id, Name: name, Keyed: true, Entry: entry}
				found.Tables = append(found.Tables, selected)
			}
		}
	}
	return found, nil
}

type fakeAdmin struct {
	source.Admin
	site *fakeSite
}

func (a fakeAdmin) Exists(_ context.Context, o source.Object) (bool, error) {
	return a.site.objects[o.Kind] == o.Name, nil
}

func (a fakeAdmin) Ensure(_ context.Context, o source.Object, resolved connectors.ResolvedSpec, _ func(string)) error {
	for _, route := range resolved.Routes {
		if route.Table.Name == a.site.refused {
			return connectors.Block("No key.").Because(&source.RefusedTableError{ID: route.ID})
		}
	}
	a.site.note("make " + string(o.Kind))
	a.site.objects[o.Kind] = o.Name
	return nil
}

func (a fakeAdmin) Update(_ context.Context, o source.Object, _, _ connectors.ResolvedSpec) error {
	if o.Kind == source.PublicationObject {
		a.site.note("update publication")
	}
	return nil
}

func (a fakeAdmin) Drop(_ context.Context, o source.Object) error {
	if a.site.objects[o.Kind] == o.Name {
		a.site.note("drop " + string(o.Kind))
		delete(a.site.objects, o.Kind)
	}
	return nil
}

type fakeTarget struct {
	target
	site *fakeSite
}

func (f fakeTarget) load(context.Context, string) ([]byte, error) { return f.site.state, nil }

func (f fakeTarget) save(_ context.Context, entry kafka.Entry) error {
	f.site.state = entry.Value
	return nil
}

func (fakeTarget) configure(*pipeline.Config) {}

func (fakeTarget) adoptable(context.Context, connectors.Source) (map[string]connectors.ExistingTopic, error) {
	return nil, nil
}

func (f fakeTarget) existing(context.Context, connectors.ResolvedSpec) (map[string]bool, error) {
	return f.site.topics, nil
}

func (f fakeTarget) ensure(_ context.Context, _ connectors.ResolvedSpec, names []string) error {
	if f.site.kafkaErr != nil {
		return f.site.kafkaErr
	}
	for _, name := range names {
		f.site.note("make " + name)
		f.site.topics[name] = true
	}
	return nil
}

func (f fakeTarget) erase(_ context.Context, topics []string) error {
	for _, name := range topics {
		f.site.note("delete " + name)
	}
	f.site.state = nil
	return nil
}

func specOf(tables ...string) connectors.Spec {
	spec := connectors.Spec{Name: "shop", Source: connectors.Source{URL: "postgres://cdc@127.0.0.1/shop"}}
	for _, table := range tables {
		spec.Tables = append(spec.Tables, connectors.TableEntry{Name: "public." + table})
	}
	return spec.WithDefaults()
}

// start begins a run, which knows only what earlier ones have saved.
func (s *fakeSite) start(t *testing.T, spec connectors.Spec) *runner {
	t.Helper()
	r := &runner{
		options: Options{Spec: spec},
		log:     slog.New(slog.DiscardHandler),
		adapter: fakeAdapter{Adapter: adapters.For(spec.Source), site: s},
		admin:   fakeAdmin{site: s},
		target:  fakeTarget{site: s},
		initialize: func(_ context.Context, config pipeline.Config, _ tenants.Written) error {
			s.note(fmt.Sprintf("checkpoint %d tables", len(config.Resolved.Routes)))
			return nil
		},
	}
	must(t, r.load(t.Context()))
	return r
}

// provisioned is start after a run that has provisioned the spec.
func (s *fakeSite) provisioned(t *testing.T, spec connectors.Spec) *runner {
	t.Helper()
	must(t, s.start(t, spec).provision(t.Context()))
	s.changes = nil
	return s.start(t, spec)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunMakesThingsInOrderAndRemovesOnlyItsOwn(t *testing.T) {
	site := newSite("a", "users")
	site.topics["shop.public.users"] = true
	must(t, site.start(t, specOf("*")).provision(t.Context()))
	site.requireChanges(t,
		"make shop.schema-changes", "make shop.public.a", "make publication", "make slot", "checkpoint 2 tables")

	must(t, site.start(t, specOf("*")).update(t.Context()))
	site.requireChanges(t)

	must(t, site.start(t, specOf("*")).remove(t.Context(), true))
	site.requireChanges(t, "drop slot", "drop publication", "delete shop.public.a", "delete shop.schema-changes")
}

func TestFirstRunLeavesOutAWildcardsTableThatTheDatabaseRefuses(t *testing.T) {
	site := newSite("a", "b")
	site.refused = "b"
	must(t, site.start(t, specOf("*")).provision(t.Context()))
	routes := site.start(t, specOf("*")).state.Resolved.Routes
	if len(routes) != 1 || !slices.Contains(site.changes, "checkpoint 1 tables") {
		t.Errorf("the routes are %+v after %q", routes, site.changes)
	}
}

func TestChangedSpecLeavesTheDatabaseAloneWhileKafkaRefusesItsTopics(t *testing.T) {
	site := newSite("a", "b")
	site.provisioned(t, specOf("a"))
	site.kafkaErr = errors.New("refused")
	if err := site.start(t, specOf("b")).update(t.Context()); !errors.Is(err, site.kafkaErr) {
		t.Fatalf("got %v", err)
	}
	site.requireChanges(t)

	site.kafkaErr = nil
	must(t, site.start(t, specOf("b")).update(t.Context()))
	site.requireChanges(t, "make shop.public.b", "update publication")
}

func TestStreamGoesOnUntilANewTableIsPublished(t *testing.T) {
	site := newSite("a")
	r := site.provisioned(t, specOf("*"))
	site.tables = append(site.tables, "b")
	delete(site.topics, "shop.public.a") // That is a gap, and is not made again.
	next, changed, err := r.discover(t.Context())
	if err != nil || !changed {
		t.Fatalf("got %t, %v", changed, err)
	}
	must(t, r.applyWhileStreaming(t.Context(), next, func() { site.note("stop") }))
	site.requireChanges(t, "update publication", "stop", "make shop.public.b")
}

func TestLostSlotIsAGapAndTheNextEpochBeginsAfresh(t *testing.T) {
	site := newSite("a")
	r := site.provisioned(t, specOf("a"))
	delete(site.objects, source.SlotObject)
	if err := r.update(t.Context()); !connectors.IsGap(err) {
		t.Fatalf("got %v", err)
	}
	must(t, r.endEpoch(t.Context()))
	must(t, site.start(t, specOf("a")).provision(t.Context()))
	site.requireChanges(t, "drop publication", "make publication", "make slot", "checkpoint 1 tables")
}

func TestSlotThatWasTakenOverIsDroppedWithTheConnector(t *testing.T) {
	site := newSite("a")
	spec := specOf("a")
	spec.Source.Slot = "debezium"
	spec.Source.Publication = "dbz_publication"
	must(t, site.provisioned(t, spec).remove(t.Context(), false))
	site.requireChanges(t, "drop slot")
}

func TestRemovalAtAnotherAddressIsRefused(t *testing.T) {
	site := newSite("a")
	site.provisioned(t, specOf("a"))
	clear(site.objects)
	moved := specOf("a")
	moved.Source.URL = "postgres://cdc@127.0.0.1/other"
	err := site.start(t, moved).remove(t.Context(), true)
	if err == nil || !strings.Contains(err.Error(), "left behind") || site.state == nil {
		t.Errorf("got %v", err)
	}
}

func TestTableMayNotReturnWithoutItsRules(t *testing.T) {
	site := newSite("a", "b")
	hiding := specOf("a", "b")
	hiding.Tables[1].Exclude = []string{"card"}
	site.provisioned(t, hiding)
	must(t, site.start(t, specOf("a")).update(t.Context()))
	if err := site.start(t, specOf("a", "b")).update(t.Context()); err == nil || !strings.Contains(err.Error(), "card") {
		t.Errorf("got %v", err)
	}
	must(t, site.start(t, hiding).update(t.Context()))
}

func TestMetadataTopicKeepsItsNameAndIsNotRoutedTo(t *testing.T) {
	site := newSite("a")
	r := site.provisioned(t, specOf("a"))
	next, err := r.withRoutedTopics(t.Context(), []string{"shop_schema-changes", "orders"})
	must(t, err)
	if len(next.RoutedTopics) != 1 || !slices.Equal(next.TopicRefusal.Taken, []string{"shop_schema-changes"}) {
		t.Errorf("got %+v", next)
	}

	r.state.Resolved.MetadataTopics[connectors.SchemaChanges] = "shop.schema-changes-2"
	resolved, _ := r.tryResolve(source.Findings{}, provision.Router{})
	if got := resolved.MetadataTopics[connectors.SchemaChanges]; got != "shop.schema-changes-2" {
		t.Errorf("got %s", got)
	}
}
