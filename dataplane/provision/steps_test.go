package provision

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

var errCrash = errors.New("crash")

// world is a database, a Kafka cluster and their record, all in memory. It can crash before any one change.
type world struct {
	source.ObjectManager // The methods that the steps do not use are left nil.

	objects  map[source.ObjectKind]string
	recorded map[source.ObjectKind]string
	wanted   connectors.ResolvedSpec
	// refused is the id of a table that the database refuses.
	refused connectors.TableID

	topics, claimed map[string]bool

	// changes lists what has been done. The one with the number crashAt, counting from 1, fails instead.
	changes []string
	crashAt int
}

func newWorld(routes ...connectors.Route) *world {
	return &world{
		objects:  map[source.ObjectKind]string{},
		recorded: map[source.ObjectKind]string{},
		topics:   map[string]bool{},
		claimed:  map[string]bool{},
		wanted:   connectors.ResolvedSpec{Naming: connectors.Naming{Spec: specOf("public.*")}, Routes: routes},
	}
}

func (w *world) change(what string, do func()) error {
	w.changes = append(w.changes, what)
	if len(w.changes) == w.crashAt {
		return errCrash
	}
	do()
	return nil
}

func (w *world) Exists(_ context.Context, object source.Object) (bool, error) {
	return w.objects[object.Kind] == object.Name, nil
}

func (w *world) Ensure(ctx context.Context, o source.Object, resolved connectors.ResolvedSpec, _ func(string)) error {
	if err := w.Update(ctx, o, connectors.ResolvedSpec{}, resolved); err != nil {
		return err
	}
	return w.change("make "+string(o.Kind), func() { w.objects[o.Kind] = o.Name })
}

func (w *world) Update(_ context.Context, _ source.Object, _, next connectors.ResolvedSpec) error {
	if slices.ContainsFunc(next.Routes, func(route connectors.Route) bool { return route.ID == w.refused }) {
		return connectors.Block("No key.").Because(&source.RefusedTableError{ID: w.refused, Reason: "No key."})
	}
	return nil
}

func (w *world) Drop(_ context.Context, o source.Object) error {
	return w.change("drop "+string(o.Kind), func() { delete(w.objects, o.Kind) })
}

func (w *world) ObjectName(_ context.Context, kind source.ObjectKind) (string, error) {
	return w.recorded[kind], nil
}

func (w *world) AddObject(_ context.Context, o source.Object) error {
	return w.change("record "+string(o.Kind), func() { w.recorded[o.Kind] = o.Name })
}

func (w *world) ForgetObject(_ context.Context, kind source.ObjectKind) error {
	return w.change("forget "+string(kind), func() { delete(w.recorded, kind) })
}

func (w *world) Wanted(context.Context) (connectors.ResolvedSpec, error) { return w.wanted, nil }

func (w *world) LeaveOut(_ context.Context, refused connectors.Route, _ string) error {
	w.wanted.Routes = slices.DeleteFunc(w.wanted.Routes, func(r connectors.Route) bool { return r.ID == refused.ID })
	return nil
}

func (w *world) steps(objects ...source.Object) SourceSteps {
	return SourceSteps{Admin: w, Objects: objects, Record: w, Tables: w}
}

// cluster is the world as a TopicMaker.
type cluster struct{ world *world }

func (c cluster) Existing(context.Context) (map[string]bool, error) { return c.world.topics, nil }

func (c cluster) Claim(_ context.Context, names []string) error {
	return c.world.change("claim", func() { setAll(c.world.claimed, names) })
}

func (c cluster) Ensure(_ context.Context, names []string) error {
	return c.world.change("ensure "+strings.Join(names, " "), func() { setAll(c.world.topics, names) })
}

func setAll(set map[string]bool, names []string) {
	for _, name := range names {
		set[name] = true
	}
}

