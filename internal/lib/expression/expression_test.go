package expression

import (
	"fmt"
	"strings"
	"testing"
)

func TestExpressionIsJudgedOrRefusedWithoutRowData(t *testing.T) {
	record := Record{
		Key:   `{"id":9007199254740993}`,
		Value: `{"after":null,"n":1.5,"s":"` + strings.Repeat("secret", 100_000) + `"}`,
		Topic: "t",
	}
	for text, want := range map[string]string{
		`key.id == 9007199254740993 && key.id != 9007199254740992 && value.n > 1`:                    "true",
		`value.?after.?x.orValue('') == '' && value.s.contains('cret') && topic.upperAscii() == 'T'`: "true",
		`value.after.x == 1`:                 "missing or null",
		`int(value.s) == 1`:                  "type",
		`value.n`:                            "type",
		`topic`:                              "give a bool",
		`value.s.replace('', value.s) == ''`: "without replace",
		`[1].all(a, [a].all(b, [b].all(c, true)))`:         "at most two",
		strings.Repeat("value.s + ", 12) + `value.s == ''`: "costs more",
	} {
		condition, err := Condition(text)
		holds := false
		if err == nil {
			holds, err = condition.Holds(record)
		}
		if got := fmt.Sprint(holds, err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s gives %.200s", text, got)
		}
	}
}
