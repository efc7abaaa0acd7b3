package transform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// draft returns a record of the table shop.orders_1. The row is ignored for a tombstone.
func draft(op event.Op, row string) *Draft {
	key := schema.Datum{Type: schema.StructOf(schema.Field("id", schema.Int32)).Type(), JSON: `{"id":1}`}
	d := &Draft{Topic: "shop.orders_1", Op: op, Key: key, Partition: -1}
	if d.followsDelete() {
		return d
	}
	rowSchema := schema.StructOf(
		schema.Field("id", schema.Int32),
		schema.Field("kind", schema.String),
		schema.Field("payload", schema.String),
		schema.Field("n", schema.Int64.Debezium("time.MicroTimestamp")),
	).OrNull()
	d.Value.Type = schema.StructOf(
		schema.Field("before", rowSchema), schema.Field("after", rowSchema), schema.Field("op", schema.String),
	).Type()
	before, after := "null", row
	if op == event.Delete {
		before, after = row, "null"
	}
	d.Value.JSON = fmt.Sprintf(`{"before":%s,"after":%s,"op":"%c"}`, before, after, op)
	return d
}

// run applies transforms, which are given in JSON, and returns a line for each record that is sent or refused.
func run(t *testing.T, transformsJSON string, drafts ...*Draft) []string {
	t.Helper()
	var transforms []connectors.Transform
	if err := json.Unmarshal([]byte(transformsJSON), &transforms); err != nil {
		t.Fatal(err)
	}
	chain, err := NewChain(transforms)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, d := range drafts {
		kept, err := chain.Apply(d)
		if err != nil {
			lines = append(lines, err.Error())
		} else if kept {
			lines = append(lines, fmt.Sprintf("%s %s %s", d.Topic, d.Key.JSON, cmp.Or(d.Value.JSON, "tombstone")))
		}
	}
	return lines
}

func requireLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestFlattenTreatsDeletesByItsMode(t *testing.T) {
	const prefix = `shop.orders_1 {"id":1} `
	for mode, want := range map[string][]string{
		"tombstone":              {prefix + "tombstone"},
		"null-value":             {prefix + "null"},
		"drop":                   nil,
		"rewrite":                {prefix + `{"id":1,"__deleted":"true"}`},
		"rewrite-with-tombstone": {prefix + `{"id":1,"__deleted":"true"}`, prefix + "tombstone"},
	} {
		t.Run(mode, func(t *testing.T) {
			transforms := fmt.Sprintf(`[{"flatten":{"deletes":%q}}]`, mode)
			got := run(t, transforms, draft(event.Delete, `{"id":1}`), draft(0, ""), draft(event.Truncate, "null"))
			requireLines(t, got, want...)
		})
	}
}

func TestFlattenAddsFieldsButHidesNoColumn(t *testing.T) {
	got := run(t, `[{"flatten":{"addFields":[{"field":"op"}],"topicField":"kind"}},{"scalarKey":{}}]`,
		draft(event.Create, `{"kind":"books"}`))
	requireLines(t, got, `books 1 {"kind":"books","__op":"c"}`)

	got = run(t, `[{"flatten":{"addFields":[{"field":"op","as":"id"}]}}]`, draft(event.Create, `{"id":1}`))
	requireLines(t, got, `transforms[0] adds the field "id", which is a column's name`)
}

func TestTombstoneFollowsItsDeleteUnlessToldOtherwise(t *testing.T) {
	for tombstones, want := range map[string][2]int{"follow": {2, 0}, "keep": {2, 1}, "drop": {1, 0}} {
		transforms := fmt.Sprintf(`[{"filter":{"condition":"value.before.id == 1","tombstones":%q}}]`, tombstones)
		passing := run(t, transforms, draft(event.Delete, `{"id":1}`), draft(0, ""))
		failing := run(t, transforms, draft(event.Delete, `{"id":2}`), draft(0, ""))
		if len(passing) != want[0] || len(failing) != want[1] {
			t.Errorf("%s sends %q and %q", tombstones, passing, failing)
		}
	}
	got := run(t, `[{"routeBy":{"topic":"value.before.kind"}}]`, draft(event.Delete, `{"kind":"books"}`), draft(0, ""))
	requireLines(t, got[1:], `books {"id":1} tombstone`)
}

func TestMergeKeepsTheTablesKeysApart(t *testing.T) {
	d := draft(event.Create, `{"id":1}`)
	run(t, `[{"merge":{"regex":"(.*)_\\d+","replacement":"$1","keyField":"shard"}}]`, d)
	got := []string{d.Topic, d.Key.JSON, d.Key.Type.Name, d.Value.Type.Name, d.Value.Type.Fields[1].Name}
	requireLines(t, got,
		"shop.orders", `{"id":1,"shard":"shop.orders_1"}`, "shop.orders.Key", "shop.orders.Envelope", "shop.orders.Value")
}

func TestTransformAppliesOnlyToItsTopics(t *testing.T) {
	got := run(t, `[{"topics":"other","scalarKey":{}},{"route":{"regex":"shop.(.*)","replacement":"$1"}}]`, draft(0, ""))
	requireLines(t, got, `orders_1 {"id":1} tombstone`)
}

func TestOutbox(t *testing.T) {
	const row = `{"id":1,"kind":"paid","payload":"{\"a\": 1}","n":2000}`
	outbox := func(options string) string { return `[{"outbox":{"key":"id","routeBy":"kind"` + options + `}}]` }

	t.Run("sends inserts only", func(t *testing.T) {
		got := run(t, outbox(""), draft(event.Create, row), draft(event.Update, row), draft(event.Delete, row), draft(0, ""))
		requireLines(t, got, `outbox.event.paid 1 "{\"a\": 1}"`)
	})
	t.Run("expands the payload and adds fields", func(t *testing.T) {
		got := run(t, outbox(`,"expandJson":true,"fields":[{"field":"kind","as":"type"}]`), draft(event.Create, row))
		requireLines(t, got, `outbox.event.paid 1 {"payload":{"a":1},"type":"paid"}`)
	})
	t.Run("takes the time and partition from columns", func(t *testing.T) {
		d := draft(event.Create, row)
		run(t, outbox(`,"timestamp":"n","partition":"id"`), d)
		if d.Millis != 2 || d.Partition != 1 {
			t.Errorf("got %+v", d)
		}
	})
	t.Run("refuses what it cannot route", func(t *testing.T) {
		got := run(t, outbox(`,"partition":"n","refuseUpdates":true`),
			draft(event.Update, row), draft(event.Create, `{"kind":"paid","n":-1}`), draft(event.Create, `{"id":1}`))
		requireLines(t, got,
			"transforms[0] refuses an update of an outbox row",
			`transforms[0] finds no partition number in the column "n"`,
			`transforms[0] finds null in the column "kind", which names the topic`)
		got = run(t, outbox(`,"payload":"body"`), draft(event.Create, row))
		requireLines(t, got, `transforms[0] finds no column "body"`)
	})
}
