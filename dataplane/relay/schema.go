package relay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/tenants"
)

// announce tells of a shape that a table has at position, if it differs from the last one told of.
func (c *courier) announce(t *table, shape *event.Table, position uint64) {
	name, columns := connectors.TableName{Schema: shape.Schema, Name: shape.Name}, columnsOf(shape)
	same := func(a, b column) bool { return a.ID == b.ID && a.Name == b.Name && a.Type == b.Type }
	if pglogrepl.LSN(position) < t.Since || name == t.Name && slices.EqualFunc(columns, t.Columns, same) {
		return
	}
	changes := alterations(t.sent(t.Columns), t.sent(columns))
	renamed := name != t.Name
	if renamed {
		changes = append(changes, format.Alteration{Kind: "table-renamed", From: t.Name.String(), To: name.String()})
	}

	former := maps.Clone(t.Former)
	for _, old := range t.Columns {
		if !slices.ContainsFunc(columns, func(now column) bool { return now.Name == old.Name && sameColumn(old, now) }) {
			former = withEntry(former, old.Name, old.ID)
		}
	}
	var reused string
	for _, now := range t.sent(columns) {
		if id, was := former[now.Name]; was && id != now.ID && now.ID != 0 {
			reused = now.Name
			delete(former, now.Name)
		}
	}
	t = c.cp.edit(t.Topic, func(t *table) {
		t.Name, t.Columns, t.Former, t.Since = name, columns, former, pglogrepl.LSN(position)
		t.Reshaped++
		t.noteAliases()
	})

	if len(changes) > 0 {
		c.publishSchema(t, changes, pglogrepl.LSN(position))
		c.cp.tell(tenants.SchemaChanged, "%s: %s.", name, describeAlterations(changes))
	}
	if renamed && c.spec.Forbids(name, t.Choice) {
		c.damage(t.Topic, unkeyed, true, "A table was renamed to %s, of which the spec hides more.", name)
	}
	if reused != "" {
		c.damage(t.Topic, valuesChanged, false, "The name %q in %s now stands for another column than in its earlier records.", reused, name)
	}
}

func withEntry[V any](names map[string]V, name string, value V) map[string]V {
	if names == nil {
		names = map[string]V{}
	}
	names[name] = value
	return names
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
		change.Columns = append(change.Columns, format.SchemaColumn{Name: column.Name, Type: column.Type})
	}
	c.cp.Serial++
	c.sendSide(connectors.SchemaChanges, change.Record(c.cp.Serial))
}

// noteDropped tells once that a table is gone.
func (c *courier) noteDropped(t *table, position pglogrepl.LSN) {
	if t.Damage < dropped {
		c.publishSchema(t, []format.Alteration{{Kind: "table-dropped"}}, position)
		c.damage(t.Topic, dropped, true, "The table %s was dropped. One made under the same name is another table.", t.Name)
	}
}
