package emit

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/tenants"
)

// Announce takes a shape that a table has at a position. If that is later than the last one announced, and differs,
// it becomes the table's, and is told to consumers and to the tenant.
func (e *Emitter) Announce(before *checkpoint.Table, shape *event.Table, position event.Position) {
	name := connectors.TableName{Schema: shape.Schema, Name: shape.Name}
	columns := source.ColumnsOf(shape)
	renamed := name != before.Name
	isSame := !renamed && slices.EqualFunc(columns, before.Columns, source.Column.Equal)
	if isSame || !position.Covers(before.ShapeSince) {
		return
	}

	changes := alterations(before.Sent(before.Columns), before.Sent(columns))
	if renamed {
		changes = append(changes, format.Alteration{Kind: format.TableRenamed, From: before.Name.String(), To: name.String()})
	}
	former := before.FormerNames(columns)
	findings := e.findChangedValues(before, name, columns, former)
	t := e.Checkpoint.Edit(before.Topic, func(t *checkpoint.Table) {
		t.Former = former
		t.TakeShape(name, columns, position)
		if masksMore(t, before) {
			t.RulesSince = position
		}
		t.Defaults = e.defaultsOf(t, shape, before.Columns)
	})

	e.reportAlterations(t, changes, position)
	e.Planner.ReportHeldColumns(t.Topic)
	if renamed && e.Policy.Spec().Forbids(name, t.Choice) {
		e.Planner.Doubt(t.Topic, plan.Broken(source.Unsendable,
			"A table was renamed to %s, of which the spec hides more.", name))
	}
	for _, finding := range findings {
		e.Planner.Doubt(t.Topic, finding)
	}
}

// findChangedValues returns the ways in which a table's new columns make its earlier records wrong.
// It takes out of former each name that now stands for another column.
func (e *Emitter) findChangedValues(
	before *checkpoint.Table, name connectors.TableName, columns []source.Column, former map[string]int16,
) (findings []source.Finding) {
	sentBefore, isComparable := before.Sent(before.Columns), e.Policy.IsComparable(before)
	for _, now := range before.Sent(columns) {
		isIt := func(old source.Column) bool { return checkpoint.SameColumn(old, now) }
		sentAt := slices.IndexFunc(sentBefore, isIt)
		formerID, hadName := former[now.Name]
		switch {
		case hadName && formerID != now.ID && now.ID != 0:
			delete(former, now.Name)
			findings = append(findings, plan.ValuesChanged(before,
				"The name %q in %s now stands for another column than in its earlier records.", now.Name, name))
		case sentAt < 0 && slices.ContainsFunc(before.Columns, isIt):
			findings = append(findings, plan.ValuesChanged(before,
				"The column %q of %s has begun to be sent.", now.Name, name))
		case sentAt >= 0 && isComparable && e.mayChangeText(sentBefore[sentAt], now):
			// A poll of the catalog would miss a type that is changed and changed back.
			findings = append(findings, plan.Suspicion(source.ValuesDiffer,
				"The column %q of %s was retyped.", now.Name, name))
		}
	}
	if isComparable && slices.ContainsFunc(columns, func(c source.Column) bool { return c.ID == 0 }) {
		findings = append(findings, plan.Suspicion(source.ValuesDiffer,
			"Not all columns of %s could be told apart while it was being altered.", name))
	}
	return findings
}

// mayChangeText reports whether a column's new type may give its values another text.
func (e *Emitter) mayChangeText(old, now source.Column) bool {
	onlyRenamed := old.TypeID != "" && old.TypeID == now.TypeID
	return old.Type != now.Type && !onlyRenamed && !e.Dialect.KeepsText(old.Type, now.Type)
}

// masksMore reports whether a column that was sent as it is has come under a mask, as by taking a masked name.
func masksMore(t, before *checkpoint.Table) bool {
	now, then := t.Rules(nil), before.Rules(nil)
	return slices.ContainsFunc(before.Columns, func(old source.Column) bool {
		isHiddenNow := func(c source.Column) bool { return checkpoint.SameColumn(old, c) && now.Hides(c.Event()) }
		return !then.Hides(old.Event()) && slices.ContainsFunc(t.Columns, isHiddenNow)
	})
}

