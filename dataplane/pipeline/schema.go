package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/tenants"
)

// announce tells of a shape that a table has at position, if it differs from the last one told of.
func (c *courier) announce(before *table, shape *event.Table, position uint64) {
	name, columns := connectors.TableName{Schema: shape.Schema, Name: shape.Name}, columnsOf(shape)
	if pglogrepl.LSN(position) < before.Since || name == before.Name && slices.EqualFunc(columns, before.Columns, column.isSame) {
		return
	}
	sentBefore, sentNow := before.sent(before.Columns), before.sent(columns)
	changes := alterations(sentBefore, sentNow)
	renamed := name != before.Name
	if renamed {
		changes = append(changes, format.Alteration{Kind: "table-renamed", From: before.Name.String(), To: name.String()})
	}

	former := before.formerNames(columns)
	var findings []finding
	for _, now := range sentNow {
		isIt := func(old column) bool { return sameColumn(old, now) }
		old := slices.IndexFunc(sentBefore, isIt)
		switch id, was := former[now.Name]; {
		case was && id != now.ID && now.ID != 0:
			delete(former, now.Name)
			findings = append(findings, before.valuesFinding(fmt.Sprintf("The name %q in %s now stands for another column than in its earlier records.", now.Name, name)))
		case old < 0 && slices.ContainsFunc(before.Columns, isIt):
			findings = append(findings, before.valuesFinding(fmt.Sprintf("The column %q of %s has begun to be sent.", now.Name, name)))
		case old >= 0 && changesText(sentBefore[old], now) && c.comparable(before):
			// A survey would miss a type that is changed and changed back.
			findings = append(findings, finding{cause: maintenance, damage: valuesChanged, reason: fmt.Sprintf("The column %q of %s was retyped.", now.Name, name)})
		}
	}
	if slices.ContainsFunc(columns, func(now column) bool { return now.ID == 0 }) && c.comparable(before) {
		findings = append(findings, finding{cause: maintenance, damage: valuesChanged, reason: fmt.Sprintf("Not all columns of %s could be told apart while it was being altered.", name)})
	}
	t := c.cp.edit(before.Topic, func(t *table) {
		t.Name, t.Columns, t.Former, t.Since = name, columns, former, pglogrepl.LSN(position)
		t.Reshaped++
		t.noteAliases()
		if t.masksMoreThan(before) {
			t.RulesSince = t.Since
		}
		t.Defaults = c.defaultsOf(t, shape, before.Columns)
	})

	c.tellOfAlterations(t, changes, pglogrepl.LSN(position))
	c.tellOfHeldColumns(t.Topic)
	if renamed && c.spec.Forbids(name, t.Choice) {
		c.damage(t.Topic, unkeyed, true, "A table was renamed to %s, of which the spec hides more.", name)
	}
	for _, f := range findings {
		c.doubt(t.Topic, f)
	}
}

// masksMoreThan reports whether a column that was sent as it is has come under a mask, as by taking a masked name.
func (t *table) masksMoreThan(before *table) bool {
	now, then := t.rules(nil), before.rules(nil)
	return slices.ContainsFunc(before.Columns, func(old column) bool {
		return !then.Hides(old.event()) && slices.ContainsFunc(t.Columns, func(c column) bool { return sameColumn(old, c) && now.Hides(c.event()) })
	})
}

// changesText reports whether a column's new type may give its values another text.
func changesText(old, now column) bool {
	isText := func(c column) bool {
		return c.Type == "text" || strings.HasPrefix(c.Type, "character varying") && !strings.HasSuffix(c.Type, "]")
	}
	return old.Type != now.Type && (old.TypeID == "" || old.TypeID != now.TypeID) && (!isText(old) || !isText(now))
}

// formerNames returns the table's Former as it is once the table has these columns.
func (t *table) formerNames(columns []column) map[string]int16 {
	former := maps.Clone(t.Former)
	for _, old := range t.Columns {
		if !slices.ContainsFunc(columns, func(now column) bool { return now.Name == old.Name && sameColumn(old, now) }) {
			former = withEntry(former, old.Name, old.ID)
		}
	}
	return former
}

