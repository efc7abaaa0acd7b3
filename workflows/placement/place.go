package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Placement is all the topics that a connector is to have. Working it out changes nothing, so the check of a spec
// and its saving go by the same one.
type Placement struct {
	// Checks holds the preflight's findings and whatever does not fit.
	Checks connectors.Checks

	id        connectors.ID
	found     source.Findings
	routingOf func(connectors.Route) connectors.Routing
	// topics begins with a row for each table that was found, in the same order.
	topics []store.AssignTopicParams
	// histories has one for each table that was found.
	histories []history
}

// RefusedError holds the checks that a spec failed.
type RefusedError struct{ Failed connectors.Checks }

func (e *RefusedError) Error() string { return e.Failed.String() }

// Place gives the tables that were found their topics. The router needs only its Naming, Routes and Strict.
// A kept topic is used again by the same table under the same connector name.
func (inv Inventory) Place(id connectors.ID, router provision.Router, found source.Findings) Placement {
	p := Placement{Checks: slices.Clone(found.Checks), id: id, found: found, routingOf: router.Naming.Routings()}
	spec := router.Naming.Spec
	index := inv.indexFor(id)
	own := inv.TopicsOf(id)
	router.RoutedTopics = store.RoutedTopics(own)
	router.MetadataTopics = metadataTopics(own)
	router.Existing = found.Existing
	router.Taken = index.taken
	resolved := router.Resolve(found, &p.Checks)
	p.topics = rowsFor(id, resolved)

	p.histories = inv.histories(id, spec, found.Tables, p.topics)
	for i, past := range p.histories {
		past.checkKeptRules(&p.Checks)
		p.topics[i].Binding = past.binding()
		if past.tightens() {
			p.topics[i].HiddenAt = new(time.Now())
		}
	}

	admitting := admission{tenant: inv.Tenant, index: index, spec: spec, existing: found.Existing}
	added := 0
	for i := range p.topics {
		added += admitting.admit(&p.topics[i], &p.Checks)
	}
	inv.checkCounts(spec, index.partitions, added, &p.Checks)
	inv.checkStorage(spec, found.Snapshot, index.partitions+added, &p.Checks)
	if spec.Source.TakesOver() && !store.AnyClaimed(own) {
		inv.checkTakeover(resolved, found.Existing, index, &p.Checks)
	}
	return p
}

func metadataTopics(topics []store.Topic) map[connectors.MetadataKind]string {
	names := map[connectors.MetadataKind]string{}
	for _, topic := range topics {
		if topic.Kind == store.MetadataTopic {
			names[topic.MetadataKind] = topic.Name
		}
	}
	return names
}

// rowsFor returns the rows for a connector's routes, its routed topics and its metadata topics, in that order.
func rowsFor(id connectors.ID, resolved connectors.ResolvedSpec) []store.AssignTopicParams {
	var rows []store.AssignTopicParams
	for _, route := range resolved.Routes {
		name, kind := route.Topic, store.TableTopic
		if resolved.Spec.Reroutes() {
			name, kind = store.RouteOnlyName(id, route.Topic), store.RouteOnly
		}
		rows = append(rows, store.AssignTopicParams{
			Name:        name,
			Kind:        kind,
			Partitions:  route.Partitions,
			Compact:     route.Compact,
			TableID:     route.ID,
			TableSchema: route.Table.Schema,
			TableName:   route.Table.Name,
			Choice:      route.Choice,
			Discovered:  route.Discovered,
		})
	}
	for _, routed := range resolved.RoutedTopics {
		rows = append(rows, routedTopicRow(routed))
	}
	for _, kind := range resolved.Spec.MetadataKinds() {
		rows = append(rows, store.AssignTopicParams{
			Name: resolved.MetadataTopics[kind], Kind: store.MetadataTopic, MetadataKind: kind, Partitions: 1,
		})
	}
	return rows
}

func routedTopicRow(routed connectors.RoutedTopic) store.AssignTopicParams {
	return store.AssignTopicParams{
		Name: routed.Topic, Kind: store.RoutedTopic, Partitions: routed.Partitions, Compact: routed.Compact,
	}
}