// defaultsOf returns a table's Defaults, with those of the columns that a shape adds to the known ones.
func (e *Emitter) defaultsOf(t *checkpoint.Table, shape *event.Table, known []source.Column) map[int16]json.RawMessage {
	const maxBytes = 4 << 10
	defaults, rules := t.Defaults, t.Rules(e.Checkpoint.Setup().Salt)
	for i, added := range shape.Columns {
		mayBeKnown := slices.ContainsFunc(known, func(old source.Column) bool { return old.ID == added.ID || old.ID == 0 })
		if added.Backfill == nil || added.Backfill.Form == event.Unfit || mayBeKnown || !rules.Keeps(added) {
			continue
		}
		// The default is masked and encoded just as it would be in a record.
		row := make(event.Row, len(shape.Columns))
		row[i] = *added.Backfill
		projection := transform.NewProjection(rules, shape)
		encoder := t.NewEncoder(e.Format, e.Policy.Resolved.Naming, projection.Table)
		encoded := encoder.AppendRow(nil, projection.Apply(&event.Change{After: row}).After)
		value := schema.MemberOf(string(encoded), e.Format.ReadName(added.Name))
		if value != "null" && len(value) <= maxBytes {
			defaults = checkpoint.With(defaults, added.ID, json.RawMessage(value))
		}
	}
	return defaults
}

func (e *Emitter) reportAlterations(t *checkpoint.Table, changes []format.Alteration, position event.Position) {
	if len(changes) == 0 {
		return
	}
	for i, change := range changes {
		at := slices.IndexFunc(t.Columns, func(c source.Column) bool { return c.Name == change.Column })
		if at >= 0 && change.Kind == format.ColumnAdded {
			changes[i].Default = t.Defaults[t.Columns[at].ID]
		}
	}
	e.PublishSchema(t, changes, position)
	e.Planner.NotifyMerged(t, tenants.SchemaChanged, "%s: %s.", t.Name, describeAlterations(changes))
}

// PublishSchema sends a table's shape to the topic of schema changes, with any changes that have led to it.
func (e *Emitter) PublishSchema(t *checkpoint.Table, changes []format.Alteration, position event.Position) {
	// The lists are never null.
	change := format.SchemaChange{
		TableName: t.Name,
		Topic:     t.Topic,
		Changes:   append([]format.Alteration{}, changes...),
		Columns:   []format.SchemaColumn{},
		Key:       append([]string{}, t.Key()...),
	}
	for _, c := range t.Sent(t.Columns) {
		change.Columns = append(change.Columns, format.SchemaColumn{Name: c.Name, Type: c.Type, Default: t.Defaults[c.ID]})
	}
	e.SendMetadata(connectors.SchemaChanges, e.Format.SchemaChange(change, position, e.NextSerial(), time.Now()))
}

// AnnounceDropped tells once that a table is gone.
func (e *Emitter) AnnounceDropped(t *checkpoint.Table) {
	if t.Divergence == source.Dropped {
		return
	}
	e.PublishSchema(t, []format.Alteration{{Kind: format.TableDropped}}, e.Checkpoint.Position)
	e.Planner.Doubt(t.Topic, plan.Broken(source.Dropped,
		"The table %s was dropped. One made under the same name is another table.", t.Name))
	if e.Policy.KeepsVanishedRows(t) {
		e.Planner.Accept(t.Topic)
	}
}

// ReleaseHeldColumns has a table's held columns sent.
func (e *Emitter) ReleaseHeldColumns(before *checkpoint.Table) {
	held := before.HeldColumns()
	if len(held) == 0 {
		return
	}
	t := e.Checkpoint.Edit(before.Topic, func(t *checkpoint.Table) {
		t.ApproveAll()
		t.HeldReported = nil
		t.ShapeVersion++
	})
	e.reportAlterations(t, alterations(before.Sent(before.Columns), t.Sent(t.Columns)), e.Checkpoint.Position)
	e.Planner.Doubt(t.Topic, plan.ValuesChanged(t, "The held columns %q of %s were released.", held, t.Name))
}
