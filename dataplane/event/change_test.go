package event

import "testing"

func TestIdentitiesDifferWhereValuesHoldTheSeparator(t *testing.T) {
	seen := map[string][2]string{}
	texts := []string{"", "a", "\x00", "a\x00", "\x00a", "\x00\x00"}
	for _, first := range texts {
		for _, second := range texts {
			identity := string(Row{{Raw: []byte(first)}, {Raw: []byte(second)}}.AppendIdentity(nil, []int{0, 1}))
			if other, isTaken := seen[identity]; isTaken {
				t.Errorf("%q and %q have one identity", other, []string{first, second})
			}
			seen[identity] = [2]string{first, second}
		}
	}
}
