package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Placement is all the topics that a connector is to have.
type Placement struct {
	// Checks holds the preflight's findings and whatever does not fit.
	Checks connectors.Checks

	id     connectors.ID
	found  pgdb.Findings
	course func(connectors.Route) connectors.Routing
	topics []store.AssignTopicParams
	// histories has one for each table that was found.
	histories []history
}

// RefusedError holds the checks that a spec failed.
type RefusedError struct{ Failed connectors.Checks }

func (e *RefusedError) Error() string { return e.Failed.String() }

// Place gives the tables that were found their topics. router needs only its Naming, Routes and Strict.
// A kept topic is taken up again by the same table under the same connector name.
func (h Holdings) Place(id connectors.ID, router pgdb.Router, found pgdb.Findings) Placement {
	p, spec := Placement{Checks: slices.Clone(found.Checks), id: id, found: found, course: router.Routings()}, router.Spec
	ledger, own := h.ledger(id), h.TopicsOf(id)
	router.Existing, router.Taken = found.Existing, func(name string, table connectors.TableName) bool { return ledger.taken(name, table, "") }
	routes := router.Route(found.Tables, &p.Checks)
	for _, route := range routes {
		if spec.Reroutes() {
			route.Topic = store.UnmadeName(id, route.Topic)
		}
		p.topics = append(p.topics, store.AssignTopicParams{
			Name: route.Topic, Partitions: route.Partitions, Compact: route.Compact,
			TableOID: route.OID, TableSchema: route.Table.Schema, TableName: route.Table.Name, Choice: route.Choice, Discovered: route.Discovered,
		})
	}
	outlets := router.Outlets(store.Outlets(own), routes, &p.Checks)
	for _, outlet := range outlets {
		if ledger.taken(outlet.Topic, connectors.TableName{}, connectors.RoutedKind) {
			p.Checks.Fail("topics", "Change the transforms, or delete that topic once no connector writes to it.", "The topic %s is another connector's, or was kept from a table.", outlet.Topic)
		}
		p.topics = append(p.topics, store.AssignTopicParams{Name: outlet.Topic, Side: connectors.RoutedKind, Partitions: outlet.Partitions, Compact: outlet.Compact})
	}
	for _, side := range spec.MetadataKinds() {
		name := side.Topic(router.Prefix(), func(name string) bool {
			return ledger.taken(name, connectors.TableName{}, side) || slices.ContainsFunc(outlets, func(o connectors.RoutedTopic) bool {
				return connectors.CollisionKey(o.Topic) == connectors.CollisionKey(name)
			})
		})
		if i := slices.IndexFunc(own, func(t store.Topic) bool { return t.Side == side }); i >= 0 {
			name = own[i].Name
		}
		p.topics = append(p.topics, store.AssignTopicParams{Name: name, Side: side, Partitions: 1})
	}

	p.histories = h.histories(id, spec.Name, found.Tables, p.topics)
	for i, past := range p.histories {
		past.checkKeptRules(&p.Checks)
		p.topics[i].Binding = past.binding()
		if past.tightens() {
			p.topics[i].HiddenAt = new(time.Now())
		}
	}

	added := 0
	for i := range p.topics {
		added += h.admit(&p.topics[i], ledger, spec, found.Existing, &p.Checks)
	}
	h.checkCounts(spec, ledger.partitions, added, &p.Checks)
	h.checkStorage(spec, found.Copy, ledger.partitions+added, &p.Checks)
	if spec.Source.Slot != "" && len(own) == 0 {
		h.checkTakeover(router, routes, ledger, &p.Checks)
	}
	return p
}

// admit completes and checks a topic that a connector is to have, and returns the partitions that it adds to the tenant's.
func (h Holdings) admit(topic *store.AssignTopicParams, ledger ledger, spec connectors.Spec, existing map[string]connectors.ExistingTopic, checks *connectors.Checks) int {
	topic.TenantID, topic.ConnectorID, topic.ConnectorName = h.Tenant.ID, &ledger.id, spec.Name
	row := store.Topic{Name: topic.Name, Side: topic.Side, Partitions: topic.Partitions, ConnectorID: topic.ConnectorID}
	if kept, found := ledger.topics[connectors.CollisionKey(topic.Name)]; found || row.Unmade() {
		if found && kept.ConnectorID == nil {
			checkKept(kept, *topic, spec, checks)
		}
		return 0
	}
	if !h.Tenant.Namespace().HoldsTopic(topic.Name) {
		checks.Fail("topics", "Ask the operator to grant its prefix again.", "The topic %s is outside the tenant's namespace.", topic.Name)
	}
	var found connectors.ExistingTopic
	if found, topic.Adopted = existing[topic.Name]; topic.Adopted {
		topic.Compact = found.Compact
	}
	if retention := time.Duration(h.Tenant.Limits().Retention); topic.Adopted && !found.Compact && (found.Retention < 0 || found.Retention > retention) {
		checks.Fail("topics", "Raise the tenant's retention, or have the topic's retention.ms lowered first.",
			"The topic %s keeps records for longer than the tenant's retention (%s), so adopting it would delete some.", topic.Name, tenants.Duration(retention))
	}
	return row.CountedPartitions()
}