// Disturbs reports whether a stream that has these topics would send something that the placement no longer allows.
func (p Placement) Disturbs(topics []store.Topic) bool {
	next := map[string]store.AssignTopicParams{}
	for _, topic := range p.topics {
		next[topic.Name] = topic
	}
	return slices.ContainsFunc(topics, func(before store.Topic) bool {
		after, stays := next[before.Name]
		return !stays || !isUnchanged(before, after)
	})
}

// isUnchanged reports whether a topic goes on with the same table under the same rules.
func isUnchanged(before store.Topic, after store.AssignTopicParams) bool {
	return before.TableID == after.TableID && before.Choice.Equal(after.Choice)
}

// Plan says what would become of each table of a connector that has these topics so far.
func (p Placement) Plan(spec connectors.Spec, topics []store.Topic) connectors.Forecast {
	plan := connectors.Forecast{Report: p.Checks.Report(), Tables: []connectors.PlannedTable{}}
	unclaimed := map[string]store.Topic{}
	for _, topic := range topics {
		unclaimed[topic.Name] = topic
	}
	for i, table := range p.found.Tables {
		next := p.topics[i]
		planned := connectors.PlannedTable{
			Table:  table.Name.String(),
			Topic:  p.destination(store.Topic{Name: next.Name, Compact: next.Compact}),
			Action: connectors.WillCopy,
			Rows:   table.Rows,
		}
		before, hadTopic := unclaimed[next.Name]
		switch {
		case hadTopic && isUnchanged(before, next):
			planned.Action = connectors.WillKeep
		case hadTopic && spec.OnGap == connectors.Repair:
			planned.Action = connectors.WillRepair
		case hadTopic && spec.OnGap != connectors.Recopy:
			planned.Action = connectors.WillNeedCopy
		case !hadTopic && spec.Snapshot.Mode == connectors.SnapshotNever:
			planned.Action = connectors.WillStream
		}
		if !next.Choice.Equal(connectors.Choice{}) {
			planned.Rules = &next.Choice
		}
		plan.Tables = append(plan.Tables, planned)
		p.histories[i].warnOfRules(&plan.Checks)
		delete(unclaimed, next.Name)
	}
	if !p.found.Reached { // No table was found, which does not mean that all would be removed.
		return plan
	}
	for _, topic := range topics {
		if _, removed := unclaimed[topic.Name]; removed && topic.HasRoute() {
			plan.Tables = append(plan.Tables, connectors.PlannedTable{
				Table: topic.Table().String(), Topic: p.destination(topic), Action: connectors.WillRemove,
			})
		}
	}
	return plan
}

// destination returns the topic that a table's records go to, as a forecast shows it.
func (p Placement) destination(table store.Topic) string {
	return cmp.Or(p.routingOf(table.Route()).Topic, connectors.VariedTopics)
}

// Save records the topics, and releases the connector's others. If a check has failed, it returns a RefusedError.
func (p Placement) Save(ctx context.Context, q *store.Queries) error {
	if failed := p.Checks.Failed(); len(failed) > 0 {
		return &RefusedError{failed}
	}
	names := make([]string, len(p.topics))
	for i, topic := range p.topics {
		names[i] = topic.Name
	}
	// A kept row without a topic served only to remember a table's rules, which the table's new row takes over.
	var superseded []string
	for _, past := range p.histories {
		if past.isKept() && past.row.IsRouteOnly() {
			superseded = append(superseded, past.row.Name)
		}
	}
	if err := q.ForgetTopics(ctx, superseded); err != nil {
		return fmt.Errorf("forget kept rules: %w", err)
	}
	if err := q.ExcludeHeldColumns(ctx, p.id); err != nil {
		return fmt.Errorf("exclude held columns: %w", err)
	}
	if err := q.ReleaseTopics(ctx, &p.id, names); err != nil {
		return fmt.Errorf("release topics: %w", err)
	}
	if err := q.SetSelection(ctx, p.id, p.found.SignalTable, p.found.Skipped); err != nil {
		return fmt.Errorf("save selection: %w", err)
	}
	return assignTopics(ctx, q, p.topics)
}

func assignTopics(ctx context.Context, q *store.Queries, topics []store.AssignTopicParams) error {
	var first error
	q.AssignTopic(ctx, topics).Exec(func(_ int, err error) { first = cmp.Or(first, err) })
	if first != nil {
		return fmt.Errorf("assign topics: %w", first)
	}
	return nil
}
