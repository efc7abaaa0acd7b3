package placement

import (
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Placement is all the topics that a connector is to have.
type Placement struct {
	// Checks holds the preflight's findings and whatever does not fit.
	Checks connectors.Checks

	id     connectors.ID
	found  source.Findings
	topics []store.AssignTopicParams
}

// RefusedError holds the checks that a spec failed.
type RefusedError struct{ Failed connectors.Checks }

func (e *RefusedError) Error() string { return e.Failed.String() }

// Place gives the tables that were found their topics. router needs only its Spec, Routes and Strict.
// A kept topic is taken up again by the same table under the same connector name.
func (h Holdings) Place(id connectors.ID, router source.Router, found source.Findings) Placement {
	p, spec := Placement{Checks: slices.Clone(found.Checks), id: id, found: found}, router.Spec
	existing := map[string]store.Topic{}
	held := 0
	for _, topic := range h.Topics {
		existing[connectors.CollisionKey(topic.Name)], held = topic, held+topic.CountedPartitions()
	}
	taken := func(name string, table connectors.TableName, side connectors.Side) bool {
		topic, found := existing[connectors.CollisionKey(name)]
		own := topic.ConnectorID == nil || *topic.ConnectorID == id
		return found && (!own || topic.Name != name || topic.Table() != table || topic.Side != side)
	}
	router.Prefix, router.Taken = []string{h.Tenant.Name, spec.Name}, func(name string, table connectors.TableName) bool { return taken(name, table, "") }

	for _, route := range router.Route(found.Tables, &p.Checks) {
		p.topics = append(p.topics, store.AssignTopicParams{
			Name: route.Topic, Partitions: route.Partitions, Compact: route.Compact,
			TableOID: route.OID, TableSchema: route.Table.Schema, TableName: route.Table.Name, Choice: route.Choice, Discovered: route.Discovered,
		})
	}
	own := h.TopicsOf(id)
	for _, side := range spec.Sides() {
		name := side.Topic(router.Prefix, spec.Topics.Delimiter, func(name string) bool { return taken(name, connectors.TableName{}, side) })
		if i := slices.IndexFunc(own, func(t store.Topic) bool { return t.Side == side }); i >= 0 {
			name = own[i].Name
		}
		p.topics = append(p.topics, store.AssignTopicParams{Name: name, Side: side, Partitions: 1})
	}

	added := 0
	for i, topic := range p.topics {
		p.topics[i].TenantID, p.topics[i].ConnectorID, p.topics[i].ConnectorName = h.Tenant.ID, &id, spec.Name
		if kept, found := existing[connectors.CollisionKey(topic.Name)]; found && kept.ConnectorID == nil {
			checkKept(kept, topic, spec, &p.Checks)
		} else if !found && topic.Side == "" {
			added += int(topic.Partitions)
		}
	}
	h.checkCounts(spec, held, added, &p.Checks)
	h.checkStorage(spec, found.Copy, held+added, &p.Checks)
	return p
}

func checkKept(kept store.Topic, wanted store.AssignTopicParams, spec connectors.Spec, checks *connectors.Checks) {
	switch {
	case kept.Doomed:
		checks.Fail("topics", "Try again in a moment.", "The topic %s is being deleted.", kept.Name)
	case kept.Partitions != wanted.Partitions || kept.Compact != wanted.Compact:
		checks.Fail("topics", "Use the same settings, or delete that topic once no connector writes to it.",
			"The topic %s exists, with %d partitions and compact: %t.", kept.Name, kept.Partitions, kept.Compact)
	case spec.Snapshot.Mode == connectors.SnapshotNever && kept.Side == "":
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
		case has && spec.OnGap != connectors.Recopy:
			action = connectors.WillNeedCopy
		case !has && spec.Snapshot.Mode == connectors.SnapshotNever:
			action = connectors.WillStream
		}
		if before[next.Name].Choice.HidesMoreThan(next.Choice) {
			plan.Checks.Warn("columns", "Put its rules back, unless that is meant.", "Columns or rows of %s that have so far been hidden will be sent.", table.Name)
		}
		delete(before, next.Name)
		plan.Tables = append(plan.Tables, connectors.PlannedTable{Table: table.Name.String(), Topic: next.Name, Action: action, Rows: table.Rows})
	}
	for _, topic := range topics {
		if _, left := before[topic.Name]; left && topic.Side == "" && p.found.Reached {
			plan.Tables = append(plan.Tables, connectors.PlannedTable{Table: topic.Table().String(), Topic: topic.Name, Action: connectors.WillRemove})
		}
	}
	return plan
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
	err := errors.Join(q.ReleaseTopics(ctx, &p.id, names), q.SetSelection(ctx, p.id, p.found.SignalTable, p.found.Skipped))
	q.AssignTopic(ctx, p.topics).Exec(func(_ int, failure error) { err = errors.Join(err, failure) })
	return err
}