func checkKept(kept store.Topic, wanted store.AssignTopicParams, spec connectors.Spec, checks *connectors.Checks) {
	switch {
	case kept.Doomed:
		checks.Fail("topics", "Try again in a moment.", "The topic %s is being deleted.", kept.Name)
	case kept.Partitions != wanted.Partitions || kept.Compact != wanted.Compact:
		checks.Fail("topics", "Use the same settings, or delete that topic once no connector writes to it.",
			"The topic %s exists, with %d partitions and compact: %t.", kept.Name, kept.Partitions, kept.Compact)
	case spec.Snapshot.Mode == connectors.SnapshotNever && !kept.IsSide() && spec.Source.Slot == "":
		checks.Warn("topics", "Set snapshot.mode to initial.", "The topic %s was kept, and will lack the changes made since.", kept.Name)
	}
}

func (h Holdings) checkCounts(spec connectors.Spec, held, added int, checks *connectors.Checks) {
	limits := h.Tenant.Limits()
	if !h.HasConnector(spec.Name) && len(h.Connectors) >= limits.MaxConnectors {
		checks.Fail("limits", "Delete a connector, or ask the operator to raise maxConnectors.", "The tenant has %d of the %d connectors that it may have.", len(h.Connectors), limits.MaxConnectors)
	}
	if added > 0 && held+added > limits.MaxPartitions {
		checks.Fail("limits", "Use fewer tables or partitions, or ask the operator to raise maxPartitions.",
			"The connector needs %d more partitions, and the tenant has %d of the %d that it may have.", added, held, limits.MaxPartitions)
	}
	checks.Pass("limits", "The connector fits the tenant's limits.")
}

// Disturbs reports whether a stream that has these topics would send what it no longer should.
func (p Placement) Disturbs(topics []store.Topic) bool {
	next := map[string]store.AssignTopicParams{}
	for _, topic := range p.topics {
		next[topic.Name] = topic
	}
	return slices.ContainsFunc(topics, func(t store.Topic) bool {
		after, stays := next[t.Name]
		return !stays || after.TableOID != t.TableOID || !after.Choice.Equal(t.Choice)
	})
}

// Plan says what would become of each table of a connector that has these topics so far.
func (p Placement) Plan(spec connectors.Spec, topics []store.Topic) connectors.Forecast {
	plan, before := connectors.Forecast{Report: p.Checks.Report(), Tables: []connectors.PlannedTable{}}, map[string]store.Topic{}
	for _, topic := range topics {
		before[topic.Name] = topic
	}
	for i, table := range p.found.Tables {
		next, action := p.topics[i], connectors.WillCopy
		switch old, has := before[next.Name]; {
		case has && old.TableOID == next.TableOID && old.Choice.Equal(next.Choice):
			action = connectors.WillKeep
		case has && spec.OnGap == connectors.Repair:
			action = connectors.WillRepair
		case has && spec.OnGap != connectors.Recopy:
			action = connectors.WillNeedCopy
		case !has && spec.Snapshot.Mode == connectors.SnapshotNever:
			action = connectors.WillStream
		}
		p.histories[i].warnOfRules(&plan.Checks)
		delete(before, next.Name)
		plan.Tables = append(plan.Tables, connectors.PlannedTable{Table: table.Name.String(), Topic: p.destination(store.Topic{Name: next.Name, Compact: next.Compact}), Action: action, Rows: table.Rows})
		if !next.Choice.Equal(connectors.Choice{}) {
			plan.Tables[i].Rules = &next.Choice
		}
	}
	for _, topic := range topics {
		if _, left := before[topic.Name]; left && topic.Side == "" && p.found.Reached {
			plan.Tables = append(plan.Tables, connectors.PlannedTable{Table: topic.Table().String(), Topic: p.destination(topic), Action: connectors.WillRemove})
		}
	}
	return plan
}

func (p Placement) destination(table store.Topic) string {
	return cmp.Or(p.course(table.Route()).Topic, connectors.VariedTopics)
}

// Save enters the topics, and lets go of the connector's others. If a check has failed, it returns a RefusedError.
func (p Placement) Save(ctx context.Context, q *store.Queries) error {
	if failed := p.Checks.Failed(); len(failed) > 0 {
		return &RefusedError{failed}
	}
	names := make([]string, len(p.topics))
	for i, topic := range p.topics {
		names[i] = topic.Name
	}
	var takenUp []string
	for _, past := range p.histories {
		if past.isKept() && past.row.Unmade() {
			takenUp = append(takenUp, past.row.Name)
		}
	}
	err := errors.Join(q.ForgetTopics(ctx, takenUp), q.ExcludeHeldColumns(ctx, p.id), q.ReleaseTopics(ctx, &p.id, names), q.SetSelection(ctx, p.id, p.found.SignalTable, p.found.Skipped))
	q.AssignTopic(ctx, p.topics).Exec(func(_ int, failure error) { err = errors.Join(err, failure) })
	return err
}
