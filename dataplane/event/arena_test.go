package event

import (
	"reflect"
	"testing"
)

func sample(text string) Row {
	raw := []byte(text)
	scalar := func(text string) Value { return Value{Form: Scalar, Text: []byte(text), Raw: []byte{}} }
	list := Value{Form: Array, Text: []byte{}, Raw: []byte{}, Elements: []Value{scalar(text), scalar("b")}}
	return Row{
		{Form: Scalar, Text: raw, Raw: raw, LookedUp: true},
		{Form: Scalar, Text: []byte("true"), Raw: []byte("t")},
		{Form: Array, Text: []byte{}, Raw: []byte("{{a,b}}"), Elements: []Value{list}},
	}
}

func TestArenaKeepsRowsApartFromTheirSourceAndEachOther(t *testing.T) {
	var arena Arena
	texts := []string{"first", "", "a third, which is longer"}
	var kept []Row
	for _, text := range texts {
		source := sample(text)
		row, _ := arena.Keep(source)
		kept = append(kept, row)
		clear(source[0].Raw)
		clear(source[2].Elements[0].Elements[0].Text)
	}
	for i, text := range texts {
		if !reflect.DeepEqual(kept[i], sample(text)) {
			t.Errorf("%q is kept as %+v", text, kept[i])
		}
	}

	row := sample("again")
	if allocations := testing.AllocsPerRun(100, func() {
		arena.Reset()
		arena.Keep(row)
	}); allocations > 0 {
		t.Errorf("%v allocations once it is reset", allocations)
	}
}
