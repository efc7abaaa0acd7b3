package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// failures is a test that notes a failure and goes on.
type failures struct {
	testing.TB
	count int
}

func (f *failures) Fatalf(string, ...any) { f.count++ }

// recordsFrom makes the records that have a summary.
func recordsFrom(summary string) (records []Record) {
	for word := range strings.FieldsSeq(summary) {
		op, id := word[:1], word[1:]
		r := Record{Op: op}
		if id != "" {
			r.Key = fmt.Sprintf(`{"id":%s}`, id)
		}
		if op == "c" || op == "r" || op == "u" {
			r.After = Row{"id": json.RawMessage(id)}
		}
		records = append(records, r)
	}
	return records
}

func TestFoldGivesTheRowsThatRemain(t *testing.T) {
	const summary = "r1 c2 t c3 c4 u3 d4 -4"
	records := recordsFrom(summary)
	RequireChanges(t, records, summary)
	if rows := fmt.Sprintf("%s", Fold(t, records, true)); rows != "[map[id:3]]" {
		t.Errorf("the rows are %s", rows)
	}
}

func TestOnlyAStrictFoldRefusesRecordsThatDoNotFollow(t *testing.T) {
	for _, summary := range []string{"c1 c1", "r1 r1", "u1", "c1 d1 d1", "c1 t u1"} {
		for strict, want := range map[bool]int{true: 1, false: 0} {
			test := &failures{TB: t}
			Fold(test, recordsFrom(summary), strict)
			if test.count != want {
				t.Errorf("%s, strict %t: %d failures, want %d", summary, strict, test.count, want)
			}
		}
	}
}
