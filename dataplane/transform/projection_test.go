package transform

import (
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

func TestNoMigrationRevealsAHiddenColumn(t *testing.T) {
	// The table began with the columns id (1), secret (2) and note (3).
	excluding := Rules{
		Choice:  connectors.Choice{Exclude: []string{"secret"}},
		Aliases: map[string][]int16{"secret": {2}},
		Former:  map[string]int16{"interim": 2},
	}
	holding := excluding
	holding.Approved = []int16{1, 3}
	listing := Rules{
		Choice:       connectors.Choice{Columns: []string{"note"}},
		Bound:        map[string]int16{"note": 3},
		NewestColumn: 3,
	}
	for name, c := range map[string]struct {
		rules  Rules
		column event.Column
		kept   bool
	}{
		"another column":                 {excluding, event.Column{Name: "note", ID: 3}, true},
		"excluded and renamed":           {excluding, event.Column{Name: "public", ID: 2}, false},
		"excluded and added again":       {excluding, event.Column{Name: "secret", ID: 4}, false},
		"perhaps the excluded one":       {excluding, event.Column{Name: "x", MayBe: []int16{2, 3}}, false},
		"under a former name":            {excluding, event.Column{Name: "interim"}, false},
		"new and not approved":           {holding, event.Column{Name: "backup", ID: 4}, false},
		"perhaps new":                    {holding, event.Column{Name: "x", MayBe: []int16{3, 4}}, false},
		"approved":                       {holding, event.Column{Name: "note", ID: 3}, true},
		"listed and renamed":             {listing, event.Column{Name: "remark", ID: 3}, true},
		"listed and added again":         {listing, event.Column{Name: "note", ID: 4}, true},
		"unlisted, renamed to be listed": {listing, event.Column{Name: "note", ID: 2}, false},
	} {
		if got := c.rules.Keeps(c.column); got != c.kept {
			t.Errorf("%s: kept is %t", name, got)
		}
	}
}

func TestStrongestMaskWins(t *testing.T) {
	rules := Rules{
		Choice:  connectors.Choice{Mask: map[string]connectors.Mask{"a": "truncate:2", "b": "hash", "c": "redact"}},
		Aliases: map[string][]int16{"a": {1}, "b": {2}, "c": {3}},
	}
	for want, ids := range map[connectors.Mask][]int16{"truncate:2": {1}, "hash": {1, 2}, "redact": {1, 2, 3}} {
		if got := rules.maskOf(event.Column{Name: "x", MayBe: ids}); got != want {
			t.Errorf("one of %v is masked by %q", ids, got)
		}
	}
}

func scalar(text string) event.Value { return event.Value{Form: event.Scalar, Text: []byte(text)} }

func TestMasks(t *testing.T) {
	// This is the second test case of RFC 4231. Stored records depend on the algorithm.
	const message = "what do ya want for nothing?"
	const digest = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	m := newMasker([]byte("Jefe"))
	null := event.Value{Form: event.Null}
	array := event.Value{Form: event.Array, Elements: []event.Value{scalar("abc")}}
	for _, c := range []struct {
		mask        connectors.Mask
		kind        event.Kind
		value, want event.Value
	}{
		{"hash", event.Text, scalar(message), scalar(digest)},
		{"hash", event.Text, null, null},
		{"redact", event.Text, array, scalar("***")},
		{"stars:2", event.Text, null, scalar("**")},
		{"stars:2", event.Text, event.Value{}, event.Value{}},
		{"truncate:2", event.Text, scalar("éàü"), scalar("éà")},
		{"truncate:2", event.Bytes, scalar("éàü"), scalar("é")},
	} {
		got := m.mask(c.mask, c.kind, c.value)
		if got.Form != c.want.Form || string(got.Text) != string(c.want.Text) || got.Elements != nil {
			t.Errorf("%s of %+v is %+v", c.mask, c.value, got)
		}
	}
	if got := m.mask("truncate:1", event.Text, array); string(got.Elements[0].Text) != "a" {
		t.Errorf("an array becomes %+v", got)
	}
}

var people = &event.Table{Columns: []event.Column{
	{Name: "secret", ID: 1},
	{Name: "id", ID: 2, Kind: event.Integer},
	{Name: "pin", ID: 3, Kind: event.Integer},
}}

func TestProjectionDropsAndMasksColumns(t *testing.T) {
	choice := connectors.Choice{Exclude: []string{"secret"}, Mask: map[string]connectors.Mask{"pin": "redact"}}
	p := NewProjection(Rules{Choice: choice, Identity: []string{"id"}}, people)
	if p.MissingKeyColumn != "" || !slices.Equal(p.Table.Key, []int{0}) || p.Table.Columns[1].Kind != event.Text {
		t.Fatalf("got %+v, which lacks %q", p.Table, p.MissingKeyColumn)
	}
	got := p.Apply(&event.Change{Table: people, After: event.Row{scalar("s"), scalar("7"), scalar("1234")}})
	if got.Before != nil || len(got.After) != 2 || string(got.After[0].Text) != "7" || string(got.After[1].Text) != "***" {
		t.Errorf("got %+v", got)
	}
}

func TestProjectionNeedsAKeyThatTellsRowsApart(t *testing.T) {
	for _, c := range []struct {
		choice connectors.Choice
		lacks  string
	}{
		{connectors.Choice{Mask: map[string]connectors.Mask{"id": "hash"}}, ""},
		{connectors.Choice{Mask: map[string]connectors.Mask{"id": "truncate:1"}}, "id"},
		{connectors.Choice{Exclude: []string{"id"}}, "id"},
		{connectors.Choice{Key: []string{"dropped"}}, "dropped"},
	} {
		p := NewProjection(Rules{Choice: c.choice, Identity: []string{"id"}}, people)
		if p.MissingKeyColumn != c.lacks {
			t.Errorf("%+v lacks %q", c.choice, p.MissingKeyColumn)
		}
	}
}
