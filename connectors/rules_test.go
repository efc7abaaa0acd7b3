package connectors

import (
	"maps"
	"testing"
)

func TestRenamedChoiceNamesThePresentColumns(t *testing.T) {
	before := Binding{Columns: map[string]int16{"id": 1, "ssn": 2, "date": 3, "gone": 4}}
	now := Binding{Columns: map[string]int16{"id": 1, "tax id": 2, "day": 3, "new": 5}}
	choice := Choice{
		Exclude: []string{"ssn"},
		Mask:    map[string]Mask{"date": Hash},
		Where:   `DATE > date '2020-01-01' AND "ssn" <> 'ssn' AND date(x) = y::date`,
	}
	const want = `without tax id; day masked (hash); ` +
		`rows where "day" > date '2020-01-01' AND "tax id" <> 'ssn' AND date(x) = y::date`
	if got := choice.Renamed(before.RenamesUntil(now), Syntax{}).Describe(); got != want {
		t.Errorf("got %s", got)
	}
	if got := now.WithFormerNames(
		before,
	).RenamesUntil(
		now,
	); !maps.Equal(
		got,
		map[string]string{"ssn": "tax id", "date": "day"},
	) {
		t.Errorf("the former names lead to %v", got)
	}
}

func TestKeptRulesJoinThoseOfAnEntry(t *testing.T) {
	hiding := Choice{Exclude: []string{"ssn"}, Mask: map[string]Mask{"email": Hash}, Where: "id > 2"}
	listing := Choice{Columns: []string{"id", "a", "b"}}
	stricter := Choice{Exclude: []string{"note"}, Mask: map[string]Mask{"email": Redact}, Where: "id > 5"}
	narrow := Choice{Columns: []string{"id", "email"}}
	for want, got := range map[string]Choice{
		"without ssn; email masked (hash); rows where id > 2":         Choice{}.WithRulesOf(hiding),
		"without note, ssn; email masked (redact); rows where id > 5": stricter.WithRulesOf(hiding),
		"only id, email; email masked (hash); rows where id > 2":      narrow.WithRulesOf(hiding),
		"only id, a": Choice{Exclude: []string{"b"}}.WithRulesOf(listing),
	} {
		if got.Describe() != want {
			t.Errorf("got %s, want %s", got.Describe(), want)
		}
	}
}

func TestTighterRulesAreToldFromLooserOnes(t *testing.T) {
	for _, c := range []struct {
		before, after Mask
		tightens      bool
	}{
		{"", Hash, true},
		{"truncate:4", "truncate:1", true},
		{"truncate:4", Redact, true},
		{Hash, Redact, true},
		{"truncate:1", "truncate:4", false},
		{Redact, Hash, false},
		{Hash, Hash, false},
	} {
		before := Choice{Mask: map[string]Mask{"v": c.before}}
		if (Choice{Mask: map[string]Mask{"v": c.after}}).Tightens(before) != c.tightens {
			t.Errorf("%q to %q: want %t", c.before, c.after, c.tightens)
		}
	}
}
