package controlplane

import "testing"

func TestPreconditionHoldsOnlyForThePresentETag(t *testing.T) {
	for header, holds := range map[Precondition]bool{
		``: true, `*`: true, `"b"`: true, `"a", "b"`: true, `W/"b"`: true, `b`: true,
		`"a"`: false, `"bb"`: false, `""`: false, `,`: false, `"*"`: false,
	} {
		err := header.require(`"b"`, "plan small")
		if holds != (err == nil) || holds == Stale.Is(err) {
			t.Errorf("If-Match: %s gives %v", header, err)
		}
	}
}