// defaultsOf returns a table's Defaults with those of the columns that a shape adds to the known ones.
func (c *courier) defaultsOf(t *table, shape *event.Table, known []column) map[int16]json.RawMessage {
	const mostBytes = 4 << 10
	defaults := t.Defaults
	for i, added := range shape.Columns {
		isKnown := slices.ContainsFunc(known, func(old column) bool { return old.ID == added.ID || old.ID == 0 })
		if added.Backfill == nil || added.Backfill.Form == event.Unfit || isKnown || !t.rules(nil).Keeps(added) {
			continue
		}
		row := make(event.Row, len(shape.Columns))
		row[i] = *added.Backfill
		projection := transform.NewProjection(t.rules(c.cp.setup.Salt), shape)
		encoded := t.encoder(c.options, c.naming, projection.Table).AppendRow(nil, projection.Apply(&event.Change{After: row}).After)
		if value := schema.MemberOf(string(encoded), c.options.ReadName(added.Name)); value != "null" && len(value) <= mostBytes {
			defaults = withEntry(maps.Clone(defaults), added.ID, json.RawMessage(value))
		}
	}
	return defaults
}

func (c *courier) tellOfAlterations(t *table, changes []format.Alteration, position pglogrepl.LSN) {
	if len(changes) == 0 {
		return
	}
	for i, change := range changes {
		if at := slices.IndexFunc(t.Columns, func(now column) bool { return now.Name == change.Column }); at >= 0 && change.Kind == "column-added" {
			changes[i].Default = t.Defaults[t.Columns[at].ID]
		}
	}
	c.publishSchema(t, changes, position)
	c.tellMerged(t, tenants.SchemaChanged, "%s: %s.", t.Name, describeAlterations(changes))
}

func withEntry[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}

// sent returns those of the columns that the table's records have.
func (t *table) sent(columns []column) []column {
	rules := t.rules(nil)
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !rules.Keeps(c.event()) })
}

func sameColumn(a, b column) bool {
	return a.ID == b.ID && a.ID != 0 || (a.ID == 0 || b.ID == 0) && a.Name == b.Name
}

func alterations(before, after []column) (changes []format.Alteration) {
	for _, old := range before {
		if !slices.ContainsFunc(after, func(now column) bool { return sameColumn(old, now) }) {
			changes = append(changes, format.Alteration{Kind: "column-dropped", Column: old.Name})
		}
	}
	for _, now := range after {
		i := slices.IndexFunc(before, func(old column) bool { return sameColumn(old, now) })
		if i < 0 {
			changes = append(changes, format.Alteration{Kind: "column-added", Column: now.Name, To: now.Type})
			continue
		}
		if before[i].Name != now.Name {
			changes = append(changes, format.Alteration{Kind: "column-renamed", Column: now.Name, From: before[i].Name, To: now.Name})
		}
		if before[i].Type != now.Type {
			changes = append(changes, format.Alteration{Kind: "column-retyped", Column: now.Name, From: before[i].Type, To: now.Type})
		}
	}
	return changes
}

func describeAlterations(changes []format.Alteration) string {
	words := make([]string, len(changes))
	for i, change := range changes {
		switch what, did, _ := strings.Cut(change.Kind, "-"); did {
		case "dropped":
			words[i] = fmt.Sprintf("dropped the column %q", change.Column)
		case "added":
			words[i] = fmt.Sprintf("added the column %q of type %s", change.Column, change.To)
		case "retyped":
			words[i] = fmt.Sprintf("retyped the column %q from %s to %s", change.Column, change.From, change.To)
		default:
			words[i] = fmt.Sprintf("renamed the %s from %q to %q", what, change.From, change.To)
		}
	}
	return strings.Join(words, "; ")
}

func (c *courier) publishSchema(t *table, changes []format.Alteration, position pglogrepl.LSN) {
	change := format.SchemaChange{
		TableName: t.Name, Topic: t.Topic, Changes: append([]format.Alteration{}, changes...), Columns: []format.SchemaColumn{}, Key: append([]string{}, t.Identity...),
		Position: uint64(position), Millis: time.Now().UnixMilli(),
	}
	if len(t.Choice.Key) > 0 {
		change.Key = t.Choice.Key
	}
	for _, column := range t.sent(t.Columns) {
		change.Columns = append(change.Columns, format.SchemaColumn{Name: column.Name, Type: column.Type, Default: t.Defaults[column.ID]})
	}
	c.cp.Serial++
	c.sendSide(connectors.SchemaChanges, change.Record(c.cp.Serial))
}

// noteDropped tells once that a table is gone.
func (c *courier) noteDropped(t *table, position pglogrepl.LSN) {
	if t.Damage < dropped {
		c.publishSchema(t, []format.Alteration{{Kind: "table-dropped"}}, position)
		c.damage(t.Topic, dropped, true, "The table %s was dropped. One made under the same name is another table.", t.Name)
		if c.onDrop(t) == connectors.KeepOnDrop {
			c.accept(c.cp.table(t.Topic))
		}
	}
}