var (
	publication = source.Object{Kind: source.PublicationObject, Name: "ours"}
	slot        = source.Object{Kind: source.SlotObject, Name: "ours"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestObjectsAreRecordedBeforeTheyAreMadeAndForgottenAfterTheyAreDropped(t *testing.T) {
	w := newWorld(routeOf("1", "a"))
	steps := w.steps(publication, slot)
	must(t, steps.MakeAll(t.Context()))
	must(t, steps.DropAll(t.Context()))
	requireEqual(t, []string{
		"record publication", "make publication", "record slot", "make slot",
		"drop slot", "forget slot", "drop publication", "forget publication",
	}, w.changes)
}

func TestCrashAtAnyStepCanBeResumedOrTornDown(t *testing.T) {
	for crashAt := 1; crashAt <= 4; crashAt++ {
		for _, resume := range []bool{false, true} {
			w := newWorld(routeOf("1", "a"))
			w.crashAt = crashAt
			steps := w.steps(publication, slot)
			if err := steps.MakeAll(t.Context()); !errors.Is(err, errCrash) {
				t.Fatalf("step %d: got %v", crashAt, err)
			}
			if resume {
				must(t, steps.MakeAll(t.Context()))
				requireEqual(t, 2, len(w.objects))
			}
			must(t, steps.DropAll(t.Context()))
			requireEqual(t, 0, len(w.objects)+len(w.recorded))
		}
	}
}

func TestObjectOfOurNameThatWeDidNotMakeIsNeitherUsedNorDropped(t *testing.T) {
	w := newWorld(routeOf("1", "a"))
	w.objects[source.SlotObject] = slot.Name
	state, reason := connectors.Explain(w.steps(slot).MakeAll(t.Context()))
	if state != connectors.Blocked || !strings.Contains(reason, "did not make it") {
		t.Errorf("got %s: %s", state, reason)
	}
	must(t, w.steps(slot).DropAll(t.Context()))
	requireEqual(t, nil, w.changes)
}

func TestSuppliedObjectIsNeverDroppedAndATakenOverOneOnlyOnceRecorded(t *testing.T) {
	w := newWorld(routeOf("1", "a"))
	steps := w.steps(
		source.Object{Kind: source.PublicationObject, Name: "theirs", Ownership: source.Supplied},
		source.Object{Kind: source.SlotObject, Name: "debezium", Ownership: source.TakenOver},
	)
	must(t, steps.MakeAll(t.Context()))
	must(t, steps.DropAll(t.Context()))
	requireEqual(t, 2, len(w.objects))

	must(t, RecordTakeovers(t.Context(), w, steps.Objects))
	must(t, steps.DropAll(t.Context()))
	requireEqual(t, map[source.ObjectKind]string{source.PublicationObject: "theirs"}, w.objects)
}

func TestDatabaseWithoutObjectsNeedsNoStep(t *testing.T) {
	w := newWorld(routeOf("1", "a"))
	must(t, w.steps().Make(t.Context(), source.SlotObject))
	must(t, w.steps().Update(t.Context(), w.wanted))
	must(t, w.steps().DropAll(t.Context()))
	requireEqual(t, nil, w.changes)
}

func TestRefusedTableIsLeftOutOnlyIfTheConnectorCanDoWithoutIt(t *testing.T) {
	a, b := routeOf("1", "a"), routeOf("2", "b")
	for name, c := range map[string]struct {
		entry          string
		before, wanted []connectors.Route
		leftOut        bool
	}{
		"new connector, by wildcard":     {"public.*", nil, []connectors.Route{a, b}, true},
		"new connector, by name":         {"public.b", nil, []connectors.Route{a, b}, false},
		"the only table":                 {"public.*", nil, []connectors.Route{b}, false},
		"running connector, new by name": {"public.b", []connectors.Route{a}, []connectors.Route{a, b}, true},
		"streamed already":               {"public.*", []connectors.Route{a, b}, []connectors.Route{a, b}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(c.wanted...)
			w.wanted.Spec = specOf(c.entry)
			w.refused = b.ID
			err := w.steps(publication).Update(t.Context(), connectors.ResolvedSpec{Routes: c.before})
			requireEqual(t, c.leftOut, err == nil)
			requireEqual(t, c.leftOut, !slices.Contains(topicsOf(w.wanted.Routes), "b"))
		})
	}
}

func TestTopicsAreClaimedFirstAndADeletedOneIsNotMadeAgain(t *testing.T) {
	w := newWorld()
	setAll(w.topics, []string{"fine", "outdated"})
	must(t, MakeTopics(t.Context(), cluster{w}, []Topic{
		{Name: "new"},
		{Name: "fine"},
		{Name: "outdated", InUse: true, Reconfigure: true},
		{Name: "deleted", InUse: true, Reconfigure: true},
	}))
	requireEqual(t, []string{"claim", "ensure new outdated"}, w.changes)
	requireEqual(t, map[string]bool{"new": true, "outdated": true}, w.claimed)
}
