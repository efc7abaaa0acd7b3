package gtid

import (
	"maps"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"
)

func TestSetsAreReadAsTheServersWriteThem(t *testing.T) {
	const a, b = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "8eed0f5b-6f9b-11e9-94a9-005056a57a4e"
	for text, want := range map[string]string{
		"":                           "",
		b + ":4,\n" + a + ":1-3:7:4": a + ":1-4:7," + b + ":4",
		a + ":1:Tag_1:5-6:other:2":   a + ":1:other:2:tag_1:5-6",
		a + ":t:1," + b + ":t:2":     a + ":t:1," + b + ":t:2",
		"7-1-20, 0-2-5,0-1-3":        "0-2-5,7-1-20",
		"0-1-9223372036854775807":    "0-1-9223372036854775807",
		a + ":0":                     "malformed",
		a + ":1-":                    "malformed",
		"0-1-5'; DROP TABLE t; --":   "malformed",
		"4294967296-1-1":             "malformed",
		a + ":18446744073709551615":  "malformed",
		"not a uuid:1":               "malformed",
	} {
		set, err := Parse(text)
		got := set.String()
		if err != nil {
			got = "malformed"
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestSetsAgreeWithPlainMaps(t *testing.T) {
	origins := []Origin{{UUID: uuid.UUID{1}}, {UUID: uuid.UUID{1}, Tag: "t"}, {UUID: uuid.UUID{2}}}
	ids := rapid.Custom(func(t *rapid.T) ID {
		return ID{Origin: rapid.SampledFrom(origins).Draw(t, "origin"), Number: rapid.Uint64Range(1, 8).Draw(t, "number")}
	})
	rapid.Check(t, func(t *rapid.T) {
		sets, models := []Set{{}}, []map[ID]bool{{}}
		for _, id := range rapid.SliceOfN(ids, 1, 30).Draw(t, "ids") {
			set, model := sets[len(sets)-1], maps.Clone(models[len(models)-1])
			if set.Contains(id) != model[id] {
				t.Fatalf("%s is wrong about %s", set, id)
			}
			if model[id] {
				set = set.Without(id)
				delete(model, id)
			} else {
				set = set.With(id)
				model[id] = true
			}
			parsed, err := Parse(set.String())
			if err != nil || parsed.String() != set.String() || parsed.Count() != uint64(len(model)) {
				t.Fatalf("%s of %d is read back as %s: %v", set, len(model), parsed, err)
			}
			for i, earlier := range sets {
				union := maps.Clone(model)
				maps.Copy(union, models[i])
				joined := set.Union(earlier)
				if set.Covers(&earlier) != (len(union) == len(model)) || joined.Count() != uint64(len(union)) {
					t.Fatalf("%s and %s are compared wrongly, or joined as %s", set, earlier, joined)
				}
			}
			sets = append(sets, set)
			models = append(models, model)
		}
	})
}

func TestADomainHasAllNumbersUpToItsLast(t *testing.T) {
	id := ID{Origin: Origin{IsDomain: true}, Number: 9, Server: 2}
	before, _ := Parse("0-1-5,3-1-2")
	after := before.With(id)
	if after.String() != "0-2-9,3-1-2" || !after.Covers(&before) || before.Covers(&after) || after.Last(id.Origin) != id {
		t.Errorf("%s with %s is %s", before, id, after)
	}
	if without := after.Without(id); without.String() != "0-2-8,3-1-2" {
		t.Errorf("without it again, that is %s", without)
	}
}

func TestTheNextTransactionTakesNoMemory(t *testing.T) {
	set, _ := Parse("3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:9,8eed0f5b-6f9b-11e9-94a9-005056a57a4e:1-100")
	start := set
	id := set.Last(set.Origins()[1])
	allocations := testing.AllocsPerRun(100, func() {
		id.Number++
		set = set.With(id)
		if !set.Covers(&start) {
			t.Error("the set has lost something")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
