package checker

import (
	"fmt"
	"strings"
	"testing"
)

// Each event is an op, a key and an n; x is a tombstone. The table ends with key 1 at n = 3, and key 4.
func TestEachKindOfDamageIsCounted(t *testing.T) {
	const queue = " c2:0 c3:0 c4:0 d2:0 x2:0 d3:0 x3:0"
	for summary, want := range map[string]Damage{
		"r1:1 u1:2 u1:3" + queue:                   {},
		"u1:3" + queue:                             {},
		"r1:0 u1:3" + queue:                        {Lost: 2},
		"r1:0 u1:1" + queue:                        {Lost: 2},
		queue:                                      {Lost: 1},
		"r1:3 c2:0 c4:0 d2:0 x2:0":                 {Lost: 1},
		"r1:3 c2:0 c3:0 c4:0 d2:0 d3:0 x3:0":       {Lost: 1},
		"r1:1 u1:2 u1:2 u1:3" + queue:              {Repeated: 1},
		"r1:2 u1:2 u1:3" + queue:                   {Repeated: 1},
		"r1:3 r1:3" + queue:                        {Repeated: 1},
		"r1:3" + queue + " x3:0":                   {Repeated: 1},
		"r1:1 u1:3 u1:2" + queue:                   {Reordered: 1},
		"u1:3 r1:2" + queue:                        {Reordered: 1},
		"r1:3" + queue + " c3:0":                   {Reordered: 1},
		"r1:3 u1:4" + queue:                        {Wrong: 1},
		"r1:0 t0:0 r1:3" + queue:                   {Wrong: 1},
		"r1:3 c2:0 c3:0 c4:0 d2:0 x2:0 d4:0 x4:0 ": {Lost: 1, Wrong: 1},
	} {
		state := newTopicState(Queue)
		for i, event := range strings.Fields(summary) {
			key, n, _ := strings.Cut(event[1:], ":")
			r := record{id: fmt.Sprint(i), key: fmt.Appendf(nil, `{"id":%s}`, key)}
			if event[0] != 'x' {
				r.value = fmt.Appendf(nil, `{"op":"%c","after":{"id":%s,"n":%s}}`, event[0], key, n)
			}
			state.add(r)
		}
		if got, findings := state.compare(map[int64]row{1: {ID: 1, N: 3}, 4: {ID: 4}}); got != want {
			t.Errorf("%s: got %+v, want %+v: %q", summary, got, want, findings)
		}
	}
}

func TestBodyIsTheRowsOwnOrNamedAsLeftOut(t *testing.T) {
	h := &history{nonces: map[int64]int64{}}
	for i, c := range []struct {
		row
		incomplete, fits bool
	}{
		{row{ID: 1, N: 4, Body: body(1, 1, 7)}, false, false},
		{row{ID: 1, N: 4, Body: body(1, 1, 7)}, true, false},
		{row{ID: 1, N: 4}, true, true},
		{row{ID: 1, N: 4}, false, false},
		{row{ID: 1, N: 5, Body: body(1, 1, 7)}, false, true},
		{row{ID: 1, N: 5, Body: body(1, 1, 8)}, false, false},
		{row{ID: 1, N: 5, Body: body(1, 0, 0)}, false, false},
		{row{ID: 2, N: 0, Body: body(1, 0, 0)}, false, false},
	} {
		if h.bodyFits(c.row, c.incomplete) != c.fits {
			t.Errorf("case %d is misjudged", i)
		}
	}
}

func TestHalvesOfATransferInTwoTransactionsAreWrong(t *testing.T) {
	for _, transaction := range []string{`"txId":%d`, `"gtid":"0-1-%d"`} {
		state := newTopicState(Accounts)
		for id, delta := range map[int]int{1: 5, 2: -5} {
			value := fmt.Appendf(nil, `{"op":"u","after":{"id":%d,"delta":%d},"source":{`+transaction+`}}`, id, delta, id)
			state.add(record{id: fmt.Sprint(id), key: fmt.Appendf(nil, `{"id":%d}`, id), value: value})
		}
		if got, _ := state.compare(map[int64]row{1: {ID: 1, Delta: 5}, 2: {ID: 2, Delta: -5}}); got != (Damage{Wrong: 2}) {
			t.Errorf("%s: got %+v", transaction, got)
		}
	}
}
